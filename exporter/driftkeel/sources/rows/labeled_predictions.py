"""The predictions that count, each with the label that counts for it: one definition for every engine."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from driftkeel.summaries.names import MISSING, class_name
from driftkeel.summaries.outcomes import LossKind
from driftkeel.tables.fields import ORDER, Field, Kind, Role, Slice, Span
from driftkeel.tables.source_table import SourceTable
from driftkeel.tables.sql.columns import READABLE_BELOW, is_blank
from driftkeel.tables.sql.dialects import DUCKDB, POSTGRESQL
from driftkeel.tables.sql.spellings import is_one_of
from driftkeel.tables.sql.text import Query, listed, number, value, ways_to_write
from driftkeel.tables.sql.times import with_day_end

# A label without a time has always been known.
UNDATED = "-1e18"
_LONGEST_DAY = 26 * 3600
HAS_WEIGHT = f"raw_weight BETWEEN 0 AND {READABLE_BELOW}"


@dataclass(frozen=True)
class Labels:
    kind: LossKind
    table: SourceTable
    label: Field
    time: Field | None
    # What they are joined on. None where each label is in its prediction's row.
    id: Field | None = None
    model: Field | None = None
    absent: float | str | None = None
    # A label counts only for predictions made at most this long before it.
    horizon: float | None = None
    # With a horizon: `time` as it is written, unless the column holds dates throughout.
    written_time: Field | None = None
    # The label that counts as 1. Any other counts as 0.
    positive: str | None = None
    # Where the source has no label column: the label that each of its rows stands for.
    event: float | None = None

    @property
    def change_with_time(self) -> bool:
        """Whether a mature prediction's label depends on when one asks."""
        return self.time is not None and self.horizon is None

    @property
    def may_be_corrected(self) -> bool:
        return self.change_with_time and self.id is not None and self.event is None

    @property
    def may_conflict(self) -> bool:
        """A database's rows have no order, so there only its time makes one label the correction of another."""
        return self.id is not None and self.event is None and self.table.pieces is None

    @property
    def keys(self) -> list[str]:
        return ["id", "m"] if self.model else ["id"]

    def add_to(self, query: Query, slices: Sequence[Slice] = (Slice(),)) -> str:
        """The stage of the labels that are not blank, with their `label_time` and their `place` in the source."""
        given = {"label": self.label, "id": self.id, "label_time": self.time, "model": self.model}
        given |= {"place": ORDER, "written_time": self.written_time} if self.id else {}
        fields = {name: field for name, field in given.items() if field}
        if self.event is not None:
            del fields["label"]
        written = query.stage(self.table.select(fields, slices))
        if self.event is not None:
            # A table of all customers leaves the date blank for those who stayed.
            happened = " WHERE label_time IS NOT NULL" * bool(self.time)
            return query.stage(f"SELECT *, {number(self.event)} AS label FROM {written}{happened}")
        return query.stage(f"SELECT * FROM {written} WHERE {self.is_given('label')}")

    def in_horizon(self, query: Query, rows: str, time: str) -> tuple[str, str]:
        """A stage of the rows, and the test of whether their label's time counts for the prediction at `t`.

        A date stands for its whole day. Among timestamps, only one that is written as a date is one.
        """
        assert self.time is not None
        assert self.horizon is not None
        rows = with_day_end(query, rows, time, self.time.zone, self.table.engine.dialect)
        # With a clock, or as seconds since 1970, a midnight has two zeros past the length of the shortest date.
        is_date = " AND written_time NOT LIKE '_______%00%'" * bool(self.written_time)
        return rows, f"{time} <= t + {number(self.horizon)} AND ({time} >= t OR day_end > t{is_date})"

    def is_given(self, label: str) -> str:
        if self.positive is not None:
            return f"NOT {is_blank(label)}"
        if self.label.role is Role.TEXT:
            return f"trim({label}) NOT IN ({ways_to_write([MISSING])})"
        return f"{label} IS NOT NULL"

    def meaning(self, label: str) -> str:
        if self.positive is None:
            return label
        is_positive = is_one_of(label, [class_name(self.positive)], self.table.engine.dialect)
        return f"CASE WHEN {label} IS NULL THEN NULL WHEN {is_positive} THEN 1e0 ELSE 0e0 END"

    def comparable(self, label: str) -> str:
        is_class = self.label.role is Role.TEXT and self.positive is None
        return f"lower(trim({label}))" if is_class else self.meaning(label)


