"""Labeled rows, and any estimator in scikit-learn's convention to fit on them."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from driftkeel.errors import ConfigError, DataError
from driftkeel.summaries.arrays import Floats, Ints
from driftkeel.summaries.outcomes import log_loss
from driftkeel.training.logistic import LogisticRegression


class Estimator(Protocol):
    def fit(self, X: Any, y: Ints, /) -> object: ...

    def predict_proba(self, X: Any, /) -> Any: ...


Factory = Callable[[], Estimator]


@dataclass(frozen=True, eq=False)
class Labeled:
    """Rows in the order of time. `X` is an array or a data frame, and `y` holds 1 and 0."""

    X: Any
    y: Ints

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: slice | Ints) -> "Labeled":
        return Labeled(getattr(self.X, "iloc", self.X)[rows], self.y[rows])

    @property
    def rarer_class_rows(self) -> int:
        return int(min(self.y.sum(), len(self) - self.y.sum()))

    def losses(self, scores: Floats) -> Floats:
        return log_loss(np.where(self.y == 1, scores, 1 - scores))


def load_factory(name: str | None) -> Factory:
    """What `module:factory` names, or the built-in estimator."""
    if name is None:
        return LogisticRegression
    try:
        factory: Factory = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(
            f"the estimator {name} cannot be loaded: {error}; write module:factory, with the module on PYTHONPATH"
        ) from None
    return checked_factory(factory)


def checked_factory(factory: Factory) -> Factory:
    advice = "the estimator must be a class or function that, called with no arguments, returns a new model"
    try:
        estimator = factory()
    except TypeError as error:
        raise ConfigError(f"{advice}: {error}") from None
    if not (hasattr(estimator, "fit") and hasattr(estimator, "predict_proba")):
        raise ConfigError(f"{advice} with fit and predict_proba, which {type(estimator).__name__} lacks")
    return factory


def fit(factory: Factory, rows: Labeled) -> Estimator:
    # Most estimators refuse rows of one class, which a short stretch of rare events can be.
    estimator = factory() if rows.rarer_class_rows else _BaseRate()
    estimator.fit(rows.X, rows.y)
    return estimator


def score(estimator: Estimator, X: Any) -> Floats:
    """The probability of label 1 for each row."""
    table = np.asarray(estimator.predict_proba(X), np.float64)
    if table.shape != (X.shape[0], 2) or not ((table >= 0) & (table <= 1)).all():
        raise DataError("the estimator's predict_proba must return two probabilities per row, for labels 0 and 1")
    return table[:, 1]


class _BaseRate:
    """Saved models may name it in a pickle, so it keeps its name and its module."""

    def fit(self, X: Any, y: Ints) -> None:
        self._rate = (y.sum() + 0.5) / (len(y) + 1)

    def predict_proba(self, X: Any) -> Floats:
        return np.tile([1 - self._rate, self._rate], (X.shape[0], 1))
