"""The windows that a source is asked for, and what it returns for one model version."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.output_history import OutputHistory
from driftkeel.summaries.tally import Counts, Losses, Tally, Waits
from driftkeel.summaries.window import DAY, HOUR, Window

# The names of the model's own two windows.
PREDICTIONS, OUTCOMES = "predictions", "outcomes"


class SourceRole(StrEnum):
    PREDICTIONS = auto()
    OUTCOMES = auto()
    # The output by the hour, of the version and of all versions.
    HISTORY = auto()


class Lookback(NamedTuple):
    """A window that moves with the clock, and what to summarise in it."""

    role: SourceRole
    length: float
    # How long ago it ends.
    delay: float = 0.0
    # A time that it reaches back to, however long ago that is.
    start: float | None = None
    # So many more lengths before it, on the same buckets.
    earlier_lengths: int = 0
    of_all_versions: bool = False

    @property
    def is_distant(self) -> bool:
        """Whether it is history that no longer changes, and that a running exporter reads in the background."""
        return self.role is SourceRole.HISTORY and self.delay > 0

    def at(self, now: float, not_before: float | None = None) -> Window:
        end = now - self.delay
        if self.role is SourceRole.HISTORY:
            return Window((end - self.length) // HOUR * HOUR, end // HOUR * HOUR if self.delay else end, HOUR)
        window = Window.ending(end, self.length, not_before)
        if self.start is None and not self.earlier_lengths:
            return window
        reach = end - (1 + self.earlier_lengths) * self.length if self.start is None else self.start
        start = min(reach // window.width * window.width, window.start)
        return replace(window, start=min(end, start if not_before is None else max(start, not_before)))


@dataclass(frozen=True)
class Failure:
    """A read that failed, and why."""

    message: str
    # It has not failed, but is still being read.
    pending: bool = False


@dataclass(frozen=True)
class PredictionSummary:
    window: Window
    # On the cells of the baseline's score grid, or by class name.
    output: Counts
    # A Prometheus histogram's finite bounds. They replace the baseline's edges, and cells are numbered as on a grid.
    histogram_bounds: tuple[float, ...] | None = None
    # From series, where one range has stood out: the output on all of their ranges, and the bounds between those.
    ranged: Counts | None = None
    range_bounds: tuple[float, ...] = ()
    # None where the rows have no ids. It may fall short where there are so many that noise no longer matters.
    distinct_ids: float | None = None
    # The share of the window for which the source has data at all.
    coverage: float = 1.0
    newest: float | None = None
    # No prediction is older, though the first may be up to a bucket newer.
    oldest: float | None = None
    # Where the data has versions: the predictions of all of them, per bucket.
    all_versions: Counts | None = None
    # On each baseline feature's grid, or by its names, with all other values under names that begin with `OTHER`.
    features: Mapping[str, Counts | Failure] = field(default_factory=dict)
    # `output` again, for each segment and each of its values that the baseline knows.
    segments: Mapping[str, Mapping[str, Counts] | Failure] = field(default_factory=dict)
    # Predictions in the window from each of the model's versions that has no baseline.
    unmatched_versions: Mapping[str, float] = field(default_factory=dict)
    # True where nothing in the data says which version made a prediction.
    mixes_versions: bool = False
    # Whether the rows have a label column, even if there were no cells to sum losses in.
    has_labels: bool = False
    # Counter increases left out, because they could not be dated to the window.
    discarded: float = 0.0
    # What the user should know although the read succeeded.
    notes: tuple[str, ...] = ()

    @property
    def independent_share(self) -> float:
        """Distinct ids over rows: a customer who is scored again every day is still one customer."""
        return min(1.0, self.distinct_ids / max(self.output.rows, 1)) if self.distinct_ids else 1.0

    @property
    def is_one_moment(self) -> bool:
        """Whether all of its rows have the same time, as those of one batch may."""
        return self.newest is not None and self.newest - (self.oldest or 0) < 1

    def since(self, start: float) -> "PredictionSummary":
        window = replace(self.window, start=max(start, self.window.start))
        return replace(_cut(self, lambda one: one.within(window.buckets)), window=window)


@dataclass(frozen=True)
class OutcomeSummary:
    window: Window
    # Bucketed by the time of the prediction.
    losses: Losses
    # The predictions, in cell 1 where they have a label of their own. Empty where that is not known.
    predictions: Counts = field(default_factory=Counts.empty)
    # For each true class: its rows, and as their sum those decided rightly. For a regression: the signed errors.
    by_label: Counts = field(default_factory=Counts.empty)
    distinct_ids: float | None = None
    newest_label: float | None = None
    # Where labels have only dates: the newest, in ISO form. `newest_label` is then the start of that day.
    newest_label_date: str | None = None
    # The root mean square of how long the labels took, where that is known.
    label_wait: float | None = None
    waits: Waits = field(default_factory=Waits.empty)
    # The predictions that have no label, with the sum of their scores. A binary model's are on the grid of its losses.
    unlabeled: Counts = field(default_factory=Counts.empty)
    # Whether the source has predictions from before the window.
    has_earlier: bool = False
    # Whether the labels have times of their own, which show no longer a pause than usual.
    feed_is_on_time: bool = False
    # The buckets whose labels were held up, and came all at once in the last day.
    caught_up: tuple[int, ...] = ()
    # Set while the label feed looks stalled: predictions after this time are immature, and left out.
    mature_until: float | None = None
    segments: Mapping[str, Mapping[str, Losses]] = field(default_factory=dict)
    # From series: the kind of loss that they hold, and the baseline's losses as they would have held them.
    kind: LossKind | None = None
    held_out: Losses | None = None
    notes: tuple[str, ...] = ()

    @property
    def independent_share(self) -> float:
        return min(1.0, self.distinct_ids / max(self.losses.rows, 1)) if self.distinct_ids else 1.0

    @property
    def fed_until(self) -> float | None:
        """The latest that the newest label may be from, since a date lasts until its day ends."""
        return self.newest_label and self.newest_label + DAY * bool(self.newest_label_date)

    def within(self, window: Window) -> "OutcomeSummary":
        """The window must have the same buckets."""
        return (
            self
            if window == self.window
            else replace(_cut(self, lambda one: one.within(window.buckets)), window=window)
        )


Summary = PredictionSummary | OutcomeSummary | OutputHistory
_Counted = TypeVar("_Counted", bound=PredictionSummary | OutcomeSummary)


class Reading(dict[str, Summary | Failure]):
    """A summary for each window that was asked for, by name. Without labels, a window of outcomes is left out."""

    @property
    def predictions(self) -> PredictionSummary | Failure | None:
        return cast("PredictionSummary | Failure | None", self.get(PREDICTIONS))

    @property
    def outcomes(self) -> OutcomeSummary | Failure | None:
        return cast("OutcomeSummary | Failure | None", self.get(OUTCOMES))

    def without(self, spans: Sequence[tuple[float, float]]) -> "Reading":
        """With the predictions and outcomes of each bucket that touches one of these stretches of time left out."""
        rest = Reading(self)
        for name, summary in self.items() if spans else ():
            if isinstance(summary, PredictionSummary | OutcomeSummary):
                rest[name] = _cut(summary, partial(_outside, spans, summary.window.width))
        return rest


def _outside(spans: Sequence[tuple[float, float]], width: float, tally: Tally) -> Tally:
    inside = [(start < (tally.buckets + 1) * width) & (tally.buckets * width < end) for start, end in spans]
    return tally.where(~np.any(inside, axis=0))


def _cut(summary: _Counted, part_of: Callable[[Tally], Tally]) -> _Counted:
    """With only a part of each of the version's own tallies."""

    def cut(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {name: cut(one) for name, one in value.items()}
        return part_of(value) if isinstance(value, Tally) else value

    parts = cut({name: value for name, value in vars(summary).items() if name not in ("all_versions", "held_out")})
    rows = parts["output" if isinstance(summary, PredictionSummary) else "losses"].rows
    return replace(summary, **parts | {"distinct_ids": summary.distinct_ids and rows * summary.independent_share})
