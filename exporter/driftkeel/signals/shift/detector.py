"""The shift signal, which puts what the rhythm has found into a state and into words."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from driftkeel.insight.insight import Insight
from driftkeel.rhythm.changes.analysis import RecentHours
from driftkeel.rhythm.rhythm import Rhythm, history_windows
from driftkeel.signals.bins import Bin, biggest_move, bins_of
from driftkeel.signals.detector import Detector, Display, Evidence, Headline
from driftkeel.signals.shift.metrics import shift_entries
from driftkeel.signals.shift.signal import ShiftSignal
from driftkeel.signals.signal import Reason, State
from driftkeel.summaries.readings import Failure, Lookback, PredictionSummary
from driftkeel.summaries.window import DAY, HOUR, Window
from driftkeel.wording import counted, moment, stretch

if TYPE_CHECKING:
    from driftkeel.config.model import Model


@dataclass(frozen=True)
class ShiftDetector(Detector[ShiftSignal]):
    name = "shift"
    alert = "ModelSuddenShift"
    # It is most often a bad deploy, which a retrain would learn from.
    retrains = False
    display = Display(
        figure="recent_psi",
        subject="The last hours",
        chart_title="PSI of the last hours",
        headings=("shift", "recent PSI", "rows"),
    )
    entries = staticmethod(shift_entries)

    threshold: float = 0.2
    epsilon: float = 1e-4

    @classmethod
    def of(cls, model: "Model") -> Self:
        return cls(model.thresholds.psi, model.epsilon)

    @property
    def windows(self) -> dict[str, Lookback]:
        return history_windows()

    def judge(self, evidence: Evidence) -> ShiftSignal | None:
        """Left out wherever the PSI signal already says why nothing can be known."""
        rhythm = evidence.rhythm
        if not isinstance(evidence.reading.predictions, PredictionSummary):
            return None
        if failure := next(
            (one for name in self.windows if isinstance(one := evidence.reading.get(name), Failure)), None
        ):
            state, reason = (
                (State.INSUFFICIENT, Reason.READING_PAST) if failure.pending else (State.ERROR, Reason.READ_FAILED)
            )
            return ShiftSignal(state=state, threshold=self.threshold, reason=reason, detail=failure.message)
        if rhythm and not rhythm.open_incident and (since := rhythm.burst_since):
            detail = (
                f"more predictions than usual have come since {moment(since, evidence.now)}, with another mix, "
                "which may be a backfill or a bad deploy in a surge"
            )
            return ShiftSignal(
                state=State.INSUFFICIENT, threshold=self.threshold, reason=Reason.WARMING_UP, detail=detail
            )
        if rhythm is None or (recent := rhythm.recent) is None:
            return None
        incident = rhythm.open_incident
        if incident is None and rhythm.stopped_since:
            return None
        own = rhythm.hours.own[rhythm.hours.row_at(recent.start) :]
        last = rhythm.hours.starts[-1 - int(own[::-1].any(axis=1).argmax())] + HOUR
        has_ended = bool(rhythm.stopped_since or rhythm.works_in_batches) or evidence.now - last > DAY
        return ShiftSignal(
            state=State.DRIFT if incident else State.STABLE,
            threshold=float(recent.limit),
            window=Window(recent.start, evidence.now, HOUR),
            first_row=recent.start + HOUR * int(own.any(axis=1).argmax()),
            last_row=float(last) if has_ended and last < evidence.now else None,
            samples=float(recent.rows),
            onset=incident.start if incident else None,
            recent_psi=float(recent.psi),
            bins=self._bins(rhythm, recent) if incident else (),
            of_classes=rhythm.hours.comparison.cuts is None,
        )

    def failed(self, reason: Reason, detail: str) -> None:
        return None

    def at_later_time(self, signal: ShiftSignal, evidence: Evidence) -> ShiftSignal | None:
        return replace(signal, window=replace(signal.window, end=evidence.now)) if signal.window else None

    @classmethod
    def headline(cls, shift: ShiftSignal, now: float, /) -> Headline:
        since = stretch(shift.window.start, shift.last_row, now) if shift.onset and shift.window else shift.span(now)
        return Headline(f"PSI {shift.recent_psi:.2f}, limit {shift.threshold:.2f}", since)

    @staticmethod
    def sentences(shift: ShiftSignal, insight: Insight, now: float, /) -> Iterator[str]:
        if shift.state is State.DRIFT:
            subject = "The class mix has" if shift.of_classes else "Scores have"
            rows = counted(shift.samples or 0, "prediction")
            span = f"from then to {moment(shift.last_row, now)}" if shift.last_row else "since then"
            figures = f"PSI {shift.recent_psi:.2f} against the usual {span}, {rows}"
            yield f"{subject} shifted suddenly{shift.since(now)}: {figures}."
            yield from biggest_move(shift.bins, shift.of_classes, "in those hours")
            yield from insight.since_onset.sentences(now) if insight.since_onset else ()

    def _bins(self, rhythm: Rhythm, recent: RecentHours) -> tuple[Bin, ...]:
        hours, history = rhythm.hours, rhythm.hours.histories[-1]
        counts = history.own[max(int(recent.start // HOUR) - history.window.buckets.start, 0) :].sum(
            axis=0, dtype=float
        )
        comparison = replace(hours.comparison, current=replace(history.columns, sums=np.stack([counts, counts])))
        tilt = np.array(recent.usual) / np.maximum(hours.expected, 1e-12)
        return bins_of(comparison.tilted(tilt[hours.groups_of(comparison)]), self.epsilon)
