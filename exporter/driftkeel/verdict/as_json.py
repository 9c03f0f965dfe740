"""A verdict as plain values, for `check --format json` and the API."""

import math
from dataclasses import fields, is_dataclass
from typing import Any

from driftkeel.signals.registry import DETECTORS
from driftkeel.signals.signal import Signal
from driftkeel.times import iso_time
from driftkeel.verdict.verdict import Verdict

_TIMES = frozenset(
    {
        "at",
        "earlier_onset",
        "effective_from",
        "end",
        "newest",
        "newest_label",
        "noticed",
        "over",
        "onset",
        "start",
        "learning_until",
        "first_row",
        "last_row",
    }
)
_INTERNAL = frozenset(
    {"has_later_labels", "is_dated", "label_progress", "mature_labels", "needs_further_windows", "width"}
)


def verdict_json(verdict: Verdict) -> dict[str, Any]:
    """Times are RFC 3339, and what is unknown is null."""
    return {
        "model": verdict.model,
        "version": verdict.version,
        "state": verdict.state,
        "explanation": verdict.explanation,
        **{name: signal and figure_json(name, signal) | plain_values(signal) for name, signal in all_signals(verdict)},
        **{key: value for key, value in plain_values(verdict).items() if key != "signals"},
        "train_window": plain_values(verdict.train_window),
    }


def all_signals(verdict: Verdict) -> list[tuple[str, Signal | None]]:
    """Also those that the model does not have."""
    return [(name, verdict.signals.get(name)) for name in DETECTORS]


def figure_json(name: str, signal: Signal) -> dict[str, float | None]:
    figure = DETECTORS[name].display.figure
    return {figure: plain_values(getattr(signal, figure))}


def plain_values(value: Any, name: str = "") -> Any:
    """A dataclass as JSON's values."""
    if is_dataclass(value):
        keys = (field.name for field in fields(value) if field.repr and field.name not in _INTERNAL)
        return {key: plain_values(getattr(value, key), key) for key in keys}
    if isinstance(value, tuple):
        return [plain_values(item) for item in value]
    if isinstance(value, float | int) and not isinstance(value, bool):
        return iso_time(value) if name in _TIMES else value if math.isfinite(value) else None
    return value
