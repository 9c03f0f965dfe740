"""Scores for a new model's baseline, from the rows that it was fitted on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from driftkeel.signals.psi.judge import PsiSettings
from driftkeel.stats.psi import psi_terms
from driftkeel.summaries.arrays import Floats, Ints
from driftkeel.summaries.grid import Grid
from driftkeel.training.estimator import Estimator, Factory, Labeled, fit, score

_FOLDS = 5
_BINS = 10
_PSI = PsiSettings()


@dataclass(frozen=True, eq=False)
class CrossFit:
    """Folds of the rows, each with a model that was fitted without it.

    The loss on fitted rows is too low, and would make a healthy model look degraded. Folds are unbroken stretches,
    since neighbours in time often resemble each other.
    """

    rows: Labeled
    folds: list[tuple[Ints, Estimator]]

    @classmethod
    def of(cls, factory: Factory, rows: Labeled, first: int = 0) -> "CrossFit":
        """The rows before `first` are only fitted on."""
        everything = np.arange(len(rows))
        folds = np.array_split(everything[first:], min(_FOLDS, len(rows) - first))
        return cls(rows[first:], [(fold - first, fit(factory, rows[np.delete(everything, fold)])) for fold in folds])

    @cached_property
    def scores(self) -> Floats:
        return np.concatenate([score(model, self.rows[fold].X) for fold, model in self.folds])

    def scores_like(self, final: Estimator) -> Floats:
        """The out-of-sample scores, spread as the final model's will be.

        A small tree, or any model on a few categories, gives only a few scores, and each fit gives others: PSI would
        call the final model's first rows drift. Its own scores then take the others' places, rank for rank, unless
        the estimator scores the rows that it was fitted on differently from new ones, as a forest does.
        """
        own = score(final, self.rows.X)
        mismatch = _psi(self.scores, own)
        if mismatch < _PSI.watch or _psi(self.scores, self._fitted_scores()) > mismatch / 2:
            return self.scores
        return np.sort(own)[self.scores.argsort(kind="stable").argsort()]

    def _fitted_scores(self) -> Floats:
        return np.concatenate([np.delete(score(model, self.rows.X), fold) for fold, model in self.folds])


def _psi(expected: Floats, actual: Floats) -> float:
    grid = Grid.from_values(expected, _BINS)
    before, after = (np.bincount(grid.cells(side), minlength=grid.size) / side.size for side in (expected, actual))
    return float(psi_terms(before, after, _PSI.epsilon).sum())
