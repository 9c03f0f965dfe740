"""Frozen edges that cut numbers into fine cells, and cells into the bins that PSI compares."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from driftkeel.summaries.arrays import Floats, Ints
from driftkeel.summaries.precision import TOLERANCE

MISSING_CELL = 0

_FEW_EDGES = 64
_FEWEST_TIED_ROWS = 5
# A log may keep only three decimals of a value that many rows share. They must all stay in its bin.
_ROUNDING = 5.01e-4
_SAMPLE = 200


@dataclass(frozen=True, eq=False)
class Grid:
    """Cell 0 holds missing values, and cell `i + 1` holds `(edges[i - 1], edges[i]]`, open at both ends.

    `cuts` are those of the edges that bound PSI's bins, which are numbered in the same way.
    """

    edges: Floats
    cuts: Floats

    @classmethod
    def from_values(cls, values: Floats, bins: int, levels: ArrayLike = (), landmarks: ArrayLike = ()) -> "Grid":
        """Bins at the quantiles of `values`; cells also at the quantile `levels` and at fixed `landmarks`."""
        ordered = np.sort(values[~np.isnan(values)])
        if not ordered.size:
            return cls(np.zeros(0), np.zeros(0))
        cuts = _edges_at(ordered, np.arange(1, bins) / bins, tied_share=1 / bins, rounding=_ROUNDING)
        if step := _rounding_step(ordered):
            # Each value stands for all that would be rounded to it, so a cut lies halfway to the next.
            cuts = (np.floor(cuts / step) + 0.5) * step
        cuts = np.unique(cuts)
        finer = np.asarray(levels, np.float64)
        fine = _edges_at(ordered, finer, tied_share=1 / max(finer.size, 1))
        return cls(np.unique(np.concatenate([cuts, fine, np.asarray(landmarks, np.float64)])), cuts)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Grid) and self._content == other._content

    def __hash__(self) -> int:
        return hash(self._content)

    @cached_property
    def _content(self) -> tuple[bytes, bytes]:
        return self.edges.tobytes(), self.cuts.tobytes()

    @property
    def size(self) -> int:
        return self.edges.size + 2

    @cached_property
    def bin_of_cell(self) -> Ints:
        return np.concatenate([[MISSING_CELL], np.searchsorted(self.cuts, self.edges) + 1, [self.cuts.size + 1]])

    @cached_property
    def first_cell_of_bin(self) -> Ints:
        return np.searchsorted(self.bin_of_cell, np.arange(self.cuts.size + 2))

    def cells(self, values: Floats) -> Ints:
        if self.edges.size > _FEW_EDGES or values.size < 100 * self.edges.size:
            # A search in rising order is predictable, which saves more than the sorting costs.
            order, found = values.argsort(), np.empty(values.size, np.int64)
            found[order] = np.searchsorted(self.edges, values[order])
            return np.where(np.isnan(values), MISSING_CELL, found + 1)
        # Comparing with every edge has no branches to mispredict. NaN passes none, and so stays in cell 0.
        cells = (values >= -np.inf).view(np.uint8)
        for edge in self.edges.tolist():
            cells += (values > edge).view(np.uint8)
        return cells.astype(np.int64)


def _rounding_step(ordered: Floats) -> float | None:
    """0.1, 0.01 or 0.001, if the values have no more decimals than that. Whole numbers are taken to be exact."""
    sample = ordered[:: max(ordered.size // _SAMPLE, 1)]
    slack = TOLERANCE * np.abs(sample)
    decimals = next((count for count in range(4) if (np.abs(sample.round(count) - sample) <= slack).all()), None)
    # One or two values may have few decimals by chance.
    return 10.0 ** -max(decimals, 2 * (np.unique(sample).size < 3)) if decimals else None


def _edges_at(ordered: Floats, levels: Floats, tied_share: float, rounding: float = 0.0) -> Floats:
    """Linearly interpolated quantiles, with a second edge just below each one that many rows share."""
    position = levels * (ordered.size - 1)
    below = ordered[position.astype(np.int64)]
    quantiles = below + (ordered[np.ceil(position).astype(np.int64)] - below) * (position % 1)
    first, after = np.searchsorted(ordered, quantiles), np.searchsorted(ordered, quantiles, side="right")
    padded = np.concatenate([[-np.inf], ordered, [np.inf]])
    slack = np.maximum(np.abs(quantiles) * TOLERANCE, 1e-30)
    roundable = (after - first >= _FEWEST_TIED_ROWS) & (np.abs(quantiles.round(2) - quantiles) > slack)
    slack = np.maximum(slack, roundable * np.minimum(rounding, np.abs(quantiles) / 2))
    upper = quantiles + np.where(after > first, np.minimum(slack, (padded[after + 1] - quantiles) / 2), 0)
    lower = quantiles - np.minimum(slack, (quantiles - padded[first]) / 2)
    tied = after - first >= max(_FEWEST_TIED_ROWS, ordered.size * tied_share)
    return np.concatenate([upper, lower[tied]])
