"""pandas, Polars and Arrow tables as scratch Parquet files, so that one reader gives frames and files the same verdict.

None of the three is imported unless the caller has handed over one of its tables.
"""

import json
import sys
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np

from driftkeel.config.rows import column_key
from driftkeel.errors import DataError
from driftkeel.tables.duckdb.engine import DuckDb
from driftkeel.tables.sql.dialects import DUCKDB

FOLDER_PREFIX = "driftkeel-frames-"


def place_of(file: str) -> str:
    """What messages call a file. Where it holds a frame, its folder means nothing to the user."""
    path = Path(file)
    return path.name if path.parent.parent.name.startswith(FOLDER_PREFIX) else file


class Frame(ABC):
    names: list[str]
    # The columns whose type says that they hold categories.
    categorical: set[str]

    @staticmethod
    def of(table: object) -> "Frame | None":
        for frame, library, kinds in (
            (_Pandas, "pandas", ["DataFrame"]),
            (_Polars, "polars", ["DataFrame", "LazyFrame"]),
            (_Arrow, "pyarrow", ["Table", "RecordBatch", "RecordBatchReader"]),
        ):
            if isinstance(table, tuple(getattr(sys.modules.get(library), kind, ()) for kind in kinds)):
                return frame(table)
        return None

    def save(self, file: Path, mentioned: Collection[str], hidden: Collection[str] = ()) -> None:
        """Only columns that the mentioned names lead into keep their values, so the others may be of any type."""
        alike: dict[str, list[int]] = {}
        for at, name in enumerate(self.names):
            alike.setdefault(column_key(name), []).append(at)
        keys, columns = set(map(column_key, mentioned)), dict[str, int | None]()
        for key in [key for key in alike if key and key not in map(column_key, hidden)]:
            places = [at for at in alike[key] if self.names[at] in mentioned] or alike[key]
            is_read = key in keys or any(path.startswith((f"{key}.", f"{key}[")) for path in keys)
            if is_read and places[1:]:
                raise DataError(f"{file.name} has {len(places)} columns called {self.names[places[0]]}; keep one")
            columns[self.names[places[0]]] = places[0] if is_read else None
        if not columns:
            raise DataError(f"{file.name} has no columns")
        self._write(columns, file)

    @abstractmethod
    def _write(self, columns: Mapping[str, int | None], file: Path) -> None:
        """Each name with the column at that position, or with nulls."""


class _Pandas(Frame):
    def __init__(self, table: Any) -> None:
        self._table = table
        self.names = list(map(column_name, table.columns))
        self.categorical = {
            name for name, kind in zip(self.names, table.dtypes, strict=True) if kind.name == "category"
        }
        self._levels = []
        for at, name in enumerate(table.index.names):
            level = table.index.get_level_values(at)
            is_time = level.inferred_type in ("datetime64", "datetime", "date", "period")
            name = column_name(name) if name is not None else "time" if is_time else "index"
            if column_key(name) not in map(column_key, self.names):
                self.names.append(name)
                self._levels.append(level)

    def _write(self, columns: Mapping[str, int | None], file: Path) -> None:
        import pandas

        read = {f"c{at}": _storable(self._column(at)) for at in columns.values() if at is not None}
        select = ", ".join(f"{'NULL' if at is None else f'c{at}'} AS {DUCKDB.quote(n)}" for n, at in columns.items())
        with closing(DuckDb()) as engine:
            engine.write_parquet(file, select, pandas.DataFrame(read or {"c": range(len(self._table))}, copy=False))

    def _column(self, at: int) -> Any:
        width = self._table.shape[1]
        column = self._table.iloc[:, at] if at < width else self._levels[at - width].to_series()
        return column.reset_index(drop=True)


def column_name(label: object) -> str:
    return ".".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


def _storable(column: Any) -> Any:
    """Numbers, booleans and times keep their type. All else becomes the text that a file would hold."""
    import pandas

    if isinstance(column.dtype, pandas.SparseDtype):
        column = column.sparse.to_dense()
    if isinstance(column.dtype, pandas.PeriodDtype):
        return column.dt.start_time
    if isinstance(column.dtype, pandas.CategoricalDtype):
        values = _storable(column.cat.categories.to_series().convert_dtypes()).array
        return pandas.Series(values.take(column.cat.codes.to_numpy(), allow_fill=True))
    if column.dtype.kind == "m":
        return column.dt.total_seconds()
    if column.dtype.kind in "biufM" or isinstance(column.dtype, pandas.StringDtype):
        return column
    return pandas.Series(list(map(cell_text, column.tolist())), dtype="string").mask(column.isna().to_numpy())


def cell_text(cell: object) -> str:
    """A Python value as a file would hold it."""
    if isinstance(cell, dict | list | tuple | np.ndarray):
        return json.dumps(cell, default=lambda part: part.tolist() if hasattr(part, "tolist") else str(part))
    if not isinstance(cell, bytes | bytearray | memoryview):
        return str(cell.total_seconds() if isinstance(cell, timedelta) else cell)
    octets = bytes(cell)
    return octets.decode() if is_text(octets) else str(UUID(bytes=octets)) if len(octets) == 16 else octets.hex()


def is_text(octets: bytes) -> bool:
    return "".join(octets.decode(errors="surrogateescape").split()).isprintable()


class _Polars(Frame):
    def __init__(self, table: Any) -> None:
        import polars

        self._table = table.lazy()
        schema = self._table.collect_schema()
        self.names = schema.names()
        self.categorical = {name for name, kind in schema.items() if kind in (polars.Categorical, polars.Enum)}

    def _write(self, columns: Mapping[str, int | None], file: Path) -> None:
        import polars

        nulls = polars.repeat(None, polars.len(), dtype=polars.Int8)
        chosen = [(nulls if at is None else polars.nth(at)).alias(name) for name, at in columns.items()]
        as_text = polars.col(polars.Object).map_elements(cell_text, return_dtype=polars.String)
        seconds = polars.col(polars.Duration).dt.total_microseconds() / 1e6
        self._table.select(chosen).collect().with_columns(as_text, seconds).write_parquet(file, compression="snappy")


class _Arrow(Frame):
    def __init__(self, table: Any) -> None:
        import pyarrow

        self._table, types = table, pyarrow.types
        self.names = list(table.schema.names)
        self.categorical = {field.name for field in table.schema if types.is_dictionary(field.type)}
        for at, field in enumerate(table.schema):
            is_index = field.name.startswith("__index_level_") and types.is_timestamp(field.type)
            if is_index and "time" not in map(column_key, self.names):
                self.names[at] = "time"

    def _write(self, columns: Mapping[str, int | None], file: Path) -> None:
        import pyarrow
        import pyarrow.parquet

        table = pyarrow.table(self._table)
        chosen = {name: pyarrow.nulls(len(table)) if at is None else table.column(at) for name, at in columns.items()}
        for name, column in chosen.items():
            if pyarrow.types.is_duration(column.type):
                chosen[name] = pyarrow.array(column.to_numpy() / np.timedelta64(1, "s"))
        pyarrow.parquet.write_table(pyarrow.table(chosen), file)
