"""Counted events per model's selector, version, class and time bucket."""

from array import array
from collections.abc import Mapping

from driftkeel import limits
from driftkeel.summaries.names import class_name

# Between the values of the labels that a series is counted by, where there are several.
JOINT = "\0"


def parts_of(name: str) -> list[str]:
    return name.split(JOINT)


class ClassCounts:
    """One class of one version. Index 0 of each array is the first bucket of the window."""

    __slots__ = ("counted", "discarded", "last", "present", "series")

    def __init__(self, present: bytearray, is_histogram: bool) -> None:
        # Shared by all classes of the selector.
        self.present, buckets = present, len(present)
        self.counted = array("d", bytes(8 * buckets))
        # The last bucket that had a series, and for a histogram how many each had.
        self.last = -1
        self.series = array("I", [0]) * buckets if is_histogram else None
        # First values that could not be dated. Few buckets have any.
        self.discarded: dict[int, float] = {}

    def slide(self, dropped: int, added: int) -> None:
        self.last -= dropped
        self.counted = self.counted[dropped:] + array("d", [0]) * added
        if self.series is not None:
            self.series = self.series[dropped:] + array("I", [0]) * added
        if self.discarded:
            self.discarded = {index - dropped: amount for index, amount in self.discarded.items() if index >= dropped}


class SelectorCounts:
    """All that one selector matched in a window."""

    def __init__(self, buckets: range) -> None:
        self.buckets = buckets
        # By version, then class. A label that a series lacks is "", as in Prometheus.
        self.versions: dict[str, dict[str, ClassCounts]] = {}
        self.label_names: set[str] = set()
        self.overflowed = False
        # Whether any series is the bucket of a native histogram.
        self.has_ranges = False
        # Whether each bucket had any series.
        self.present = bytearray(len(buckets))
        self._size = 0
        self._sorted: dict[str | None, tuple[list[str], list[ClassCounts]]] = {}

    def counts_for(self, labels: Mapping[str, str], version: str, name: str, is_histogram: bool) -> ClassCounts | None:
        class_counts = self.versions.get(version, {}).get(name)
        if class_counts is None:
            if self._size >= limits.CLASSES:
                self.overflowed = True
                return None
            class_counts = self.versions.setdefault(version, {})[name] = ClassCounts(self.present, is_histogram)
            self._sorted.clear()
            self._size += 1
            self.label_names.update(labels)
        return class_counts

    def classes_of(self, version: str | None) -> tuple[list[str], list[ClassCounts]]:
        """One version's classes, or those of all versions, by name. Two spellings of a class have the same name."""
        if version not in self._sorted:
            chosen = (classes for written, classes in self.versions.items() if version in (None, class_name(written)))
            named = [
                (JOINT.join(map(class_name, parts_of(name))), one)
                for classes in chosen
                for name, one in classes.items()
            ]
            named.sort(key=lambda pair: pair[0])
            self._sorted[version] = [name for name, _ in named], [class_counts for _, class_counts in named]
        return self._sorted[version]

    def clear(self, buckets: range) -> None:
        """Forget what was counted in these buckets."""
        for classes in self.versions.values():
            for class_counts in classes.values():
                for bucket in range(max(buckets.start, self.buckets.start), min(buckets.stop, self.buckets.stop)):
                    class_counts.counted[bucket - self.buckets.start] = 0

    def slide(self, buckets: range, in_use: set[ClassCounts], afresh: bool = False) -> None:
        """Move on to later buckets. With `afresh`, nothing that was counted is kept."""
        dropped = len(self.buckets) if afresh else buckets.start - self.buckets.start
        added = len(buckets) - len(self.buckets) + dropped
        self.present[:] = self.present[dropped:] + bytes(added)
        for version, classes in list(self.versions.items()):
            for name, class_counts in list(classes.items()):
                class_counts.slide(dropped, added)
                if class_counts not in in_use and class_counts.last < 0:
                    del classes[name]
                    self._size -= 1
                    self._sorted.clear()
            if not classes:
                del self.versions[version]
        self.buckets = buckets
