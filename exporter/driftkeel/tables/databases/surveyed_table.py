"""A database's table, whose time column is known by its two ends and its count of blanks."""

import math
from abc import abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, field

from driftkeel.summaries.arrays import floats
from driftkeel.summaries.window import HOUR
from driftkeel.tables.fields import ALWAYS, Field, Kind, Role, Slice, Span
from driftkeel.tables.misdated import refuse_digit_dates
from driftkeel.tables.source_table import SourceTable
from driftkeel.tables.tolerance import tolerate

_NO_TIME = "write one in each row, or if they are old, leave them out in sql.query"


@dataclass(frozen=True)
class Survey:
    earliest: float | None
    latest: float | None
    undated: float
    # By a span's hours: the rows that were written beside it, and the dated ones among them.
    beside: dict[Span, tuple[float, float]] = field(default_factory=dict, kw_only=True)


class SurveyedTable(SourceTable):
    _fields: Collection[Field]

    def earliest(self, time: Field) -> float | None:
        return self._survey(time).earliest

    def latest(self, time: Field) -> float | None:
        return self._survey(time).latest

    def check_within(
        self, time: Field | None, span: Span = ALWAYS, blanks: bool = False, lines: bool = True
    ) -> list[str]:
        if time is None:
            return []
        refuse_digit_dates(self, time)
        survey, fault = self._survey(time), f"have no time in column {time.name}"
        if blanks or not survey.undated:
            return []
        if (hours := (span[0] // HOUR, span[1] // HOUR) if span != ALWAYS else span) not in survey.beside:
            survey.beside[hours] = self._rows_beside(time, span, survey)
        rows, dated = survey.beside[hours]
        return tolerate(self.place, rows - dated, rows, fault, _NO_TIME, "are left out")

    def _rows_beside(self, time: Field, span: Span, survey: Survey) -> tuple[float, float]:
        """Ids that are numbered as they come tell old rows from the span's. Other ids span the whole table."""
        key = next((one for one in self._fields if one.role is Role.ID), Field("id", Role.ID))
        if span == ALWAYS or self.kind(key) is not Kind.INTEGER:
            return self._count_dated(time, None, ALWAYS)
        ids = self.select({"id": key._replace(role=Role.NUMBER)}, [Slice(time, [span])])
        [low], [high] = map(floats, self.engine.columns(f"SELECT min(id), max(id) FROM ({ids}) ids"))
        if math.isnan(low):
            return self._count_dated(time, None, ALWAYS)
        is_past = (survey.latest or 0) > span[1]
        return self._count_dated(time, key, (low, high if is_past else 2**63 - 1))

    @abstractmethod
    def _count_dated(self, time: Field, key: Field | None, ids: Span) -> tuple[float, float]:
        """The rows whose key is among the ids or blank, and those of them that have a time."""

    @abstractmethod
    def _survey(self, time: Field, /) -> Survey: ...
