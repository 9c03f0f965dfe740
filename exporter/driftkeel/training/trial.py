"""The later rows on which candidates and the current model are compared."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from driftkeel.summaries.arrays import Floats, Ints
from driftkeel.training.cross_fit import folds_by_id, of_other_ids
from driftkeel.training.estimator import Factory, Labeled, fit
from driftkeel.training.noise import standard_error

_SHARE = 0.6
_STEPS = 3


@dataclass(frozen=True, eq=False)
class Trial:
    """The last part of the changed rows, in steps. Each is scored by a fit on earlier rows of other ids."""

    steps: list[Ints]
    rows: Labeled

    @classmethod
    def of(cls, rows: Labeled, changed: Ints, comparable: Ints) -> "Trial":
        """`comparable` are the rows that the current model scored."""
        later = np.intersect1d(changed[int((1 - _SHARE) * changed.size) :], comparable)
        stretches = np.arange(later.size) * _STEPS // max(later.size, 1)
        kept = folds_by_id(rows[later], stretches) == stretches
        return cls([later[kept & (stretches == step)] for step in np.unique(stretches[kept])], rows[later[kept]])

    @cached_property
    def places(self) -> Ints:
        return np.concatenate(self.steps)

    def scores(self, factory: Factory, rows: Labeled, window: Ints) -> Floats | None:
        """Of fits on the rows in `window`. None where that leaves a step nothing to learn from."""
        earlier = [of_other_ids(rows, window[window < step[0]], step) for step in self.steps]
        if not all(part.size for part in earlier):
            return None
        fits = (fit(factory, rows[part]) for part in earlier)
        return np.concatenate([rows[step].scored_by(model) for step, model in zip(self.steps, fits, strict=True)])

    def beats(self, losses: Floats, others: Floats, standard_errors: float) -> bool:
        """By so many standard errors, and by a log likelihood ratio of their square.

        Where one label is rare, a bet against it shows a steady small gain and no noise. But no candidate gets a
        likelihood ratio of `r` over the true probabilities more often than once in `r`.
        """
        gains = others - losses
        error = standard_error(gains, self.rows.groups)
        independent_rows = min(gains.var() / error**2, gains.size) if error else gains.size
        # An absolute error over its mean is a log likelihood.
        unit = others.mean() if self.rows.target.task == "regression" else 1
        return bool(gains.mean() > max(standard_errors * error, standard_errors**2 * unit / independent_rows))
