"""The predictions that count, each with the label that counts for it: one definition for every engine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from driftkeel.sources.rows.columns import spellings
from driftkeel.sources.rows.sql import DUCKDB, listed, number, value, values
from driftkeel.sources.rows.table import ORDER, Field, Role, Slice, Table
from driftkeel.summaries.names import MISSING
from driftkeel.summaries.outcomes import LossKind

# A label without a time has always been known.
_UNDATED = "-1e18"


@dataclass(frozen=True)
class Labels:
    kind: LossKind
    table: Table
    label: Field
    time: Field | None
    # What they are joined on. None where each label is in its prediction's row.
    id: Field | None = None
    model: Field | None = None
    absent: float | str | None = None
    # A label counts only for predictions made at most this long before it.
    horizon: float | None = None

    @property
    def change_with_time(self) -> bool:
        """Whether a mature prediction's label depends on when one asks."""
        return self.time is not None and self.horizon is None

    def select(self, slices: Sequence[Slice] = (Slice(),)) -> str:
        """The labels that are not blank, with their `label_time` and their `place` in the source."""
        given = {"label": self.label, "id": self.id, "label_time": self.time, "model": self.model}
        fields = {name: field for name, field in given.items() if field} | ({"place": ORDER} if self.id else {})
        return f"SELECT * FROM ({self.table.select(fields, slices)}) written WHERE {self.is_given('label')}"

    def is_given(self, label: str) -> str:
        if self.label.role is Role.TEXT:
            return f"trim({label}) NOT IN ({values(spellings([MISSING]))})"
        return f"{label} IS NOT NULL"


@dataclass(frozen=True)
class Rows:
    """Where predictions are, and which columns hold what."""

    table: Table
    time: Field
    id: Field | None = None
    model: Field | None = None
    version: Field | None = None
    # One of these three is the output.
    score: Field | None = None
    predicted: Field | None = None
    probabilities: tuple[tuple[str, Field], ...] = ()
    is_probability: bool = True
    labels: Labels | None = None
    # The models to read, in the order of `m`, each with the time from which its predictions count.
    models: tuple[tuple[str, float | None], ...] = ()

    def sql(self, slices: Sequence[Slice], now: float | None, extra: Mapping[str, Field]) -> str:
        """A query for `t`, `m`, `version`, the raw output, `label`, `given` and the extra fields.

        Without `now`, a prediction has a row for each label that it ever had, `known_from` one time to `known_until`.
        """
        predictions = self._predictions(slices, extra)
        if self.labels is None:
            return predictions
        labels, absent = self.labels, self.labels.absent
        labeled = self._joined(labels, predictions, slices, now) if labels.id else _own(labels, predictions, now)
        otherwise = value(absent) if isinstance(absent, str) else None if absent is None else number(absent)
        label = f"coalesce(found, {otherwise})" if otherwise else "found"
        return (
            f"SELECT *, {label} AS label, CASE WHEN found IS NULL THEN 0 ELSE 1 END AS given FROM ({labeled}) labeled"
        )

    def _predictions(self, slices: Sequence[Slice], extra: Mapping[str, Field]) -> str:
        named = {"t": self.time, "model": self.model, "version": self.version}
        named |= {"raw_score": self.score, "predicted": self.predicted}
        named |= {f"p{index}": field for index, (_, field) in enumerate(self.probabilities)}
        if labels := self.labels:
            named |= {"id": self.id} if labels.id else {"own_label": labels.label, "label_time": labels.time}
        if self.model:
            slices = [replace(part, hint=(self.model, [name for name, _ in self.models])) for part in slices]
        rows = self.table.select({name: field for name, field in named.items() if field} | dict(extra), slices)
        since = [f"WHEN {m} THEN {number(start)}" for m, (_, start) in enumerate(self.models) if start is not None]
        counts = f"t >= CASE m {' '.join(since)} ELSE t END" if since else "1 = 1"
        placed = f"SELECT *, {self._model_index() if self.model else 0} AS m FROM ({rows}) fields"
        return f"SELECT * FROM ({placed}) placed WHERE m IS NOT NULL AND {counts}"

    def _model_index(self) -> str:
        dialect, names = self.table.engine.dialect, [name for name, _ in self.models]
        exact = dialect.position("model", names)
        return f"coalesce({exact}, {dialect.position('trim(model)', names)})" if dialect is DUCKDB else exact

    def _joined(self, labels: Labels, predictions: str, slices: Sequence[Slice], now: float | None) -> str:
        keys = ["id", "m"] if labels.model else ["id"]
        time = f"coalesce(label_time, {_UNDATED})" if labels.time else _UNDATED
        columns = {"id": "id", "label": "label", "since": time, "place": "place"}
        columns |= {"m": self._model_index()} if labels.model else {}
        known = f"SELECT {listed(columns)} FROM ({labels.select()}) dated"
        if labels.horizon is not None:
            within = f"l.since = {_UNDATED} OR l.since BETWEEN p.t AND p.t + {number(labels.horizon)}"
            known = f"SELECT l.*, p.t FROM ({known}) l JOIN p ON {_equal(keys)} AND ({within})"
            keys.append("t")
        elif not self.table.size(slices) > labels.table.size([Slice()]) / 2:
            known += " WHERE id IN (SELECT id FROM p)"
        order = ["since"] * bool(labels.time) + ["place"] + ["label"] * (labels.table.pieces is None)
        if now is None and labels.change_with_time:
            chosen, found = _history(known, keys, order), "l.label AS found, l.since AS known_from, l.known_until"
        else:
            chosen, found = _latest(known, keys, order, now if labels.time else None), "l.label AS found"
        return f"WITH p AS ({predictions}) SELECT p.*, {found} FROM p LEFT JOIN ({chosen}) l ON {_equal(keys)}"


