"""Ids that are labeled anew for each prediction. Their later labels are no corrections, and no join can place them."""

from typing import NamedTuple

import numpy as np

from driftkeel.errors import DataError
from driftkeel.sources.rows.labeled_predictions import UNDATED, Rows
from driftkeel.summaries.arrays import floats
from driftkeel.tables.fields import Slice, Span
from driftkeel.tables.sql.text import Query, number
from driftkeel.tables.tolerance import is_few

# Of the ids that recur, so many may be corrected in a way that looks the same.
_CORRECTED_SHARE = 0.1


class RecurringIds(NamedTuple):
    """Counts of one model's labeled ids."""

    labeled: float = 0
    recurring: float = 0
    # Those among them that were scored again between their labels, or have as many labels as predictions.
    relabeled: float = 0
    # Those among these whose labels differ.
    differing: float = 0

    @property
    def are_ambiguous(self) -> bool:
        return self.relabeled > _CORRECTED_SHARE * self.recurring and not is_few(self.differing, self.labeled)

    def check(self, rows: Rows) -> None:
        if self.are_ambiguous and rows.labels and rows.labels.id:
            raise DataError(
                f"{rows.labels.table.place}: {self.differing:,.0f} of {self.labeled:,.0f} ids in column "
                f"{rows.labels.id.name} have several predictions and labels that differ, and nothing says which "
                "belong together; set columns.id to an id that each prediction has to itself, "
                "or if these are corrections, keep only each id's last label"
            )


def recurring_ids(rows: Rows, span: Span, now: float) -> list[RecurringIds]:
    """For each model, of the predictions in the span."""
    counts, labels, engine = np.zeros((max(len(rows.models), 1), 4)), rows.labels, rows.table.engine
    # A horizon says which predictions a label is for, and events never differ.
    if labels and labels.id and labels.horizon is None and labels.event is None:
        query = Query()
        any_differ = query.ending(f"SELECT count(*) FROM {_labels_by_id(query, rows, span, now)} WHERE differ = 1")
        if engine.columns(any_differ)[0][0]:
            models, *found = map(floats, engine.columns(_counts(rows, span, now)))
            counts[models.astype(int)] = np.column_stack(found)
    return [RecurringIds(*own) for own in counts.tolist()]


def _labels_by_id(query: Query, rows: Rows, span: Span, now: float) -> str:
    assert rows.labels is not None
    meaning, keys = rows.labels.comparable("label"), ", ".join(rows.labels.keys)
    known = query.stage(rows.their_labels(query, rows.labels, [Slice(rows.time, [span])]))
    return query.stage(
        f"SELECT {keys}, count(*) AS labels, min(since) AS first_time, max(since) AS last_time, "
        f"CASE WHEN min({meaning}) < max({meaning}) THEN 1 ELSE 0 END AS differ FROM {known} "
        f"WHERE since = {UNDATED} OR since BETWEEN {number(span[0])} AND {number(now)} GROUP BY {keys}"
    )


def _counts(rows: Rows, span: Span, now: float) -> str:
    assert rows.labels is not None
    assert rows.id is not None
    query = Query()
    labels = _labels_by_id(query, rows, span, now)
    predictions = rows.bare().add_to(query, [Slice(rows.time, [(span[0], now)])], now, {"id": rows.id})
    # Two versions that score one request do not make its id recur.
    ids = query.stage(
        f"SELECT p.m, count(DISTINCT t) AS scored, max(labels) AS labels, max(differ) AS differ, "
        f"count(CASE WHEN t <= {number(span[1])} THEN 1 END) AS graded, "
        f"count(CASE WHEN first_time > {UNDATED} AND t > first_time AND t <= last_time THEN 1 END) AS again "
        f"FROM {predictions} p JOIN {labels} l ON {' AND '.join(f'l.{key} = p.{key}' for key in rows.labels.keys)} "
        f"GROUP BY p.m, p.id{', p.version' * bool(rows.version)}"
    )
    relabeled = "scored > 1 AND labels > 1 AND (again > 0 OR labels >= graded)"
    tests = ("scored > 1", relabeled, f"{relabeled} AND differ = 1")
    counts = ", ".join(f"count(CASE WHEN {test} THEN 1 END)" for test in tests)
    return query.ending(f"SELECT m, count(*), {counts} FROM {ids} WHERE graded > 0 GROUP BY m")
