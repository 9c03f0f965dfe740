"""Stretches of time, and the grid of buckets that summaries are kept on. Times are seconds since 1970."""

import math
from dataclasses import dataclass
from functools import cached_property

_WIDTHS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400)
_MOST_BUCKETS = 168

HOUR, DAY, WEEK = 3600.0, 86400.0, 7 * 86400.0


def bucket_width(length: float) -> float:
    """The narrowest round width that cuts a window into at most 168 buckets: an hour for seven days."""
    return float(next((width for width in _WIDTHS if length <= width * _MOST_BUCKETS), _WIDTHS[-1]))


@dataclass(frozen=True)
class Window:
    """The times in `(start, end]`. Bucket `k` holds `(k * width, (k + 1) * width]`, so the outer two may be partial."""

    start: float
    end: float
    width: float

    @classmethod
    def ending(cls, end: float, length: float, not_before: float | None = None) -> "Window":
        """The window whose start has snapped back to the grid, but not past `not_before`."""
        width = bucket_width(length)
        start = math.floor((end - length) / width) * width
        return cls(min(end, start if not_before is None else max(start, not_before)), end, width)

    @cached_property
    def buckets(self) -> range:
        first = math.floor(self.start / self.width)
        return range(first, math.ceil(self.end / self.width) if self.end > self.start else first)

    @property
    def day(self) -> int:
        """In buckets. A short window has short days."""
        return min(round(DAY / self.width), 24)

    def in_milliseconds(self) -> "Window":
        """As Prometheus keeps times."""
        return Window(round(self.start, 3), round(self.end, 3), self.width)

    def start_of(self, bucket: int) -> float:
        return max(self.start, bucket * self.width)

    def end_of(self, bucket: int) -> float:
        return min(self.end, (bucket + 1) * self.width)
