"""What each row adds to a summary, in SQL. It is the table in `summaries/outcomes.py`, for rows that stay in place."""

from enum import IntEnum

from driftkeel.sources.rows.labeled_predictions import HAS_WEIGHT, Rows
from driftkeel.summaries.names import unmistakable
from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.precision import CLIP, SLACK
from driftkeel.tables.sql.columns import LACKING, NESTED, READABLE_BELOW
from driftkeel.tables.sql.dialects import Dialect
from driftkeel.tables.sql.spellings import is_one_of
from driftkeel.tables.sql.text import Query, fold, listed, number, value

Layer = dict[str, str]


class Fault(IntEnum):
    NONE = 0
    UNREADABLE_OUTPUT = 1
    OUT_OF_RANGE = 2
    UNREADABLE_LABEL = 3
    # A label that is none of the model's classes.
    STRANGE_LABEL = 4
    NO_WEIGHT = 5
    # The row is in a file that has no column for the output.
    NO_OUTPUT = 6
    # The output is an array or an object.
    NESTED_OUTPUT = 7
    # Its id has labels that differ, and none of them is the last.
    CONFLICTING_LABELS = 8


def graded(query: Query, rows: Rows, stage: str) -> str:
    """The stage with `fault`, and with `score` or `guess`; with labels also `hit`, `loss` and `squared_error`.

    `hit` is null for a row that adds nothing. Classes without probabilities are compared once they are counted.
    """
    dialect, layers = rows.table.engine.dialect, [{"guess": "predicted", "fault": "0"}]
    if rows.predicted is None:
        layers = _probabilities(rows, dialect) if rows.probabilities else _scores(rows, dialect)
    for layer in layers:
        if rows.labels and rows.labels.may_conflict and "fault" in layer:
            layer["fault"] = f"CASE WHEN conflicts = 1 THEN {Fault.CONFLICTING_LABELS} ELSE {layer['fault']} END"
        if rows.weight and "fault" in layer:
            layer["fault"] = f"CASE WHEN {HAS_WEIGHT} THEN {layer['fault']} ELSE {Fault.NO_WEIGHT} END"
        stage = query.stage(f"SELECT *, {listed(layer)} FROM {stage}{dialect.fence * bool(rows.probabilities)}")
    return stage


def _in_range(lowest: str, highest: str) -> str:
    return f"{lowest} >= {number(-SLACK)} AND {highest} <= {number(1 + SLACK)}"


def _output_faults(lowest: str, highest: str, is_probability: bool) -> str:
    unreadable = f"WHEN {highest} = {LACKING} THEN {Fault.NO_OUTPUT} "
    unreadable += f"WHEN {highest} = {NESTED} THEN {Fault.NESTED_OUTPUT} "
    unreadable += f"WHEN {highest} > {READABLE_BELOW} THEN {Fault.UNREADABLE_OUTPUT}"
    outside = f"WHEN NOT ({_in_range(lowest, highest)}) THEN {Fault.OUT_OF_RANGE}"
    return f"{unreadable} {outside}" if is_probability else unreadable


def _squared(error: str) -> str:
    # PostgreSQL fails a product that is too small for a double.
    return f"CASE WHEN abs({error}) < 1e-100 THEN 0e0 ELSE ({error}) * ({error}) END"


def _log_loss(probability: str, dialect: Dialect) -> str:
    return f"-ln({dialect.greatest.format(dialect.least.format(probability, number(1 - CLIP)), number(CLIP))})"


def _scores(rows: Rows, dialect: Dialect) -> list[Layer]:
    faults = _output_faults("raw_score", "raw_score", rows.is_probability)
    if rows.labels:
        faults += f" WHEN label > {READABLE_BELOW} THEN {Fault.UNREADABLE_LABEL}"
    usable = _in_range("raw_score", "raw_score") if rows.is_probability else f"raw_score < {READABLE_BELOW}"
    output = {
        "fault": f"CASE {faults} ELSE 0 END",
        "score": f"CASE WHEN {usable} THEN raw_score END",
    }
    if rows.labels is None:
        return [output]
    binary = rows.labels.kind is LossKind.BINARY
    loss = _log_loss("CASE WHEN label = 1 THEN score ELSE 1 - score END", dialect) if binary else "abs(score - label)"
    hit = f"CASE WHEN score IS NOT NULL AND label < {READABLE_BELOW} THEN {'label' if binary else 0} END"
    return [output, {"hit": hit, "loss": loss, "squared_error": _squared("score - label")}]


def _probabilities(rows: Rows, dialect: Dialect) -> list[Layer]:
    columns = [f"p{index}" for index in range(len(rows.probabilities))]
    extremes = {"score": fold(dialect.greatest, columns), "lowest": fold(dialect.least, columns)}
    likeliest = f"CASE score {' '.join(f'WHEN {column} THEN {index}' for index, column in enumerate(columns))} END"
    usable = f"{fold('({0} + {1})', columns)} IS NOT NULL AND {_in_range('lowest', 'score')}"
    guess = f"CASE WHEN {usable} THEN {likeliest} END"
    faults = _output_faults("lowest", "score", True)
    if rows.labels is None:
        return [extremes, {"guess": guess, "fault": f"CASE {faults} ELSE 0 END"}]
    classes = {name: index for index, (name, _) in enumerate(rows.probabilities)}
    tests = [(f"trim(label) = {value(name)}", name) for name in classes]
    tests += [(is_one_of("label", [name], dialect), name) for name in unmistakable(classes)]
    truth = (
        f"CASE WHEN label IS NULL THEN NULL {' '.join(f'WHEN {test} THEN {classes[name]}' for test, name in tests)} END"
    )
    of_label = (
        f"CASE truth {' '.join(f'WHEN {index} THEN {column}' for index, column in enumerate(columns))} ELSE 0 END"
    )
    hit = "CASE WHEN guess IS NULL OR label IS NULL THEN NULL WHEN guess = truth THEN 1 ELSE 0 END"
    strange = f"WHEN label IS NOT NULL AND truth IS NULL THEN {Fault.STRANGE_LABEL}"
    return [
        extremes | {"truth": truth},
        {"guess": guess, "fault": f"CASE {faults} {strange} ELSE 0 END", "loss": _log_loss(of_label, dialect)},
        {"hit": hit, "squared_error": _squared(f"score - {hit}")},
    ]
