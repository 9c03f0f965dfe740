"""The population stability index."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from driftkeel.errors import DataError
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.names import as_known, class_name


def psi_terms(expected: Floats, actual: Floats, epsilon: float) -> Floats:
    """Each bin's `(a - e) * ln(a / e)`, where `a` and `e` are the shares plus `epsilon`."""
    terms: Floats = (actual - expected) * np.log((actual + epsilon) / (expected + epsilon))
    return terms


def psi(expected: Mapping[Any, float], actual: Mapping[Any, float], epsilon: float = 1e-4) -> float:
    """The PSI of `actual` against `expected`: shares or counts by class. A class that one side lacks has share 0.

    An empty side has no PSI, and raises ValueError. This is the bare formula, without a noise floor.

    >>> round(psi({"a": 0.5, "b": 0.5}, {"a": 80, "b": 20}), 3)
    0.416
    """
    if not 0 <= epsilon < 1:
        raise DataError("epsilon must be a small share, such as 1e-4")
    index: dict[str, int] = {}
    known, seen = ([class_name(key) for key in dict(side)] for side in (expected, actual))
    positions = [[index.setdefault(name, len(index)) for name in names] for names in (known, as_known(seen, known))]
    shares = []
    for name, side, position in zip(("expected", "actual"), (expected, actual), positions, strict=True):
        amounts = np.array(list(dict(side).values()), np.float64)
        if not np.isfinite(amounts).all() or (amounts < 0).any() or not amounts.any():
            raise DataError(f"{name} needs finite shares or counts, none below 0 and at least one above")
        shares.append(np.bincount(position, amounts, len(index)) / amounts.sum())
    used = shares[0] + shares[1] > 0
    with np.errstate(divide="ignore"):
        return float(psi_terms(shares[0][used], shares[1][used], epsilon).sum())