@dataclass(frozen=True)
class Rows:
    """Where predictions are, and which columns hold what."""

    table: SourceTable
    time: Field
    id: Field | None = None
    model: Field | None = None
    version: Field | None = None
    weight: Field | None = None
    # One of these three is the output.
    score: Field | None = None
    predicted: Field | None = None
    probabilities: tuple[tuple[str, Field], ...] = ()
    is_probability: bool = True
    labels: Labels | None = None
    # The models to read, in the order of `m`, each with the time from which its predictions count.
    models: tuple[tuple[str, float | None], ...] = ()

    def bare(self) -> "Rows":
        """The same rows without their output and labels."""
        return Rows(self.table, self.time, self.id, self.model, self.version, self.weight, models=self.models)

    def check_labels(self, span: Span) -> list[str]:
        """Notes on stray rows among the labels of the predictions in the span. More raise DataError."""
        assert self.labels is not None
        labels, since = self.labels, (span[0], math.inf)
        notes = labels.table.check_within(labels.time, since, blanks=True, lines=labels.id is not None)
        part = Slice(labels.time, [since]) if labels.id else Slice(self.time, [span])
        return notes + labels.table.check_renamed(labels.label, part)

    def hold_joined(self) -> None:
        """A new label may belong to any prediction, and a new prediction may have any label."""
        if (labels := self.labels) and labels.id:
            self.table.hold([field for field in (self.time, self.id, self.model, self.version) if field])
            label = labels.label if labels.event is None else None
            labels.table.hold(
                [one for one in (label, labels.id, labels.time, labels.written_time, labels.model) if one]
            )

    def add_to(self, query: Query, slices: Sequence[Slice], now: float | None, extra: Mapping[str, Field]) -> str:
        """The stage that has `t`, `m`, `version`, `weight`, the raw output, `label`, `given` and the extra fields.

        A label with a time is `known_from` then. Without `now`, where labels change with time, a prediction has a row
        for each that it ever had, each `known_until` the next. `conflicts` is 1 for labels that conflict,
        and `corrects` for one that differs from the one before it.
        """
        predictions, labels = self._predictions(query, slices, extra), self.labels
        if labels is None:
            return predictions
        if labels.id:
            found = self._joined(query, labels, predictions, slices, now)
        else:
            found = _own(query, labels, predictions, now)
        absent = labels.absent
        otherwise = value(absent) if isinstance(absent, str) else None if absent is None else number(absent)
        label = f"coalesce({labels.meaning('found')}, {otherwise})" if otherwise else labels.meaning("found")
        label = f"CASE WHEN conflicts = 1 THEN NULL ELSE {label} END" if labels.may_conflict else label
        given = "CASE WHEN found IS NULL THEN 0 ELSE 1 END"
        fence = labels.table.engine.dialect.fence * (labels.positive is not None)
        return query.stage(f"SELECT *, {label} AS label, {given} AS given FROM {query.stage(found)}{fence}")

    def _predictions(self, query: Query, slices: Sequence[Slice], extra: Mapping[str, Field]) -> str:
        named = {"t": self.time, "model": self.model, "version": self.version, "raw_weight": self.weight}
        named |= {"raw_score": self.score, "predicted": self.predicted}
        named |= {f"p{index}": field for index, (_, field) in enumerate(self.probabilities)}
        if labels := self.labels:
            own = {"own_label": labels.label, "label_time": labels.time, "written_time": labels.written_time}
            named |= {"id": self.id} if labels.id else own
        if self.model:
            slices = [replace(part, hint=(self.model, [name for name, _ in self.models])) for part in slices]
        fields = {name: field for name, field in named.items() if field} | dict(extra)
        rows = query.stage(self.table.select(fields, slices))
        since = [f"WHEN {m} THEN {number(start)}" for m, (_, start) in enumerate(self.models) if start is not None]
        counts = ["m IS NOT NULL"] * bool(self.model) + [f"t >= CASE m {' '.join(since)} ELSE t END"] * bool(since)
        weight = f", CASE WHEN {HAS_WEIGHT} THEN raw_weight ELSE 0e0 END AS weight" * bool(self.weight)
        placed = query.stage(f"SELECT *, {self._model_index() if self.model else 0} AS m{weight} FROM {rows}")
        return query.stage(f"SELECT * FROM {placed} WHERE {' AND '.join(counts)}") if counts else placed

    def _model_index(self) -> str:
        dialect, names = self.table.engine.dialect, [name for name, _ in self.models]
        exact = dialect.position("model", names)
        return f"coalesce({exact}, {dialect.position('trim(model)', names)})" if dialect is DUCKDB else exact

    def _near_in_id(self, query: Query, labels: Labels, slices: Sequence[Slice]) -> str:
        """Where ids are numbered as they come, a database reads a range of labels and need not look up each one."""
        stage, engine = labels.add_to(query), self.table.engine
        if (
            engine.dialect is DUCKDB
            or not self.id
            or self.id.role is not Role.ID
            or self.table.kind(self.id) is not Kind.INTEGER
        ):
            return stage
        [low], [high] = engine.columns(
            f"SELECT min(id), max(id) FROM ({self.table.select({'id': self.id}, slices)}) ids"
        )
        if not (isinstance(low, int) and isinstance(high, int)):
            return stage
        # For two ranges PostgreSQL visits each page once, and for one it returns to a page for each of its rows.
        middle = (low + high) // 2
        halves = f"id BETWEEN {low} AND {middle} OR id BETWEEN {middle + 1} AND {high}"
        return query.stage(f"SELECT * FROM {stage} WHERE {halves}")

    def their_labels(self, query: Query, labels: Labels, slices: Sequence[Slice], predictions: str = "") -> str:
        """A query for the labels of at least the ids in the slices, whose stage may be there already."""
        time = f"coalesce(label_time, {UNDATED})" if labels.time else UNDATED
        columns = {"id": "id", "label": "label", "since": time, "place": "place"}
        columns |= {"m": self._model_index()} if labels.model else {}
        columns |= {"written_time": "written_time"} if labels.written_time else {}
        known = f"SELECT {listed(columns)} FROM {self._near_in_id(query, labels, slices)}"
        if labels.horizon is not None or self.table.size(slices) > labels.table.size([Slice()]) / 2:
            return known
        # PostgreSQL knows nothing of the ids in a stage that is used twice, and takes them for few.
        dialect = self.table.engine.dialect
        ids = predictions if predictions and dialect is not POSTGRESQL else self._predictions(query, slices, {})
        return f"{known} WHERE {dialect.among.format('id', f'SELECT id FROM {ids}')}"

    def _joined(
        self, query: Query, labels: Labels, predictions: str, slices: Sequence[Slice], now: float | None
    ) -> str:
        keys, known = labels.keys, self.their_labels(query, labels, slices, predictions)
        if labels.horizon is not None:
            near = f"l.since = {UNDATED} OR l.since BETWEEN p.t - {_LONGEST_DAY} AND p.t + {number(labels.horizon)}"
            pairs = f"SELECT l.*, p.t FROM {query.stage(known)} l JOIN {predictions} p ON {_equal(keys)} AND ({near})"
            pairs, within = labels.in_horizon(query, query.stage(pairs), "since")
            known = f"SELECT * FROM {pairs} WHERE since = {UNDATED} OR ({within})"
            keys.append("t")
        if now is None and labels.change_with_time:
            chosen, history = _history(query, labels, query.stage(known), keys), ", l.known_until"
        else:
            chosen, history = _latest(query, labels, query.stage(known), keys, now), ""
        found = "l.label AS found, l.conflicts" + ", l.since AS known_from" * bool(labels.time) + history
        found += ", l.corrects" * labels.may_be_corrected
        return f"SELECT p.*, {found} FROM {predictions} p LEFT JOIN {chosen} l ON {_equal(keys)}"


