"""Which of a table's columns is the time, the score, the label and so on, judged by their names and values."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from driftkeel.errors import DataError
from driftkeel.onboarding.names import NAMES, OUTPUT, PREDICTED, PROBABILITY, UNLIKE, WHEN, words
from driftkeel.summaries.arrays import Bools, Floats
from driftkeel.summaries.distribution import Coded
from driftkeel.summaries.names import BLANKS, NEGATIVE_LABELS, POSITIVE_LABELS
from driftkeel.summaries.outcomes import Task
from driftkeel.tables.load_columns import Column
from driftkeel.tables.tolerance import is_few
from driftkeel.wording import listed

KEYS = ("id", "time", "score", "class", "confidence", "label", "label_time", "version", "model", "weight")

_YEARS_1990_TO_2100 = (6.3e8, 4.1e9)
_MOST_NUMBERED_CLASSES = 20
# From here on, a float cannot tell a whole number from the next.
_LONG = 2**53
# The stem of a name, and the class that it is for: p_cat, scores[1], p1 or cat_probability.
_OF_A_CLASS = (
    rf"(?i)(?P<stem>(.*[_ .-])?{PROBABILITY})[_ .-](?P<name>[^\[]+)",
    r"(?P<stem>.*?)[\[_ .-]?(?P<name>\d+)\]?",
    rf"(?i)(?P<name>.+?)[_ .-](?P<stem>{PROBABILITY})",
)


def coded(column: Column) -> Coded:
    return column if isinstance(column, Coded) else Coded.of(column)


def distinct(column: Column) -> int:
    return len(set(column.names) - {""}) if isinstance(column, Coded) else np.unique(_known(column)).size


def classes_of(column: Column) -> dict[str, float]:
    """The rows of each value that is no blank."""
    return {name: rows for name, rows in coded(column).counted().by_name().items() if name.lower() not in BLANKS}


def holding(column: Column, *values: str) -> Bools:
    """The rows with one of the values, in any letter case unless one is spelled exactly so."""
    own = coded(column)
    fold = str if len(values) == 1 and values[0] in own.names else str.lower
    wanted = set(map(fold, values))
    return np.array([fold(name) in wanted for name in own.names], bool)[own.codes]


def seconds(column: Column) -> Floats | None:
    """The column as times, if it could be. Each number shows its own unit, since a log's may change."""
    if isinstance(column, Coded):
        return None
    times = np.full(column.size, np.nan)
    for scaled in (column / unit for unit in (1, 1e3, 1e6, 1e9)):
        times = np.where((scaled > _YEARS_1990_TO_2100[0]) & (scaled < _YEARS_1990_TO_2100[1]), scaled, times)
    return times if 2 * _known(times).size > _known(column).size else None


def is_long(column: Column) -> bool:
    """Whether it has ids of up to 19 digits, or else times in nanoseconds."""
    return not isinstance(column, Coded) and 2 * (np.abs(column) > _LONG).sum() > _known(column).size


def could_be_id(column: Column) -> bool:
    is_whole = isinstance(column, Coded) or not (_known(column) % 1).any()
    return is_long(column) or (is_whole and distinct(column) >= max(len(column) / 100, min(len(column), 200)))


def is_binary(column: Column) -> bool:
    if isinstance(column, Coded):
        return (
            any(column.names) and {name.lower() for name in column.names} <= POSITIVE_LABELS | NEGATIVE_LABELS | BLANKS
        )
    return bool(np.isin(_known(column), (0, 1)).all())


def is_probability(column: Column) -> bool:
    return _is_amount(column) and not isinstance(column, Coded) and _is_from_0_to_1(column)


def _is_from_0_to_1(numbers: Floats) -> bool:
    """But for a few strays, which the exporter takes for missing."""
    return is_few(float(((numbers < 0) | (numbers > 1)).sum()), numbers.size)


def _is_amount(column: Column) -> bool:
    return not _is_class(column) and seconds(column) is None


def _is_class(column: Column) -> bool:
    return isinstance(column, Coded) or (not (_known(column) % 1).any() and distinct(column) <= _MOST_NUMBERED_CLASSES)


def _known(column: Floats) -> Floats:
    return column[~np.isnan(column)]


