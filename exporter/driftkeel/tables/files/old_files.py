"""Which files hold only rows from before the window, so that they are not read."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from driftkeel.file_stamp import FileStamp, Stamps
from driftkeel.summaries.window import DAY
from driftkeel.tables.fields import FILE_TIME, Field, Piece
from driftkeel.tables.files.last_times import last_time

# More than any mistake of zones.
_AHEAD = 2 * DAY
# These, and the oldest, show whether the disk's clock is right, how far back the log goes and how often it grows.
_NEWEST_OLD_FILES = 8


class OldFiles:
    """A file is old by its rows or by its change time. Any program can set its modification time back."""

    def __init__(self, download: Callable[[Stamps], Stamps], has_usual_times: bool) -> None:
        self._download, self._has_usual_times = download, has_usual_times
        self._trusts_clock = True
        self._needs_all = False
        # A time after each file's rows. It is infinite for one that has to be read.
        self._ends: dict[Path, tuple[FileStamp, float]] = {}
        self._recent: Stamps = {}

    def without(self, stamps: Stamps, start: float, time: Field | None) -> Stamps:
        """The files that have to be read, in their order."""
        if time is None or self._needs_all or len(stamps) <= _NEWEST_OLD_FILES + 1:
            return stamps
        self._ends = {path: known for path, known in self._ends.items() if stamps.get(path) == known[0]}
        by_clock = ((path, _end_by_clock(stamp)) for path, stamp in stamps.items()) if self._trusts_clock else ()
        old = {path: end for path, end in by_clock if end < start}
        if new := [path for path in stamps if not (path in old or path in self._ends or path in self._recent)]:
            self._download({path: stamps[path] for path in [*new, *self._recent] if path in stamps})
            self._ends |= {path: (stamps[path], self._last(path, stamps[path], start, time) + _AHEAD) for path in new}
        old |= {path: end for path, (_, end) in self._ends.items() if end < start and path not in old}
        skipped = set(sorted(old, key=old.__getitem__)[1:-_NEWEST_OLD_FILES])
        self._recent = {path: stamp for path, stamp in stamps.items() if path not in skipped}
        return self._recent

    def learn(self, pieces: Iterable[Piece], stamps: Stamps, time: Field, has_date_order: bool) -> None:
        """From the files that were read. Only all of them together tell the order of day and month."""
        lasts: dict[Path, list[float]] = defaultdict(list)
        self._needs_all |= has_date_order
        for piece in pieces:
            last = piece.times[time][1] if time in piece.times else -math.inf
            self._trusts_clock &= last <= _end_by_clock(stamps[piece.path])
            self._needs_all |= bool(piece.ambiguous)
            # A stray line at a file's end may be as new as the file.
            lasts[piece.path].append(math.inf if piece.malformed or piece.undated[time] or not piece.rows else last)
        # An end that is known stays, or else reading the newest old files would make others the newest.
        known = {path: own for path, own in self._ends.items() if own[1] < math.inf and stamps.get(path) == own[0]}
        self._ends |= {path: (stamps[path], max(own) + _AHEAD) for path, own in lasts.items()} | known

    def _last(self, path: Path, stamp: FileStamp, start: float, time: Field) -> float:
        if time == FILE_TIME:
            return stamp.modified
        return last_time(path, time.name, start - _AHEAD) if self._has_usual_times else math.inf


def is_backdated(piece: Piece, stamp: FileStamp) -> bool:
    """Whether a file has rows from after its modification time."""
    return any(last > stamp.modified + _AHEAD for _, last in piece.times.values())


def last_change(stamp: FileStamp) -> float:
    return max(stamp.modified, stamp.changed / 1e9)


def _end_by_clock(stamp: FileStamp) -> float:
    return last_change(stamp) + _AHEAD
