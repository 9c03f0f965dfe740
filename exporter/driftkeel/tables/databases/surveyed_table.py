"""A database's table, whose time column is known by its two ends and its count of blanks."""

from abc import abstractmethod
from dataclasses import dataclass

from driftkeel.tables.fields import ALWAYS, Field, Span
from driftkeel.tables.misdated import refuse_digit_dates
from driftkeel.tables.source_table import SourceTable


@dataclass(frozen=True)
class Survey:
    earliest: float | None
    latest: float | None
    undated: float


class SurveyedTable(SourceTable):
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
        rows = self._survey(time).undated * (not blanks)
        return [f"{self.place}: {rows:,.0f} rows have no time in column {time.name}, and are left out"] if rows else []

    @abstractmethod
    def _survey(self, time: Field, /) -> Survey: ...
