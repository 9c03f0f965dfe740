"""Every column of a source, for the commands that look at a file."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from driftkeel.config.rows import RowSource
from driftkeel.errors import DataError
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.distribution import Coded
from driftkeel.tables.fields import Field, Role, Slice
from driftkeel.tables.load_columns import Column, fetch_table, inferred_columns, with_both_roles
from driftkeel.tables.open_tables import OpenTables
from driftkeel.tables.source_table import SourceTable
from driftkeel.tables.tolerance import is_few

# A sample is still one with this share of its lines left out.
_JUNK_IN_A_SAMPLE = 0.1


def read_table(
    source: RowSource, folder: Path, timezone: str = "UTC", also: Sequence[str] = (), as_sample: bool = False
) -> dict[str, Column]:
    """Every column in the source's order: numbers, times as seconds since 1970, and anything else coded.

    Those of the names and paths in `also` that the source has come last.
    """
    with OpenTables(folder) as tables:
        names = [name for name in tables.refresh(source, [], 0).kinds if name.strip()]
        if not names:
            raise DataError(f"{tables.of(source).place} has no rows")
        names += also
        table = tables.refresh(source, with_both_roles(names), 0)
        junk = sum(piece.malformed for piece in table.pieces or ())
        if not (as_sample and 0 < junk < _JUNK_IN_A_SAMPLE * table.size([Slice()])):
            table.check_within(None)
        columns = inferred_columns(partial(fetch_table, table), table, {}, dict.fromkeys(names), [])[1]
        dated = [Field(name, Role.TIME, timezone) for name, column in columns.items() if _looks_dated(column)]
        if dated:
            tables.refresh(source, dated, 0)
        return columns | {time.name: seconds for time in dated if (seconds := _times(table, time)) is not None}


def _looks_dated(column: Column) -> bool:
    names = [name for name in column.names[:100] if name] if isinstance(column, Coded) else []
    return bool(names) and is_few(sum(sum(map(str.isdigit, name)) < 4 for name in names), len(names))


def _times(table: SourceTable, time: Field) -> Floats | None:
    """The column as times, where it holds them."""
    try:
        table.check_within(time, blanks=True, lines=False)
    except DataError:
        if any(time in piece.ambiguous for piece in table.pieces or ()):
            raise
        return None
    seconds = fetch_table(table, {0: time})[0]
    return None if isinstance(seconds, Coded) or np.isnan(seconds).all() else seconds
