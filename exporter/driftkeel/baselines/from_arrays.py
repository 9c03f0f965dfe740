"""Held-out rows in memory, checked and summarised into the parts of a baseline."""

from collections.abc import Mapping, Sized
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from driftkeel import limits
from driftkeel.baselines.parts import BaselineOutcomes, BaselineParts, Segment
from driftkeel.errors import DataError
from driftkeel.summaries.arrays import Floats, Ints
from driftkeel.summaries.distribution import Coded, Distribution, count_numbers
from driftkeel.summaries.grid import Grid
from driftkeel.summaries.id_values import are_ids, are_numbered_ids, without_last_digits
from driftkeel.summaries.names import MISSING, OTHER, as_known, binary_label, class_mismatch, class_name
from driftkeel.summaries.outcomes import Graded, LossKind, Task
from driftkeel.summaries.precision import SLACK
from driftkeel.summaries.tally import Losses, Tally

_Sized = TypeVar("_Sized", bound=Sized)
_Column = TypeVar("_Column")

_PERCENTILES = np.concatenate([np.arange(101) / 100, [0.9925, 0.995, 0.9975, 0.999]])
# Kolmogorov-Smirnov and Wasserstein distances need finer cells than AUC does.
_REGRESSION_LEVELS = np.arange(401) / 400
# Round histogram bounds, the 0.5 that accuracy needs, and tails where the loss changes fastest.
_TAIL = np.array([1e-6, 1e-5, 1e-4, 1e-3, 0.0025, 0.005, 0.01, 0.025])
_PROBABILITY_LANDMARKS = np.concatenate([_TAIL, np.arange(1, 20) / 20, 1 - _TAIL])
_HUNDREDTHS = np.arange(1, 100) / 100
_SPARSE_SHARE = 0.02
_ROWS_TO_DOUBT = 10
_ROWS_TO_COMPARE = 100
# Multiples of the mean loss, so that rows far worse than any held-out one still fall in cells of their own.
_LOSS_LANDMARKS = 1.5 ** np.arange(-2, 20)


