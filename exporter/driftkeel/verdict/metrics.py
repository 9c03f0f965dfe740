"""A verdict as metrics. A value that is unknown gets no series."""

import math
from collections.abc import Iterator, Mapping
from functools import lru_cache
from types import MappingProxyType

from driftkeel import limits
from driftkeel.config.model import Model
from driftkeel.insight.metrics import insight_entries
from driftkeel.metrics.metric import PER_MODEL, Entry, Metric, Sample, per_model
from driftkeel.signals.input.metrics import input_entries
from driftkeel.signals.registry import DETECTORS
from driftkeel.signals.signal import Signal, State
from driftkeel.verdict.verdict import Verdict

INFO = per_model(
    "driftkeel_model_info",
    "Always 1. Also carries the model's own labels, for routing. retrain is alertmanager, direct or off.",
    "baseline",
    "task",
    "retrain",
)
STATE = per_model("driftkeel_signal_state", "1 on the signal's current state, 0 on the others.", "signal", "state")
REASON = per_model("driftkeel_signal_reason", "1 while a signal is insufficient or in error.", "signal", "reason")
SAMPLES = per_model("driftkeel_samples", "Predictions or labels behind the signal.", "signal")
EFFECTIVE_SAMPLES = per_model("driftkeel_effective_samples", "The sample size, where ids repeat.", "signal")
ONSET = per_model("driftkeel_drift_onset_timestamp_seconds", "When the change began, while drifting.", "signal")
WINDOW_START = per_model("driftkeel_window_start_timestamp_seconds", "Start of the signal's window.", "signal")
WINDOW_END = per_model("driftkeel_window_end_timestamp_seconds", "End of the signal's window.", "signal")
FIRST_ROW = per_model(
    "driftkeel_first_row_timestamp_seconds", "Where the rows in the signal's window begin, to a time bucket.", "signal"
)
LAST_ROW = per_model(
    "driftkeel_last_row_timestamp_seconds",
    "Where the rows in the signal's window end, if they were a batch or have stopped.",
    "signal",
)
EFFECTIVE_FROM = per_model("driftkeel_baseline_effective_timestamp_seconds", "When the baseline took effect.")
OTHER_SOUND = per_model(
    "driftkeel_other_version_sound", "1 while it drifts, and another version on the same traffic does not."
)
NEWER_SOUND = per_model("driftkeel_newer_version_sound", "1 where that sound version is the newer one.")
LEARNING_END = per_model("driftkeel_learning_end_timestamp_seconds", "While the baseline is being learned: until when.")
HOURLY = per_model(
    "driftkeel_hourly_predictions",
    "Of all versions, in the last whole hour. of is current, or usual for that hour.",
    "of",
)
NOTES = per_model("driftkeel_notes", "Warnings about the model's data. The status page and check show them.")

DISCARDED = per_model("driftkeel_discarded_predictions", "Counter increases left out because they have no date.")
UNMATCHED = per_model("driftkeel_unmatched_predictions", "Predictions in the window from a version with no baseline.")


def verdict_samples(
    verdict: Verdict, model: Model, extra_info_labels: Mapping[str, str] = MappingProxyType({})
) -> Iterator[Sample]:
    identity = {"model": verdict.model, "version": verdict.version}
    retrain = model.retrain.trigger if model.retrain else "off"
    facts = {"baseline": verdict.baseline_id, "task": verdict.task, "retrain": retrain}
    yield INFO, {**identity, **facts, **model.labels, **extra_info_labels}, 1
    for entry in _entries(verdict):
        if (value := entry[1]) is not None and math.isfinite(value):
            yield entry[0], identity | _own_labels(entry[0], entry[2:]) if len(entry) > 2 else identity, value
    for version, rows in sorted(verdict.unmatched_versions.items(), key=lambda item: -item[1])[: limits.SERIES]:
        yield UNMATCHED, identity | {"version": version}, rows


@lru_cache(maxsize=4096)
def _own_labels(metric: Metric, values: tuple[str, ...]) -> dict[str, str]:
    return dict(zip(metric.labels[len(PER_MODEL) :], values, strict=True))


def _entries(verdict: Verdict) -> Iterator[Entry]:
    for name, signal in verdict.signals.items():
        yield from DETECTORS[name].entries(signal)
        yield from _common_entries(name, signal)
    yield from insight_entries(verdict.insight)
    yield from input_entries(verdict.broken_input)
    yield EFFECTIVE_FROM, verdict.effective_from
    yield LEARNING_END, verdict.learning_until
    yield HOURLY, verdict.last_hour[0], "current"
    yield HOURLY, verdict.last_hour[1], "usual"
    yield DISCARDED, verdict.discarded or None
    yield OTHER_SOUND, 1 if verdict.sound_version else None
    yield NEWER_SOUND, 1 if verdict.sound_is_newer else None
    yield NOTES, len(verdict.notes)


def _common_entries(name: str, signal: Signal) -> Iterator[Entry]:
    for state in State:
        yield STATE, state is signal.state, name, state
    if signal.reason:
        yield REASON, 1, name, signal.reason
    yield SAMPLES, signal.samples, name
    yield EFFECTIVE_SAMPLES, signal.effective_samples, name
    yield ONSET, signal.onset, name
    yield FIRST_ROW, signal.first_row, name
    yield LAST_ROW, signal.last_row, name
    if signal.window:
        yield WINDOW_START, signal.window.start, name
        yield WINDOW_END, signal.window.end, name
