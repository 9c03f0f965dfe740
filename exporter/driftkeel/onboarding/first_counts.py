"""A baseline that a config can hold: the counts of a counter's own earliest traffic."""

from collections.abc import Mapping
from contextlib import closing

import numpy as np

from driftkeel.config.data import DataSources
from driftkeel.config.loading import parse_settings
from driftkeel.config.prometheus import Prometheus
from driftkeel.config.values import parse_duration
from driftkeel.errors import DataError
from driftkeel.onboarding.batches import REACH, Batches
from driftkeel.onboarding.draft import Entry
from driftkeel.onboarding.options import Options
from driftkeel.onboarding.periods import ROWS_FOR_A_VERDICT
from driftkeel.rhythm.volume.batches import Runs
from driftkeel.sources.prometheus.reader import PrometheusReader
from driftkeel.sources.request import ReadRequest
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.cells import Cells
from driftkeel.summaries.output_history import OutputHistory
from driftkeel.summaries.readings import PREDICTIONS, Failure, Lookback, PredictionSummary, SourceRole
from driftkeel.summaries.window import HOUR, WEEK
from driftkeel.times import iso_time

_HISTORIES = ("14d", "1d", "1h", "3m")
_BUCKETS_TO_SPLIT = 8


def first_counts(
    name: str, keys: Mapping[str, object], server: Prometheus, options: Options
) -> tuple[Entry | None, Batches | None]:
    """The baseline, unless the model has been idle, and the batches that it predicts in."""
    sources = parse_settings(DataSources, dict(keys), options.folder)
    history = _hourly_history(name, sources, server, options)
    if history and (batches := Batches.of_volume(_volume(history), history.window.start)):
        return _first_batches(history, batches), batches
    return _earlier_half(name, sources, server, options), None


def _hourly_history(name: str, sources: DataSources, server: Prometheus, options: Options) -> OutputHistory | None:
    """None unless the predictions of the last two weeks may be batches, which spares most models the long read."""
    with closing(PrometheusReader(server)) as reader:
        for length in (2 * WEEK, REACH):
            request = ReadRequest(name, sources, {"past": Lookback(SourceRole.HISTORY, length)}, Cells(), options.now)
            history = reader.read([request])[0]["past"]
            if not isinstance(history, OutputHistory) or not Runs.of(_volume(history)).are_short:
                return None
            found = history
    return found


def _volume(history: OutputHistory) -> Floats:
    volume: Floats = history.all_versions.sum(axis=1, dtype=float)
    return volume


def _first_batches(history: OutputHistory, batches: Batches) -> Entry:
    hours = np.array(history.window.buckets) * HOUR
    until = batches.baseline_end(batches.sizes(hours, _volume(history)), ROWS_FOR_A_VERDICT)
    assert until is not None
    early = history.all_versions[hours < until].sum(axis=0, dtype=float)
    counts = {name: round(count) for name, count in zip(history.columns.names, early.tolist(), strict=True) if count}
    comment = "The counts of the first batches. The mix at training time is better."
    return Entry("baseline", {"distribution": counts, "effective_from": iso_time(until)}, comment)


def _earlier_half(name: str, sources: DataSources, server: Prometheus, options: Options) -> Entry | None:
    """The first half of the counter's history, which is up to a week."""
    with closing(PrometheusReader(server)) as reader:
        found: list[PredictionSummary] = []
        for history in _HISTORIES:
            windows = {PREDICTIONS: Lookback(SourceRole.PREDICTIONS, parse_duration(history))}
            summary = reader.read([ReadRequest(name, sources, windows, Cells(), options.now)])[0].predictions
            assert summary is not None
            if isinstance(summary, Failure) and not found:
                raise DataError(summary.message)
            if isinstance(summary, Failure) or (found and summary.output.rows < found[0].output.rows):
                break
            found.append(summary)
            if np.unique(summary.output.buckets).size >= _BUCKETS_TO_SPLIT:
                break
    output, window = found[-1].output, found[-1].window
    if not output.rows:
        return None
    early = range(output.buckets[0], (output.buckets[0] + output.buckets[-1]) // 2 + 1)
    counts = {name: round(count) for name, count in output.within(early).by_name().items()}
    comment = f"The counts from {iso_time(window.start_of(early.start))} on. The mix at training time is better."
    return Entry("baseline", {"distribution": counts, "effective_from": iso_time(window.end_of(early[-1]))}, comment)
