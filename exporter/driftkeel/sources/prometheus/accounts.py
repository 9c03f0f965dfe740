"""Where increases are booked: per model's selector, version, class and time bucket."""

from array import array
from collections.abc import Mapping

from driftkeel import limits
from driftkeel.summaries.names import class_name


class Line:
    """One class of one version. Index 0 of each array is the first bucket of the ledger's window."""

    __slots__ = ("counted", "discarded", "present", "series")

    def __init__(self, present: bytearray) -> None:
        # The account's, which all of its lines share.
        self.present, buckets = present, len(present)
        self.counted = array("d", bytes(8 * buckets))
        # How many series were there at all.
        self.series = array("I", [0]) * buckets
        # First values that could not be dated. Few buckets have any.
        self.discarded: dict[int, float] = {}

    def slide(self, dropped: int, added: int) -> None:
        for values in (self.counted, self.series):
            del values[:dropped]
            values.extend([0] * added)
        if self.discarded:
            self.discarded = {index - dropped: amount for index, amount in self.discarded.items() if index >= dropped}


class Account:
    """All that one selector matched in a window."""

    def __init__(self, buckets: range) -> None:
        self.buckets = buckets
        # By version, then class. A label that a series lacks is "", as in Prometheus.
        self.versions: dict[str, dict[str, Line]] = {}
        self.label_names: set[str] = set()
        self.overflowed = False
        # Whether each bucket had any series.
        self.present = bytearray(len(buckets))
        self._lines = 0
        self._sorted: dict[str | None, tuple[list[str], list[Line]]] = {}

    def line_for(self, labels: Mapping[str, str], version: str, name: str) -> Line | None:
        line = self.versions.get(version, {}).get(name)
        if line is None:
            if self._lines >= limits.CLASSES:
                self.overflowed = True
                return None
            line = self.versions.setdefault(version, {})[name] = Line(self.present)
            self._sorted.clear()
            self._lines += 1
            self.label_names.update(labels)
        return line

    def lines_of(self, version: str | None) -> tuple[list[str], list[Line]]:
        """One version's lines, or all, by class name. Two spellings of a class have the same name."""
        if version not in self._sorted:
            chosen = (lines for written, lines in self.versions.items() if version in (None, class_name(written)))
            named = [(class_name(name), line) for lines in chosen for name, line in lines.items()]
            named.sort(key=lambda pair: pair[0])
            self._sorted[version] = [name for name, _ in named], [line for _, line in named]
        return self._sorted[version]

    def slide(self, buckets: range, in_use: set[Line]) -> None:
        """Move on to later buckets."""
        self._move(buckets.start - self.buckets.start, buckets, in_use)

    def restart(self, buckets: range, in_use: set[Line]) -> None:
        self._move(len(self.buckets), buckets, in_use)

    def _move(self, dropped: int, buckets: range, in_use: set[Line]) -> None:
        added = len(buckets) - len(self.buckets) + dropped
        self.present[:] = self.present[dropped:] + bytes(added)
        for version, lines in list(self.versions.items()):
            for name, line in list(lines.items()):
                line.slide(dropped, added)
                if line not in in_use and not any(line.series):
                    del lines[name]
                    self._lines -= 1
                    self._sorted.clear()
            if not lines:
                del self.versions[version]
        self.buckets = buckets
