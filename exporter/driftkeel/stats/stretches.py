"""The likelihood ratio test of each recent stretch of periods against what came before it."""

from dataclasses import dataclass

import numpy as np

from driftkeel.summaries.arrays import Floats, Ints

# A difference is there for sure at this log likelihood ratio.
SURE = 7.0
# Stretches this many periods long are tried. Lengths in between add almost no evidence.
_LENGTHS = np.unique(np.round(1.2 ** np.arange(60))).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Stretches:
    """Each runs from a period to the newest. It is compared with the baseline and the periods before `compared`."""

    starts: Ints
    compared: Ints
    # The likeliest value before the stretch and in it, as an index of the grid.
    before: Ints
    after: Ints
    evidence: Floats

    @classmethod
    def of(cls, baseline: Floats, likelihoods: Floats) -> "Stretches":
        """Each comes twice: against all rows before it, and, since those may hold an incident, the baseline's alone.

        The baseline's likelihoods are by value, and the others by period and value.
        """
        starts = np.append(0, len(likelihoods) - _LENGTHS[len(likelihoods) > _LENGTHS][::-1])
        starts, compared = np.append(starts, starts[1:]), np.append(starts, 0 * starts[1:])
        sums = from_each(likelihoods)
        earlier, later = baseline + sums[0] - sums[compared], sums[starts]
        return cls(starts, compared, earlier.argmax(axis=1), later.argmax(axis=1), evidence(earlier, later))


def evidence(one: Floats, other: Floats) -> Floats:
    """The log likelihood that two samples gain from a value each, over one for both. Values are the last axis."""
    gain: Floats = one.max(axis=-1) + other.max(axis=-1) - (one + other).max(axis=-1)
    return gain


def from_each(by_period: Floats) -> Floats:
    """The sum from each period to the newest.

    >>> from_each(np.array([1.0, 2, 3]))
    array([6., 5., 3.])
    """
    return np.cumsum(by_period[::-1], axis=0)[::-1]


def burstiness(likelihoods: Floats, largest: int = 2) -> float:
    """How many rows count as one: how much more neighbouring periods differ than by chance, less two standard errors.

    Comparing neighbours leaves out slow waves. An incident makes two large steps, so the `largest` are left out too.
    """
    steps = np.sort(2 * evidence(likelihoods[1:], likelihoods[:-1]))[::-1][largest:]
    return max(1.0, float(steps.mean() / (1 + 2 * np.sqrt(3 / steps.size)))) if steps.size else 1.0
