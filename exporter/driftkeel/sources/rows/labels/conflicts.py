"""Predictions whose id has labels that differ, in a source that does not say which came last."""

from driftkeel.sources.rows.labeled_predictions import Labels
from driftkeel.sources.rows.labels.loss_sql import Fault
from driftkeel.summaries.tally import Counts
from driftkeel.tables.tolerance import tolerate


def conflict_notes(labels: Labels, rows: Counts) -> list[str]:
    """`rows` is the tally `ROWS`. Any choice among such labels would lose the corrections in one direction."""
    if not labels.may_conflict:
        return []
    given = rows.where(rows.cells % 2 == 1)
    conflicting = given.where(given.cells // 2 == Fault.CONFLICTING_LABELS).rows
    fault = f"have labels that differ, and {'the same' if labels.time else 'no'} label_time to tell which is the last"
    mend = "set columns.label_time to when each was written, or select one label for each id in sql.query"
    return tolerate(labels.table.place, conflicting, given.rows, fault, mend, "are left out")