@dataclass(frozen=True, eq=False)
class HeldOut:
    task: Task
    bins: int
    rows: int
    scores: Floats | None
    classes: Coded | None
    graded: Graded | None
    ids: NDArray[Any] | Coded | None = None
    # Scaled so that they sum to their effective sample size.
    weights: Floats | float = 1.0

    @classmethod
    def checked(
        cls,
        scores: ArrayLike | None,
        labels: ArrayLike | Coded | None,
        classes: ArrayLike | Coded | None,
        probabilities: Mapping[str, ArrayLike] | None,
        task: Task | None,
        bins: int,
    ) -> "HeldOut":
        task = task or ("binary" if scores is not None else "multiclass")
        if task not in ("binary", "multiclass", "regression") or not 2 <= bins <= limits.BINS:
            raise DataError(f"task must be binary, multiclass or regression, and bins from 2 to {limits.BINS}")
        predicted = None if classes is None else _coded("classes", classes)
        if task == "multiclass":
            predicted, graded = _multiclass(predicted, probabilities, labels)
            return cls(task, bins, len(predicted), None, predicted, graded)
        if scores is None:
            raise DataError(f"a {task} baseline needs scores")
        values = _numbers("scores", scores, probability=task == "binary")
        if np.isnan(values).all():
            raise DataError("the baseline has no scores; if this model gives classes, set its task to multiclass")
        if predicted is not None:
            _same_length("classes", predicted, values.size)
        graded = None
        if labels is not None:
            truth = binary_labels(labels) if task == "binary" else _numbers("labels", labels)
            _same_length("labels", truth, values.size)
            blank = np.isnan(truth)
            if task == "binary" and truth[~blank].all() and _ROWS_TO_DOUBT < blank.sum() < truth.size:
                raise DataError(
                    "every label is positive or blank; write the negatives too, or set outcomes.absent to 0"
                )
            graded = Graded.binary(values, truth) if task == "binary" else Graded.regression(values, truth)
        return cls(task, bins, values.size, values, predicted, graded)

    @cached_property
    def score_distribution(self) -> Distribution | None:
        if self.scores is None:
            return None
        spread = self._evenly_weighted(self.scores)
        finer = (_PERCENTILES, _landmarks(spread)) if self.task == "binary" else (_REGRESSION_LEVELS, ())
        return Distribution.of_numbers(self.scores, Grid.from_values(spread, self.bins, *finer), self.weights)

    @property
    def score_spread(self) -> float:
        return 0.0 if self.scores is None else float(np.nanstd(self._evenly_weighted(self.scores)))

    @property
    def class_distribution(self) -> Distribution | None:
        if self.classes is None:
            return None
        counts = self.classes.counted(weights=self.weights)
        if len(counts.names) > limits.CLASSES:
            raise DataError(f"the baseline has {len(counts.names):,} classes; the limit is {limits.CLASSES:,}")
        return Distribution(counts)

    @cached_property
    def outcomes(self) -> BaselineOutcomes | None:
        if self.graded is None or not (self.graded.known * self.weights).any():
            return None
        if self.graded.kind is LossKind.BINARY:
            assert self.score_distribution is not None
            assert self.score_distribution.grid is not None
            grid = self.score_distribution.grid
        elif self.graded.kind is LossKind.CLASSES:
            grid = Grid(np.array([0.5]), np.array([0.5]))
        else:
            losses = self.graded.loss[self.graded.known]
            grid = Grid.from_values(losses, 2, np.arange(1, 41) / 40, losses.mean() * _LOSS_LANDMARKS)
        return BaselineOutcomes(self.graded.kind, grid, self.graded.tally(grid, weights=self._label_weights))

    def with_weights(self, weights: ArrayLike) -> "HeldOut":
        values = _same_length("weights", _numbers("weights", weights), self.rows)
        if not (values >= 0).all() or not values.any():
            raise DataError("weights must be 0 or more, and not all 0")
        return replace(self, weights=_to_effective_size(values))

    @cached_property
    def _label_weights(self) -> Floats | float:
        assert self.graded is not None
        return self.weights if isinstance(self.weights, float) else _to_effective_size(self.weights * self.graded.known)

    def _evenly_weighted(self, values: Floats) -> Floats:
        """As many values of equal weight, with the same quantiles."""
        if isinstance(self.weights, float):
            return values
        order = np.argsort(values)
        running = self.weights[order].cumsum()
        places: Ints = np.searchsorted(running, (np.arange(self.rows) + 0.5) / self.rows * running[-1])
        return values[order][places]

    def with_ids(self, ids: ArrayLike | Coded) -> "HeldOut":
        is_numeric = not isinstance(ids, Coded) and np.asarray(ids).dtype.kind in "iuf"
        return replace(self, ids=_same_length("ids", np.asarray(ids) if is_numeric else _coded("ids", ids), self.rows))

    @cached_property
    def distinct_share(self) -> float:
        """Distinct ids over rows. A row without an id is one of its own."""
        if self.ids is None:
            return 1.0
        if isinstance(self.ids, Coded):
            counts = self.ids.counted().by_name()
            return (counts.pop(MISSING, 0) + len(counts)) / self.rows
        ordered = np.sort(self.ids)
        return 1 - int(np.count_nonzero(ordered[1:] == ordered[:-1])) / self.rows

    def is_id(self, column: ArrayLike | Coded) -> bool:
        """Whether it is the ids again. The edges of its bins would be ids too."""
        return self.ids is not None and any(ids := _first_names(self.ids)) and _first_names(column) == ids

    def feature(self, name: str, column: ArrayLike | Coded, categorical: bool, is_typed: bool) -> Distribution:
        values = None if categorical or is_categorical(column) else numbers_or_none(column)
        if values is None:
            return Distribution(self._nameable(name, column, limits.CATEGORIES, is_typed).counted(weights=self.weights))
        values = np.where(np.isinf(_same_length(name, values, self.rows)), np.nan, values)
        if not is_typed and are_numbered_ids(name, values):
            nameless = Coded(np.isnan(values).astype(np.int64), (OTHER, MISSING))
            return Distribution(nameless.counted(weights=self.weights))
        grid = Grid.from_values(without_last_digits(self._evenly_weighted(values)), self.bins)
        return Distribution.of_numbers(values, grid, self.weights)

    def split_by(self, name: str, column: ArrayLike | Coded, is_typed: bool) -> dict[str, Segment]:
        """The output and losses under each of a column's commonest values."""
        coded = self._nameable(name, column, limits.SEGMENT_VALUES, is_typed)
        names = np.array(coded.names, object)
        parts = {}
        for value in sorted(set(coded.names) - {MISSING, OTHER}):
            among = (names == value)[coded.codes]
            weights = np.broadcast_to(self.weights, among.shape)[among]
            if not weights.any():
                continue
            if self.scores is not None and self.score_distribution and self.score_distribution.grid:
                output = count_numbers(self.scores[among], self.score_distribution.grid, weights=weights)
            else:
                assert self.classes is not None
                output = Coded(self.classes.codes[among], self.classes.names).counted(weights=weights)
            labeled = Losses.empty()
            if self.graded and self.outcomes:
                labeled = self.graded.tally(self.outcomes.grid, among=among, weights=self._label_weights)
            parts[value] = Segment(output, labeled)
        return parts

    def _nameable(self, name: str, column: ArrayLike | Coded, most: int, is_typed: bool) -> Coded:
        """The column with every value that may be an id folded into `OTHER`."""
        coded = sample = _same_length(name, _coded(name, column), self.rows)
        if self.distinct_share < 1:
            # A value counts once for each id that has it, so what is one customer's own stays rare however it recurs.
            # Sorting is many times quicker here than np.unique.
            pairs = np.sort(self._id_codes * len(coded.names) + coded.codes)
            sample = Coded(pairs[np.diff(pairs, prepend=-1) > 0] % len(coded.names), coded.names)
        holds_ids = not is_typed and are_ids(name, coded.counted().by_name())
        return Coded(coded.codes, sample.commonest(0 if holds_ids else most).names)

    @cached_property
    def _id_codes(self) -> Ints:
        if not isinstance(self.ids, Coded):
            return np.unique(np.asarray(self.ids), return_inverse=True, equal_nan=False)[1]
        is_blank = np.array([name == MISSING for name in self.ids.names])[self.ids.codes]
        return np.where(is_blank, len(self.ids.names) + np.arange(self.rows), self.ids.codes)


