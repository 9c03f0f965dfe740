"""Which of a table's columns is the time, the score, the label and so on, judged by their names and values."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from driftkeel.errors import DataError
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.distribution import Coded
from driftkeel.summaries.names import BLANKS, NEGATIVE_LABELS, POSITIVE_LABELS
from driftkeel.summaries.outcomes import Task
from driftkeel.tables.load_columns import Column
from driftkeel.tables.sql.times import units_per_second
from driftkeel.wording import listed

KEYS = ("id", "time", "score", "class", "label", "label_time", "version", "model")

# Patterns for a whole name, as lower-case words joined by "_". The first that a fitting column matches wins.
_PREDICTED = r"(pred|predicted|prediction|predictions|forecast|estimate|estimated|inferred)"
_PROBABILITY = r"(p|prob|proba|probability|score)"
_TRUE = r"(label|labels|target|actual|actuals|outcome|truth|true|observed|gold)"
WHEN = r"(time|timestamp|ts|datetime|date|at|utc|epoch)"
_NAMES = {
    "score": (
        "score",
        rf"(y_|model_|{_PREDICTED}_)?{_PROBABILITY}",
        r"(.*_)?(prob|proba|probability|propensity)(_.*)?|p_(?!true$|value$).*",
        rf"(.*_)?{_PREDICTED}(_.*)?|y_?hat|(model_)?output",
        r"(.*_)?(score|risk)(_.*)?|confidence",
    ),
    "class": (rf"(.*_)?{_PREDICTED}(_.*)?|y_?hat", "class", "(model_)?output|decision|intent|category"),
    "label": ("label", rf"(y_|ground_)?{_TRUE}|y", rf"(?!.*{_PREDICTED})(.*_)?{_TRUE}(_.*)?"),
    "label_time": (rf"(.*_)?(label|labeled|labelled|outcome)_(.*_)?{WHEN}",),
    "time": ("time", r"(.*_)?(pred|scor|infer|request|event|log).*", r"(.*_)?utc", rf"(.*_)?{WHEN}(_.*)?", ".*"),
    "id": ("id", r"(prediction|request|event|row|transaction)_id|uuid", r".*_(id|uuid|key|no|number)"),
    "version": ("(model_)?version",),
    "model": ("model(_name)?",),
}
_UNLIKE = dict.fromkeys(("score", "class", "label"), rf"(.*_)?(id|uuid|version|ms|latency|{WHEN})") | {
    "time": r"(.*_)?(birth|dob|sign|join|regist|expir|start|since|due|last|first|phone|id$|number$).*"
}
_YEARS_1990_TO_2100 = (6.3e8, 4.1e9)
_MOST_NUMBERED_CLASSES = 20


def words(name: str) -> str:
    """A name in the form that the patterns expect.

    >>> words("customerID"), words(" Churn Probability (%)")
    ('customer_id', 'churn_probability')
    """
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))


def coded(column: Column) -> Coded:
    return column if isinstance(column, Coded) else Coded.of(column)


def distinct(column: Column) -> int:
    return len(set(column.names) - {""}) if isinstance(column, Coded) else np.unique(_known(column)).size


def seconds(column: Column) -> Floats | None:
    """The column as times, if it could be."""
    if isinstance(column, Coded) or not _known(column).size:
        return None
    typical = float(np.median(_known(column)))
    unit = units_per_second(typical)
    return column / unit if _YEARS_1990_TO_2100[0] < typical / unit < _YEARS_1990_TO_2100[1] else None


def is_binary(column: Column) -> bool:
    if isinstance(column, Coded):
        return (
            any(column.names) and {name.lower() for name in column.names} <= POSITIVE_LABELS | NEGATIVE_LABELS | BLANKS
        )
    return bool(np.isin(_known(column), (0, 1)).all())


def is_probability(column: Column) -> bool:
    return (
        _is_amount(column) and not isinstance(column, Coded) and bool(np.nanmin(column) >= 0 and np.nanmax(column) <= 1)
    )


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

    @classmethod
    def given(cls, table: Mapping[str, Column], names: Mapping[str, str]) -> "Roles":
        """The columns that the user named, where this table has them."""
        spelled = {name.lower(): name for name in table}
        return cls(table, {key: spelled[name.lower()] for key, name in names.items() if name.lower() in spelled})

    @property
    def unused(self) -> list[str]:
        return [name for name in self.table if name not in (*self.names.values(), *self.probabilities.values())]

    def column(self, key: str) -> Column | None:
        return self.table[self.names[key]] if key in self.names else None

    def find_output(self, place: str) -> None:
        """The model's scores, probabilities or classes, and with them its task."""
        if not self.names.keys() & {"score", "class"}:
            self._find_probabilities()
        if not self.names.keys() & {"score", "class"} and not self.probabilities and not self._find_prediction():
            columns = listed(list(self.table), most=20)
            raise DataError(
                f"{place}: no column looks like a prediction; name one of {columns} with --score or --class"
            )
        score = self.column("score")
        if isinstance(score, Coded):
            raise DataError(
                f"{place}: column {self.names['score']} does not hold numbers; name it with --class instead"
            )
        if score is None:
            self.task = "multiclass"
        elif ((score < 0) | (score > 1)).any():
            self.task = "regression"

    def find_label(self, task: Task, output: str, whatever_its_name: bool = False) -> None:
        """`output` is the predictions' column: `p_churn` is labeled by `churned`, and `pred_intent` by `intent`."""
        subject = re.sub(rf"(^|_)({_PREDICTED}|{_PROBABILITY}|propensity|risk)(?=_|$)", "", words(output)).strip("_")
        patterns = [*_NAMES["label"], *([rf"(is_|has_|did_)?{re.escape(subject)}(e?d)?"] if subject else []), "class"]
        fits = {"binary": is_binary, "multiclass": _is_class}.get(task, lambda column: not isinstance(column, Coded))
        self._find("label_time", lambda column: seconds(column) is not None)
        if not self._find("label", fits, tuple(patterns)) and whatever_its_name:
            self._find("label", lambda column: fits(column) and seconds(column) is None, (".*",))

    def find_context(self) -> None:
        """When, for whom, and by which model each prediction was made."""
        self._find("time", lambda column: seconds(column) is not None)
        self._find("id", lambda column: distinct(column) >= max(len(column) / 100, min(len(column), 200)))
        self._find("version", lambda column: distinct(column) > 0)
        self._find("model", lambda column: isinstance(column, Coded) and distinct(column) > 1)

    def _find_prediction(self) -> bool:
        yes_or_no = Roles(self.table, dict(self.names))._find("label", is_binary)
        # Beside many predicted classes, a score is only the confidence in one of them.
        many = not yes_or_no and self._find(
            "class", lambda own: _is_class(own) and distinct(own) > 2, _NAMES["class"][:2]
        )
        return (
            many
            or self._find("score", is_probability)
            or self._find("score", _is_amount, _NAMES["score"][:4])
            or self._find("class", _is_class)
        )

    def _find(self, key: str, fits: Callable[[Column], bool], patterns: tuple[str, ...] = ()) -> bool:
        named = {name: words(name) for name in self.unused if not re.fullmatch(_UNLIKE.get(key, ""), words(name))}
        for pattern in () if key in self.names else patterns or _NAMES[key]:
            for name, spelled in named.items():
                if re.fullmatch(pattern, spelled) and fits(self.table[name]):
                    self.names[key] = name
                    return True
        return key in self.names

    def _find_probabilities(self) -> None:
        matches = (re.fullmatch(rf"(?i){_PROBABILITY}[_ .-](.+)", name) for name in self.unused)
        found = {match[2]: match[0] for match in matches if match and not isinstance(self.table[match[0]], Coded)}
        if (
            len(found) < 2
            or not abs(np.nanmedian(sum(np.asarray(self.table[name]) for name in found.values())) - 1) < 0.02
        ):
            return
        positive = [column for name, column in found.items() if name.lower() in POSITIVE_LABELS]
        if len(found) == 2 and positive:
            self.names["score"] = positive[0]
        else:
            self.probabilities = found
