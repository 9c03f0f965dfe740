"""Baselines as the config gives them, read again only when they change."""

import glob
import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from driftkeel.baselines.baseline import Baseline
from driftkeel.config.model import BaselineSource, Model
from driftkeel.errors import DataError
from driftkeel.file_stamp import FileStamp

if TYPE_CHECKING:
    from driftkeel.baselines.row_files import RowBaselines

_OPENING_BYTES = 2**16
# An array, or one object after another.
_ROWS = re.compile(rb"\W*?\[|.*\}\s*\n\s*\{")


class ConfiguredBaselines:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._rows: RowBaselines | None = None
        self._saved: dict[Path, tuple[FileStamp, Baseline]] = {}
        # Callers cache by a baseline's object, so one that has not changed must stay the same object.
        self._finished: dict[tuple[str, int], tuple[Baseline | None, Baseline]] = {}

    def load(self, name: str, model: Model, position: int) -> tuple[Baseline, tuple[str, ...]]:
        """One of a model's baselines, and notes on reading it. Raises DataError."""
        source = model.baseline[position]
        read, notes = (None, ()) if source.distribution is not None else self._read(name, model, source)
        known = self._finished.get((name, position))
        if known is None or known[0] is not read:
            known = self._finished[name, position] = read, _as_configured(read, source, model)
        return known[1], notes + _not_covered(known[1], model, notes)

    def close(self) -> None:
        if self._rows:
            self._rows.close()

    def _read(self, name: str, model: Model, source: BaselineSource) -> tuple[Baseline, tuple[str, ...]]:
        if source.file and source.file.lower().endswith(".json"):
            path = self._folder / Path(source.file).expanduser()
            if path in self._saved or not _holds_rows(path):
                return self._read_saved(path), ()
        if self._rows is None:
            from driftkeel.baselines.row_files import RowBaselines

            self._rows = RowBaselines(self._folder)
        return self._rows.load(name, model, source)

    def _read_saved(self, path: Path) -> Baseline:
        try:
            stamp = FileStamp.of(path)
        except OSError as error:
            raise DataError(f"{path}: {error.strerror}") from None
        if path not in self._saved or self._saved[path][0] != stamp:
            self._saved[path] = stamp, Baseline.load(path)
        return self._saved[path][1]


def _holds_rows(path: Path) -> bool:
    """Rows may be called .json too. Where nothing shows that they are, the baseline's reader names the fault."""
    try:
        with path.open("rb") as file:
            return bool(_ROWS.match(file.read(_OPENING_BYTES)))
    except OSError:
        return glob.has_magic(str(path)) or path.is_dir()


def _as_configured(read: Baseline | None, source: BaselineSource, model: Model) -> Baseline:
    baseline = read or Baseline.from_distribution(source.distribution or {})
    if read and model.task and model.task != read.task:
        raise DataError(f"the baseline was made for the task {read.task}, and the model's task is {model.task}")
    if source.version is None and source.effective_from is None:
        return baseline
    since = baseline.effective_from if source.effective_from is None else source.effective_from
    return replace(baseline, version=source.version or baseline.version, effective_from=since)


def _not_covered(baseline: Baseline, model: Model, notes: tuple[str, ...]) -> tuple[str, ...]:
    lacking = [name for name in model.features if name not in baseline.features]
    lacking += [name for name in model.watched_segments if name not in baseline.segments]
    reasons = {name: "the baseline lacks it" for name in lacking if not any(name in note for note in notes)}
    reasons |= {name: "ids never become labels" for name in model.segments if name not in model.watched_segments}
    return tuple(f"{name} is not watched, because {reason}" for name, reason in reasons.items())
