"""What the shipped alert rules and the retrain gate would make of one version's verdicts."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from driftkeel.config.model import Model
from driftkeel.config.retrain import Retrain
from driftkeel.retrain import lifecycle
from driftkeel.retrain.gate import Situation
from driftkeel.signals.registry import DETECTORS
from driftkeel.signals.signal import Reason, State
from driftkeel.store.request import Retrains, Stage
from driftkeel.times import iso_time
from driftkeel.verdict.verdict import TrainWindow, Verdict
from driftkeel.wording import counted, listed, moment

# Each warning's `for` in the shipped rules, in seconds.
WARNING_DELAYS = {
    "ModelMonitorBlind": 600,
    "ModelDataInsufficient": 3600,
    "ModelPredictionsStopped": 300,
    "ModelInputBroken": 1800,
    "ModelLabelsStalled": 1800,
    "ModelVersionUnmonitored": 3600,
}
# A page's `keep_firing_for`.
PAGE_LINGERS = 300
_FIGURES = re.compile(r"(\w{3} \d+ \w{3} (\d{4} )?)?[\d:.,-]*\d|s\b")


class _Warning(NamedTuple):
    alert: str
    signals: tuple[str, ...] = ()


@dataclass(frozen=True)
class Event:
    at: float
    kind: Literal["page", "warning", "held", "retrain", "resolved"]
    signals: tuple[str, ...]
    explanation: str
    train_window: TrainWindow | None = None
    # The alert's name, for a page or a warning.
    alerts: tuple[str, ...] = ()
    # For a page: whether Alertmanager adds it to one that is open, as it does with all of a version's signals.
    joins: bool = False

    @property
    def label(self) -> str:
        return "same page" if self.joins else self.kind


@dataclass
class Track:
    """One model version's verdict at each step, and what came of them."""

    model: str
    version: str
    settings: Model
    # The time from one verdict to the next.
    step: float
    verdicts: list[Verdict] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)

    def count(self, kind: str) -> int:
        return sum(event.label == kind for event in self.events)

    @property
    def summary(self) -> str:
        span = f"from {iso_time(self.verdicts[0].at)} to {iso_time(self.verdicts[-1].at)}"
        totals = listed([counted(self.count(kind), kind) for kind in ("page", "warning", "retrain")])
        version = self.verdicts[0].shown_version
        return f"{self.model} {version}: {totals} in {counted(len(self.verdicts), 'step')} {span}"

    @property
    def judged(self) -> int:
        """Steps at which a signal could be judged."""
        return sum(any(signal.known for signal in verdict.signals.values()) for verdict in self.verdicts)

    @property
    def caveats(self) -> list[str]:
        """Where a signal could not be judged, so that a quiet replay is not mistaken for a healthy model."""
        steps: dict[tuple[str, str], list[Verdict]] = {}
        for name, verdict in ((name, verdict) for name in DETECTORS for verdict in self.verdicts):
            if (signal := verdict.signals.get(name)) and not signal.known:
                # Details that differ only in their figures and times give the same reason.
                steps.setdefault((name, _FIGURES.sub("", signal.detail)), []).append(verdict)
        caveats = [
            f"{name} could not be judged at {counted(len(own), 'step')}, {_when(own)}: {own[-1].signals[name].detail}"
            for (name, _), own in steps.items()
        ]
        return [*caveats, *self.verdicts[-1].notes]


def _when(verdicts: Sequence[Verdict]) -> str:
    first, last = moment(verdicts[0].at), moment(verdicts[-1].at)
    return f"on {first}" if first == last else f"between {first} and {last}"


