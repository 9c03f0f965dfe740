"""The stretch of a model's own traffic that a baseline is made from."""

from dataclasses import dataclass
from enum import StrEnum

from driftkeel.summaries.readings import Failure

Span = tuple[float, float]


class Making(StrEnum):
    LEARNED = "learned"
    # The version before it lends its baseline until the period has passed.
    BORROWED = "borrowed"
    # The same, from a version that had none of its own either.
    INHERITED = "inherited"
    ACCEPTED = "accepted"


@dataclass(frozen=True)
class Period:
    making: Making
    # The same through each reading of it, so that the baseline keeps its identity while it grows.
    key: str
    start: float
    end: float
    # Up to when predictions had been delivered, as it was last read.
    read_at: float
    left_out: tuple[Span, ...] = ()
    # Where the stretch that its outcomes are from ends, and whether its labels had all come.
    labels_end: float | None = None
    labels_are_mature: bool = False
    label_fault: str | None = None

    @property
    def length(self) -> float:
        return self.end - self.start

    @property
    def is_lent(self) -> bool:
        return self.making in (Making.BORROWED, Making.INHERITED)

    @property
    def is_whole(self) -> bool:
        """Its predictions are then never read again."""
        return self.read_at >= self.end and not self.is_lent

    @property
    def is_draft(self) -> bool:
        """Whether it says too little of the model, as yet, to judge anything by."""
        return self.making is Making.LEARNED and not self.is_whole

    @property
    def not_judged(self) -> dict[Span, str]:
        """The times that no window holds, each with the reason."""
        # One that reaches the period's end may still go on.
        spans = {span: "they were unlike the baseline's other days" for span in self.left_out if span[1] < self.end}
        earlier = {(0.0, self.start): "the change after them was accepted"}
        return spans | earlier if self.making is Making.ACCEPTED else spans


@dataclass(frozen=True)
class NotLearned(Failure):
    """What the config gives for a baseline that is to come from the model's traffic."""

    recipe: str = ""
