"""From a request's window to the rows and features that are safe to learn from."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.cache import BaselineCache
from driftkeel.config.root import Config
from driftkeel.errors import ConfigError
from driftkeel.summaries.arrays import Bools, Floats
from driftkeel.summaries.outcomes import Task
from driftkeel.summaries.window import Window, bucket_width
from driftkeel.times import iso_time
from driftkeel.training.rows.input_faults import input_faults
from driftkeel.training.rows.label_faults import label_faults
from driftkeel.training.rows.labeled_rows import LabeledRows, Predictions, labeled_rows, predictions_since
from driftkeel.training.rows.leaks import leaking_features
from driftkeel.training.rows.mature_rows import mature_rows_end
from driftkeel.training.rows.passed_change import has_passed
from driftkeel.training.rows.shuffles import shuffles
from driftkeel.wording import counted, listed

Span = tuple[float, float]

# How many windows of earlier rows show what is usual. The second is for batches that lie further apart than the first.
_WINDOWS_BEFORE = (2, 16)
# With fewer labels, chance leaves scores beyond their range.
_FEWEST_FOR_A_RANGE = 300


@dataclass(frozen=True, eq=False)
class SoundRows:
    """The rows of the span, and those of one window before it, which may prove to help."""

    rows: LabeledRows
    # The span's first row.
    onset: int
    # The features that do not leak the label.
    inputs: list[str]
    # What was left out, and why.
    notes: list[str]
    baseline: Baseline | None
    # The share of the predictions whose scores lie beyond all that have a label.
    out_of_reach: float = 0.0


def sound_rows(
    config: Config, name: str, span: Span, left_out: Sequence[Span], now: float, is_change: bool = False
) -> SoundRows:
    """A span that `is_change` is of no use once that is over."""
    model, (start, end) = config.models[name], span
    if not model.logs_rows:
        raise ConfigError(f"models.{name}.predictions: training needs rows, which counters and histograms lack")
    baseline = _baseline(config, name)
    task: Task = model.task or (
        baseline.task if baseline else "multiclass" if model.columns.probabilities else "binary"
    )
    known = baseline.cells(baseline.features, baseline.segments) if baseline else None

    for windows in _WINDOWS_BEFORE:
        earliest = start - windows * model.window
        rows, mature_until = labeled_rows(name, model, task, config.folder, earliest, end, now, known)
        if len(rows) and rows.times[0] < start - model.window / 2:
            break
    notes, log = [], predictions_since(name, model, task, config.folder, earliest, now, known)
    mature_until = min(mature_until, mature_rows_end(log, model, Window(earliest, now, bucket_width(model.window))))
    if immature := int((rows.times > max(mature_until, start)).sum()):
        notes.append(f"{counted(immature, 'row')} after {iso_time(mature_until)}, while other labels are still to come")
    rows = _without(rows, [*left_out, (np.nextafter(mature_until, np.inf), np.inf)])
    if not len(rows):
        return SoundRows(rows, 0, list(rows.features), notes, baseline)
    # The newer half of the earlier rows may already hold the change, since an onset is only an estimate.
    onset = int(np.searchsorted(rows.times, start, side="right"))
    reference = onset // 2 if onset > len(rows) / 10 else len(rows) // 4
    reference = max(reference, 1)
    if is_change:
        times, last = log.rows.times, min(end, mature_until)
        sound = _outside(times, left_out)
        before = sound & (times <= min(rows.times[reference - 1], start))
        if has_passed(log, before, sound & (times > start) & (times <= last), times > last):
            notes.append("all rows, since later labels are like those before them, so the change is over")
            return SoundRows(rows, len(rows), list(rows.features), notes, baseline)
    if leaks := leaking_features(rows, reference):
        notes.append(f"{listed(leaks)}, which may be known only after the outcome")
    inputs = replace(rows, features={key: column for key, column in rows.features.items() if key not in leaks})
    faults = input_faults(inputs, reference, onset, longest := _WINDOWS_BEFORE[0] * model.window)
    faults += label_faults(rows, reference, longest)
    if len(inputs := _without(inputs, [(fault.start, fault.end) for fault in faults])):
        faults += shuffles(inputs, reference, longest)
    notes += [
        f"the rows from {iso_time(fault.start)} to {iso_time(fault.end)}, in which {fault.feature} looks broken"
        for fault in faults
        if fault.end > start
    ]
    rows = _without(rows, [(-np.inf, start - model.window), *((fault.start, fault.end) for fault in faults)])
    onset = int(np.searchsorted(rows.times, start, side="right"))
    return SoundRows(rows, onset, list(inputs.features), notes, baseline, _out_of_reach(log, mature_until))


def _out_of_reach(log: Predictions, mature_until: float) -> float:
    """As with loans, of which only the granted ones ever get a label."""
    mature = log.rows.times <= mature_until
    scores, labeled = log.rows.scores[mature], log.labeled[mature]
    if log.rows.target.classes or labeled.sum() < _FEWEST_FOR_A_RANGE:
        return 0.0
    low, high = np.quantile(scores[labeled], [0.001, 0.999])
    return float(((scores < low) | (scores > high)).mean())


def _without(rows: LabeledRows, spans: Sequence[Span]) -> LabeledRows:
    return rows[np.flatnonzero(_outside(rows.times, spans))]


def _outside(times: Floats, spans: Sequence[Span]) -> Bools:
    starts, ends = np.reshape(spans, (-1, 2)).T[:, :, None]
    outside: Bools = ((times < starts) | (times > ends)).all(axis=0)
    return outside


def _baseline(config: Config, name: str) -> Baseline | None:
    """A training job need not have the baseline's file."""
    with closing(BaselineCache(config.folder)) as cache:
        baseline = cache.load({name: config.models[name]})[name][0].baseline
    return baseline if isinstance(baseline, Baseline) else None