def _to_effective_size(weights: Floats) -> Floats:
    relative = weights / weights.max()
    scaled: Floats = relative * relative.sum() / (relative @ relative)
    return scaled


def _first_names(column: ArrayLike | Coded) -> list[str]:
    if isinstance(column, Coded):
        return [column.names[code] for code in column.codes[:_ROWS_TO_COMPARE]]
    return [class_name(value) for value in np.asarray(column).flat[:_ROWS_TO_COMPARE]]


def _landmarks(scores: Floats) -> Floats:
    """Also hundredths where percentiles are far apart, so that AUC stays exact when scores move there."""
    sparse = np.histogram(scores, 20, (0, 1))[0] < _SPARSE_SHARE * scores.size
    return np.concatenate([_PROBABILITY_LANDMARKS, _HUNDREDTHS[sparse.repeat(5)[1:]]])


def by_column(name: str, table: Mapping[str, _Column] | None) -> dict[str, _Column]:
    if table is not None and not hasattr(table, "items"):
        raise DataError(f"{name} must give a column for each name, as a dict or a data frame does")
    return {} if table is None else {str(key): column for key, column in table.items()}


def _multiclass(
    predicted: Coded | None, probabilities: Mapping[str, ArrayLike] | None, labels: ArrayLike | Coded | None
) -> tuple[Coded, Graded | None]:
    columns = by_column("probabilities", probabilities)
    table = None
    if len(columns) == 1:
        raise DataError("the only class would always be the likeliest; give every class, or this one as scores")
    if columns:
        vectors = [_numbers(f"probabilities of {name}", column, probability=True) for name, column in columns.items()]
        table = np.stack([_same_length("probabilities", vector, vectors[0].size) for vector in vectors])
        likeliest = np.where(np.isnan(table).any(axis=0), len(columns), table.argmax(axis=0))
        predicted = Coded(likeliest, (*map(class_name, columns), MISSING))
    if predicted is None or set(predicted.counted().by_name()) <= {MISSING}:
        raise DataError("the baseline has no scores, classes or probabilities")
    if labels is None:
        return predicted, None
    truth = _same_length("labels", _coded("labels", labels), len(predicted))
    truth = Coded(truth.codes, as_known(truth.names, predicted.names))
    if mismatch := class_mismatch(dict.fromkeys(predicted.names, 1), truth.counted().by_name()):
        raise DataError(f"the labels have {mismatch}")
    index = {name: position for position, name in enumerate(dict.fromkeys((*predicted.names, *truth.names, MISSING)))}
    guessed, actual = _recode(predicted, index), _recode(truth, index)
    known = (guessed != index[MISSING]) & (actual != index[MISSING])
    if table is None:
        return predicted, Graded.classes(guessed == actual, known)
    of_label = np.where(actual < len(table), table[np.minimum(actual, len(table) - 1), np.arange(actual.size)], 0)
    return predicted, Graded.probabilities(of_label, table.max(axis=0), guessed == actual, known)


