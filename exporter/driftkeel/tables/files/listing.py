"""The files that a path, folder or glob names."""

import glob
import os
import re
from fnmatch import fnmatchcase
from pathlib import Path, PurePath
from urllib.parse import unquote

from driftkeel.errors import DataError
from driftkeel.tables.files.table_formats import (
    DELTA_LOG,
    HUDI_FOLDER,
    ICEBERG_METADATA,
    live_files,
    refuse_other_formats,
)

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def matching_files(folder: Path, pattern: str) -> list[Path]:
    """The files in name order. Of a Delta table, only those that its log has not removed."""
    whole = folder / os.path.expanduser(pattern)  # noqa: PTH111 - Path's own raises where there is no home
    if whole.is_file():
        return [whole]
    root, pattern = (whole, "**") if whole.is_dir() else (folder, os.path.expanduser(pattern))  # noqa: PTH111
    files, folders = _matches(root, pattern)
    inside: set[Path] = set()
    # Beside files, a folder that is no partition is more likely an archive of them. `**` has entered every folder.
    for inner in folders if PurePath(pattern).name != "**" else ():
        if not files or "=" in inner.name:
            inside.update(_matches(inner, "**")[0])
    files = list(inside.union(files))
    for table in {above for parent in {path.parent for path in files} for above in (parent, *parent.parents)}:
        refuse_other_formats((table / HUDI_FOLDER).is_dir(), any(table.glob(ICEBERG_METADATA)))
        if (table / DELTA_LOG).is_dir():
            live = {table / name for name in live_files(table)}
            if not all(path.exists() for path in live.difference(files)):
                raise DataError("the Delta table's log names a file that is not in its folder")
            files = [path for path in files if path in live or not path.is_relative_to(table)]
    if not files:
        raise DataError("no such file")
    return sorted(files, key=by_name)


def _matches(root: Path, pattern: str) -> tuple[list[Path], list[Path]]:
    """The files, and the folders."""
    names = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207
    is_file = {(path := root / name): path.is_file() for name in names if not is_hidden(name, pattern)}
    return [path for path in is_file if is_file[path]], [path for path in is_file if not is_file[path]]


def is_hidden(name: str, pattern: str) -> bool:
    """Whether it is, or is inside, something such as _SUCCESS or _temporary that the pattern does not ask for.

    >>> [is_hidden(name, "_old/**") for name in ("_old/a.csv", "_old/_temporary/a.csv", "_old/_day=1/a.csv")]
    [False, True, False]
    """
    marked = [part for part in PurePath(name).parts if part.startswith(("_", ".")) and "=" not in part]
    asked = [part for part in PurePath(pattern).parts if part.startswith(("_", "."))] if marked else []
    return any(not any(fnmatchcase(part, own) for own in asked) for part in marked)


def partition_values(path: Path) -> dict[str, str]:
    """What the `column=value` folders around a file say."""
    pairs = (folder.split("=") for folder in path.parts[:-1] if folder.count("=") == 1)
    return {unquote(name): "" if text == _NO_VALUE else unquote(text) for name, text in pairs if name}


def by_name(path: object) -> str:
    """A key that sorts part-2 before part-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))
