"""A verdict as plain values, for `check --format json` and the API."""

import math
from dataclasses import fields, is_dataclass
from typing import Any

from driftkeel.times import iso_time
from driftkeel.verdict.verdict import Verdict

_TIMES = frozenset({"at", "effective_from", "end", "newest", "newest_label", "onset", "start"})
_INTERNAL = frozenset({"mature_labels", "width"})


def verdict_json(verdict: Verdict) -> dict[str, Any]:
    """Times are RFC 3339, and what is unknown is null."""
    document: dict[str, Any] = {"model": verdict.model, "version": verdict.version, "state": verdict.state}
    document |= {
        "explanation": verdict.explanation,
        **plain_values(verdict),
        "train_window": plain_values(verdict.train_window),
    }
    document["psi"] = {"score": verdict.psi.score, **document["psi"]}
    return document


def plain_values(value: Any, name: str = "") -> Any:
    """A dataclass as JSON's values."""
    if is_dataclass(value):
        keys = (field.name for field in fields(value) if field.name not in _INTERNAL)
        return {key: plain_values(getattr(value, key), key) for key in keys}
    if isinstance(value, tuple):
        return [plain_values(item) for item in value]
    if isinstance(value, float | int) and not isinstance(value, bool):
        return iso_time(value) if name in _TIMES else value if math.isfinite(value) else None
    return value
