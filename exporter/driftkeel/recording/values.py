"""What an app hands to a Recorder, as plain Python values. No array library is imported for it."""

import math
from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Any

from driftkeel.summaries.names import BLANKS, class_name

Value = str | bool | int | float | None


def values_in(given: Any) -> list[Value]:
    """One value, or many, as a list. What is neither a class nor a finite number becomes None.

    >>> values_in("spam"), values_in(([0.2], math.nan, [0.3, 0.7], True))
    (['spam'], [0.2, None, None, True])
    """
    if hasattr(given, "to_numpy"):
        # Iterating over a data frame would give its column names.
        given = given.to_pylist() if hasattr(given, "to_pylist") else given.to_numpy()
    if hasattr(given, "tolist"):
        given = given.tolist()
    many = isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping | Enum)
    return list(map(_value, given)) if many else [_value(given)]


def _value(value: Any) -> Value:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Enum):
        return _value(value.value)
    if isinstance(value, str | int):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, list | tuple):
        return _value(value[0]) if len(value) == 1 else None
    if hasattr(value, "tolist"):
        plain = value.tolist()
        if type(plain) is not type(value):
            return _value(plain)
    return _value(number_of(value)) if hasattr(value, "__float__") else None


def number_of(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def is_blank(label: Value) -> bool:
    """Whether the truth is not known yet."""
    return label is None or (isinstance(label, str) and class_name(label).lower() in BLANKS)
