"""Baselines from held-out rows, made again only when their files change."""

import time
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from driftkeel import limits
from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.from_rows import HeldOutRows
from driftkeel.config.model import BaselineSource, Model
from driftkeel.errors import DataError
from driftkeel.file_stamp import FileStamp
from driftkeel.tables.files.file_table import FileTable
from driftkeel.tables.open_tables import OpenTables

T = TypeVar("T")
Stamps = dict[Path, FileStamp]

# A changed file is read only once nothing has written to it for this long.
_QUIET_SECONDS = 0.5


class _Made(NamedTuple):
    stamps: Stamps
    baseline: Baseline
    notes: tuple[str, ...]


class RowBaselines:
    """A database is read once, since a baseline that followed its table would move without anyone deciding so."""

    def __init__(self, folder: Path) -> None:
        self._tables = OpenTables(folder)
        self._made: dict[Hashable, _Made] = {}
        # What the models of one cycle share. A new cycle shows by a baseline being asked for again.
        self._asked: set[Hashable] = set()
        self._shared: dict[Hashable, Any] = {}
        self._tidy_endings: set[Hashable] = set()

    def load(self, name: str, model: Model, source: BaselineSource) -> tuple[Baseline, tuple[str, ...]]:
        """The baseline and notes on its rows. Raises DataError."""
        names = model.columns.under(source.columns)
        rows_key = source.place, repr(names), model.task, tuple(model.features.items()), model.watched_segments
        key = name, source.version, rows_key, model.bins, model.outcomes and model.outcomes.absent
        if key in self._asked:
            self._asked, self._shared = set(), {}
        self._asked.add(key)
        made = self._made.get(key)
        try:
            stamps = self._once(source.place, lambda: self._stamps(source))
        except DataError as error:
            if made is None or source.url is None:
                raise
            return made.baseline, (*made.notes, f"{error}; the baseline read before stays in force")
        if made is None or made.stamps != stamps:
            rows = self._once(rows_key, lambda: self._read(model, source, stamps, replacing=made is not None))
            if names.model is None and not isinstance(rows, Baseline):
                del self._shared[rows_key]
            baseline = (rows, ()) if isinstance(rows, Baseline) else rows.baseline(name, model, source.version)
            made = self._made[key] = _Made(stamps, *baseline)
        return made.baseline, made.notes

    def close(self) -> None:
        self._shared = {}
        self._tables.close()

    def _once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._shared:
            try:
                self._shared[key] = make()
            except DataError as error:
                self._shared[key] = error
        result: T = self._shared[key]
        if isinstance(result, DataError):
            raise DataError(str(result))
        return result

    def _stamps(self, source: BaselineSource) -> Stamps:
        table = self._tables.of(source)
        return table.look() if isinstance(table, FileTable) else {}

    def _read(self, model: Model, source: BaselineSource, stamps: Stamps, replacing: bool) -> HeldOutRows | Baseline:
        table, names = self._tables.of(source), model.columns.under(source.columns)
        if not isinstance(table, FileTable):
            return HeldOutRows.read(table, model, names)
        if source.url and (saved := _saved_baseline(table.place, stamps)):
            return saved
        age = time.time() - max(stamp.modified for stamp in stamps.values())
        if replacing and source.file and age < _QUIET_SECONDS:
            time.sleep(_QUIET_SECONDS - max(age, 0))
        try:
            rows = HeldOutRows.read(table, model, names)
            # A writer that used to end its last line has not finished if it has not done so now.
            unended = not table.ends_in_line_break and source.place in self._tidy_endings and age < 60
            if unended or table.cut_short or (source.file and table.look() != stamps):
                raise DataError(f"{table.place} is half written; write it under another name, then rename it")
            if table.ends_in_line_break:
                self._tidy_endings.add(source.place)
            return rows
        finally:
            table.forget()


def _saved_baseline(place: str, stamps: Stamps) -> Baseline | None:
    """What an address serves, if that is a file from `driftkeel baseline`."""
    with next(iter(stamps)).open("rb") as file:
        content = file.read(limits.BASELINE_BYTES + 1)
    if not content.lstrip().startswith(b"{") or b'"driftkeel-baseline"' not in content:
        return None
    try:
        return Baseline.from_json(content)
    except DataError as error:
        raise DataError(f"{place}: {error}") from None
