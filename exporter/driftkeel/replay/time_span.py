"""When a model's log begins and ends."""

import math
from pathlib import Path

from driftkeel.config.model import Model
from driftkeel.errors import DataError
from driftkeel.sources.rows.column_mapping import ColumnMapping
from driftkeel.summaries.arrays import floats
from driftkeel.tables.fields import Slice
from driftkeel.tables.open_tables import OpenTables
from driftkeel.tables.sql.text import Query

# From 1971 to 2099. Beyond these lie only the stand-ins for no time.
_PLAUSIBLE = (3.2e7, 4.1e9)


def time_span(name: str, model: Model, folder: Path) -> tuple[float, float]:
    """The times of the model's first and last prediction."""
    with OpenTables(folder) as tables:
        rows = ColumnMapping(model, "binary", None, tables).bare_predictions(name, 0)
        table = rows.table
        query = Query()
        ends = table.engine.columns(
            query.ending(f"SELECT min(t), max(t) FROM {rows.add_to(query, [Slice(rows.time, [_PLAUSIBLE])], None, {})}")
        )
        first, last = (float(floats(end)[0]) for end in ends)
        if math.isnan(first):
            table.check(rows.time)
            raise DataError(f"{table.place} has no predictions of {name}")
    return first, last
