"""Scores from models that have seen neither the row nor its id."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from driftkeel.signals.psi.judge import PsiSettings
from driftkeel.stats.psi import psi_terms
from driftkeel.summaries.arrays import Floats, Ints
from driftkeel.summaries.grid import Grid
from driftkeel.training.estimator import Estimator, Factory, Labeled, fit
from driftkeel.training.target import BINARY

_FOLDS = 5
_BINS = 10
_PSI = PsiSettings()


def folds_by_id(rows: Labeled, stretches: Ints) -> Ints:
    """Each row's fold: the stretch of time in which it lies or, for all rows of an id, that of one of them."""
    if rows.groups is None:
        return stretches
    order = np.random.default_rng(0).permutation(len(rows))
    ids, first = np.unique(rows.groups[order], return_index=True)
    return stretches[order[first]][np.searchsorted(ids, rows.groups)]


def of_other_ids(rows: Labeled, among: Ints, held_out: Ints) -> Ints:
    groups = np.arange(len(rows)) if rows.groups is None else rows.groups
    return among[~np.isin(groups[among], groups[held_out])]


@dataclass(frozen=True, eq=False)
class CrossFit:
    """Folds of the rows, each with a model that was fitted without it.

    The loss on fitted rows is too low, and would make a healthy model look degraded. Folds are unbroken stretches
    where ids allow, since neighbours in time often resemble each other.
    """

    rows: Labeled
    folds: list[tuple[Ints, Estimator]]

    @classmethod
    def of(cls, factory: Factory, rows: Labeled, first: int = 0, interleaved: bool = False) -> "CrossFit":
        """The rows before `first` are only fitted on."""
        scored, everything = rows[first:], np.arange(len(rows))
        places = np.arange(len(scored))
        numbers = folds_by_id(scored, places % _FOLDS if interleaved else places * _FOLDS // len(scored))
        folds = [np.flatnonzero(numbers == number) for number in np.unique(numbers)]
        return cls(scored, [(fold, fit(factory, rows[of_other_ids(rows, everything, fold + first)])) for fold in folds])

    @property
    def ranks_backwards(self) -> bool:
        """Where the rate swings, a model that has not seen the stretch with the most positives scores it lowest."""
        rows = self.rows
        return rows.target == BINARY and bool(np.cov(self.scores.argsort().argsort(), rows.y)[0, 1] < 0)

    @cached_property
    def scores(self) -> Floats:
        order = np.concatenate([fold for fold, _ in self.folds]).argsort()
        return np.concatenate([self.rows[fold].scored_by(model) for fold, model in self.folds])[order]

    def scores_like(self, final: Estimator) -> Floats:
        """The out-of-sample scores, spread as the final model's will be.

        A small tree, or any model on a few categories, gives only a few scores, and each fit gives others: PSI would
        call the final model's first rows drift. Its own scores then take the others' places, rank for rank, unless
        the estimator scores the rows that it was fitted on differently from new ones, as a forest does.
        """
        if self.rows.target.classes:
            return self.scores
        own = self.rows.scored_by(final)
        mismatch = _psi(self.scores, own)
        if mismatch < _PSI.watch or _psi(self.scores, self._fitted_scores()) > mismatch / 2:
            return self.scores
        return np.sort(own)[self.scores.argsort(kind="stable").argsort()]

    def _fitted_scores(self) -> Floats:
        return np.concatenate([np.delete(self.rows.scored_by(model), fold) for fold, model in self.folds])


def _psi(expected: Floats, actual: Floats) -> float:
    grid = Grid.from_values(expected, _BINS)
    before, after = (np.bincount(grid.cells(side), minlength=grid.size) / side.size for side in (expected, actual))
    return float(psi_terms(before, after, _PSI.epsilon).sum())
