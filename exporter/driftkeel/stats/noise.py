"""The PSI that sampling noise alone reaches.

Chi-square holds only while every bin is well filled. A thin bin is sometimes empty, and then adds far more than
chi-square allows. So each bin's part of the PSI gets its exact distribution, and these are convolved.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from driftkeel.stats.psi import psi_terms
from driftkeel.summaries.arrays import Floats

FALSE_ALARM_RATE = 1e-6
# With fewer, no distribution is judged at all.
FEWEST_PREDICTIONS = 30

# Bins are treated as independent, which they nearly are. Aiming lower pays for that.
_MARGIN = 0.5
_WELL_FILLED = 200
_NEVER_THIN = 25
_SPREAD = np.linspace(-8, 8, 321)
_AXIS_POINTS = 4096
_log_gamma = np.vectorize(math.lgamma, otypes=[np.float64])


def noise_floor(
    expected: Floats, actual: Floats, *, exact: bool, epsilon: float, rate: float = FALSE_ALARM_RATE
) -> float:
    """The PSI that is passed with chance `rate` when nothing has drifted, given the counts per bin on both sides.

    An `exact` baseline gives true shares. Otherwise it is a sample too, and the question is how the rows of both sides
    could have been dealt out between them. That allows for rare classes that the baseline happened to miss.

    >>> round(noise_floor(np.full(10, 0.1), np.full(10, 500.0), exact=True, epsilon=1e-4), 3)
    0.01
    """
    rows, baseline_rows = float(actual.sum()), math.inf if exact else float(expected.sum())
    weights = np.sort(expected if exact else expected + actual)
    shares = weights[weights > 0] / weights.sum()
    if shares.size < 2:
        return 0.0
    if shares[0] * min(rows, baseline_rows) >= _WELL_FILLED:
        return chi_square_quantile(shares.size - 1, rate * _MARGIN) * (1 / rows + 1 / baseline_rows)
    # Each bin is taken together with its complement. That stands in for the largest, unless it too could run thin.
    if shares[-1] >= 0.5 or shares[-1] * min(rows, baseline_rows) >= _NEVER_THIN:
        shares = shares[:-1]
    _, group, sizes = np.unique(np.round(np.log(shares) * 10), return_inverse=True, return_counts=True)
    groups = tuple(zip((np.bincount(group, shares) / sizes).tolist(), sizes.tolist(), strict=True))
    return _convolved_quantile(groups, _three_digits(rows) if exact else rows, baseline_rows, epsilon, rate * _MARGIN)


def _three_digits(rows: float) -> float:
    """Rounded down, so that a count which grows a little each cycle finds its floor in the cache."""
    step = 10.0 ** max(0, math.floor(math.log10(max(rows, 1))) - 2)
    return rows // step * step


def chi_square_quantile(freedom: int, tail: float) -> float:
    """Wilson and Hilferty's approximation, which errs upward this far out."""
    variance = 2 / (9 * freedom)
    return freedom * (1 - variance - NormalDist().inv_cdf(tail) * math.sqrt(variance)) ** 3


@dataclass(frozen=True)
class _Outcomes:
    """What can happen to one bin: the chance of each count, its distance from the mean, and its PSI."""

    chances: Floats
    excess: Floats
    psi: Floats


def _bin_outcomes(share: float, rows: int, baseline_rows: float, epsilon: float) -> _Outcomes:
    """Binomial against true shares, hypergeometric against a sample."""
    exact = math.isinf(baseline_rows)
    pooled = 0 if exact else max(1, round(share * (rows + baseline_rows)))
    lowest, highest = (0, rows) if exact else (max(0, pooled - baseline_rows), min(rows, pooled))
    roots = math.sqrt(share * rows) + _SPREAD / 2
    counts = np.unique(np.clip(np.round(np.maximum(roots, 0) ** 2), lowest, highest))
    log_chances = -_log_gamma(counts + 1) - _log_gamma(rows - counts + 1)
    if exact:
        log_chances += counts * math.log(share / (1 - share))
        expected = np.full(counts.size, share)
    else:
        log_chances -= _log_gamma(pooled - counts + 1) + _log_gamma(baseline_rows - pooled + counts + 1)
        expected = (pooled - counts) / baseline_rows
    chances = np.exp(log_chances - log_chances.max()) * (np.gradient(counts) if counts.size > 1 else 1)
    chances /= chances.sum()
    actual = counts / rows
    psi = psi_terms(expected, actual, epsilon) + psi_terms(1 - expected, 1 - actual, epsilon)
    possible = chances > 1e-14
    return _Outcomes(chances[possible], (counts - chances @ counts)[possible], psi[possible])


@lru_cache(maxsize=8192)
def _convolved_quantile(
    groups: tuple[tuple[float, int], ...], rows: float, baseline_rows: float, epsilon: float, tail: float
) -> float:
    """The upper quantile of the summed PSI of `groups`, each a share and how many bins have about that share."""
    whole_rows = max(1, round(min(rows, 1e10)))
    whole_baseline = baseline_rows if math.isinf(baseline_rows) else max(1, round(baseline_rows))
    bins = [(_bin_outcomes(share, whole_rows, whole_baseline, epsilon), size) for share, size in groups]
    # Counts sum to `rows`, so the part of the PSI that merely follows their total cannot really vary.
    covered = sum(share * size for share, size in groups)
    covariance = sum(size * (one.chances @ (one.psi * one.excess)) for one, size in bins)
    count_variance = sum(size * (one.chances @ one.excess**2) for one, size in bins)
    slope = (1 - math.sqrt(max(0, 1 - covered))) * covariance / max(count_variance, 1e-300)
    mean = sum(size * (one.chances @ one.psi) for one, size in bins)
    parts = [(one.chances, one.psi - one.chances @ one.psi - slope * one.excess, size) for one, size in bins]
    return float(mean + _upper_quantile(parts, tail))


def _upper_quantile(parts: list[tuple[Floats, Floats, int]], tail: float) -> float:
    """Of a sum of independent variables with mean 0, each given as chances, values and how often it occurs."""
    deviation = math.sqrt(sum(size * (chances @ values**2) for chances, values, size in parts))
    reach = 10 * deviation + 2 * max(float(np.abs(values).max()) for _, values, _ in parts)
    if not reach:
        return 1e-9
    step = 2 * reach / _AXIS_POINTS
    spectrum = np.ones(_AXIS_POINTS // 2 + 1, np.complex128)
    for chances, values, size in parts:
        below, fraction = np.divmod(values / step, 1)
        points = np.concatenate([below, below + 1]).astype(np.int64) % _AXIS_POINTS
        masses = np.concatenate([chances * (1 - fraction), chances * fraction])
        spectrum *= np.fft.rfft(np.bincount(points, masses, _AXIS_POINTS)) ** size
    from_the_top = np.cumsum(np.fft.fftshift(np.fft.irfft(spectrum))[::-1])
    return float(reach - step * (np.argmax(from_the_top > tail) - 1))
