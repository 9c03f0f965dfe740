"""Which files hold only rows from before the window, so that they are neither downloaded nor opened."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from driftkeel.file_stamp import FileStamp, Stamps
from driftkeel.summaries.window import DAY
from driftkeel.tables.fields import Field, Piece

# How much later than its file's last write a row may be dated: more than any mistake of zones.
_AHEAD = 2 * DAY
# These, and the oldest, show whether the files' times can be trusted, how far back the log goes and how often it grows.
_NEWEST_OLD_FILES = 8


class OldFiles:
    """A file's rows are no newer than its last write. Once one is found to be, only rows show a file's age."""

    def __init__(self) -> None:
        self._trusts_stamps = True
        self._needs_all = False
        self._last_rows: dict[Path, tuple[FileStamp, float]] = {}

    def without(self, stamps: Stamps, start: float) -> Stamps:
        """The files that have to be read, in their order."""
        if self._needs_all or start == -math.inf:
            return stamps
        self._last_rows = {path: last for path, last in self._last_rows.items() if stamps.get(path) == last[0]}
        ends = {path: stamp.modified + _AHEAD for path, stamp in stamps.items()} if self._trusts_stamps else {}
        ends |= {path: last for path, (_, last) in self._last_rows.items() if not ends.get(path, start) < start}
        old = sorted((path for path in stamps if ends.get(path, start) < start), key=ends.__getitem__)
        skipped = set(old[1:-_NEWEST_OLD_FILES])
        return {path: stamp for path, stamp in stamps.items() if path not in skipped}

    def learn_roughly(self, last_rows: Mapping[str, float], stamps: Stamps, start: float) -> None:
        """From times that may be in another zone, by file name."""
        lasts = ((path, last_rows.get(str(path), start)) for path in stamps)
        self._last_rows |= {path: (stamps[path], last) for path, last in lasts if last + _AHEAD < start}

    def learn(self, pieces: Iterable[Piece], stamps: Stamps, time: Field, has_date_order: bool) -> None:
        """From the files that were read. Only all of them together tell the order of day and month."""
        lasts: dict[Path, list[float]] = defaultdict(list)
        self._needs_all |= has_date_order
        for piece in pieces:
            last = piece.times[time][1] if time in piece.times else -math.inf
            self._trusts_stamps &= last <= stamps[piece.path].modified + _AHEAD
            self._needs_all |= bool(piece.ambiguous)
            # A stray line at a file's end may be as new as the file.
            lasts[piece.path].append(math.inf if piece.malformed or piece.undated[time] or not piece.rows else last)
        self._last_rows |= {path: (stamps[path], max(own)) for path, own in lasts.items()}
