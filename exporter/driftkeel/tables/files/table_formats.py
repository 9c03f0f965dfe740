"""Tables whose folders keep files that are no longer part of them. Only a log says which."""

from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from driftkeel.errors import DataError
from driftkeel.file_stamp import FileStamp

DELTA_LOG = "_delta_log"
HUDI_FOLDER = ".hoodie"
ICEBERG_METADATA = "metadata/[v0-9][0-9]*.metadata.json"

_MEND = "read it through sql, or export its rows to Parquet"


def refuse_other_formats(is_hudi: bool, is_iceberg: bool) -> None:
    if is_hudi or is_iceberg:
        raise DataError(f"{'a Hudi' if is_hudi else 'an Iceberg'} table, whose folder also holds deleted rows; {_MEND}")


def live_files(table: Path) -> frozenset[str]:
    """A Delta table's files, relative to its folder. Only its log has to be there."""
    return _live_files(table, frozenset((path.name, FileStamp.of(path)) for path in (table / DELTA_LOG).iterdir()))


@lru_cache(maxsize=32)
def _live_files(table: Path, log: frozenset[tuple[str, FileStamp]]) -> frozenset[str]:
    try:
        from deltalake import DeltaTable
        from deltalake.exceptions import DeltaError
    except ImportError:
        raise DataError("reading a Delta table needs an extra; pip install 'driftkeel[delta]'") from None
    try:
        delta = DeltaTable(table)
        if delta.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
            raise DataError(
                f"the Delta table has column mapping, so its files have other names for the columns; {_MEND}"
            )
        if (
            "deletionVectors" in (delta.protocol().reader_features or ())
            and delta.deletion_vectors().read_all().num_rows
        ):
            raise DataError(f"the Delta table has deletion vectors; purge them with REORG TABLE, or {_MEND}")
        return frozenset(map(unquote, delta.get_add_actions().column("path").to_pylist()))
    except (DeltaError, OSError) as error:
        raise DataError(f"the Delta table's log cannot be read ({type(error).__name__}); {_MEND}") from None
