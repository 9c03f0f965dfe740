"""The stretch of a model's own traffic that a baseline is made from."""

from dataclasses import dataclass, replace
from enum import StrEnum

from driftkeel.summaries.readings import Failure

Span = tuple[float, float]


class Origin(StrEnum):
    LEARNED = "learned"
    # The version before it lends its baseline until the period has passed.
    BORROWED = "borrowed"
    # The same, and judged in full: versions come often, or this one has failed once.
    INHERITED = "inherited"
    ACCEPTED = "accepted"


class LabelOrigin(StrEnum):
    """Where a baseline's outcomes are from."""

    # Its own, which may not all have come.
    DRAFT = "draft"
    # The baseline before it.
    LENT = "lent"
    OWN = "own"


@dataclass(frozen=True)
class Retraining:
    """The deploy that was the answer to a drift."""

    at: float
    # The ratio to the lent outcomes from which on it has not helped. It is 1 if those had held.
    unmended_ratio: float


@dataclass(frozen=True)
class Period:
    origin: Origin
    # The same through each reading of it, so that the baseline keeps its identity while it grows.
    key: str
    start: float
    end: float
    # Up to when predictions had been delivered, as it was last read.
    read_at: float
    left_out: tuple[Span, ...] = ()
    # Whether the version before it drifted from the baseline that it lends.
    follows_drift: bool = False
    # The version to go back to, if the fault is this one's or has been handed down to it.
    last_sound: str | None = None
    # Whether it drifted when it was due to be learned. Only what follows its recovery is learned then.
    has_failed: bool = False
    # Where the model had not yet shown a whole period: the traffic that there was to hold this version against.
    short_reference: Span | None = None
    # The traffic whose outcomes it is to be held against, while their labels are not mature.
    awaited_labels: Span | None = None
    labels: LabelOrigin = LabelOrigin.DRAFT
    # Where the stretch that its own outcomes are from ends.
    labels_end: float | None = None
    # From when on its labels are judged alone. Until then, those of all versions are judged together.
    labels_from: float | None = None
    retraining: Retraining | None = None
    # Where its mix follows a shift that lasted: when that began. The traffic before then was the last sound one.
    shifted_at: float | None = None
    # Whether it begins with a return to that traffic's mix.
    is_mended: bool = False
    label_fault: str | None = None
    # Where it held one batch and nothing else, which may have been a load test: the hours that its rows filled.
    batch_hours: float | None = None

    def starting(self, start: float) -> "Period":
        return replace(self, start=start, end=start + self.length)

    @property
    def length(self) -> float:
        return self.end - self.start

    @property
    def is_lent(self) -> bool:
        return self.origin in (Origin.BORROWED, Origin.INHERITED)

    @property
    def is_whole(self) -> bool:
        """Its predictions are then never read again."""
        return self.read_at >= self.end and not self.is_lent

    @property
    def is_draft(self) -> bool:
        """Whether it says too little of the model, as yet, to judge anything by."""
        return self.origin is Origin.LEARNED and not self.is_whole

    @property
    def is_short(self) -> bool:
        """Whether its mix, its own or a borrowed one, is of only some days of the week."""
        return not self.is_whole and (self.short_reference is not None or not self.is_lent)

    @property
    def begins_afresh(self) -> bool:
        """Whether the version's earlier predictions count as another's."""
        return self.origin is Origin.ACCEPTED or self.is_mended

    @property
    def is_on_probation(self) -> bool:
        """Whether it may be a retraining, and is held against the last sound reference until that shows."""
        return self.is_lent and self.retraining is not None and self.retraining.at == self.start

    @property
    def pools_labels(self) -> bool:
        return self.labels is LabelOrigin.LENT and self.labels_from is None

    @property
    def must_mend_outcomes(self) -> bool:
        """Whether it is held against outcomes that the version before the retraining had failed."""
        return self.labels is LabelOrigin.LENT and self.retraining is not None and self.retraining.unmended_ratio > 1

    @property
    def not_judged(self) -> dict[Span, str]:
        """The times that no window holds, each with the reason."""
        # One that reaches the period's end may still go on.
        spans = {span: "they were unlike the baseline's other days" for span in self.left_out if span[1] < self.end}
        earlier = {
            (0.0, self.start): "a fault among them was mended"
            if self.is_mended
            else "the change after them was accepted"
        }
        return spans | earlier if self.begins_afresh else spans


@dataclass(frozen=True)
class NotLearned(Failure):
    """What the config gives for a baseline that is to come from the model's traffic."""

    recipe: str = ""
