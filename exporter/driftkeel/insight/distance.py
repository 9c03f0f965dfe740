"""Distances between two distributions of numbers on the same grid. Missing values are left out."""

import numpy as np

from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.grid import MISSING_CELL, Grid
from driftkeel.summaries.tally import Counts


def kolmogorov_smirnov(grid: Grid, baseline: Counts, current: Counts) -> float:
    """The largest gap between the cumulative shares. It falls short by at most one cell's share of the baseline."""
    return float(np.abs(np.cumsum(_per_cell(grid, baseline)[0] - _per_cell(grid, current)[0])).max())


def wasserstein(grid: Grid, baseline: Counts, current: Counts) -> float:
    """The area between the cumulative shares. Exact, except where they cross inside a cell."""
    (shares, moments), (other_shares, other_moments) = _per_cell(grid, baseline), _per_cell(grid, current)
    gap = np.cumsum(shares - other_shares)
    # By parts, a cell's area is [x * gap] at its edges less its first moment. The gap vanishes at both infinities.
    at_edges = np.concatenate([[0], grid.edges * gap[:-1], [0]])
    return float(np.abs(np.diff(at_edges) - (moments - other_moments)).sum())


def _per_cell(grid: Grid, counts: Counts) -> tuple[Floats, Floats]:
    rows, sums = (np.bincount(counts.cells, measure, grid.size)[MISSING_CELL + 1 :] for measure in counts.sums)
    return rows / rows.sum(), sums / rows.sum()
