"""Whether a feature or segment holds ids, of which neither a name nor a mean may be kept."""

import re
from collections.abc import Mapping

import numpy as np

from driftkeel import limits
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.names import MISSING

_WHO = "user|customer|cust|client|account|member|patient|person|employee|subscriber|visitor|device|card|phone|mobile"
_PERSONAL = re.compile(rf"({_WHO})[\W_]?(id|[gu]uid|key|hash|no|number)$|^(user_?name|session_?id|ssn|iban)$", re.I)
# Stores and products have ids too, and a few of those are categories.
_NUMBERED = re.compile(rf"(^|[\W_])(?i:id|[gu]uid|phone)$|[a-z]I[dD]$|^(?i:{_WHO})$")
_VERSION = re.compile(r"version|build|release", re.I)
# Thirty busy callers fill a column just as thirty regions do, so only their spelling can tell.
_ADDRESS_OR_NUMBER = re.compile(r"@\S+\.[a-z]|^\d{2,3}(\.\d{1,3}){3}$|(\d[-a-f ()/]*){9}", re.I)


def are_ids(column: str, rows: Mapping[str, float]) -> bool:
    """By the column's name, and the rows that each value has.

    >>> are_ids("customerID", dict.fromkeys("abc", 9)), are_ids("store_id", dict.fromkeys("abc", 9))
    (True, False)
    """
    values = sorted(rows.keys() - {MISSING}, key=lambda value: (-rows[value], value))
    commonest = values[: limits.CATEGORIES]
    is_scattered = 2 * sum(rows[value] for value in commonest) < sum(rows[value] for value in values)
    are_addresses = 2 * sum(bool(_ADDRESS_OR_NUMBER.search(value[:100])) for value in commonest) > len(commonest)
    return is_scattered or _is_named_so(column, len(values)) or (are_addresses and not _VERSION.search(column))


def are_numbered_ids(column: str, numbers: Floats) -> bool:
    """Large amounts differ in size. Serial numbers hardly do, or else are longer than any amount."""
    finite = numbers[np.isfinite(numbers)]
    if (finite != np.floor(finite)).any() or (values := np.unique(finite)).size < 3:
        return False
    low, high = np.quantile(values, [0.1, 0.9])
    return _is_named_so(column, values.size) or bool(low >= 1e14 or (low >= 1e8 and high < 1.05 * low))


def without_last_digits(numbers: Floats) -> Floats:
    """Ids may pass for amounts, so five digits are kept of a number that has nine or more.

    >>> without_last_digits(np.array([4155550123, 12345678, 0.123456789])).tolist()
    [4155600000.0, 12345678.0, 0.123456789]
    """
    if not (is_long := np.abs(numbers) >= 1e8).any():
        return numbers
    step = 10 ** (np.floor(np.log10(np.where(is_long, np.abs(numbers), 1))) - 4)
    return np.where(is_long, (numbers / step).round() * step, numbers)


def _is_named_so(column: str, values: int) -> bool:
    return bool((values > 2 and _PERSONAL.search(column)) or (values > limits.CATEGORIES and _NUMBERED.search(column)))