def _equal(keys: Sequence[str]) -> str:
    return " AND ".join(f"l.{key} = p.{key}" for key in keys)


def _conflicts(labels: Labels, over: str) -> str:
    meaning = labels.comparable("label")
    differ = f"CASE WHEN min({meaning}) OVER ({over}) < max({meaning}) OVER ({over}) THEN 1 ELSE 0 END"
    return f"{differ if labels.may_conflict else 0} AS conflicts"


def _corrects(labels: Labels, earlier: str, over: str) -> str:
    """`earlier` is the window function that finds the label before, in the order of `over`."""
    meaning = labels.comparable("label")
    differs = f"CASE WHEN {earlier}({meaning}) OVER ({over}) <> {meaning} THEN 1 ELSE 0 END"
    return f"{differs if labels.may_be_corrected else 0} AS corrects"


def _latest(query: Query, labels: Labels, known: str, keys: Sequence[str], now: float | None) -> str:
    ids = ", ".join(keys)
    # The first row's frame has the rows that tie with it.
    over = f"PARTITION BY {ids} ORDER BY {'since DESC, ' * bool(labels.time)}place DESC"
    by_now = f" WHERE since <= {number(now)}" if labels.time and now is not None else ""
    ranks = f"row_number() OVER ({over}) AS newness, {_conflicts(labels, over)}, {_corrects(labels, 'lead', over)}"
    ranked = query.stage(f"SELECT {ids}, label, since, {ranks} FROM {known}{by_now}")
    return query.stage(f"SELECT {ids}, label, since, conflicts, corrects FROM {ranked} WHERE newness = 1")


