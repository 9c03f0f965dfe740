"""The files, addresses and databases that hold held-out rows."""

import glob
import os
import stat
import time
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path

from driftkeel import limits
from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.from_rows import HeldOutRows
from driftkeel.config.model import BaselineSource, Model
from driftkeel.errors import DataError, naming_place
from driftkeel.file_stamp import FileStamp, Stamps
from driftkeel.tables.files.file_table import FileTable
from driftkeel.tables.open_tables import OpenTables

# For this long after a write, a last line without its line break may still be growing.
_WRITING_SECONDS = 60
# For this long, a file that has a writer or is only the beginning of what it was is taken to be written again.
_REWRITING_SECONDS = 3600
_OPENING_BYTES = 4096


class HeldOutTables(OpenTables):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._ending_in_line_breaks: set[Hashable] = set()
        self._whole: dict[Path, tuple[FileStamp, bytes]] = {}

    def stamps(self, source: BaselineSource) -> Stamps:
        """A database has none, since a baseline that followed its table would move without anyone deciding so."""
        table = self.of(source)
        return table.look() if isinstance(table, FileTable) else {}

    def read(self, model: Model, source: BaselineSource, stamps: Stamps) -> HeldOutRows | Baseline:
        table, names = self.of(source), model.columns.under(source.columns)
        if not isinstance(table, FileTable):
            return HeldOutRows.read(table, model, names)
        if source.url and (saved := _saved_baseline(table.place, stamps)):
            return saved
        try:
            rows = HeldOutRows.read(table, model, names)
            if table.ends_in_line_break:
                self._ending_in_line_breaks.add(source.place)
            fresh = time.time() - max(stamp.modified for stamp in stamps.values()) < _WRITING_SECONDS
            unended = fresh and not table.ends_in_line_break and source.place in self._ending_in_line_breaks
            if unended or table.damage.cut_short or (source.file and (table.look() != stamps or self._is_cut(stamps))):
                raise DataError(f"{table.place} is half written; write it under another name, then rename it")
            return rows
        finally:
            table.forget()

    def _is_cut(self, stamps: Stamps) -> bool:
        """Whether a file that was whole has lost its end in place, or is being written again."""
        for path, stamp in stamps.items():
            with path.open("rb") as file:
                opening = file.read(_OPENING_BYTES)
            was, began = self._whole.get(path, (stamp, opening))
            has_shrunk = stamp.inode == was.inode and stamp.size < was.size and began.startswith(opening)
            if stamp != was and time.time() - stamp.modified < _REWRITING_SECONDS and (has_shrunk or _has_writer(path)):
                return True
            self._whole[path] = stamp, opening
        return False


def _has_writer(path: Path) -> bool:
    """Rows that stop between two lines look whole. Linux lists open files as links, with the mode of each."""
    target = path.resolve()
    for link in glob.iglob("/proc/[0-9]*/fd/*"):  # noqa: PTH207 - Path's raises when a process ends
        with suppress(OSError):
            if os.lstat(link).st_mode & stat.S_IWUSR and Path(link).readlink() == target:
                return True
    return False


def _saved_baseline(place: str, stamps: Stamps) -> Baseline | None:
    """What an address serves, if that is a file from `driftkeel baseline`."""
    with next(iter(stamps)).open("rb") as file:
        content = file.read(limits.BASELINE_BYTES + 1)
    if not content.lstrip().startswith(b"{") or b'"driftkeel-baseline"' not in content:
        return None
    with naming_place(place):
        return Baseline.from_json(content)
