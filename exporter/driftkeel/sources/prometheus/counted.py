"""All that has been counted for one window of one source."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from driftkeel import limits
from driftkeel.config.prometheus import HistogramSource, RecorderSource, SeriesSource
from driftkeel.errors import DataError
from driftkeel.sources.prometheus.count_matrix import CountMatrix
from driftkeel.sources.prometheus.counting.selector_counts import SelectorCounts
from driftkeel.sources.prometheus.model_selector import ModelSelector
from driftkeel.summaries.names import class_name
from driftkeel.summaries.window import Window


@dataclass(frozen=True, eq=False)
class Counted:
    source: SeriesSource
    # These two have an entry for each of the source's metrics.
    selectors: Sequence[ModelSelector]
    counts: Sequence[SelectorCounts]

    @cached_property
    def is_native(self) -> bool:
        """A histogram that is stored in both forms is read in the one that is newer, or else the classic one."""
        if not isinstance(self.source, HistogramSource):
            return False
        classic, native = self.counts
        return native.has_ranges and native.present.rfind(1) > classic.present.rfind(1)

    @property
    def main(self) -> SelectorCounts:
        return self.counts[self.is_native]

    def version_of(self, wanted: str | None) -> str | None:
        """None where the series have no versions to pick by."""
        return class_name(wanted) if wanted is not None and any(self.main.versions) else None

    def matrix(self, window: Window, version: str | None, heads: Sequence[SelectorCounts] = ()) -> CountMatrix:
        return CountMatrix(window, self.main, heads[self.is_native] if heads else None, version)

    def require_series(self, key: str, version_is_named: bool = False) -> None:
        """`key` is the source's in the config. Without its label, all would count as one class, and read as drift."""
        source, counts, selector = self.source, self.main, self.selectors[self.is_native]
        if not counts.versions:
            raise DataError(f"Prometheus has no series {selector.promql} in the window; {self._advice(key)}")
        by, version = selector.shape.by, selector.shape.version_label
        labels = f"Its labels: {', '.join(sorted(counts.label_names - {'__name__'})) or 'none'}"
        if counts.overflowed:
            problem = f"has over {limits.CLASSES:,} values of {by[-1]}; {key}.by must name the label of the class"
        elif isinstance(source, RecorderSource):
            return
        elif lacking := [label for label in by if label not in counts.label_names]:
            mend = f"set {key}.by" if lacking[-1] == getattr(source, "by", None) else "it is no histogram"
            problem = f"has no label {lacking[-1]}; {mend}. {labels}"
        elif version_is_named and not any(counts.versions):
            problem = f"has no label {version}; set columns.version. {labels}"
        else:
            return
        raise DataError(f"{selector.promql} {problem}")

    def _advice(self, key: str) -> str:
        if isinstance(self.source, RecorderSource):
            return "check the name given to the Recorder, and that the app is scraped"
        if isinstance(self.source, HistogramSource):
            return f"check {key}.histogram"
        has_suffix = self.selectors[0].metric.endswith("_total")
        return f"check {key}.counter" + ("" if has_suffix else " (a counter's name usually ends in _total)")
