"""What a score is the probability of. A name only suggests it, and a wrong guess makes a broken model read stable."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from driftkeel.baselines.decisions import FLAWLESS_ROWS, follows_a_cutoff
from driftkeel.errors import DataError
from driftkeel.onboarding.columns.names import words
from driftkeel.onboarding.columns.roles import Roles
from driftkeel.onboarding.columns.values import classes_of, coded, holding, is_binary
from driftkeel.stats.quality import Ranking
from driftkeel.summaries.arrays import Bools, Floats, sum_by
from driftkeel.summaries.names import NEGATIVE_LABELS, POSITIVE_LABELS
from driftkeel.tables.load_columns import Column
from driftkeel.wording import listed

_HALF = 0.5 - 1e-6


def find_confidence(roles: Roles, place: str) -> None:
    """A score that is never under a half, beside two predicted classes that no cutoff on it separates."""
    if roles.task != "binary" or "score" not in roles.names or roles.pair:
        return
    name, scores = roles.names["score"], np.asarray(roles.column("score"))
    if not np.nanmin(scores) >= _HALF:
        return
    predicted = roles.predicted_class()
    auc = _ranking(scores, holding(roles.table[predicted], _rarest(roles.table[predicted]))).auc if predicted else None
    if predicted and (auc is None or 0.01 < auc < 0.99):
        roles.names |= {"class": predicted, "confidence": roles.names.pop("score")}
        return
    label = roles.column("label")
    is_foreign = label is not None and len(classes_of(label)) == 2 and _is_unlike_a_probability(scores, label)
    if is_foreign or "confidence" in words(name):
        raise DataError(
            f"{place}: column {name} is never under 0.5, so it may be the confidence in a predicted class; "
            "name both with --class and --confidence, or confirm it with --score"
        )


def pass_over_decisions(roles: Roles, output: str) -> None:
    """A label that the output determines gives way to another. Alone it stays, unless it is surely a decision."""
    if "label" not in roles.names or roles.task == "regression" or not _is_determined(roles):
        return
    names = {key: name for key, name in roles.names.items() if key != "label"}
    other = replace(roles, names=names, decisions=(*roles.decisions, roles.names["label"]), unusable_label=None)
    other.find_label(roles.task, output)
    pass_over_decisions(other, output)
    label = roles.table[roles.names["label"]]
    is_copy = roles.task == "multiclass" and sum(classes_of(label).values()) >= FLAWLESS_ROWS
    if (
        ("label" in other.names and not _is_determined(other))
        or is_copy
        or any(map(follows_a_cutoff, _rankings(roles)))
    ):
        roles.names, roles.decisions, roles.unusable_label = other.names, other.decisions, other.unusable_label


def _is_determined(roles: Roles) -> bool:
    if roles.task == "binary" and "confidence" not in roles.names:
        return any(ranking.auc is not None and ranking.auc > 0.9999 for ranking in _rankings(roles))
    label, chances = roles.table[roles.names["label"]], [roles.table[name] for name in roles.probabilities.values()]
    predicted = np.array(chances).argmax(axis=0) if chances else coded(roles.table[roles.names["class"]]).codes
    known = holding(label, *classes_of(label))
    pairs = predicted[known] * len(coded(label).names) + coded(label).codes[known]
    return bool(np.unique(pairs).size == np.unique(predicted[known]).size > 1)


def _rankings(roles: Roles) -> list[Ranking]:
    """With each label as the positive one."""
    label = roles.table[roles.names["label"]]
    classes = classes_of(label) if roles.task == "binary" else {}
    known = holding(label, *classes)
    return [_ranking(roles.scores()[known], holding(label, name)[known]) for name in classes]


def settle(roles: Roles, labels: Column | None, sound: Bools, place: str, is_baseline: bool = True) -> None:
    """Choose `positive`, and one of two probabilities, by the rows in which the model is taken to be sound."""
    classes = {} if labels is None else classes_of(labels)
    if roles.probabilities and classes and not classes.keys() & roles.probabilities.keys():
        if len(roles.probabilities) == 2 and not is_baseline and not all(map(str.isdigit, roles.probabilities)):
            raise DataError(f"{place}: name the probability of a positive with --score")
        _name_classes(roles, classes)
    if roles.task != "binary":
        return
    if "confidence" in roles.names:
        _settle_confidence(roles, labels, place)
    if labels is None or not classes:
        return
    known = sound & holding(labels, *classes)
    if roles.positive is None and not is_binary(labels):
        roles.positive = _positive(roles, labels, known, place)
    is_numbered = bool(roles.pair) and roles.pair[1].rstrip("]").endswith("1")
    if is_numbered and len(classes) == 2 and roles.positive is not None and roles.positive in classes:
        # As scikit-learn orders them.
        roles.names["score"] = roles.pair[sorted(classes).index(roles.positive)]
    truth = holding(labels, *([roles.positive] if roles.positive else POSITIVE_LABELS))[known]
    if is_baseline and _ranking(roles.scores()[known], truth).direction < 0:
        _turn_around(roles, labels, place)


def _turn_around(roles: Roles, labels: Column, place: str) -> None:
    """A score that ranks backwards is the other class's, where its name allows for that."""
    name = roles.names.get("score") or roles.names["confidence"]
    if roles.pair and not (is_binary(labels) and not roles.positive and re.search(r"(?i)(1|true|yes)$", name)):
        roles.names["score"] = next(other for other in roles.pair if other != name)
    elif roles.positive is None and words(name).rpartition("_")[2] in ("0", "false", "no") and name[-1] != "]":
        roles.positive = next(label for label in classes_of(labels) if label.lower() in NEGATIVE_LABELS)
    else:
        raise DataError(
            f"{place}: column {name} ranks the labels backwards; name the probability of a positive with --score, "
            "or with --positive the label that this is the probability of"
        )


