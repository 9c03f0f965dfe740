"""Verdicts as the status page and notebooks draw them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from driftkeel.baselines.period import LabelOrigin
from driftkeel.pages import render_page
from driftkeel.signals.bins import Bin
from driftkeel.signals.outcome.sentences import FEED_STALLED
from driftkeel.signals.registry import DETECTORS
from driftkeel.signals.signal import Reason, Signal, State
from driftkeel.stats.quality import Quality
from driftkeel.verdict.judge import UNKNOWN
from driftkeel.verdict.verdict import UNJUDGED, Verdict
from driftkeel.wording import stretch

_MOST_IN_DETAIL = 25
_MEASURES = {
    "auc": "AUC",
    "mean_loss": "Mean loss",
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "observed_rate": "Observed rate",
    "predicted_rate": "Predicted rate",
    "bias": "Bias",
}


class Status(StrEnum):
    """A state, told apart by its reason. Those that most need attention come first."""

    DRIFT = "drift"
    ERROR = "error"
    STOPPED = "stopped"
    BROKEN = "broken input"
    STALLED = "labels stalled"
    INSUFFICIENT = "too little data"
    WATCH = "watch"
    NOT_EVALUATED = "not evaluated"
    LEARNING = "learning"
    WARMING_UP = "warming up"
    QUIET = "usually quiet"
    STABLE = "stable"

    @property
    def rank(self) -> int:
        return _RANKS[self]


_RANKS = {status: rank for rank, status in enumerate(Status)}
_BY_REASON = {
    Reason.PREDICTIONS_STOPPED: Status.STOPPED,
    Reason.LABELS_STALLED: Status.STALLED,
    Reason.WARMING_UP: Status.WARMING_UP,
    Reason.READING_PAST: Status.WARMING_UP,
    Reason.USUALLY_QUIET: Status.QUIET,
}

# An explanation puts these causes after the signals that were judged.
_WORDS_OF = {Status.STALLED: FEED_STALLED} | dict.fromkeys((Status.LEARNING, Status.WARMING_UP, Status.QUIET), UNJUDGED)


class SignalCell(NamedTuple):
    status: Status
    figure: str = ""
    span: str = ""


class Shares(NamedTuple):
    title: str
    # What they are held against.
    reference: str
    rows: list[tuple[str, Bin]]


@dataclass(frozen=True)
class VerdictView:
    """What the templates show of a verdict."""

    verdict: Verdict

    @cached_property
    def status(self) -> Status:
        if self.verdict.has_stopped and self.verdict.drifting:
            return Status.STOPPED
        broken, outcome = self.verdict.broken_input, self.verdict.outcome
        found = [self._status_of(signal) for signal in self.verdict.signals.values()]
        found += [Status.BROKEN] * bool(broken and broken.ongoing)
        found += [Status.STALLED] * bool(outcome and outcome.feed_stalled)
        return min(found, key=_RANKS.__getitem__)

    @property
    def version(self) -> str:
        """Empty where the baseline names none."""
        return self.verdict.named_version or ""

    @cached_property
    def sentences(self) -> list[str]:
        """The first says what caused the status."""
        cause = _WORDS_OF.get(self.status, "")
        return sorted(self.verdict.sentences, key=lambda text: cause not in text)

    @property
    def lead(self) -> str:
        """What to do, and what caused the status."""
        return f"{self.verdict.advice} {self.sentences[0]}".lstrip()

    @property
    def cells(self) -> dict[str, SignalCell]:
        """By the signal's name. One that cannot be judged has no figure."""
        return {
            name: SignalCell(
                self._status_of(one), *(DETECTORS[name].headline(one, self.verdict.at) if one.known else ())
            )
            for name, one in self.verdict.signals.items()
        }

    @property
    def shares(self) -> Shares | None:
        """Of the same hours as the sentence that says where the predictions went."""
        psi, shift, now = self.verdict.psi, self.verdict.shift, self.verdict.at
        if shift and shift.bins:
            bins, span, reference = shift.bins, shift.span_of_change(now), "Usual"
        elif psi.bins_since_onset and psi.onset:
            bins, span, reference = psi.bins_since_onset, stretch(psi.onset, psi.changed_until, now), "Baseline"
        else:
            bins, span, reference = psi.bins, psi.span(now), "Baseline"
        reference = "Usual" if psi.is_partial else reference
        if not bins:
            return None
        if psi.of_classes:
            by_move = sorted(bins, key=lambda part: -part.psi)
            return Shares(f"Classes {span}", reference, [(part.name, part) for part in by_move])
        return Shares(f"Scores {span}", reference, [(part.name.rpartition(": ")[2], part) for part in bins])

    @property
    def qualities(self) -> dict[str, Quality]:
        """By the labels that each is of."""
        outcome, insight, now = self.verdict.outcome, self.verdict.insight, self.verdict.at
        if not (outcome and insight.quality):
            return {}
        since = {}
        if outcome.diagnosis and outcome.onset:
            # A diagnosis knows no cutoff but a half.
            accuracy = outcome.diagnosis.quality.accuracy if outcome.cutoff in (None, 0.5) else None
            since[outcome.span_of_change(now)] = replace(outcome.diagnosis.quality, accuracy=accuracy)
        # A baseline that is being learned is made of these same labels.
        before = insight.baseline_quality if outcome.reason is not Reason.WARMING_UP else None
        return since | {outcome.span(now): insight.quality} | ({"baseline": before} if before else {})

    @property
    def measures(self) -> dict[str, str]:
        own = self.verdict.insight.quality
        return {key: name for key, name in _MEASURES.items() if getattr(own, key, None) is not None}

    def _status_of(self, signal: Signal) -> Status:
        if signal.reason is Reason.WARMING_UP and self._is_learning:
            return Status.LEARNING
        if signal.state is State.INSUFFICIENT and signal.reason in _BY_REASON:
            return _BY_REASON[signal.reason]
        return Status[signal.state.name]

    @property
    def _is_learning(self) -> bool:
        if self.verdict.baseline and (period := self.verdict.baseline.period):
            return not period.is_whole or (self.verdict.psi.known and period.labels is not LabelOrigin.OWN)
        return self.verdict.baseline_id == UNKNOWN


def verdicts_html(verdicts: Sequence[Verdict], fault: str | None = None) -> str:
    """For a notebook's cell. Those that most need attention come first."""
    views = sorted(map(VerdictView, verdicts), key=lambda view: view.status.rank)
    return render_page("verdicts.html", fault=fault, details=views[:_MOST_IN_DETAIL], others=views[_MOST_IN_DETAIL:])
