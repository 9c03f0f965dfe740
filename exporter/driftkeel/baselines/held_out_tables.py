"""The files, addresses and databases that hold held-out rows."""

import time
from collections.abc import Hashable
from pathlib import Path

from driftkeel import limits
from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.from_rows import HeldOutRows
from driftkeel.config.model import BaselineSource, Model
from driftkeel.errors import DataError, naming_place
from driftkeel.file_stamp import FileStamp, Stamps
from driftkeel.tables.files.file_table import FileTable
from driftkeel.tables.files.parquet_files import PARQUET_MAGIC
from driftkeel.tables.files.text.text_file import GZIP_MAGIC
from driftkeel.tables.open_tables import OpenTables

# For this long after a write, a last line without its line break may still be growing.
_WRITING_SECONDS = 60
# For this long, a file that has shrunk in place is taken to be written again: if it begins as it did, and if not.
_REWRITING_SECONDS, _REPLACING_SECONDS = 3600, 300
# As many other rows take about as many bytes.
_ABOUT_AS_LARGE = 0.9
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
            if unended or table.cut_short or (source.file and (table.look() != stamps or self._is_cut(stamps))):
                raise DataError(f"{table.place} is half written; write it under another name, then rename it")
            return rows
        finally:
            table.forget()

    def _is_cut(self, stamps: Stamps) -> bool:
        """Whether a text file may have been cut between two lines, which nothing in it would show."""
        for path, stamp in stamps.items():
            with path.open("rb") as file:
                opening = file.read(_OPENING_BYTES)
            was, began = self._whole.get(path, (stamp, opening))
            share, seconds = (
                (1, _REWRITING_SECONDS) if began.startswith(opening) else (_ABOUT_AS_LARGE, _REPLACING_SECONDS)
            )
            has_shrunk = stamp.inode == was.inode and stamp.size < share * was.size
            shows_its_end = opening.startswith((PARQUET_MAGIC, GZIP_MAGIC))
            if has_shrunk and not shows_its_end and time.time() - stamp.modified < seconds:
                return True
            self._whole[path] = stamp, opening
        return False


def _saved_baseline(place: str, stamps: Stamps) -> Baseline | None:
    """What an address serves, if that is a file from `driftkeel baseline`."""
    with next(iter(stamps)).open("rb") as file:
        content = file.read(limits.BASELINE_BYTES + 1)
    if not content.lstrip().startswith(b"{") or b'"driftkeel-baseline"' not in content:
        return None
    with naming_place(place):
        return Baseline.from_json(content)
