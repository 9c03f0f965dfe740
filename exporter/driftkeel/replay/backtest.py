"""Steps through history, and notes when each model would have paged and retrained."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from driftkeel.config.loading import parse_settings
from driftkeel.config.retrain import Retrain
from driftkeel.config.root import Config
from driftkeel.config.rows import RowSource
from driftkeel.errors import ConfigError
from driftkeel.evaluate.registry import ModelRegistry
from driftkeel.retrain import lifecycle
from driftkeel.retrain.gate import Situation
from driftkeel.signals.registry import DETECTORS
from driftkeel.sources.request import Reader
from driftkeel.store.request import Retrains, Stage
from driftkeel.summaries.window import bucket_width
from driftkeel.times import iso_time
from driftkeel.verdict.verdict import TrainWindow, Verdict
from driftkeel.wording import counted

MOST_STEPS = 20_000
_PROMETHEUS_HISTORY = 30 * 86400.0


@dataclass(frozen=True)
class Event:
    at: float
    kind: Literal["page", "held", "retrain", "resolved"]
    signals: tuple[str, ...]
    explanation: str
    train_window: TrainWindow | None = None


@dataclass
class Track:
    """One model version's verdict at each step, and what came of them."""

    model: str
    version: str
    verdicts: list[Verdict] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)

    def count(self, kind: str) -> int:
        return sum(event.kind == kind for event in self.events)

    @property
    def judged(self) -> int:
        """Steps at which a signal could be judged."""
        return sum(any(signal.known for signal in verdict.signals.values()) for verdict in self.verdicts)

    @property
    def caveats(self) -> list[str]:
        """Where a signal could not be judged, so that a quiet replay is not mistaken for a healthy model."""
        caveats = []
        for name in DETECTORS:
            blind = [signal for v in self.verdicts if (signal := v.signals.get(name)) and not signal.known]
            if blind:
                caveats.append(f"{name} could not be judged at {counted(len(blind), 'step')}, last: {blind[-1].detail}")
        return [*caveats, *self.verdicts[-1].notes]


def moments(config: Config, start: float | None, end: float | None, step: float | None, now: float) -> list[float]:
    """When to judge: by default seven times a window, from the first full window to the last mature label."""
    shortest = min(model.window for model in config.models.values())
    step = step or max(1, math.floor(shortest / 7 / bucket_width(shortest))) * bucket_width(shortest)
    if start is None or end is None:
        firsts, lasts = zip(*(_span(name, config, now if end is None else end) for name in config.models), strict=True)
        first, last = (_on_a_step(time, step, now) for time in (min(firsts), max(lasts)))
        start = min(first, math.inf if end is None else end) if start is None else start
        end = max(start, last) if end is None else end
    steps = math.floor((end - start) / step) + 1
    if steps < 1:
        raise ConfigError(f"nothing to replay from {iso_time(start)} to {iso_time(end)}; check --from and --to")
    if steps > MOST_STEPS:
        raise ConfigError(
            f"{iso_time(start)} to {iso_time(end)} makes {steps:,} steps, and the limit is {MOST_STEPS:,}; "
            "set --from and --to, or raise --step"
        )
    return [start + index * step for index in range(steps)]


def _on_a_step(time: float, step: float, now: float) -> float:
    """Rounded up, unless that would take it into the future."""
    later = math.ceil(time / step) * step
    return later - step if time <= now < later else later


def _span(name: str, config: Config, now: float) -> tuple[float, float]:
    model = config.models[name]
    if not isinstance(model.predictions, RowSource):
        return now - _PROMETHEUS_HISTORY, now - bucket_width(model.window)
    from driftkeel.replay.time_span import time_span

    first, last = time_span(name, model, config.folder)
    return min(first + model.window, last), max(last, min(last + model.delay, now))


def replay(config: Config, times: Sequence[float], on_step: Callable[[], object] = lambda: None) -> list[Track]:
    """The baselines stay as configured, since history cannot show what a retrained model would have predicted."""

    def open_rows() -> Reader:
        from driftkeel.sources.rows.replay_reader import replay_reader

        return replay_reader(config.folder, times[0], times[-1], times[1] - times[0] if times[1:] else 1.0)

    def story_of(verdict: Verdict) -> _Story:
        key = verdict.model, verdict.version
        if key not in stories:
            stories[key] = _Story(Track(*key), _policy(config, verdict.model))
        return stories[key]

    registry = ModelRegistry(config, open_rows=open_rows)
    stories: dict[tuple[str, str], _Story] = {}
    try:
        for now in times:
            for evaluator, models in registry.groups.items():
                verdicts = evaluator.evaluate(models, now, insight=False)
                # Only a page needs the insight, which costs more than the verdict.
                if any(set(verdict.drifting) - story_of(verdict).firing for verdict in verdicts):
                    verdicts = evaluator.evaluate(models, now)
                for verdict in verdicts:
                    story_of(verdict).follow(verdict)
            on_step()
    finally:
        registry.close()
    return [story.track for story in stories.values()]


def _policy(config: Config, model: str) -> Retrain:
    """The model's own holds, with a request that stays open until its incident ends."""
    policy = config.models[model].retrain or parse_settings(Retrain, {"url": "http://localhost"}, config.folder)
    return policy.model_copy(update={"trigger": "direct", "expires_after": math.inf})


class _Story:
    """Follows one track as the alert rules and the retrain gate would."""

    def __init__(self, track: Track, policy: Retrain) -> None:
        self.track = track
        self.firing: set[str] = set()
        self._policy = policy
        self._retrains = Retrains()

    def follow(self, verdict: Verdict) -> None:
        self.track.verdicts.append(verdict)
        self.track.events += [*self._alerts(verdict), *self._requests(verdict)]

    def _alerts(self, verdict: Verdict) -> Iterator[Event]:
        began = tuple(name for name in verdict.drifting if name not in self.firing)
        # A signal that has become unknown has not recovered.
        calm = (name for name, signal in verdict.signals.items() if signal.known and name not in verdict.drifting)
        ended = tuple(name for name in calm if name in self.firing)
        self.firing = (self.firing | set(began)) - set(ended)
        if ended:
            yield Event(verdict.at, "resolved", ended, verdict.explain(ended))
        if began:
            yield Event(verdict.at, "page", began, verdict.explain(began))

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
            what = f"Train on {iso_time(window.start)} to {iso_time(window.end)}{rows}."
            yield Event(now, "retrain", request.signals, what, window)
            request = lifecycle.answered(request, lifecycle.Answer(True, ""), now)
        elif request.state is Stage.HELD and (before is None or before.hold != request.hold):
            yield Event(now, "held", verdict.retrain_signals, f"Retrain held: {request.detail}.")
        elif request.state is Stage.DELIVERED and not self.firing:
            request = lifecycle.reported(request, Stage.REJECTED, "the drift ended", now)
        self._retrains = self._retrains.with_request(request)
