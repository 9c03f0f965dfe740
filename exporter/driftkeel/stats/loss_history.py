"""The two tables that the sequential test runs on: how large losses are, and what labels follow each score."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from driftkeel.stats.odds import logit
from driftkeel.stats.sequential import StratifiedCounts
from driftkeel.summaries.arrays import Floats, Ints
from driftkeel.summaries.tally import Losses

# So many of the largest losses are pulled in to the next one, and can then carry no verdict.
_WILD_ROWS = 4
_BULK = 0.95
_LEVEL_STEP = 1.5
_STRATA = 12
_SWING_PERIODS = 6
_FEWEST_SWING_BLOCKS = 10
_SWING_OVER_NOISE = 2.5
_SUREST_SCORE = 1e-4
# Turns from "scores rank worse" (0) towards "there are more positives" (90) or fewer (-90).
_ANGLES = np.radians([0, 45, -45, 90, -90])


@dataclass(frozen=True, eq=False)
class LossHistory:
    """The baseline as period 0, then a period for each of the window's buckets that has rows."""

    # The bucket of each period from 1 on.
    buckets: Ints
    periods: Ints
    cells: Ints
    rows: Floats
    loss_sums: Floats
    score_sums: Floats

    @classmethod
    def of(cls, baseline: Losses, window: Losses, weight: float = 1.0) -> "LossHistory":
        """Each of the window's rows counts as `weight` independent ones."""
        opens = np.concatenate([[True], window.buckets[1:] != window.buckets[:-1]])
        return cls(
            window.buckets[opens],
            np.concatenate([np.zeros_like(baseline.cells), np.cumsum(opens)]),
            np.concatenate([baseline.cells, window.cells]),
            np.concatenate([baseline.counts, window.counts * weight]),
            np.concatenate([baseline.loss_sums, window.loss_sums * weight]),
            np.concatenate([baseline.score_sums, window.score_sums * weight]),
        )

    @cached_property
    def rows_before(self) -> Floats:
        """By period, with the total last."""
        return np.concatenate([[0], np.cumsum(np.bincount(self.periods, self.rows))])

    @cached_property
    def loss_before(self) -> Floats:
        return np.concatenate([[0], np.cumsum(np.bincount(self.periods, self.loss_sums))])

    def mean_loss_from(self, starts: Ints) -> Floats:
        mean: Floats = (self.loss_before[-1] - self.loss_before[starts]) / self.rows_from(starts)
        return mean

    def mean_loss_of_parts(self, starts: Ints, parts: int) -> Floats:
        """By part and start, where each stretch is cut into parts with equally many rows."""
        rows = self.rows_from(starts) / parts
        edges = self.rows_before[starts] + np.arange(parts + 1)[:, None] * rows
        means: Floats = np.diff(np.interp(edges, self.rows_before, self.loss_before), axis=0) / rows
        return means

    def swing(self, error: float) -> float:
        """The usual step in mean loss between blocks of periods, or 0 where sampling could explain it.

        `error` is that of the window's mean. The two largest steps are left out, since a single change makes them.
        """
        rows, losses = np.diff([self.rows_before[1::_SWING_PERIODS], self.loss_before[1::_SWING_PERIODS]])
        if rows.size < _FEWEST_SWING_BLOCKS or not error:
            return 0.0
        squares = np.diff(losses / rows) ** 2
        noise = error**2 * rows.sum() * (1 / rows[1:] + 1 / rows[:-1])
        usual = np.argsort(squares / noise)[:-2]
        stands_out = (squares / noise)[usual].mean() > _SWING_OVER_NOISE
        return float(np.sqrt(squares[usual].mean())) if stands_out else 0.0

    def rows_from(self, starts: Ints) -> Floats:
        rows: Floats = self.rows_before[-1] - self.rows_before[starts]
        return rows

    def by_loss(self) -> StratifiedCounts:
        """One stratum, with levels of loss. One direction follows the whole loss; the other ignores its tail."""
        rows, losses = self._cell_rows, self._winsorized_losses
        smallest = max(float(rows @ losses / rows.sum()) / 6, 1e-300)
        steps = np.log(np.maximum(losses / smallest, 1)) / np.log(_LEVEL_STEP)
        levels = np.unique(np.ceil(steps), return_inverse=True)[1]
        level_rows = np.bincount(levels, rows).astype(np.float64)
        means = _means(levels, rows, losses, level_rows.size)
        bulk = np.minimum(means, _quantiles(means, level_rows, np.array([_BULK])))
        return StratifiedCounts(
            self._counts(levels, means.size)[:, None, :], means[None], np.stack([means, bulk])[:, None, :]
        )

    def by_score(self) -> StratifiedCounts:
        """Strata of a binary model's score, with the label as the level. Scores that merely move change nothing."""
        rows = self._cell_rows.reshape(-1, 2).sum(axis=1)
        scores = np.bincount(self.cells >> 1, self.score_sums, rows.size) / np.maximum(rows, 1e-300)
        odds = logit(scores, _SUREST_SCORE)
        low, high = _quantiles(odds, rows, np.array([0.005, 0.995]))
        odds = np.clip(odds, low, high)
        strata = np.minimum((odds - low) / (high - low + 1e-9) * _STRATA, _STRATA - 1).astype(np.int64)
        columns = (2 * strata[:, None] + np.arange(2)).ravel()
        counts = self._counts(columns, 2 * _STRATA).reshape(-1, _STRATA, 2)
        losses = _means(columns, self._cell_rows, self._winsorized_losses, 2 * _STRATA).reshape(_STRATA, 2)
        return StratifiedCounts(
            counts, losses, _label_directions(_means(strata, rows, odds, _STRATA), counts.sum(axis=0))
        )

    @cached_property
    def _cell_rows(self) -> Floats:
        return np.bincount(self.cells, self.rows, (self.cells.max() | 1) + 1).astype(np.float64)

    @cached_property
    def _winsorized_losses(self) -> Floats:
        rows = self._cell_rows
        losses = np.bincount(self.cells, self.loss_sums, rows.size) / np.maximum(rows, 1e-300)
        winsorized: Floats = np.minimum(losses, _quantiles(losses, rows, 1 - np.array([_WILD_ROWS + 0.5]) / rows.sum()))
        return winsorized

    def _counts(self, column_of_cell: Ints, columns: int) -> Floats:
        slots = self.periods * columns + column_of_cell[self.cells]
        return np.bincount(slots, self.rows, (self.buckets.size + 1) * columns).reshape(-1, columns).astype(np.float64)


def _label_directions(odds: Floats, totals: Floats) -> Floats:
    """What a positive in each stratum is worth, for each way in which the calibration curve can turn or shift."""
    information = totals.prod(axis=1) / (totals.sum(axis=1) + 1e-9) + 1e-9
    centred = odds - information @ odds / information.sum()
    slope = centred / np.sqrt(information @ centred**2 / information.sum() + 1e-6)
    worth = np.sin(_ANGLES)[:, None] - np.cos(_ANGLES)[:, None] * slope
    directions: Floats = worth[:, :, None] * np.arange(2.0)
    return directions


def _means(groups: Ints, rows: Floats, values: Floats, size: int) -> Floats:
    return np.bincount(groups, rows * values, size) / np.maximum(np.bincount(groups, rows, size), 1e-300)


def _quantiles(values: Floats, rows: Floats, levels: Floats) -> Floats:
    order = np.argsort(values)
    below = np.cumsum(rows[order])
    quantiles: Floats = values[order[np.searchsorted(below, levels * below[-1])]]
    return quantiles
