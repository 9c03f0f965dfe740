"""A config for a counter or a histogram in Prometheus."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing

import numpy as np

from driftkeel.config.data import DataSources
from driftkeel.config.loading import parse_settings
from driftkeel.config.prometheus import Matcher, Prometheus, Selector
from driftkeel.config.values import parse_duration
from driftkeel.errors import ConfigError, DataError
from driftkeel.onboarding.batches import REACH, Batches
from driftkeel.onboarding.draft import Draft, Entry
from driftkeel.onboarding.options import Options, given_baseline
from driftkeel.onboarding.periods import ROWS_FOR_A_VERDICT
from driftkeel.rhythm.volume import Runs
from driftkeel.sources.prometheus.client import Client
from driftkeel.sources.prometheus.reader import PrometheusReader
from driftkeel.sources.request import ReadRequest
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.cells import Cells
from driftkeel.summaries.output_history import OutputHistory
from driftkeel.summaries.readings import PREDICTIONS, Failure, Lookback, PredictionSummary, SourceRole
from driftkeel.summaries.window import HOUR, WEEK
from driftkeel.times import iso_time
from driftkeel.wording import counted, listed

_CLASS_LABELS = r"(.*_)?(class|intent|label|prediction|predicted|category|decision|topic)(_.*)?"
_PLUMBING = (
    r"__.*|(exported_|k8s_|kubernetes_|service_|otel_).*|job|instance|pod|pod_name|container|namespace|node|host|"
    r"service|endpoint|cluster|region|zone|env|environment|(prometheus_)?replica|(model_)?version|model|model_name"
)
# What the Prometheus Operator labels HA copies with.
_REPLICA_LABEL = "prometheus_replica"
_MOST_MODELS = 50
_HISTORIES = ("14d", "1d", "1h", "3m")
_BUCKETS_TO_SPLIT = 8


def draft_for_series(
    text: str, by: str | None, server: Prometheus, written: dict[str, object], options: Options
) -> Draft:
    """`written` is how the config spells the server."""
    selector, labels = _find(text, server, options.now)
    if _REPLICA_LABEL in labels:
        server = server.model_copy(update={"replica_label": _REPLICA_LABEL})
        written = written | {"replica_label": _REPLICA_LABEL}
    draft = Draft({}, top=[Entry("prometheus", written)])
    if selector.metric.endswith("_bucket") and "le" in labels:
        if options.baseline is None:
            raise ConfigError(f"{text} is a histogram, whose baseline is the scores at training time; add --baseline")
        selector, by = selector._replace(metric=selector.metric.removesuffix("_bucket")), None
    else:
        by = _class_label(selector, labels, by)
        draft.messages.append(
            f"Found {counted(len(labels[by]), 'value')} of {by}: {listed(sorted(labels[by]), most=5)}."
        )
    models = _models(selector, labels, by, options.name)
    for name, own in models.items():
        predictions = {"counter": str(own), "by": by} if by else {"histogram": str(own)}
        history = _hourly_history(predictions, server, options)
        batches = history and Batches.of_volume(_volume(history), history.window.start)
        if options.baseline:
            baseline = given_baseline(options, {})[0]
        elif history and batches:
            baseline = _first_batches(history, batches)
        else:
            baseline = _earlier_half(predictions, server, options)
        if batches:
            draft.messages.append(f"{name}: " * (len(models) > 1) + batches.sentence())
        draft.models[name] = [baseline, Entry("predictions", predictions, 'Labels narrow it, as in {env="prod"}.')]
    return draft


def _find(text: str, server: Prometheus, now: float) -> tuple[Selector, dict[str, set[str]]]:
    """The selector with the metric's whole name, and each label's values."""
    written = Selector.parse(text)
    with closing(Client(server)) as client:
        for reach in ("1h", "14d"):
            for suffix in ("", "_total", "_bucket"):
                selector = written._replace(metric=written.metric + suffix)
                labels = defaultdict(set)
                for series in client.instant(f"last_over_time({selector}[{reach}])", now):
                    for label, value in series["metric"].items():
                        labels[label].add(value)
                if labels:
                    return selector, labels
    raise DataError(f"{text} is no file, and Prometheus has had no such series in 14 days")


def _class_label(selector: Selector, labels: Mapping[str, set[str]], by: str | None) -> str:
    own = [label for label in labels if not re.fullmatch(_PLUMBING, label)]
    likely = [label for label in own if re.fullmatch(_CLASS_LABELS, label)]
    candidates = [by] if by else likely or [label for label in own if len(labels[label]) > 1]
    if len(candidates) != 1 or candidates[0] not in labels:
        names = listed(sorted(labels.keys() - {"__name__"}), most=20)
        raise ConfigError(f"--by: name the label of {selector.metric} that holds the predicted class; it has {names}")
    return candidates[0]


def _models(
    selector: Selector, labels: Mapping[str, set[str]], by: str | None, name: str | None
) -> dict[str, Selector]:
    """One model, or one for each value of a label that names them."""
    label = next((label for label in ("model", "model_name") if label != by and len(labels.get(label, ())) > 1), None)
    if label is None:
        return {name or selector.metric.removesuffix("_total"): selector}
    values = [name] if name is not None and name in labels[label] else sorted(labels[label])
    if len(values) > _MOST_MODELS:
        raise ConfigError(f"{selector.metric} counts {counted(len(values), 'model')}; pick the first with --name")
    return {value: selector._replace(matchers=(*selector.matchers, Matcher(label, "=", value))) for value in values}


def _hourly_history(predictions: Mapping[str, str], server: Prometheus, options: Options) -> OutputHistory | None:
    """None unless the predictions of the last two weeks may be batches, which spares most models the long read."""
    sources = parse_settings(DataSources, {"predictions": predictions}, options.folder)
    with closing(PrometheusReader(server)) as reader:
        for length in (2 * WEEK, REACH):
            request = ReadRequest("", sources, {"past": Lookback(SourceRole.HISTORY, length)}, Cells(), options.now)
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


def _earlier_half(predictions: Mapping[str, str], server: Prometheus, options: Options) -> Entry:
    """The first half of the counter's history, which is up to a week."""
    sources = parse_settings(DataSources, {"predictions": predictions}, options.folder)
    with closing(PrometheusReader(server)) as reader:
        found: list[PredictionSummary] = []
        for history in _HISTORIES:
            windows = {PREDICTIONS: Lookback(SourceRole.PREDICTIONS, parse_duration(history))}
            summary = reader.read([ReadRequest("", sources, windows, Cells(), options.now)])[0].predictions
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
        raise DataError(f"{predictions['counter']} has not risen in 14 days; send it traffic, or add --baseline")
    early = range(output.buckets[0], (output.buckets[0] + output.buckets[-1]) // 2 + 1)
    counts = {name: round(count) for name, count in output.within(early).by_name().items()}
    comment = f"The counts from {iso_time(window.start_of(early.start))} on. The mix at training time is better."
    return Entry("baseline", {"distribution": counts, "effective_from": iso_time(window.end_of(early[-1]))}, comment)
