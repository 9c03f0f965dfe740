"""What the output's mix usually is at each hour, and how far a span of hours may stray from it."""

from dataclasses import dataclass

import numpy as np

from driftkeel.rhythm.hours import DAY_HOURS, WEEK_HOURS
from driftkeel.stats.noise import chi_square_quantile
from driftkeel.summaries.arrays import Bools, Floats, Ints

# A reference of few rows leans on a wider one as much as on this many rows of its own.
_PRIOR_ROWS = 3
# A shift is this many times as far from the usual as the model's own 97th percentile, and far past chance.
_UNITS, _UNIT_LEVEL, _CHANCE = 5.5, 0.97, 1e-7
# Traffic that keeps to a timetable varies less than by chance, but is trusted only so far.
LEAST_BURSTINESS = 1 / 3
# A volume is the usual one within this log ratio.
_USUAL_VOLUME = 0.15


def usual_mixes(past: Floats, expected: Floats, days: int = 28) -> Floats:
    """Shares by reference, hour and group. Each pools the same hour of earlier days.

    Reference 0 takes the same weekday, 1 to 6 another weekday each, and 7 all days.
    """
    pools = _pooled(past, days)
    pools[7] = leaning(pools[7], expected)
    pools[:7] = leaning(pools[:7], pools[7])
    return pools


def usual_volumes(volume: Floats, days: int = 28) -> Floats:
    """Predictions by reference and hour, as the mean of the days that had any."""
    pools = _pooled(np.stack([volume, volume > 0], axis=1), days)
    means: Floats = pools[..., 0] / np.maximum(pools[..., 1], 1)
    return means


def unlike_days(volume: Floats, usual: Floats, firsts: Ints, lasts: Ints) -> Bools:
    """By reference and span: those that cannot explain it. A holiday passes as a Sunday, if its volume does."""
    actual = span_sums(volume[:, None], firsts, lasts)[:, 0]
    expected = span_sums(usual[..., None] * (volume > 0)[:, None], firsts, lasts)[..., 0]
    apart = np.abs(np.log((expected + 1) / (actual + 1)))
    unlike: Bools = (apart[0] < _USUAL_VOLUME) & (apart > 2 * _USUAL_VOLUME)
    return unlike


def relevelled(mixes: Floats, usual: Floats, expected: Floats) -> Floats:
    """The same rhythm around the baseline's shares, for a version whose past is mostly another's."""
    moved = mixes * (expected + 1e-4) / (usual + 1e-4)
    return leaning(moved, 0, 0)


def distances(counts: Floats, mixes: Floats, firsts: Ints, lasts: Ints) -> Floats:
    """PSI by reference and span. Each hour weighs as much in the reference as it does in the counts."""
    actual = span_sums(counts, firsts, lasts)
    expected = span_sums(mixes * counts.sum(axis=1, keepdims=True), firsts, lasts)
    # One row is added to each group, so that an empty one in a thin span does not weigh much.
    rows = actual.sum(axis=1, keepdims=True)
    smoothing = np.maximum(1, 1e-4 * rows)
    log_ratios = np.log((actual + smoothing) / (expected + smoothing))
    psi: Floats = np.einsum("...g,...g->...", actual - expected, log_ratios) / rows[:, 0]
    return psi


@dataclass(frozen=True)
class Variation:
    """A span's distance to the nearest reference is about `wobble + burstiness * freedom / rows`."""

    freedom: int
    wobble: float = 0.0
    # 1 for independent rows.
    burstiness: float = 1.0
    # The distance that few spans pass, as a multiple of that.
    unit: float = 1.0

    @classmethod
    def fit(cls, freedom: int, rows: Floats, by_reference: Floats) -> "Variation":
        noise, distance = freedom / rows, by_reference.min(axis=0)
        large, _, small = np.array_split(np.argsort(noise), 3)
        (low, near), (high, far) = (np.median([noise[part], distance[part]], axis=1) for part in (large, small))
        # The nearest of several references is nearer than chance, so one reference alone is held against chance.
        seen = np.quantile((rows * by_reference[0])[small], _UNIT_LEVEL)
        least = np.clip(seen / chi_square_quantile(freedom, 1 - _UNIT_LEVEL), LEAST_BURSTINESS, 1)
        burstiness = max((far - near) / (high - low), least) if high > 1.5 * low else least
        wobble = max(near - burstiness * low, 0.0)
        unit = np.quantile(distance / (wobble + burstiness * noise), _UNIT_LEVEL)
        return cls(freedom, float(wobble), float(burstiness), max(float(unit), 1.0))

    def limit(self, rows: Floats) -> Floats:
        """The distance past which a span of so many rows is unlike the model."""
        unusual = _UNITS * self.unit * (self.wobble + self.burstiness * self.freedom / rows)
        limit: Floats = np.maximum(unusual, self.burstiness * chi_square_quantile(self.freedom, _CHANCE) / rows)
        return limit


def _pooled(past: Floats, days: int) -> Floats:
    """The first week has no earlier days, so there the later ones of that week stand in."""
    pools, first = np.zeros((8, *past.shape)), int(past.any(axis=1).argmax())
    for day in range(1, min(days, (len(past) - first - 1) // DAY_HOURS) + 1):
        pools[day % 7, day * DAY_HOURS :] += past[: -day * DAY_HOURS]
        if day < 7:
            later = past[first + day * DAY_HOURS : first + WEEK_HOURS]
            pools[-day % 7, first : first + len(later)] += later
    pools[7] = pools.sum(axis=0)
    return pools


def mix_of(hours: Floats) -> Floats:
    shares: Floats = hours.sum(axis=0) / max(hours.sum(), 1)
    return shares


def leaning(counts: Floats, prior: Floats | float, weight: float = _PRIOR_ROWS) -> Floats:
    shares: Floats = (counts + weight * prior) / (counts.sum(axis=-1, keepdims=True) + weight)
    return shares


def span_sums(counts: Floats, firsts: Ints, lasts: Ints) -> Floats:
    """Over each span of hours, which are the last axis but one."""
    low = int(firsts.min())
    part = counts[..., low : int(lasts.max()) + 1, :]
    running = np.zeros((*part.shape[:-2], part.shape[-2] + 1, part.shape[-1]))
    part.cumsum(axis=-2, out=running[..., 1:, :])
    sums: Floats = running.take(lasts + 1 - low, axis=-2) - running.take(firsts - low, axis=-2)
    return sums