def _recode(column: Coded, index: Mapping[str, int]) -> Ints:
    return np.array([index[name] for name in column.names], np.int64)[column.codes]


def _coded(name: str, column: ArrayLike | Coded) -> Coded:
    if isinstance(column, Coded):
        return column
    if np.ndim(column) != 1:
        raise DataError(f"{name} must hold one value per row")
    return Coded.of(column)


def is_categorical(column: ArrayLike | Coded) -> bool:
    """Declared so, or holding text or booleans, even such as could be read as numbers."""
    if isinstance(column, Coded) or str(getattr(column, "dtype", "")) == "category":
        return True
    values = np.asarray(column)
    return values.dtype == object and any(isinstance(value, str | bool | np.bool_) for value in values.flat)


def numbers_or_none(column: ArrayLike | Coded) -> Floats | None:
    if isinstance(column, Coded) or (values := np.asarray(column)).dtype.kind in "bUS":
        return None
    try:
        if values.dtype == object and values.ndim == 1:
            return np.array([value if class_name(value) else np.nan for value in values], np.float64)
        return np.asarray(column, np.float64)
    except (TypeError, ValueError):
        return None


def _numbers(name: str, column: ArrayLike | Coded, probability: bool = False) -> Floats:
    values = numbers_or_none(column)
    if values is None or np.isinf(values).any():
        raise DataError(f"{name} must be finite numbers")
    if values.ndim != 1:
        raise DataError(f"{name} must hold one number per row; of predict_proba's result, pass column 1")
    if probability and ((values < -SLACK) | (values > 1 + SLACK)).any():
        raise DataError(f"{name} must lie between 0 and 1; divide percentages by 100, or set task to regression")
    return values.clip(0, 1) if probability else values


def binary_labels(labels: ArrayLike | Coded) -> Floats:
    coded = _coded("labels", labels)
    try:
        return np.array([binary_label(name) for name in coded.names], np.float64)[coded.codes]
    except ValueError:
        raise DataError("labels must be 1 and 0, true and false, or yes and no, unless task says otherwise") from None


def _same_length(name: str, column: _Sized, rows: int) -> _Sized:
    if len(column) != rows:
        raise DataError(f"{name} has {len(column):,} values for {rows:,} predictions")
    return column


def weighted(part: Any, share: float) -> Any:
    """A baseline, or any part of one, with the same shares and means from fewer samples."""
    match part:
        case Tally():
            return replace(part, sums=part.sums * share)
        case Mapping():
            return {name: weighted(own, share) for name, own in part.items()}
        case BaselineParts() | BaselineOutcomes() | Distribution() | Segment():
            return replace(part, **{field.name: weighted(getattr(part, field.name), share) for field in fields(part)})
    return part
