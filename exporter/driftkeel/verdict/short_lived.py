"""Outcomes where each version is replaced before its labels are mature, as with weekly retrains and slow labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from driftkeel.signals.detector import Evidence
from driftkeel.signals.outcome.detector import OutcomeDetector
from driftkeel.signals.outcome.labels import OWN_PAST
from driftkeel.signals.signal import Reason
from driftkeel.summaries.readings import OUTCOMES, OutcomeSummary, PredictionSummary, Reading
from driftkeel.summaries.window import DAY, HOUR
from driftkeel.verdict.settings import VerdictSettings
from driftkeel.verdict.verdict import Verdict


@dataclass(frozen=True)
class MatureWindow:
    """The predictions whose labels have just matured."""

    now: float
    delay: float
    length: float

    @classmethod
    def awaited_by(cls, verdicts: Sequence[Verdict], length: float) -> "MatureWindow | None":
        """None unless all versions that serve wait for their labels. Learned baselines pool the labels instead."""
        outcomes = [one.outcome for one in verdicts if one.outcome and one.baseline and not one.baseline.period]
        if not outcomes or any(one.reason is not Reason.WARMING_UP for one in outcomes):
            return None
        return cls(verdicts[0].at, max(one.label_delay or 0 for one in outcomes), length)

    def is_about(self, start: float | None, end: float | None) -> bool:
        """Whether a version served in its middle, and was gone before any labels could judge it."""
        middle = self.now - self.delay - self.length / 2
        return start is not None and end is not None and start <= middle < end <= start + self.delay + DAY


def with_earlier_outcomes(
    verdict: Verdict,
    window: MatureWindow,
    gone: Sequence[Evidence],
    starts: Sequence[float],
    settings: VerdictSettings,
) -> Verdict:
    """With those of the version that made the window, against its own baseline. `starts` are all baselines'."""
    served = [(one, span) for one in gone if (span := _served(one, starts)) and window.is_about(*span)]
    if not (served and verdict.outcome):
        return verdict
    evidence, (_, end) = max(served, key=lambda one: one[1][1] - one[1][0])
    detector = next(one for one in settings.detectors if isinstance(one, OutcomeDetector))
    evidence = replace(evidence, reading=_mature(evidence, window, end))
    outcome = replace(detector, delay=window.delay).judge(evidence)
    if outcome is None or not outcome.known:
        return verdict
    needs_past = outcome.needs_further_windows or verdict.outcome.needs_further_windows
    outcome = replace(outcome, label_delay=window.delay, needs_further_windows=needs_past)
    note = f"outcomes are those of version {evidence.baseline.label}, until later versions' labels are mature"
    signals = {**verdict.signals, detector.name: outcome}
    return replace(verdict, signals=signals, outcomes_of=evidence.baseline, notes=(note, *verdict.notes))


def _served(evidence: Evidence, starts: Sequence[float]) -> tuple[float, float] | None:
    """None for a version that has paged for a shift, since its worse outcomes would be old news."""
    rhythm, summary = evidence.rhythm, evidence.reading.predictions
    if rhythm is None or rhythm.open_incident or not isinstance(summary, PredictionSummary):
        return None
    start, hours = rhythm.took_over or evidence.baseline.effective_from, np.flatnonzero(rhythm.hours.own.any(axis=1))
    if start is None or not hours.size:
        return None
    # Where the data has no versions, it served until the next baseline took effect.
    ends = [one for one in starts if one > start + HOUR and summary.all_versions is None]
    return start, min([float(rhythm.hours.starts[hours[-1]]) + HOUR, *ends])


def _mature(evidence: Evidence, window: MatureWindow, until: float) -> Reading:
    """A delay that is learned has not moved the windows that were read."""
    assert evidence.rhythm is not None
    reading, end = evidence.reading.without(list(evidence.rhythm.left_out)), window.now - window.delay
    reading[OUTCOMES] = reading.get(OWN_PAST) or reading[OUTCOMES]
    for name, one in reading.items():
        if isinstance(one, OutcomeSummary):
            start = (end - window.length) // one.window.width * one.window.width if name == OUTCOMES else 0
            start = max(start, one.window.start)
            reading[name] = one.within(replace(one.window, start=start, end=max(start, min(end, until))))
    return reading