@dataclass
class Roles:
    table: Mapping[str, Column]
    # The column for each key under `columns` in a config.
    names: dict[str, str]
    probabilities: dict[str, str] = field(default_factory=dict)
    task: Task = "binary"
    positive: str | None = None
    # The probabilities of two classes, of which one is the score.
    pair: tuple[str, ...] = ()
    # The columns that paths lead through once they are decoded, and the lists whose length varies.
    base64: Sequence[str] = ()
    ragged: Collection[str] = ()

    @classmethod
    def given(cls, table: Mapping[str, Column], names: Mapping[str, str]) -> "Roles":
        """The columns that the user named, where this table has them."""
        spelled = {name.lower(): name for name in table}
        return cls(table, {key: spelled[name.lower()] for key, name in names.items() if name.lower() in spelled})

    @property
    def rows(self) -> int:
        return len(next(iter(self.table.values())))

    @property
    def unused(self) -> list[str]:
        return [
            name for name in self.table if name not in (*self.names.values(), *self.probabilities.values(), *self.pair)
        ]

    def column(self, key: str) -> Column | None:
        return self.table[self.names[key]] if key in self.names else None

    def scores(self) -> Floats:
        if "confidence" not in self.names:
            return np.asarray(self.column("score"))
        predicted, confidence = self.table[self.names["class"]], np.asarray(self.column("confidence"))
        is_positive = holding(predicted, *([self.positive] if self.positive else POSITIVE_LABELS))
        other = np.where(holding(predicted, *classes_of(predicted)), 1 - confidence, np.nan)
        return np.where(is_positive, confidence, other)

    def predicted_class(self) -> str | None:
        """The column that says which of two classes was predicted."""
        trial = replace(self, names=dict(self.names))
        trial._find("class", _has_two_classes)
        return trial.names.get("class")

    def as_binary(self) -> None:
        """Take one of two probabilities for the score: that of 1, or else the second."""
        if self.probabilities:
            self.pair = tuple(self.probabilities.values())
            positives = (column for name, column in self.probabilities.items() if name.lower() in POSITIVE_LABELS)
            self.names["score"], self.probabilities, self.task = next(positives, self.pair[1]), {}, "binary"

    def find_output(self, place: str) -> None:
        """The model's scores, probabilities or classes, and with them its task."""
        if "confidence" in self.names:
            if not (predicted := self.predicted_class()) or not _has_two_classes(self.table[predicted]):
                raise DataError(f"{place}: a confidence needs one of two predicted classes; name those with --class")
            self.names["class"] = predicted
            return
        if not self.names.keys() & {"score", "class"}:
            self._find_probabilities()
        if not self.names.keys() & {"score", "class"} and not self.probabilities and not self._find_prediction():
            columns = listed(list(self.table), most=20)
            raise DataError(
                f"{place}: no column looks like a prediction; name one of {columns} with --score or --class"
            )
        if "confidence" in self.names:
            return
        score = self.column("score")
        if isinstance(score, Coded):
            raise DataError(
                f"{place}: column {self.names['score']} does not hold numbers; name it with --class instead"
            )
        if score is None:
            self.task = "multiclass"
        elif _is_from_0_to_1(score):
            self.table = {**self.table, self.names["score"]: np.where((score < 0) | (score > 1), np.nan, score)}
        else:
            self.task = "regression"

    def find_label(self, task: Task, output: str, whatever_its_name: bool = False) -> None:
        """`output` is the predictions' column: `p_churn` is labeled by `churned`, and `pred_intent` by `intent`."""
        subject = re.sub(rf"(^|_)({PREDICTED}|{PROBABILITY}|propensity|risk)(?=_|$)", "", words(output)).strip("_")
        patterns = [*NAMES["label"], *([rf"(is_|has_|did_)?{re.escape(subject)}(e?d)?"] if subject else []), "class"]
        fits = {"binary": is_binary, "multiclass": _is_class}.get(task, lambda column: not isinstance(column, Coded))
        self._find("label_time", lambda column: seconds(column) is not None)
        self._find("label", fits, tuple(patterns))
        if task == "binary":
            self._find("label", _has_two_classes, tuple(patterns[:-1]))
        if whatever_its_name:
            self._find("label", lambda column: fits(column) and seconds(column) is None, (".*",))

    def find_context(self) -> None:
        """When, for whom, and by which model each prediction was made."""
        self._find("time", lambda column: seconds(column) is not None and not is_long(column), NAMES["time"][:-1])
        self._find("time", lambda column: seconds(column) is not None, (rf"(.*_)?({WHEN}|ns|nanos)(_.*)?",))
        self._find("time", lambda column: seconds(column) is not None and not is_long(column))
        self._find("id", could_be_id)
        self._find("id", is_long, (f"(?!(.*_)?{WHEN}$).*",))
        self._find("version", lambda column: distinct(column) > 0)
        self._find("model", lambda column: isinstance(column, Coded) and distinct(column) > 1)

    def find_weight(self, *others: str) -> None:
        """A plain `weight` is as often a patient's or a parcel's, so the caller says when it is not."""
        self._find("weight", _could_be_weights, (*NAMES["weight"], *others))

    def _find_prediction(self) -> bool:
        yes_or_no = Roles(self.table, dict(self.names))._find("label", is_binary)
        # Beside many predicted classes, a score is only the confidence in one of them.
        many = not yes_or_no and self._find(
            "class", lambda own: _is_class(own) and distinct(own) > 2, NAMES["class"][:2]
        )
        return (
            many
            or self._find("score", is_probability)
            or self._find("score", _is_amount, NAMES["score"][:4])
            or self._find("class", _is_class)
        )

    def _find(self, key: str, fits: Callable[[Column], bool], patterns: tuple[str, ...] = ()) -> bool:
        named = {name: words(name) for name in self.unused if not re.fullmatch(UNLIKE.get(key, ""), words(name))}
        for pattern in () if key in self.names else patterns or NAMES[key]:
            for name, spelled in named.items():
                if re.fullmatch(pattern, spelled) and fits(self.table[name]):
                    self.names[key] = name
                    return True
        return key in self.names

    def _find_probabilities(self) -> None:
        """Columns of one stem that sum to 1."""
        groups: dict[tuple[str, str], dict[str, str]] = {}
        for pattern, name in product(_OF_A_CLASS, self.unused):
            match, is_output = re.fullmatch(pattern, name), not re.fullmatch(UNLIKE["score"], words(name))
            if match and is_output and not isinstance(self.table[name], Coded) and _names_scores(match["stem"]):
                groups.setdefault((pattern, match["stem"]), {})[self._class_beside(name) or match["name"]] = name
        for found in groups.values():
            columns = np.array([self.table[name] for name in found.values()])
            totals = _known(columns.sum(axis=0))
            are_shares = (_known(columns) % 1).any() and np.nanmin(columns) >= 0
            if len(found) > 1 and are_shares and totals.size and abs(np.median(totals) - 1) < 0.02:
                self._take_probabilities(found)
                return

    def _take_probabilities(self, found: dict[str, str]) -> None:
        first = next(iter(found.values()))
        if (ranked := self._classes_beside(first)) and distinct(self.table[ranked]) > 1:
            # The likeliest class comes first in each row.
            self.names["class"] = ranked
            self.names |= {"confidence": first} if len(found) == 2 else {}
            return
        self.probabilities = found
        if len(found) == 2 and any(name.lower() in POSITIVE_LABELS for name in found):
            self.as_binary()

    def _classes_beside(self, name: str) -> str | None:
        """Of scores[1], the column classes[1], as Vertex AI writes them."""
        names = (re.sub(r"\w+(?=\[\d+\]$)", key, name) for key in ("classes", "labels", "displayNames"))
        return next((other for other in names if other != name and other in self.table), None)

    def _class_beside(self, name: str) -> str | None:
        classes = classes_of(self.table[column]) if (column := self._classes_beside(name)) else {}
        return next(iter(classes)) if len(classes) == 1 else None


def _names_scores(stem: str) -> bool:
    return bool(re.fullmatch(rf"|(.*_)?({PROBABILITY}|{PREDICTED}|class|confidences?)(_.*)?|{OUTPUT}", words(stem)))


def _has_two_classes(column: Column) -> bool:
    return _is_class(column) and distinct(column) <= _MOST_NUMBERED_CLASSES and len(classes_of(column)) == 2


def _could_be_weights(column: Column) -> bool:
    return not isinstance(column, Coded) and bool((column >= 0).all() and column.any())
