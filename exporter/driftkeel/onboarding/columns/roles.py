"""Which of a table's columns is the time, the score, the label and so on, judged by their names and values."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product

import numpy as np

from driftkeel.errors import DataError
from driftkeel.onboarding.columns.class_lists import ClassList, class_lists
from driftkeel.onboarding.columns.names import ANY_OUTPUT, NAMES, OUTPUT, PREDICTED, PROBABILITY, UNLIKE, WHEN, words
from driftkeel.onboarding.columns.values import (
    classes_of,
    could_be_id,
    could_be_weights,
    distinct,
    filled,
    has_two_classes,
    holding,
    is_amount,
    is_binary,
    is_class,
    is_finer,
    is_free_text,
    is_from_0_to_1,
    is_long,
    is_probability,
    seconds,
    sum_to_1,
)
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.distribution import Coded
from driftkeel.summaries.names import POSITIVE_LABELS, folded
from driftkeel.summaries.outcomes import Task
from driftkeel.summaries.window import DAY
from driftkeel.tables.load_columns import Column
from driftkeel.tables.tolerance import is_few
from driftkeel.wording import listed

KEYS = ("id", "time", "score", "class", "confidence", "label", "label_time", "version", "model", "weight")

_FREE_TEXT = (
    "holds text with too many values for a class, and is no number, JSON or line of CSV; "
    "log one of those, or name another column with --score or --class"
)
_EDITED = r"(?i)updat|modif|load|sync|ingest"
# The stem of a name, and the class that it is for: p_cat, scores[1], p1 or cat_probability.
_OF_A_CLASS = (
    rf"(?i)(?P<stem>(.*[_ .-])?{PROBABILITY})[_ .-](?P<name>[^\[]+)",
    r"(?P<stem>.*?)[\[_ .-]?(?P<name>\d+)\]?",
    rf"(?i)(?P<name>.+?)[_ .-](?P<stem>{PROBABILITY})",
)


@dataclass
class Roles:
    table: Mapping[str, Column]
    # The column for each key under `columns` in a config.
    names: dict[str, str]
    probabilities: dict[str, str] = field(default_factory=dict)
    task: Task = "binary"
    positive: str | None = None
    # A column that is named like a binary model's label, and has more than two values.
    unusable_label: str | None = None
    # Columns that are named like a label, and only repeat what the model decided.
    decisions: tuple[str, ...] = ()
    # The probabilities of two classes, of which one is the score.
    pair: tuple[str, ...] = ()
    # The columns that paths lead through once they are decoded, and the lists whose length varies.
    base64: Sequence[str] = ()
    ragged: Collection[str] = ()
    # The format of each column whose times are digits, such as 2027010414.
    time_formats: Mapping[str, str] = field(default_factory=dict)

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
        used = (*self.names.values(), *self.probabilities.values(), *self.pair, *self.decisions)
        return [name for name in self.table if name not in used]

    @property
    def _has_output(self) -> bool:
        return bool(self.names.keys() & {"score", "class"} or self.probabilities)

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
        trial._find("class", has_two_classes)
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
            if not (predicted := self.predicted_class()) or not has_two_classes(self.table[predicted]):
                raise DataError(f"{place}: a confidence needs one of two predicted classes; name those with --class")
            self.names["class"] = predicted
            return
        self._find_in_lists(place)
        for find in (partial(self._find_probabilities, place), self._find_prediction):
            if not self._has_output:
                find()
        if not self._has_output:
            raise self._no_prediction(place)
        if "confidence" not in self.names:
            self._find_task(place)

    def _find_task(self, place: str) -> None:
        output = self.names.get("score") or self.names.get("class")
        if output and is_free_text(self.table[output]):
            raise DataError(f"{place}: column {output} {_FREE_TEXT}")
        score = self.column("score")
        if isinstance(score, Coded):
            raise DataError(
                f"{place}: column {self.names['score']} does not hold numbers; name it with --class instead"
            )
        if score is None:
            self.task = "multiclass"
        elif is_from_0_to_1(score):
            self.table = {**self.table, self.names["score"]: np.where((score < 0) | (score > 1), np.nan, score)}
        else:
            self.task = "regression"

    def find_label(self, task: Task, output: str, whatever_its_name: bool = False) -> None:
        """`output` is the predictions' column: `p_churn` is labeled by `churned`, and `pred_intent` by `intent`."""
        subject = re.sub(rf"(^|_)({PREDICTED}|{PROBABILITY}|propensity|risk)(?=_|$)", "", words(output)).strip("_")
        patterns = [*NAMES["label"], *([rf"(is_|has_|did_)?{re.escape(subject)}(e?d)?"] if subject else []), "class"]
        fits = {"binary": is_binary, "multiclass": is_class}.get(task, lambda column: not isinstance(column, Coded))
        self._find("label_time", lambda column: seconds(column) is not None)
        self._find("label", fits, tuple(patterns))
        if task == "binary":
            self._find("label", has_two_classes, tuple(patterns[:-1]))
            trial = replace(self, names=dict(self.names))
            if trial._find("label", is_class, tuple(patterns[:-1])) and _has_third_label(trial.column("label")):
                self.unusable_label = trial.names["label"]
        if whatever_its_name and not self.unusable_label:
            self._find("label", lambda column: fits(column) and seconds(column) is None, (".*",))

    def label_fault(self, place: str) -> str:
        labels = listed(sorted(classes_of(self.table[str(self.unusable_label)])), most=5)
        return (
            f"{place}: column {self.unusable_label} has more than two labels ({labels}); "
            "leave a label blank until it is known, or give the known ones with --outcomes"
        )

    def find_context(self) -> None:
        """When, for whom, and by which model each prediction was made."""
        self._find("time", lambda column: seconds(column) is not None and not is_long(column), NAMES["time"][:-1])
        self._find("time", lambda column: seconds(column) is not None, (rf"(.*_)?({WHEN}|ns|nanos)(_.*)?",))
        self._find("time", lambda column: seconds(column) is not None and not is_long(column))
        self._find("id", could_be_id)
        self._find("id", is_long, (f"(?!(.*_)?{WHEN}$).*",))
        self._find("version", lambda column: distinct(column) > 0)
        self._find("model", lambda column: isinstance(column, Coded) and distinct(column) > 1)

    def refine_time(self) -> None:
        """Beside a finer time of the same rows, a day or an hour is only their partition."""
        trial = replace(self, names={key: name for key, name in self.names.items() if key != "time"})
        if "time" in self.names and trial._find("time", partial(is_finer, self.table[self.names["time"]])):
            self.names["time"] = trial.names["time"]
            self.refine_time()

    def named_as_times(self) -> list[str]:
        """The unused columns whose names could be that of a prediction's time."""
        named = (name for name in self.unused if re.fullmatch(rf"(.*_)?{WHEN}", words(name)))
        return [name for name in named if not re.fullmatch(UNLIKE["time"], words(name))]

    def rival_time(self) -> str | None:
        """A time that is days later in most rows. The one that was found may then be when an account was made."""
        name, column = self.names.get("time", ""), self.column("time")
        is_plain = any(re.fullmatch(pattern, words(name)) for pattern in NAMES["time"][:2])
        if column is None or is_plain or (times := seconds(column)) is None:
            return None
        others = {name: seconds(self.table[name]) for name in self.named_as_times() if not re.search(_EDITED, name)}
        later = (name for name, own in others.items() if own is not None and (own - times > 2 * DAY).mean() > 0.5)
        return next(later, None)

    def find_weight(self, *others: str) -> None:
        """A plain `weight` is as often a patient's or a parcel's, so the caller says when it is not."""
        self._find("weight", could_be_weights, (*NAMES["weight"], *others))

    def _find_prediction(self) -> bool:
        yes_or_no = Roles(self.table, dict(self.names))._find("label", is_binary)
        # Beside many predicted classes, a score is only the confidence in one of them.
        many = not yes_or_no and self._find(
            "class", lambda own: is_class(own) and distinct(own) > 2, (*NAMES["class"][:2], NAMES["class"][-1])
        )
        return (
            many
            or self._find("score", is_probability)
            or self._find("score", is_amount, NAMES["score"][:4])
            or self._find("class", is_class)
        )

    def _find(self, key: str, fits: Callable[[Column], bool], patterns: tuple[str, ...] = ()) -> bool:
        named = {name: words(name) for name in self.unused if not re.fullmatch(UNLIKE.get(key, ""), words(name))}
        for pattern in () if key in self.names else patterns or NAMES[key]:
            for name, spelled in named.items():
                if re.fullmatch(pattern, spelled) and fits(self.table[name]):
                    self.names[key] = name
                    return True
        return key in self.names

    def _find_probabilities(self, place: str) -> None:
        """Columns of one stem that sum to 1."""
        groups: dict[tuple[str, str], dict[str, str]] = {}
        for pattern, name in product(_OF_A_CLASS, self.unused):
            match, is_output = re.fullmatch(pattern, name), not re.fullmatch(UNLIKE["score"], words(name))
            if match and is_output and not isinstance(self.table[name], Coded) and _names_scores(match["stem"]):
                groups.setdefault((pattern, match["stem"]), {})[match["name"]] = name
        for group in groups.values():
            found = self._of_one_prediction(group)
            columns = np.array([self.table[name] for name in found.values()])
            if len(found) > 1 and sum_to_1(columns):
                if len(found) > 2 and found.keys() >= {"0", "1"} and not (np.diff(columns, axis=0) > 0).any():
                    self._take_class_of_sorted(found["0"], place)
                else:
                    self._take_probabilities(found)
                return

    def _of_one_prediction(self, group: dict[str, str]) -> dict[str, str]:
        """Without the positions in a list that only a batch fills."""
        rows = {name: filled(np.asarray(self.table[name])).size for name in group.values()}
        most = max(rows.values())
        return {key: name for key, name in group.items() if name[-1] != "]" or is_few(most - rows[name], most)}

    def _take_class_of_sorted(self, first: str, place: str) -> None:
        if not self._find("class", is_class):
            raise DataError(
                f"{place}: the list that starts at {first} is sorted by value, so a position is no class; "
                "name the predicted class with --class"
            )

    def _take_probabilities(self, found: dict[str, str]) -> None:
        self.probabilities = found
        if len(found) == 2 and any(name.lower() in POSITIVE_LABELS for name in found):
            self.as_binary()

    def _take_list(self, found: ClassList, place: str) -> None:
        is_whole, names = sum_to_1(found.numbers), found.names
        if found.is_fixed and is_whole:
            self._take_probabilities(dict(zip(names, found.scores, strict=True)))
        elif is_whole and len(names) == 2:
            self.names |= {"class": found.classes[0], "confidence": found.scores[0]}
            # The rarer class may never have come first.
            runners_up = classes_of(self.table[found.classes[1]])
            if len(runners_up) == 1 and not is_binary(self.table[found.classes[1]]):
                self.positive = self.positive or next(iter(runners_up))
        elif found.is_ranked:
            self.names["class"] = found.classes[0]
        else:
            cause = "do not sum to 1" if found.is_fixed else "are in no fixed order, and the likeliest is not first"
            raise DataError(
                f"{place}: the scores from {found.scores[0]} on {cause}; name a column with --score or --class"
            )

    def _find_in_lists(self, place: str) -> None:
        lists = list(class_lists(self.table))
        for found in lists:
            if self.names.get("score") in found.scores and not found.is_fixed:
                raise DataError(
                    f"{place}: which class {self.names['score']} is for depends on the row; "
                    f"leave out --score, or pass --class '{found.classes[0]}'"
                )
        if lists and not self.names.keys() & {"score", "class"}:
            self._take_list(lists[0], place)
        # The rest of a list is neither a label nor an input.
        rest = {name for found in lists for name in (*found.classes, *found.scores)} & set(self.unused)
        self.table = {name: column for name, column in self.table.items() if name not in rest}

    def _no_prediction(self, place: str) -> DataError:
        texts = [
            name for name in self.unused if re.fullmatch(ANY_OUTPUT, words(name)) and is_free_text(self.table[name])
        ]
        if texts := [name for name in texts if not re.fullmatch(UNLIKE["score"], words(name))]:
            return DataError(f"{place}: column {texts[0]} {_FREE_TEXT}")
        columns = listed(list(self.table), most=20)
        return DataError(f"{place}: no column looks like a prediction; name one of {columns} with --score or --class")


def _has_third_label(column: Column | None) -> bool:
    if column is None or not is_class(column) or is_binary(column):
        return False
    alike: Counter[str] = Counter()
    for name, rows in classes_of(column).items():
        alike[folded(name)] += round(rows)
    return not is_few(sum(rows for _, rows in alike.most_common()[2:]), alike.total())


def _names_scores(stem: str) -> bool:
    return bool(re.fullmatch(rf"|(.*_)?({PROBABILITY}|{PREDICTED}|class|confidences?)(_.*)?|{OUTPUT}", words(stem)))
