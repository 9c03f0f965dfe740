"""The outcome signal's settings, the window that it reads, and the checks before it is judged."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self, cast

from driftkeel.baselines.parts import BaselineOutcomes
from driftkeel.baselines.period import Period
from driftkeel.signals.detector import Detector, Display, Evidence, with_known_cause
from driftkeel.signals.outcome.after_incidents import unless_from_incidents
from driftkeel.signals.outcome.judge import OutcomeSettings, judge_outcomes
from driftkeel.signals.outcome.labels import OWN_PAST, WHOLE_PAST, Labels, outcomes_in, own_labels_since
from driftkeel.signals.outcome.limits import unmeasurable
from driftkeel.signals.outcome.metrics import outcome_entries
from driftkeel.signals.outcome.plots import outcome_plots
from driftkeel.signals.outcome.sentences import outcome_advice, outcome_headline, outcome_sentences, stalled_feed
from driftkeel.signals.outcome.signal import OutcomeSignal
from driftkeel.signals.outcome.unlabeled import label_progress
from driftkeel.signals.signal import Reason, State
from driftkeel.summaries.readings import (
    OUTCOMES,
    Failure,
    Lookback,
    OutcomeSummary,
    PredictionSummary,
    SourceRole,
)

if TYPE_CHECKING:
    from driftkeel.config.model import Model

_PAST_WINDOWS = 4
_NO_LABELS = "the baseline has no labels to compare outcomes with; make it from rows, or a period, that have labels"
_DECISIONS = (
    "the baseline's labels follow its output without exception, so they may be the model's own decisions; "
    "name the true outcome in columns.label"
)


@dataclass(frozen=True)
class OutcomeDetector(OutcomeSettings, Detector[OutcomeSignal]):
    name = "outcome"
    alert = "ModelOutcomeDrift"
    retrains = True
    display = Display(
        figure="ratio",
        subject="Outcomes",
        chart_title="Loss over the baseline's",
        headings=("outcomes", "ratio", "labels"),
    )
    advice = staticmethod(outcome_advice)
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
        # Nobody has looked at the labels of a learned baseline.
        if baseline.period and baseline.outcomes.may_be_decisions:
            return self._error(Reason.BAD_BASELINE, _DECISIONS)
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
        earlier = cast("OutcomeSignal | None", evidence.earlier.get(self.name))
        had_lost_ranking = earlier is not None and earlier.lost_ranking
        were_mature = earlier.window.end if earlier and earlier.window and not had_lost_ranking else 0.0
        line = baseline.foretold_loss if held_out is baseline.outcomes else None
        plain = Labels(reading, summary, self.delay is None, held_out, False, were_mature, had_lost_ranking, line)
        labels = self._labels(evidence, plain)
        if labels.summary.unlabeled.rows:
            held_out = held_out.as_labeled_as(labels.mature, baseline)
        signal = judge_outcomes(held_out, labels, self, earlier)
        if summary.kind and evidence.rhythm:
            signal = unless_from_incidents(signal, held_out, reading, evidence.rhythm)
        last = cast("OutcomeSignal | None", evidence.last_known.get(self.name))
        progress = label_progress(labels, last.label_progress if last else None)
        signal = replace(
            signal,
            label_delay=labels.end and evidence.now - labels.end,
            label_progress=progress,
            feed_stalled=signal.feed_stalled or bool(progress and progress.is_overdue),
        )
        signal = signal.with_rows_in(outcomes_in(reading, signal.window).losses.buckets) if signal.window else signal
        if signal.state is State.INSUFFICIENT and not summary.losses.rows and self._awaits_batch_labels(evidence):
            detail = "the latest batch's labels have not come yet"
            return replace(signal, reason=Reason.WARMING_UP, detail=detail, feed_stalled=False)
        if signal.state is State.INSUFFICIENT and signal.feed_stalled:
            return replace(signal, reason=Reason.LABELS_STALLED, detail=stalled_feed(signal, evidence.now))
        if signal.state is State.INSUFFICIENT and labels.end is None and not labels.whole_past.has_earlier:
            return replace(signal, reason=Reason.WARMING_UP)
        return with_known_cause(signal, evidence, self.window + (signal.label_delay or 0))

    def _labels(self, evidence: Evidence, plain: Labels) -> Labels:
        """Earlier batches stand in for the latest, unless labels have stopped coming."""
        rhythm, newest = evidence.rhythm, plain.summary.fed_until
        if not (rhythm and rhythm.works_in_batches and (patience := rhythm.batch_patience)):
            return plain
        labels = replace(plain, in_batches=True)
        if plain.summary.losses.rows or (newest and evidence.now - newest < patience):
            return labels
        return labels if not newest and evidence.now - (labels.end or 0) < 2 * patience else plain

    def _awaits_batch_labels(self, evidence: Evidence) -> bool:
        """A batch's labels may come all at once, and then as rarely as the batches do."""
        rhythm, summary = evidence.rhythm, evidence.reading.outcomes
        if self.delay is not None or rhythm is None or (patience := rhythm.batch_patience) is None:
            return False
        newest = summary.fed_until if isinstance(summary, OutcomeSummary) else None
        return evidence.now - (newest or rhythm.first_prediction or 0) < patience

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
        if baseline.outcomes and baseline.outcomes.may_be_decisions and not baseline.period:
            yield _DECISIONS
        past = evidence.reading.get(WHOLE_PAST)
        if isinstance(past, Failure) and isinstance(evidence.reading.outcomes, OutcomeSummary):
            yield f"outcomes are judged without the weeks before the window: {past.message}"

    def _without_labels(self, period: Period, evidence: Evidence) -> OutcomeSignal | None:
        """For a baseline from the model's own traffic, which gains its labels when they come."""
        if not (self.required or getattr(evidence.reading.predictions, "has_labels", False)):
            return None
        if period.label_fault and period.is_whole:
            return self._error(Reason.BAD_BASELINE, period.label_fault)
        is_overdue = evidence.now > period.end + (self.delay or period.length) and not self._awaits_batch_labels(
            evidence
        )
        reason = Reason.NO_DATA if is_overdue else Reason.WARMING_UP
        detail = "too few labels have come to learn a baseline from"
        return OutcomeSignal(state=State.INSUFFICIENT, threshold=self.threshold, reason=reason, detail=detail)

    def _error(self, reason: Reason, detail: str) -> OutcomeSignal:
        return OutcomeSignal(state=State.ERROR, threshold=self.threshold, reason=reason, detail=detail)
