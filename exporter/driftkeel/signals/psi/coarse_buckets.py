"""Whether a histogram's buckets could hide a drift that better bounds would show."""

import numpy as np

from driftkeel.baselines.baseline import Baseline
from driftkeel.signals.psi.signal import PsiSignal
from driftkeel.stats.comparison import Comparison
from driftkeel.summaries.arrays import Floats, sum_by
from driftkeel.summaries.grid import MISSING_CELL

# A bucket is crowded with this share of the baseline, and wide with this share of the outputs' range.
_CROWDED, _WIDE = 0.4, 0.3


def hidden_by_buckets(psi: PsiSignal, comparison: Comparison, baseline: Baseline) -> str | None:
    """Why a low PSI proves nothing. A skewed score may crowd one narrow bucket, if the others hold still."""
    scores, bounds, usual = baseline.scores, comparison.cuts, comparison.expected[MISSING_CELL + 1 :]
    if scores is None or scores.grid is None or bounds is None or usual.max() <= _CROWDED * usual.sum():
        return None
    counts, grid = scores.counts.where(scores.counts.cells != MISSING_CELL), scores.grid
    if np.array_equal(bounds, grid.cuts):
        # Such a baseline may have been learned from the histogram. It knows no shared value but a bound.
        means = counts.value_sums / counts.counts
        at_best = counts.counts[np.abs(np.subtract.outer(means, bounds)).min(axis=1) <= 1e-5] / counts.rows
        advice = "give it finer buckets"
    else:
        at_best = sum_by(grid.bin_of_cell[counts.cells], counts.counts) / counts.rows
        advice = "`driftkeel baseline` prints good ones"
    shares = usual / usual.sum()
    low, high = grid.edges[[0, -1]] if baseline.task == "regression" else (0, 1)
    is_wide = np.diff(bounds.clip(low, high), prepend=low, append=high)[shares.argmax()] > _WIDE * (high - low)
    # A value that many predictions share fills its bucket wherever the bounds are.
    hides_bulk = is_wide and shares.max() > at_best.max(initial=0) + 0.1
    seen = max(psi.score or 0, psi.noise_floor or 0)
    if _shown(at_best) < 1e-9 or (not hides_bulk and seen * _shown(at_best) < psi.threshold * _shown(shares)):
        return None
    fullest = f"one holds {shares.max():.0%} of the baseline"
    return f"the histogram's buckets are too coarse to see drift: {fullest}; {advice}"


def _shown(shares: Floats) -> float:
    """The part of a gradual change's PSI that such bins show. It is the correction for ties in a test of ranks."""
    return 1 - float((shares**3).sum())
