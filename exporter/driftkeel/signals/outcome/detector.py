"""The outcome signal's settings, the window that it reads, and the checks before it is judged."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self, cast

from driftkeel.baselines.parts import BaselineOutcomes
from driftkeel.baselines.period import Period
from driftkeel.signals.detector import Detector, Display, Evidence, with_known_cause
from driftkeel.signals.outcome.judge import FEWEST_LABELS, OutcomeSettings, judge_outcomes
from driftkeel.signals.outcome.labels import OWN_PAST, WHOLE_PAST, Labels, outcomes_in, own_labels_since
from driftkeel.signals.outcome.limits import unmeasurable
from driftkeel.signals.outcome.metrics import outcome_entries
from driftkeel.signals.outcome.plots import outcome_plots
from driftkeel.signals.outcome.sentences import FEED_STALLED, outcome_headline, outcome_sentences
from driftkeel.signals.outcome.signal import OutcomeSignal
from driftkeel.signals.signal import Reason, State
from driftkeel.stats.ratio import MeanLoss
from driftkeel.summaries.readings import (
    OUTCOMES,
    Failure,
    Lookback,
    OutcomeSummary,
    PredictionSummary,
    SourceRole,
)
from driftkeel.wording import moment_or_day

if TYPE_CHECKING:
    from driftkeel.config.model import Model

_PAST_WINDOWS = 4
_NO_LABELS = "the baseline has no labels to compare outcomes with; make it from rows, or a period, that have labels"


@dataclass(frozen=True)
class OutcomeDetector(OutcomeSettings, Detector[OutcomeSignal]):
    name = "outcome"
    alert = "ModelOutcomeDrift"
    retrains = True
    display = Display("ratio", "Outcomes", "Loss over the baseline's", ("outcomes", "ratio", "labels"))
    sentences = staticmethod(outcome_sentences)
    headline = staticmethod(outcome_headline)
    plots = staticmethod(outcome_plots)
    entries = staticmethod(outcome_entries)

    window: float = 7 * 86400.0
    # None where it is to be learned.
    delay: float | None = None
    # Whether the config asks for outcomes. Otherwise there is a signal only if the predictions have labels.
    required: bool = False

    @classmethod
    def of(cls, model: "Model") -> Self:
        limits, outcomes = model.thresholds, model.outcomes
        delay = outcomes.delay if outcomes and "delay" in outcomes.model_fields_set else None
        required = outcomes is not None or bool(limits.at_least)
        return cls(limits.outcome, model.cutoff, tuple(limits.at_least.items()), model.window, delay, required)

    @property
    def windows(self) -> dict[str, Lookback]:
        return {OUTCOMES: Lookback(SourceRole.OUTCOMES, self.window, self.delay or 0.0)}

    @property
    def further_windows(self) -> dict[str, Lookback]:
        past = self.windows[OUTCOMES]._replace(earlier_lengths=_PAST_WINDOWS)
        return {OWN_PAST: past, WHOLE_PAST: past._replace(of_all_versions=True)}

    def judge(self, evidence: Evidence) -> OutcomeSignal | None:
        baseline, summary = evidence.baseline, evidence.reading.outcomes
        if baseline.label_fault:
            return self._error(Reason.BAD_BASELINE, baseline.label_fault)
        if baseline.outcomes is None and baseline.period:
            return self._without_labels(baseline.period, evidence)
        if baseline.outcomes is None:
            return self.failed(Reason.BAD_BASELINE, _NO_LABELS)
        if baseline.outcomes.fault:
            return self._error(Reason.BAD_BASELINE, baseline.outcomes.fault)
        if summary is None:
            return self.failed(Reason.READ_FAILED, "thresholds.at_least needs labels, and the model has none")
        held_out = baseline.outcomes if isinstance(summary, Failure) else baseline.outcomes.as_seen_by(summary)
        if fault := unmeasurable(held_out.kind, dict(self.at_least)):
            return self._error(Reason.BAD_BASELINE, fault)
        if isinstance(summary, Failure):
            return self._error(Reason.READ_FAILED, summary.message)
        return self._judged(evidence, held_out, summary)

    def _judged(self, evidence: Evidence, held_out: BaselineOutcomes, summary: OutcomeSummary) -> OutcomeSignal:
        reading, baseline = evidence.reading, evidence.baseline
        if summary.kind and baseline.period and (since := baseline.period.labels_from):
            reading = own_labels_since(reading, since)
            summary = cast("OutcomeSummary", reading.outcomes)
        labels = Labels(reading, summary, self.delay is None, held_out.positive_rate)
        signal = judge_outcomes(held_out, labels, self, cast("OutcomeSignal | None", evidence.earlier.get(self.name)))
        signal = replace(signal, label_delay=labels.end and evidence.now - labels.end)
        signal = signal.with_rows_in(outcomes_in(reading, signal.window).losses.buckets) if signal.window else signal
        signal = self._with_extent(signal, labels, held_out)
        if signal.state is State.INSUFFICIENT and summary.mature_until is not None:
            when = summary.newest_label and moment_or_day(summary.newest_label, summary.newest_label_date, evidence.now)
            newest = f": its newest label is from {when}" if when else ""
            return replace(signal, reason=Reason.LABELS_STALLED, detail=f"the {FEED_STALLED}{newest}")
        if signal.state is State.INSUFFICIENT and labels.end is None and not labels.whole_past.has_earlier:
            return replace(signal, reason=Reason.WARMING_UP)
        return with_known_cause(signal, evidence, self.window + (signal.label_delay or 0))

    def _with_extent(self, signal: OutcomeSignal, labels: Labels, held_out: BaselineOutcomes) -> OutcomeSignal:
        """Whether a change reaches beyond the window, which may hold only one batch."""
        if signal.onset is None or signal.window is None:
            return signal
        past, first = labels.own_past.losses, signal.window.buckets.start
        last_before = past.buckets[past.buckets < first].max(initial=0)
        before = past.within(range(last_before + 1 - signal.window.day, last_before + 1))
        limit = self.threshold * MeanLoss.of(held_out.losses, held_out.kind).divisor
        was_worse = before.rows >= FEWEST_LABELS and before.mean_loss >= limit
        return replace(
            signal,
            began_earlier=bool(was_worse and signal.onset <= (signal.first_row or 0)),
            has_later_labels=labels.labeled.losses.rows > labels.mature.losses.rows,
        )

    def failed(self, reason: Reason, detail: str) -> OutcomeSignal | None:
        return self._error(reason, detail) if self.required else None

    def at_later_time(self, signal: OutcomeSignal, evidence: Evidence) -> OutcomeSignal | None:
        if not signal.known or signal.feed_stalled or not isinstance(evidence.reading.outcomes, OutcomeSummary):
            return None
        assert signal.window is not None
        window = evidence.reading.outcomes.window
        if signal.window.buckets == window.buckets:
            return replace(signal, window=window)
        return replace(signal, label_delay=evidence.now - signal.window.end) if signal.label_delay else None

    def notes(self, evidence: Evidence) -> Iterator[str]:
        baseline, predictions = evidence.baseline, evidence.reading.predictions
        unused = isinstance(predictions, PredictionSummary) and predictions.has_labels and baseline.outcomes is None
        if unused and not (self.required or baseline.label_fault or baseline.period):
            yield _NO_LABELS
        past = evidence.reading.get(WHOLE_PAST)
        if isinstance(past, Failure) and isinstance(evidence.reading.outcomes, OutcomeSummary):
            yield f"outcomes are judged without the weeks before the window: {past.message}"

    def _without_labels(self, period: Period, evidence: Evidence) -> OutcomeSignal | None:
        """For a baseline from the model's own traffic, which gains its labels when they come."""
        if not (self.required or getattr(evidence.reading.predictions, "has_labels", False)):
            return None
        if period.label_fault and period.is_whole:
            return self._error(Reason.BAD_BASELINE, period.label_fault)
        is_overdue = evidence.now > period.end + (self.delay or period.length)
        reason = Reason.NO_DATA if is_overdue else Reason.WARMING_UP
        detail = "too few labels have come to learn a baseline from"
        return OutcomeSignal(state=State.INSUFFICIENT, threshold=self.threshold, reason=reason, detail=detail)

    def _error(self, reason: Reason, detail: str) -> OutcomeSignal:
        return OutcomeSignal(state=State.ERROR, threshold=self.threshold, reason=reason, detail=detail)
