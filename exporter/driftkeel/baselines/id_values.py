"""Whether a feature or segment holds ids, of which neither a name nor a mean may be kept."""

import re
from collections.abc import Collection

import numpy as np

from driftkeel import limits
from driftkeel.summaries.arrays import Floats

_WHO = "user|customer|cust|client|account|member|patient|person|employee|subscriber|visitor|device|card|phone"
_PERSONAL = re.compile(rf"({_WHO})[\W_]?(id|[gu]uid|key|hash|no|number)$|^(user_?name|session_?id|ssn|iban)$", re.I)
# Stores and products have ids too, and a few of those are categories.
_NUMBERED = re.compile(rf"(^|[\W_])(?i:id|[gu]uid)$|[a-z]I[dD]$|^(?i:{_WHO})$")
_ADDRESS_OR_HASH = re.compile(r"\S+@\S+\.[a-z]+|(\d+\.){3}\d{1,3}|(?=.*[a-f])[-\da-f]{32,}", re.I)
_SERIAL = re.compile(r"\D*\d{9,}")
_SAMPLE = 5000


def are_ids(column: str, values: Collection[str]) -> bool:
    """By the column's name, and its distinct values.

    >>> are_ids("customerID", "abc"), are_ids("store_id", "abc"), are_ids("to", ["ann@example.com"])
    (True, False, True)
    """
    sample = list(values)[: 2 * limits.CATEGORIES]
    if 2 * sum(bool(_ADDRESS_OR_HASH.fullmatch(value[:100])) for value in sample) > len(sample):
        return True
    if len(values) <= limits.CATEGORIES:
        return len(values) > 2 and bool(_PERSONAL.search(column))
    are_serial = len(set(map(len, sample))) == 1 and all(map(_SERIAL.fullmatch, sample))
    return are_serial or bool(_PERSONAL.search(column) or _NUMBERED.search(column))


def are_numbered_ids(column: str, numbers: Floats) -> bool:
    sample = numbers[:: numbers.size // _SAMPLE + 1]
    sample = sample[np.isfinite(sample)]
    return not (sample % 1).any() and are_ids(column, [f"{number:.0f}" for number in {*sample.tolist()}])