def follow(roles: Roles, settled: Roles) -> bool:
    """Take another table's choices. Tells whether they settle this one's output, since it has the same columns."""
    roles.positive = settled.positive or roles.positive
    if settled.pair and set(settled.pair) == set(roles.pair or roles.probabilities.values()):
        roles.as_binary()
        roles.names["score"] = settled.names["score"]
        return True
    if list(settled.probabilities.values()) == list(roles.probabilities.values()):
        roles.probabilities = settled.probabilities
    return False


def _name_classes(roles: Roles, classes: Mapping[str, float]) -> None:
    if len(classes) == len(roles.probabilities) == 2:
        roles.as_binary()
    elif len(classes) == len(roles.probabilities) and all(map(str.isdigit, roles.probabilities)):
        # As scikit-learn orders them.
        roles.probabilities = dict(zip(sorted(classes), roles.probabilities.values(), strict=True))


def _settle_confidence(roles: Roles, labels: Column | None, place: str) -> None:
    predicted = roles.table[roles.names["class"]]
    if not is_binary(predicted):
        roles.positive = roles.positive or _rarest(predicted)
        if (
            labels is not None
            and classes_of(labels)
            and not holding(labels, roles.positive, *classes_of(predicted)).any()
        ):
            raise DataError(f"{place}: no label is {roles.positive}, which is a predicted class; spell them alike")


def _positive(roles: Roles, labels: Column, known: Bools, place: str) -> str:
    rarest = _rarest(labels)
    if rarest == "1" or roles.pair or "confidence" in roles.names:
        return rarest
    direction = _ranking(roles.scores()[known], holding(labels, rarest)[known]).direction
    if not direction:
        names = listed(list(classes_of(labels)))
        raise DataError(f"{place}: the scores do not show which of {names} they foretell; name it with --positive")
    return rarest if direction > 0 else next(name for name in classes_of(labels) if name != rarest)


def _rarest(column: Column) -> str:
    """Of two classes. Of -1 and 1, it is 1 that counts."""
    classes = classes_of(column)
    return "1" if classes.keys() == {"-1", "1"} else min(classes, key=classes.__getitem__)


def _is_unlike_a_probability(scores: Floats, labels: Column) -> bool:
    """Whether they stop just short of a half, or neither label is nearly as common as they would have it."""
    rows = classes_of(labels).values()
    return bool(np.nanmin(scores) < 0.6 or np.nanmean(scores) - max(rows) / sum(rows) > 0.15)


def _ranking(scores: Floats, truth: Bools) -> Ranking:
    scored = ~np.isnan(scores)
    distinct, cells = np.unique(scores[scored], return_inverse=True)
    return Ranking(distinct, sum_by(cells, np.ones(cells.size)), sum_by(cells, truth[scored].astype(float)))
