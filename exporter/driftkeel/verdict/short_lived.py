"""Outcomes where each version is replaced before its labels are mature, as with weekly retrains and slow labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from driftkeel.signals.detector import Evidence
from driftkeel.signals.outcome.detector import OutcomeDetector
from driftkeel.signals.outcome.labels import OWN_PAST, WHOLE_PAST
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
    # How long labels take. A delay that is learned is shorter for batches, as it ends at the first immature one.
    wait: float

    @classmethod
    def awaited_by(
        cls, verdicts: Sequence[Verdict], serving: Sequence[Evidence], length: float
    ) -> "MatureWindow | None":
        """None unless all versions that serve wait for their labels. Learned baselines pool the labels instead."""
        outcomes = [one.outcome for one in verdicts if one.outcome and one.baseline and not one.baseline.period]
        if not outcomes or any(one.reason is not Reason.WARMING_UP for one in outcomes):
            return None
        delay = max(one.label_delay or 0 for one in outcomes)
        wait = getattr(serving[0].reading.get(WHOLE_PAST), "label_wait", None)
        return cls(verdicts[0].at, delay, length, max(delay, wait or 0))

    def is_about(self, start: float | None, end: float | None) -> bool:
        """Whether a version served in its middle, and was gone before any labels could judge it."""
        middle = self.now - self.delay - self.length / 2
        return start is not None and end is not None and start <= middle < end <= start + self.wait + DAY


def with_earlier_outcomes(
    verdict: Verdict,
    window: MatureWindow,
    gone: Sequence[Evidence],
    starts: Sequence[float],
    settings: VerdictSettings,
) -> Verdict:
    """With those of the version that made the window, against its own baseline. `starts` are all baselines'."""
    served = [(one, span) for one in gone if (span := _served(one, starts)) and window.is_about(span[0], span[2])]
    if not (served and verdict.outcome):
        return verdict
    evidence, (_, end, _) = max(served, key=lambda one: one[1][1] - one[1][0])
    detector = next(one for one in settings.detectors if isinstance(one, OutcomeDetector))
    evidence = replace(evidence, reading=_mature(evidence, window, end))
    outcome = replace(detector, delay=window.delay).judge(evidence)
    if outcome is None or not outcome.known:
        waiting = replace(verdict.outcome, needs_further_windows=True)
        return replace(verdict, signals={**verdict.signals, detector.name: waiting})
    outcome = replace(outcome, label_delay=window.delay, needs_further_windows=True, of_earlier_version=True)
    note = f"outcomes are those of version {evidence.baseline.label}, until later versions' labels are mature"
    signals = {**verdict.signals, detector.name: outcome}
    return replace(verdict, signals=signals, outcomes_of=evidence.baseline, notes=(note, *verdict.notes))


def _served(evidence: Evidence, starts: Sequence[float]) -> tuple[float, float, float] | None:
    """When its predictions began and ended, and the next began. None after a shift: that has paged already."""
    rhythm, summary = evidence.rhythm, evidence.reading.predictions
    if rhythm is None or rhythm.open_incident or not isinstance(summary, PredictionSummary):
        return None
    start, hours = rhythm.took_over or evidence.baseline.effective_from, np.flatnonzero(rhythm.hours.own.any(axis=1))
    if start is None or not hours.size:
        return None
    # Where the data has no versions, it served until the next baseline took effect.
    ends = [one for one in starts if one > start + HOUR and summary.all_versions is None]
    following = hours[-1] + 1 + np.flatnonzero(rhythm.hours.volume[hours[-1] + 1 :])
    end, replaced = rhythm.hours.starts[[hours[-1], following[0] if following.size else -1]].tolist()
    return start, min([end + HOUR, *ends]), min([replaced, *ends])


def _mature(evidence: Evidence, window: MatureWindow, until: float) -> Reading:
    """A delay that is learned has not moved the windows that were read."""
    assert evidence.rhythm is not None
    reading, end = evidence.reading.without(list(evidence.rhythm.left_out)), min(window.now - window.delay, until)
    reading[OUTCOMES] = reading.get(OWN_PAST) or reading[OUTCOMES]
    for name, one in reading.items():
        if isinstance(one, OutcomeSummary):
            start = (end - window.length) // one.window.width * one.window.width if name == OUTCOMES else 0
            start = max(start, one.window.start)
            reading[name] = one.within(replace(one.window, start=start, end=max(start, end)))
    return reading
