"""The outcome signal's settings, the window that it reads, and the checks before it is judged."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from driftkeel.signals.detector import Detector, Display, Evidence, with_known_cause
from driftkeel.signals.outcome.judge import judge_outcomes
from driftkeel.signals.outcome.metrics import outcome_entries
from driftkeel.signals.outcome.sentences import outcome_sentences
from driftkeel.signals.outcome.signal import OutcomeSignal
from driftkeel.signals.signal import Reason, State
from driftkeel.summaries.readings import (
    OUTCOMES,
    Failure,
    Lookback,
    OutcomeSummary,
    PredictionSummary,
    SourceRole,
)
from driftkeel.wording import moment

if TYPE_CHECKING:
    from driftkeel.config.model import Model

_NO_LABELS = "the baseline has no labels to compare outcomes with; make it from held-out rows that have a label column"


@dataclass(frozen=True)
class OutcomeDetector(Detector[OutcomeSignal]):
    name = "outcome"
    alert = "ModelOutcomeDrift"
    retrains = True
    display = Display("ratio", "Outcomes", "Loss over the baseline's", ("outcomes", "ratio", "labels"), from_zero=False)
    sentences = staticmethod(outcome_sentences)
    entries = staticmethod(outcome_entries)

    threshold: float = 1.3
    window: float = 7 * 86400.0
    delay: float = 0.0
    # Whether the config asks for outcomes. Otherwise there is a signal only if the predictions have labels.
    required: bool = False

    @classmethod
    def of(cls, model: "Model") -> Self:
        return cls(model.thresholds.outcome, model.window, model.delay, model.outcomes is not None)

    @property
    def windows(self) -> dict[str, Lookback]:
        return {OUTCOMES: Lookback(SourceRole.OUTCOMES, self.window, self.delay)}

    def judge(self, evidence: Evidence) -> OutcomeSignal | None:
        baseline, summary = evidence.baseline, evidence.reading.outcomes
        if baseline.label_fault:
            return self._error(Reason.BAD_BASELINE, baseline.label_fault)
        if baseline.outcomes is None:
            return self.failed(Reason.BAD_BASELINE, _NO_LABELS)
        if summary is None:
            return None
        if isinstance(summary, Failure):
            return self._error(Reason.READ_FAILED, summary.message)
        signal = judge_outcomes(baseline.outcomes, summary, self.threshold)
        if signal.state is State.INSUFFICIENT and summary.mature_until is not None:
            newest = (
                f": its newest label is from {moment(summary.newest_label, evidence.now)}"
                if summary.newest_label
                else ""
            )
            return replace(signal, reason=Reason.LABELS_STALLED, detail=f"the label feed looks stalled{newest}")
        return with_known_cause(signal, evidence, self.window + self.delay)

    def failed(self, reason: Reason, detail: str) -> OutcomeSignal | None:
        return self._error(reason, detail) if self.required else None

    def at_later_time(self, signal: OutcomeSignal, evidence: Evidence) -> OutcomeSignal | None:
        if not signal.known or signal.feed_stalled or not isinstance(evidence.reading.outcomes, OutcomeSummary):
            return None
        return replace(signal, window=evidence.reading.outcomes.window)

    def notes(self, evidence: Evidence) -> Iterator[str]:
        baseline, predictions = evidence.baseline, evidence.reading.predictions
        unused = isinstance(predictions, PredictionSummary) and predictions.has_labels and baseline.outcomes is None
        if unused and not (self.required or baseline.label_fault):
            yield _NO_LABELS

    def _error(self, reason: Reason, detail: str) -> OutcomeSignal:
        return OutcomeSignal(state=State.ERROR, threshold=self.threshold, reason=reason, detail=detail)
