"""Answers that list classes with their scores, as Hugging Face and Vertex AI write them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count, takewhile

import numpy as np

from driftkeel.onboarding.columns.names import PROBABILITY, UNLIKE, words
from driftkeel.onboarding.columns.values import classes_of, coded, distinct, is_class, is_probability
from driftkeel.summaries.arrays import Floats
from driftkeel.tables.load_columns import Column

_PARALLEL_LISTS = ("classes", "labels", "displayNames")


@dataclass(frozen=True)
class ClassList:
    """The columns of the class and of the score at each position."""

    table: Mapping[str, Column]
    classes: list[str]
    scores: list[str]

    @property
    def numbers(self) -> Floats:
        return np.array([self.table[name] for name in self.scores])

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for column in self.classes for name in classes_of(self.table[column])))

    @property
    def is_ranked(self) -> bool:
        """Whether the likeliest class comes first in each row."""
        return not (np.diff(self.numbers, axis=0) > 0).any()

    @property
    def is_fixed(self) -> bool:
        """Whether a position stands for a class. In a ranked list it does so only until another class wins."""
        return not self.is_ranked and all(distinct(self.table[name]) == 1 for name in self.classes)

    def _lists_each_class_once(self) -> bool:
        """Unlike a batch, which lists several predictions."""
        first, second = (np.array(own.names)[own.codes] for own in (coded(self.table[n]) for n in self.classes[:2]))
        return not ((first == second) & (first != "")).any() and 2 * (second != "").sum() > (first != "").sum()


def class_lists(table: Mapping[str, Column]) -> Iterator[ClassList]:
    for name, column in table.items():
        is_named = re.fullmatch(rf"(.*_)?({PROBABILITY}|confidences?|value|\d+_\d)(_0)?", words(name))
        if "[0]" not in name or not is_named or re.fullmatch(UNLIKE["score"], words(name)):
            continue
        for index in re.finditer(r"\[0\]", name) if is_probability(column) else ():
            head, tail = name[: index.start()], name[index.end() :]
            scores = _positions(table, head, tail)
            for classes in _beside(table, head, tail):
                found = ClassList(table, classes[: len(scores)], scores[: len(classes)])
                are_numbers = all(isinstance(table[own], np.ndarray) for own in scores)
                if len(found.scores) > 1 and are_numbers and found._lists_each_class_once():
                    yield found


def _beside(table: Mapping[str, Column], head: str, tail: str) -> Iterator[list[str]]:
    """Of out[0].score, the columns such as out[0].label. Of scores[0], those such as classes[0]."""
    if tail:
        places = [(head, name.removeprefix(f"{head}[0]")) for name in table if name.startswith(f"{head}[0]")]
    else:
        places = [(re.sub(r"\w+$", key, head), "") for key in _PARALLEL_LISTS]
    for place in sorted(places, key=lambda place: not re.search("label|class|name", place[1].lower())):
        if (classes := _positions(table, *place)) and is_class(table[classes[0]]):
            yield classes


def _positions(table: Mapping[str, Column], head: str, tail: str) -> list[str]:
    return list(takewhile(table.__contains__, (f"{head}[{position}]{tail}" for position in count())))
