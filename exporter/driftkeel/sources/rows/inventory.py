"""Which models and versions a log holds, and when each predicted."""

from collections.abc import Sequence

from driftkeel.config.data import DataSources
from driftkeel.config.rows import RowSource
from driftkeel.sources.rows.aggregation import bucket_of
from driftkeel.sources.rows.column_mapping import ColumnMapping
from driftkeel.sources.rows.labeled_predictions import Rows
from driftkeel.summaries.arrays import floats
from driftkeel.summaries.names import class_name
from driftkeel.summaries.tally import Counts
from driftkeel.summaries.window import Window
from driftkeel.tables.fields import Slice
from driftkeel.tables.open_tables import OpenTables
from driftkeel.tables.sql.text import Query


def versions_in(tables: OpenTables, sources: DataSources, model: str, window: Window) -> Counts:
    """The model's predictions by bucket and version. The version is blank where the log has none."""
    rows = ColumnMapping(sources, "binary", None, tables).bare_predictions(model, window.end)
    return _counted(rows, "version" if rows.version else "''", window)


def models_in(tables: OpenTables, sources: DataSources, window: Window) -> Counts:
    """The predictions by bucket and model."""
    assert isinstance(sources.predictions, RowSource)
    rows = ColumnMapping(sources, "binary", None, tables).bare_predictions(None, window.end)
    return _counted(Rows(rows.table, rows.time, version=rows.model), "version", window)


def _counted(rows: Rows, name: str, window: Window) -> Counts:
    rows.table.check_within(rows.time, (window.start, window.end))
    query = Query()
    predictions = rows.add_to(query, [Slice(rows.time, [(window.start, window.end)])], None, {})
    keyed = query.stage(f"SELECT {name} AS name, {bucket_of('t', window.width)} AS bucket FROM {predictions}")
    columns = rows.table.engine.columns(
        query.ending(f"SELECT name, bucket, count(*) FROM {keyed} GROUP BY name, bucket")
    )
    names: Sequence[str] = list(map(class_name, columns[0]))
    return Counts.of(floats(columns[1]), range(len(names)), floats(columns[2]), names=names)