class Follower:
    """Follows one track as the alert rules and the retrain gate would."""

    def __init__(self, track: Track, policy: Retrain) -> None:
        self.track = track
        self.firing: set[str] = set()
        self._policy = policy
        self._open_until = -math.inf
        # Since when the condition of each warning has held, and those that have been raised.
        self._pending: dict[_Warning, float] = {}
        self._warned: set[_Warning] = set()
        self._retrains = Retrains()

    def follow(self, verdict: Verdict) -> None:
        self.track.events += [
            *self._passed(verdict),
            *self._alerts(verdict),
            *self._warnings(verdict),
            *self._requests(verdict),
        ]
        self.track.verdicts.append(verdict)

    def retire(self, now: float) -> None:
        """The version has no verdict any more."""
        if self.firing:
            self.track.events.append(
                Event(now, "resolved", tuple(sorted(self.firing)), "The version no longer serves.")
            )
        self.firing, self._pending, self._warned = set(), {}, set()

    def _passed(self, verdict: Verdict) -> Iterator[Event]:
        """Sudden shifts that came and went between two steps."""
        since = self.track.verdicts[-1].at if self.track.verdicts else verdict.at
        for incident in verdict.incidents:
            if (
                incident.over is not None
                and incident.noticed
                and incident.noticed > since
                and "shift" not in self.firing
            ):
                start, end = (moment(time or 0, verdict.at) for time in (incident.start, incident.end))
                what = f"The output shifted suddenly from {start} to {end}."
                yield self._page(incident.noticed, ("shift",), what)
                yield Event(incident.over, "resolved", ("shift",), "Hours like those are normal again.")

    def _warnings(self, verdict: Verdict) -> Iterator[Event]:
        """A condition is taken to have begun half a step before it was first seen."""
        earlier = self.track.verdicts[-1] if self.track.verdicts else verdict
        conditions = dict(_conditions(verdict, earlier))
        self._pending = {
            warning: self._pending.get(warning, verdict.at - self.track.step / 2) for warning in conditions
        }
        self._warned &= conditions.keys()
        for warning, since in self._pending.items():
            if warning not in self._warned and verdict.at - since >= WARNING_DELAYS[warning.alert]:
                self._warned.add(warning)
                yield Event(verdict.at, "warning", warning.signals, conditions[warning], alerts=(warning.alert,))

    def _alerts(self, verdict: Verdict) -> Iterator[Event]:
        began = tuple(name for name in verdict.drifting if name not in self.firing)
        # A signal that has become unknown has not recovered. One that is left out is as known as the predictions are.
        signals = {name: verdict.signals.get(name, verdict.psi) for name in DETECTORS if name in self.firing}
        calm = {name for name, one in signals.items() if one.known or one.reason in (Reason.NOISY, Reason.WARMING_UP)}
        lasting = {*verdict.drifting, *(name for name, one in verdict.signals.items() if one.is_just_under_limit)}
        ended = tuple(name for name in signals if name in calm - lasting)
        if ended:
            self._open_until = verdict.at + PAGE_LINGERS
            yield Event(verdict.at, "resolved", ended, verdict.explain(ended))
        if began:
            yield self._page(verdict.at, began, verdict.explain(began))
        self.firing = (self.firing | set(began)) - set(ended)

    def _page(self, at: float, signals: tuple[str, ...], explanation: str) -> Event:
        alerts = tuple(DETECTORS[name].alert for name in signals)
        return Event(at, "page", signals, explanation, alerts=alerts, joins=bool(self.firing) or at < self._open_until)

    def _requests(self, verdict: Verdict) -> Iterator[Event]:
        now, before = verdict.at, self._retrains.latest(verdict.baseline_id)
        situation = Situation(now=now, policy=self._policy, in_force=None, verdicts=(verdict,))
        self._retrains = lifecycle.advance(self._retrains, situation)
        request = self._retrains.latest(verdict.baseline_id)
        if request is None:
            return
        if request.state is Stage.SENDING and request.train_window:
            window = request.train_window
            rows = "" if window.rows is None else f", {counted(window.rows, 'labeled row')}"
            what = f"Train on {moment(window.start, now)} to {moment(window.end, now)}{rows}."
            yield Event(now, "retrain", request.signals, what, window)
            request = lifecycle.answered(request, lifecycle.Answer(True, ""), now)
        elif request.state is Stage.HELD and (before is None or before.hold != request.hold):
            yield Event(now, "held", verdict.retrain_signals, f"Retrain held: {request.detail}.")
        elif request.state is Stage.DELIVERED and not any(DETECTORS[name].retrains for name in self.firing):
            request = lifecycle.reported(request, Stage.REJECTED, "the drift ended", now)
        self._retrains = self._retrains.with_request(request)


def _conditions(verdict: Verdict, earlier: Verdict) -> Iterator[tuple[_Warning, str]]:
    """The warnings whose conditions hold, less those that Alertmanager inhibits, each with its cause."""
    stopped = verdict.psi.reason is Reason.PREDICTIONS_STOPPED
    stalled = verdict.outcome is not None and verdict.outcome.feed_stalled
    for name, signal in verdict.signals.items():
        cause = (
            f"{signal.detail[:1].upper()}{signal.detail[1:]}."
            if signal.reason is not Reason.READ_FAILED
            else signal.detail
        )
        if signal.state is State.ERROR:
            yield _Warning("ModelMonitorBlind", (name,)), cause
        elif signal.reason is Reason.PREDICTIONS_STOPPED:
            yield _Warning("ModelPredictionsStopped", (name,)), cause
        elif stopped:
            continue
        elif name == "outcome" and stalled:
            yield _Warning("ModelLabelsStalled", (name,)), "Labels have stopped coming."
        elif not (signal.known or signal.reason in (Reason.WARMING_UP, Reason.USUALLY_QUIET)):
            yield _Warning("ModelDataInsufficient", (name,)), cause
    if verdict.broken_input and verdict.broken_input.ongoing:
        yield _Warning("ModelInputBroken"), verdict.broken_input.sentence(verdict.at)
    now, before = (sum(one.unmatched_versions.values()) for one in (verdict, earlier))
    if now > 0.01 * (verdict.psi.samples or 0) and now >= 0.9 * before:
        yield _Warning("ModelVersionUnmonitored"), "A version with no baseline is making predictions."
