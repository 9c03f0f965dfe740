"""When a model's log begins and ends."""

import math
from pathlib import Path

import numpy as np

from driftkeel.config.model import Model
from driftkeel.errors import DataError
from driftkeel.sources.rows.aggregation import bucket_of
from driftkeel.sources.rows.column_mapping import ColumnMapping
from driftkeel.stats.noise import FEWEST_PREDICTIONS
from driftkeel.summaries.arrays import floats
from driftkeel.summaries.window import DAY
from driftkeel.tables.fields import Slice
from driftkeel.tables.open_tables import OpenTables
from driftkeel.tables.sql.text import Query

# From 1971 to 2099. Beyond these lie only the stand-ins for no time.
_PLAUSIBLE = (3.2e7, 4.1e9)
_STRAY_SHARE = 0.01


def time_span(name: str, model: Model, folder: Path, now: float = math.inf) -> tuple[float, float]:
    """The times of the model's first and last prediction, less the few rows that are dated far from all others."""
    with OpenTables(folder) as tables:
        rows = ColumnMapping(model, "binary", None, tables).bare_predictions(name, 0)
        table = rows.table
        query = Query()
        source = rows.add_to(query, [Slice(rows.time, [_PLAUSIBLE])], None, {})
        by_day = f"SELECT min(t), max(t), count(*) FROM {source} GROUP BY {bucket_of('t', DAY)}"
        days = np.array([floats(column) for column in table.engine.columns(query.ending(by_day))])
        if not days.size:
            table.check_within(rows.time)
            raise DataError(f"{table.place} has no predictions of {name}")
    firsts, lasts, counts = days[:, np.argsort(days[0])]
    # Each of these has an entry for the gap after each day but the last.
    gaps, before = firsts[1:] - lasts[:-1], counts.cumsum()[:-1]
    few = _STRAY_SHARE * counts.sum()
    is_apart = (gaps > lasts[-1] - firsts[1:]) | (before < FEWEST_PREDICTIONS)
    first = firsts[1:][(before < few) & (gaps > model.window) & is_apart].max(initial=firsts[0])
    is_apart = (firsts[1:] > now) | (gaps > np.maximum(lasts[:-1] - first, model.window))
    return float(first), float(lasts[:-1][(counts.sum() - before < few) & is_apart].min(initial=lasts[-1]))
