"""What the last cycle has shown of a model: which windows and versions to read, and how late its log is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from driftkeel.baselines.baseline import Baseline
from driftkeel.config.model import Model
from driftkeel.evaluate.learning.lessons import Learning
from driftkeel.evaluate.readers import request_for
from driftkeel.rhythm.changes.analysis import Analysis
from driftkeel.rhythm.rhythm import Rhythm
from driftkeel.signals.detector import Evidence
from driftkeel.signals.signal import Signal, State
from driftkeel.sources.request import ReadRequest
from driftkeel.summaries.readings import Lookback, PredictionSummary, Reading
from driftkeel.summaries.window import HOUR, WEEK
from driftkeel.verdict.settings import VerdictSettings
from driftkeel.verdict.short_lived import MatureWindow
from driftkeel.verdict.verdict import Verdict


@dataclass
class ModelState:
    """All but `lateness` only spares work: a fresh one comes to the same verdicts."""

    settings: VerdictSettings
    windows: Mapping[str, Lookback]
    # Versions that have predictions in the window, and no baseline among those in force.
    unmatched: Mapping[str, float] = field(default_factory=dict)
    analyses: dict[str, Analysis] = field(default_factory=dict)
    # Each signal as it was when it could last be judged, by the baseline's identity and its version.
    last_known: dict[tuple[str, str], dict[str, Signal]] = field(default_factory=dict)
    # The time of the last cycle, and the end of the last hour that had predictions then.
    last_seen: tuple[float, float] | None = None
    # How late predictions were last seen to arrive, and when that was.
    lateness: tuple[float, float] = (0.0, 0.0)
    # The windows that are read only on demand, and when a signal last needed them.
    further: Mapping[str, Lookback] = field(default_factory=dict)
    further_needed_at: float = 0.0
    # While the versions that serve wait for their labels.
    mature_window: MatureWindow | None = None
    learning: Learning = field(default_factory=Learning)

    def requests(
        self, name: str, model: Model, baselines: Sequence[Baseline], known: frozenset[str], now: float
    ) -> list[ReadRequest]:
        windows = {**self.windows, **self.further}
        return [request_for(name, model, one, windows, now, None if at else known) for at, one in enumerate(baselines)]

    def must_read_further(self, verdicts: Sequence[Verdict], now: float) -> bool:
        """Whether a signal needs windows that were not read. They are then kept up for a while, as it may again."""
        needed = {
            name: lookback
            for detector in self.settings.detectors
            for verdict in verdicts
            if (signal := verdict.signals.get(detector.name)) and signal.needs_further_windows
            for name, lookback in detector.further_windows.items()
        }
        is_new = not needed.keys() <= self.further.keys()
        if needed:
            self.further, self.further_needed_at = {**needed, **self.further}, now
        elif now - self.further_needed_at > WEEK:
            self.further = {}
        return is_new

    def take(self, baselines: Sequence[Baseline], readings: Sequence[Reading], now: float) -> list[Evidence]:
        """Learn from the readings which windows and versions are needed."""
        late, seen_at = self.lateness
        settings = self.settings.rhythm
        if now - seen_at < 2 * late:
            settings = replace(settings, delay=max(settings.delay, 1.25 * late))
        evidence = [
            Evidence(
                baseline,
                reading,
                now,
                Rhythm.of(baseline, reading, now, settings, self.analyses.get(baseline.label)),
                last_known=(last := self.last_known.get((baseline.identity, baseline.label), {})),
                earlier={name: signal for name, signal in last.items() if signal.state is State.DRIFT},
            )
            for baseline, reading in zip(baselines, readings, strict=True)
        ]
        if evidence and isinstance(summary := readings[0].predictions, PredictionSummary):
            self.unmatched = summary.unmatched_versions
        if evidence and (rhythm := evidence[0].rhythm):
            self._note_arrivals(rhythm, now)
            if rhythm.is_complete:
                self.windows = rhythm.windows(self.settings.windows)
                self.further = {
                    name: rhythm.with_earlier_batches(one._replace(start=None)) for name, one in self.further.items()
                }
        return evidence

    def remember(self, verdicts: Sequence[Verdict]) -> None:
        """A signal that cannot be judged has not recovered."""
        earlier, self.last_known = self.last_known, {}
        for verdict in verdicts:
            key = verdict.baseline_id, verdict.version
            kept = {name: one for name, one in earlier.get(key, {}).items() if name in verdict.signals}
            self.last_known[key] = kept | {name: one for name, one in verdict.signals.items() if one.known}
            if (gone := verdict.outcomes_of) and (outcome := self.last_known[key].pop("outcome", None)):
                self.last_known[gone.identity, gone.label] = {"outcome": outcome}

    def keep_analyses(self, judged: Sequence[Evidence]) -> None:
        self.analyses = {
            one.baseline.label: one.rhythm.analysis for one in judged if one.rhythm and one.rhythm.analysis
        }

    def _note_arrivals(self, rhythm: Rhythm, now: float) -> None:
        """Hours that were empty a moment ago, and now are not, have been delivered late."""
        hours = rhythm.hours
        ends = hours.starts[hours.volume > 0] + HOUR
        if not ends.size:
            return
        if self.last_seen and 0 <= now - self.last_seen[0] < HOUR:
            late = ends[(ends > self.last_seen[1]) & (ends < self.last_seen[0] - HOUR)]
            if late.size:
                self.lateness = now - late[0] + HOUR, now
        self.last_seen = now, ends[-1]