def _equal(keys: Sequence[str]) -> str:
    return " AND ".join(f"l.{key} = p.{key}" for key in keys)


def _latest(known: str, keys: Sequence[str], order: Sequence[str], now: float | None) -> str:
    rank = f"row_number() OVER (PARTITION BY {', '.join(keys)} ORDER BY {', '.join(f'{by} DESC' for by in order)})"
    by_now = "" if now is None else f" WHERE since <= {number(now)}"
    ranked = f"SELECT {', '.join(keys)}, label, {rank} AS newness FROM ({known}) known{by_now}"
    return f"SELECT {', '.join(keys)}, label FROM ({ranked}) ranked WHERE newness = 1"


def _history(known: str, keys: Sequence[str], order: Sequence[str]) -> str:
    ids = ", ".join(keys)
    before_any = f"SELECT DISTINCT {ids}, CASE WHEN 1 = 0 THEN label END, -2e18, 0 FROM ({known}) known"
    stages = f"SELECT {ids}, label, since, place FROM ({known}) known UNION ALL {before_any}"
    until = f"lead(since) OVER (PARTITION BY {ids} ORDER BY {', '.join(order)})"
    return f"SELECT {ids}, label, since, {until} AS known_until FROM ({stages}) stages"


def _own(labels: Labels, predictions: str, now: float | None) -> str:
    counts, stages, history = labels.is_given("own_label"), "", ""
    if labels.horizon is not None:
        counts += f" AND (label_time IS NULL OR label_time BETWEEN t AND t + {number(labels.horizon)})"
    elif labels.time and now is not None:
        counts += f" AND (label_time IS NULL OR label_time <= {number(now)})"
    elif labels.time:
        counts, stages = f"{counts} AND arrived = 1", " CROSS JOIN (SELECT 0 AS arrived UNION ALL SELECT 1) stages"
        history = (
            ", CASE WHEN arrived = 1 THEN label_time END AS known_from"
            f", CASE WHEN arrived = 0 THEN coalesce(label_time, {_UNDATED}) END AS known_until"
        )
    return f"SELECT p.*, CASE WHEN {counts} THEN own_label END AS found{history} FROM ({predictions}) p{stages}"
