"""The files that a path, folder or glob names."""

import glob
import os
import re
import stat
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path, PurePath
from urllib.parse import unquote

from driftkeel.errors import DataError
from driftkeel.file_stamp import FileStamp, Stamps
from driftkeel.tables.files.table_formats import (
    DELTA_LOG,
    HUDI_FOLDER,
    ICEBERG_METADATA,
    live_files,
    refuse_other_formats,
)

_MARKED = re.compile(r"(?:^|[/\\])[_.]")
_DIGITS = re.compile(r"\d+")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class LocalFiles:
    """A log may have a file for each hour of years, so names stay text, and each becomes a path only once."""

    def __init__(self, folder: Path, pattern: str) -> None:
        self._folder, self._pattern = folder, os.path.expanduser(pattern)  # noqa: PTH111 - Path's raises without a home
        # In name order.
        self._paths: dict[str, Path] = {}
        self._folders: set[str] = set()

    def files(self) -> Stamps:
        """The files in name order. Of a Delta table, only those that its log has not removed."""
        whole = self._folder / self._pattern
        if whole.is_file():
            return {whole: FileStamp.of(whole)}
        found = _inside(str(whole)) if whole.is_dir() else self._matches()
        if found.keys() != self._paths.keys():
            self._paths = {name: self._paths.get(name) or Path(name) for name in sorted(found, key=by_name)}
            self._folders = _folders_above(found)
        files = {path: found[name] for name, path in self._paths.items()}
        for table in (Path(folder) for folder in self._folders if _may_be_a_table(folder)):
            refuse_other_formats((table / HUDI_FOLDER).is_dir(), any(table.glob(ICEBERG_METADATA)))
            if (table / DELTA_LOG).is_dir():
                live = {table / name for name in live_files(table)}
                if not all(path.exists() for path in live.difference(files)):
                    raise DataError("the Delta table's log names a file that is not in its folder")
                files = {path: own for path, own in files.items() if path in live or not path.is_relative_to(table)}
        if not files:
            raise DataError("no such file")
        return files

    def _matches(self) -> dict[str, FileStamp]:
        names = glob.glob(self._pattern, root_dir=self._folder, recursive=True)  # noqa: PTH207
        names = [os.path.join(self._folder, name) for name in names if not is_hidden(name, self._pattern)]  # noqa: PTH118
        files = _stamps(names)
        folders = [name for name in names if name not in files]
        # Beside files, a folder that is no partition is more likely an archive of them. `**` has entered every folder.
        entered = [one for one in folders if not files or "=" in Path(one).name]
        for inner in entered if PurePath(self._pattern).name != "**" else ():
            files |= _inside(inner)
        return files


def _inside(folder: str) -> dict[str, FileStamp]:
    """All files under it, but for the hidden ones."""
    files: dict[str, FileStamp] = {}
    for above, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not is_hidden(name, "")]
        files |= _stamps(f"{above}{os.sep}{name}" for name in names if not is_hidden(name, ""))
    return files


def _stamps(names: Iterable[str]) -> dict[str, FileStamp]:
    """Of those that are files, and are still there."""
    stamps = {}
    for name in names:
        try:
            status = os.stat(name)  # noqa: PTH116
        except FileNotFoundError:
            continue
        if stat.S_ISREG(status.st_mode):
            stamps[name] = FileStamp.from_status(status)
    return stamps


def _folders_above(names: Iterable[str]) -> set[str]:
    folders: set[str] = set()
    while names := set(map(os.path.dirname, names)) - folders:
        folders.update(names)
    return folders


def _may_be_a_table(folder: str) -> bool:
    markers = (HUDI_FOLDER, DELTA_LOG, ICEBERG_METADATA.partition("/")[0])
    return any(os.access(os.path.join(folder, marker), os.F_OK) for marker in markers)  # noqa: PTH118


def is_hidden(name: str, pattern: str) -> bool:
    """Whether it is, or is inside, something such as _SUCCESS or _temporary that the pattern does not ask for.

    >>> [is_hidden(name, "_old/**") for name in ("_old/a.csv", "_old/_temporary/a.csv", "_old/_day=1/a.csv")]
    [False, True, False]
    """
    if not _MARKED.search(name):
        return False
    marked = [part for part in PurePath(name).parts if part.startswith(("_", ".")) and "=" not in part]
    asked = [part for part in PurePath(pattern).parts if part.startswith(("_", "."))] if marked else []
    return any(not any(fnmatchcase(part, own) for own in asked) for part in marked)


def partition_values(path: Path) -> dict[str, str]:
    """What the `column=value` folders around a file say."""
    pairs = (folder.split("=") for folder in path.parts[:-1] if folder.count("=") == 1)
    return {unquote(name): "" if text == _NO_VALUE else unquote(text) for name, text in pairs if name}


def by_name(path: object) -> str:
    """A key that sorts part-2 before part-10."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(20), str(path))
