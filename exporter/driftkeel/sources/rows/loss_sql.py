"""What each row adds to a summary, in SQL. It is the table in `summaries/outcomes.py`, for rows that stay in place."""

from enum import IntEnum

from driftkeel.sources.rows.labeled_predictions import Rows
from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.precision import CLIP, SLACK
from driftkeel.tables.sql.columns import READABLE_BELOW
from driftkeel.tables.sql.dialects import Dialect
from driftkeel.tables.sql.text import Query, fold, listed, number, ways_to_write

Layer = dict[str, str]


class Fault(IntEnum):
    NONE = 0
    UNREADABLE_OUTPUT = 1
    OUT_OF_RANGE = 2
    UNREADABLE_LABEL = 3
    # A label that is none of the model's classes.
    STRANGE_LABEL = 4


def graded(query: Query, rows: Rows, stage: str) -> str:
    """The stage with `fault`, and with `score` or `guess`; with labels also `hit`, `loss` and `squared_error`.

    `hit` is null for a row that adds nothing. Classes without probabilities are compared once they are counted.
    """
    dialect, layers = rows.table.engine.dialect, [{"guess": "predicted", "fault": "0"}]
    if rows.predicted is None:
        layers = _probabilities(rows, dialect) if rows.probabilities else _scores(rows, dialect)
    for layer in layers:
        stage = query.stage(f"SELECT *, {listed(layer)} FROM {stage}{dialect.fence * bool(rows.probabilities)}")
    return stage


def _output_faults(lowest: str, highest: str, is_probability: bool) -> str:
    unreadable = f"WHEN {highest} > {READABLE_BELOW} THEN {Fault.UNREADABLE_OUTPUT}"
    outside = f"WHEN {lowest} < {number(-SLACK)} OR {highest} > {number(1 + SLACK)} THEN {Fault.OUT_OF_RANGE}"
    return f"{unreadable} {outside}" if is_probability else unreadable


def _log_loss(probability: str, dialect: Dialect) -> str:
    return f"-ln({dialect.greatest.format(dialect.least.format(probability, number(1 - CLIP)), number(CLIP))})"


def _scores(rows: Rows, dialect: Dialect) -> list[Layer]:
    faults = _output_faults("raw_score", "raw_score", rows.is_probability)
    if rows.labels:
        faults += f" WHEN label > {READABLE_BELOW} THEN {Fault.UNREADABLE_LABEL}"
    output = {
        "fault": f"CASE {faults} ELSE 0 END",
        "score": f"CASE WHEN raw_score < {READABLE_BELOW} THEN raw_score END",
    }
    if rows.labels is None:
        return [output]
    binary = rows.labels.kind is LossKind.BINARY
    loss = _log_loss("CASE WHEN label = 1 THEN score ELSE 1 - score END", dialect) if binary else "abs(score - label)"
    hit = f"CASE WHEN score IS NOT NULL AND label < {READABLE_BELOW} THEN {'label' if binary else 0} END"
    return [output, {"hit": hit, "loss": loss, "squared_error": "(score - label) * (score - label)"}]


def _probabilities(rows: Rows, dialect: Dialect) -> list[Layer]:
    columns = [f"p{index}" for index in range(len(rows.probabilities))]
    extremes = {"score": fold(dialect.greatest, columns), "lowest": fold(dialect.least, columns)}
    likeliest = f"CASE score {' '.join(f'WHEN {column} THEN {index}' for index, column in enumerate(columns))} END"
    guess = f"CASE WHEN {fold('({0} + {1})', columns)} < {READABLE_BELOW} THEN {likeliest} END"
    faults = _output_faults("lowest", "score", True)
    if rows.labels is None:
        return [extremes, {"guess": guess, "fault": f"CASE {faults} ELSE 0 END"}]
    named = (f"WHEN trim(label) IN ({ways_to_write([name])})" for name, _ in rows.probabilities)
    truth = f"CASE {' '.join(f'{test} THEN {index}' for index, test in enumerate(named))} END"
    of_label = (
        f"CASE truth {' '.join(f'WHEN {index} THEN {column}' for index, column in enumerate(columns))} ELSE 0 END"
    )
    hit = "CASE WHEN guess IS NULL OR label IS NULL THEN NULL WHEN guess = truth THEN 1 ELSE 0 END"
    strange = f"WHEN label IS NOT NULL AND truth IS NULL THEN {Fault.STRANGE_LABEL}"
    return [
        extremes | {"truth": truth},
        {"guess": guess, "fault": f"CASE {faults} {strange} ELSE 0 END", "loss": _log_loss(of_label, dialect)},
        {"hit": hit, "squared_error": f"(score - {hit}) * (score - {hit})"},
    ]