def _history(query: Query, labels: Labels, known: str, keys: Sequence[str]) -> str:
    ids = ", ".join(keys)
    before_any = f"SELECT DISTINCT {ids}, CASE WHEN 1 = 0 THEN label END, -2e18, 0 FROM {known}"
    stages = query.stage(f"SELECT {ids}, label, since, place FROM {known} UNION ALL {before_any}")
    over = f"PARTITION BY {ids} ORDER BY since, place"
    until = f"lead(since) OVER ({over}) AS known_until, {_corrects(labels, 'lag', over)}"
    conflicts = _conflicts(labels, f"PARTITION BY {ids}, since")
    return query.stage(f"SELECT {ids}, label, since, {until}, {conflicts} FROM {stages}")


def _own(query: Query, labels: Labels, predictions: str, now: float | None) -> str:
    counts, stages, history = labels.is_given("own_label"), "", ""
    if labels.horizon is not None:
        predictions, within = labels.in_horizon(query, predictions, "label_time")
        counts += f" AND (label_time IS NULL OR ({within}))"
        history = ", label_time AS known_from"
    elif labels.time and now is not None:
        counts += f" AND (label_time IS NULL OR label_time <= {number(now)})"
        history = ", label_time AS known_from"
    elif labels.time:
        counts, stages = f"{counts} AND arrived = 1", " CROSS JOIN (SELECT 0 AS arrived UNION ALL SELECT 1) stages"
        history = (
            ", CASE WHEN arrived = 1 THEN label_time END AS known_from"
            f", CASE WHEN arrived = 0 THEN coalesce(label_time, {UNDATED}) END AS known_until"
        )
    return f"SELECT p.*, CASE WHEN {counts} THEN own_label END AS found{history} FROM {predictions} p{stages}"
