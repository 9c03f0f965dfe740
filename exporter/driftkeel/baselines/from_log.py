"""A baseline from a period of a model's log, whose rows stand in for held-out ones."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.from_rows import HeldOutRows, negative_label, task_of
from driftkeel.baselines.period import Span
from driftkeel.config.model import Model
from driftkeel.config.rows import Columns, RowSource
from driftkeel.sources.rows.column_mapping import ColumnMapping
from driftkeel.sources.rows.labeled_predictions import Rows
from driftkeel.sources.rows.labels.recurring_ids import recurring_ids
from driftkeel.summaries.outcomes import Task
from driftkeel.tables.fields import ALWAYS, Field, Kind, Role, Slice
from driftkeel.tables.load_columns import Column, fetch, with_both_roles
from driftkeel.tables.open_tables import OpenTables
from driftkeel.tables.source_table import SourceTable
from driftkeel.tables.sql.text import Query, listed


def baseline_of_log(
    tables: OpenTables, name: str, model: Model, version: str | None, spans: Sequence[Span], now: float, golden: bool
) -> Baseline | None:
    """Of the predictions in these spans, with the labels known `now`. With `golden`, of the golden set, if any."""
    source = model.logged_outcomes if golden else model.predictions
    if not isinstance(source, RowSource) or not (source.file or source.url or source.sql):
        return None
    names = model.columns.under(source.columns)
    task: Task = model.task or task_of(tables, source, model, names)
    mapping = ColumnMapping(model, task, None, tables)
    for place, fields in mapping.fields():
        tables.refresh(place, fields, now)
    is_golden = mapping.is_golden()
    if golden and not is_golden:
        return None
    labeled = golden or (mapping.has_labels() and not is_golden)
    rows = mapping.labeled(True, golden) if labeled else mapping.predictions(True)
    watched = model.model_copy(update={"task": task} | ({"features": {}, "segments": ()} if golden else {}))
    extra = [*with_both_roles([*watched.features, *watched.segments]), Field(names.predicted_class, Role.TEXT)]
    for place, fields in mapping.fields():
        tables.refresh(place, [*fields, *extra * (place is source)], now)
    table = _PeriodOfLog(replace(rows, models=((name, None),)), names, spans, now)
    # The period's labels have already been given their meaning.
    watched = watched.model_copy(update={"positive": None, "outcomes": None})
    baseline, _ = HeldOutRows.read(table, watched, names).baseline(name, watched, version)
    return replace(baseline, negative_label=negative_label(table.written_labels(), model.positive))


class _PeriodOfLog(SourceTable):
    """A model's predictions in some spans of time, as a table in which each has its label beside it."""

    def __init__(self, rows: Rows, names: Columns, spans: Sequence[Span], now: float) -> None:
        self._rows, self._label, self._spans, self._now = rows, names.label, spans, now
        self.engine, self.place, self.kinds = rows.table.engine, rows.table.place, rows.table.kinds

    def kind(self, column: Field) -> Kind | None:
        if column.name == self._label:
            return Kind.TEXT if self._rows.labels else None
        return self._rows.table.kind(column)

    def _select(self, fields: Mapping[str, Field], slices: Sequence[Slice]) -> str:
        logged = {alias: field for alias, field in fields.items() if field.name != self._label}
        columns, query = {alias: alias if alias in logged else "label" for alias in fields}, Query()
        rows = self._rows.add_to(query, [Slice(self._rows.time, self._spans)], self._now, logged)
        return query.ending(f"SELECT {listed(columns)} FROM {rows}")

    def written_labels(self) -> Column | None:
        """Where they are words of the user's own."""
        if not self._rows.labels or self._rows.labels.positive is None:
            return None
        query = Query()
        rows = self._rows.add_to(query, [Slice(self._rows.time, self._spans)], self._now, {})
        sql = query.ending(f"SELECT found AS x0 FROM {rows}")
        return fetch(self.engine, lambda _: sql, {"found": self._rows.labels.label})["found"]

    def _refresh(self, fields: Collection[Field], now: float, keep: Slice | None) -> None:
        """The log has been refreshed with all that can be asked of it."""

    def earliest(self, time: Field) -> float | None:
        return self._spans[0][0]

    def check_within(
        self, time: Field | None, span: Span = ALWAYS, blanks: bool = False, lines: bool = True
    ) -> list[str]:
        period = self._spans[0][0], self._spans[-1][1]
        recurring_ids(self._rows, period, self._now)[0].check(self._rows)
        return self._rows.table.check_within(self._rows.time, period)
