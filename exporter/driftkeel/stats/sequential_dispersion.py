"""How many times more a stretch's sum varies than it would if rows were independent, judged by the periods before it.

Without this, a busy model whose nights are harder than its days would page every night.
"""

import numpy as np

from driftkeel.summaries.arrays import Floats, Ints

_BLOCK_PERIODS = 6
# Imagined blocks of independent rows, which keep a few real ones from deciding the answer.
_PRIOR_BLOCKS = 4
# Noise alone gives a daily wave a power of 1 on average.
_CHANCE_POWER = 2


def dispersion(sums: Floats, variances: Floats, days: Floats, earlier: Ints) -> Floats:
    """At least 1, by direction and stretch. A stretch is all but so many `earlier` periods.

    `sums`, and the `variances` that independent rows would give them, are by direction and period.
    """
    bursts = np.maximum(_scatter(sums, variances, earlier, 1), _scatter(sums, variances, earlier, _BLOCK_PERIODS))
    return np.maximum(bursts, _daily_cycle(sums, variances, days, earlier))


def _scatter(sums: Floats, variances: Floats, earlier: Ints, length: int) -> Floats:
    """Pearson's estimate from whole blocks of `length` periods, less its own standard error."""
    sums, variances = np.add.reduceat([sums, variances], np.arange(0, sums.shape[1], length), axis=2)
    freedom = np.maximum(earlier // length - 1, 0)
    total, variance, squares = np.cumsum([sums, variances, sums**2 / variances], axis=2)[:, :, freedom]
    weight = freedom + _PRIOR_BLOCKS
    scatter: Floats = (squares - total**2 / variance + _PRIOR_BLOCKS) / weight - np.sqrt(2 / weight)
    return scatter


def _daily_cycle(sums: Floats, variances: Floats, days: Floats, earlier: Ints) -> Floats:
    """What a wave of one day's length adds at its crest. It shows long before the scatter of blocks would."""
    turn = np.exp(2j * np.pi * days)
    running = np.cumsum([sums, variances, sums * turn, variances * turn], axis=2)
    total, variance, wave, traffic = running[:, :, np.maximum(earlier - 1, 0)]
    power = np.abs(wave - total / variance * traffic) ** 2 / variance.real
    squared_amplitude = 4 * np.maximum(power - _CHANCE_POWER, 0) / variance.real
    later_variance, later_traffic = running[1::2, :, -1:] - np.where(earlier > 0, [variance, traffic], 0)
    cycle: Floats = 1 + squared_amplitude * np.abs(later_traffic) ** 2 / (later_variance.real + 1e-12)
    return cycle
