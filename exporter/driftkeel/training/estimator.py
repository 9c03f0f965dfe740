"""Labeled rows, and any estimator in scikit-learn's convention to fit on them."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any

import numpy as np

from driftkeel.errors import ConfigError, DataError
from driftkeel.summaries.arrays import Floats, Ints
from driftkeel.training.logistic import LinearRegression, LogisticRegression
from driftkeel.training.target import BINARY, Target

# It has `fit`, and `predict_proba` or, for a regression, `predict`.
Estimator = Any
Factory = Callable[[], Estimator]


@dataclass(frozen=True, eq=False)
class Labeled:
    """Rows in the order of time. `X` is an array or a data frame."""

    X: Any
    y: Any
    target: Target = BINARY
    # Equal for rows about the same id. None where each row is about another.
    groups: Ints | None = None
    weights: Floats | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: slice | Ints) -> "Labeled":
        groups = None if self.groups is None else self.groups[rows]
        weights = None if self.weights is None else self.weights[rows]
        return Labeled(getattr(self.X, "iloc", self.X)[rows], self.y[rows], self.target, groups, weights)

    @property
    def rarer_class_rows(self) -> int:
        """The rows that do not have the commonest label."""
        return len(self) - int(np.unique(self.y, return_counts=True)[1].max(initial=0))

    def losses(self, scores: Floats) -> Floats:
        """Weighted, so that their mean and its noise are those of the traffic that the rows stand for."""
        losses = self.target.losses(scores, self.y)
        return losses if self.weights is None else losses * self.weights / self.weights.mean()

    def teach(self, estimator: Estimator) -> Estimator:
        if self.weights is None:
            estimator.fit(self.X, self.y)
            return estimator
        # A scikit-learn pipeline takes them for its last step.
        name, last = getattr(estimator, "steps", [("", estimator)])[-1]
        if not any(
            one.name == "sample_weight" or one.kind is one.VAR_KEYWORD
            for one in signature(last.fit).parameters.values()
        ):
            raise ConfigError(f"the rows have weights, and the fit of {type(last).__name__} takes no sample_weight")
        estimator.fit(
            self.X, self.y, **{f"{name}__" * bool(name) + "sample_weight": self.weights / self.weights.mean()}
        )
        return estimator

    def scored_by(self, estimator: Estimator) -> Floats:
        return score(estimator, self.X, self.target)


def built_in(target: Target) -> Factory:
    return LinearRegression if target.task == "regression" else LogisticRegression


def load_factory(name: str) -> Factory:
    """What `module:factory` names."""
    try:
        factory: Factory = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(
            f"the estimator {name} cannot be loaded: {error}; write module:factory, with the module on PYTHONPATH"
        ) from None
    return factory


def checked_factory(factory: Factory, target: Target | None = BINARY) -> Factory:
    """Without a target, an estimator for any task will do."""
    advice = "the estimator must be a class or function that, called with no arguments, returns a new model"
    try:
        estimator = factory()
    except TypeError as error:
        raise ConfigError(f"{advice}: {error}") from None
    regresses = target.task == "regression" if target else not hasattr(estimator, "predict_proba")
    if target and regresses and hasattr(estimator, "predict_proba"):
        raise ConfigError(f"the model is a regression, and {type(estimator).__name__} is a classifier")
    if not (hasattr(estimator, "fit") and hasattr(estimator, "predict" if regresses else "predict_proba")):
        methods = "fit and predict_proba (for a regression, predict)"
        raise ConfigError(f"{advice} with {methods}, which {type(estimator).__name__} lacks")
    return factory


def fit(factory: Factory, rows: Labeled) -> Estimator:
    # Most estimators refuse rows of one class, which a short stretch of rare events can be.
    estimator = _BaseRate() if rows.target == BINARY and not rows.rarer_class_rows else factory()
    rows = _with_every_class(rows) if rows.target.classes else rows
    return rows.teach(estimator)


def score(estimator: Estimator, X: Any, target: Target = BINARY) -> Floats:
    """The estimator's outputs: for a binary model, the probability of label 1."""
    if target.task == "regression":
        values = np.asarray(estimator.predict(X), np.float64).ravel()
        if values.size != X.shape[0] or not np.isfinite(values).all():
            raise DataError("the estimator's predict must return one finite number per row")
        return values
    table, classes = np.asarray(estimator.predict_proba(X), np.float64), len(target.classes) or 2
    if table.shape != (X.shape[0], classes) or not ((table >= 0) & (table <= 1)).all():
        raise DataError(
            f"the estimator's predict_proba must return {classes} probabilities per row, one for each label"
        )
    return table if target.classes else table[:, 1]


def _with_every_class(rows: Labeled) -> Labeled:
    """Any two rows stand in for a class that lacks them, so that it has an output and survives a stratified split."""
    lacking = (2 - np.bincount(rows.y, minlength=len(rows.target.classes))).clip(0)
    labels = np.arange(lacking.size).repeat(lacking)
    stand_ins = np.linspace(0, len(rows) - 1, labels.size).astype(np.int64)
    return replace(rows[np.append(np.arange(len(rows)), stand_ins)], y=np.append(rows.y, labels))


class _BaseRate:
    """Saved models may name it in a pickle, so it keeps its name and its module."""

    def fit(self, X: Any, y: Ints, sample_weight: Floats | None = None) -> None:
        self._rate = (y.sum() + 0.5) / (len(y) + 1)

    def predict_proba(self, X: Any) -> Floats:
        return np.tile([1 - self._rate, self._rate], (X.shape[0], 1))
