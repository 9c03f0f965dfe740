"""Steps through history, and notes when each model would have paged and retrained."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from driftkeel.config.loading import parse_settings
from driftkeel.config.retrain import Retrain
from driftkeel.config.root import Config
from driftkeel.config.rows import RowSource
from driftkeel.errors import ConfigError, DataError
from driftkeel.evaluate.discovery import discovered
from driftkeel.evaluate.registry import ModelRegistry
from driftkeel.replay.events import Follower, Track
from driftkeel.replay.last_hours import LastHour, last_hours
from driftkeel.signals.signal import Reason, State
from driftkeel.sources.request import Reader
from driftkeel.summaries.names import class_name
from driftkeel.summaries.window import DAY, bucket_width
from driftkeel.times import iso_time
from driftkeel.verdict.judge import UNKNOWN
from driftkeel.verdict.verdict import Verdict

MOST_STEPS = 20_000
_PROMETHEUS_HISTORY = 30 * 86400.0


class Span(NamedTuple):
    """Of one model: its first full window, the end of its log, and when its last labels are mature."""

    first: float
    logs_end: float
    last: float


@dataclass(frozen=True)
class Schedule:
    times: Sequence[float]
    # By model: its first and last step, where those are not the whole replay's.
    own: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    # Steps after this only wait for labels, and have not seen the predictions stop.
    logs_end: float = math.inf

    def steps_of(self, model: str) -> tuple[float, float]:
        return self.own.get(model, (self.times[0], self.times[-1]))

    def includes(self, model: str, now: float) -> bool:
        first, last = self.steps_of(model)
        return first <= now <= last


def with_past_models(config: Config, start: float | None, end: float | None) -> Config:
    """With each model that discovery would have found at some step."""
    if config.discovered is None:
        return config
    end = time.time() if end is None else end
    earliest = 0.0 if config.discovered.logs_rows else end - _PROMETHEUS_HISTORY
    fleet = discovered(config, end, earliest if start is None else start)
    if fleet.fault:
        raise DataError(fleet.fault)
    return fleet.config


def schedule(config: Config, start: float | None, end: float | None, step: float | None, now: float) -> Schedule:
    """When to judge: by default seven times a window, from each model's first full window to its last mature label."""
    shortest = min(model.window for model in config.models.values())
    width = bucket_width(shortest)
    step = step or max(1, math.floor(shortest / 7 / width)) * width
    if start is not None and end is not None:
        return Schedule(_steps(start, end, step))
    spans = _spans(config, now if end is None else end)
    firsts, logs_ends, lasts = zip(*spans.values(), strict=True)
    earliest, logs_end = min(firsts), math.inf
    if end is None:
        # The last step is at the log's end, since any later one would find that predictions have stopped.
        final, logs_end = (_on_a_step(max(ends), width, now) for ends in (lasts, logs_ends))
        first = final - max((final - earliest) // step, 0) * step if start is None else start
        times = _steps(first, max(first, final), step)
    else:
        times = _steps(min(_on_a_step(earliest, step, now), end), end, step)
    own = {}
    for name, span in spans.items():
        first = min(span.first, times[-1]) if start is None and span.first > earliest else times[0]
        last = max(first, span.last, logs_end)
        own[name] = first, next((time for time in times if time >= last), times[-1])
    return Schedule(times, own, logs_end)


def _steps(start: float, end: float, step: float) -> list[float]:
    steps = math.floor((end - start) / step) + 1
    if steps < 1:
        raise ConfigError(f"nothing to replay from {iso_time(start)} to {iso_time(end)}; check --from and --to")
    if steps > MOST_STEPS:
        raise ConfigError(
            f"{iso_time(start)} to {iso_time(end)} makes {steps:,} steps, and the limit is {MOST_STEPS:,}; "
            "set --from and --to, or raise --step"
        )
    return [start + index * step for index in range(steps)]


def _on_a_step(moment: float, step: float, now: float) -> float:
    """Rounded up, unless that would take it into the future."""
    later = math.ceil(moment / step) * step
    return later - step if moment <= now < later else later


def _spans(config: Config, now: float) -> dict[str, Span]:
    """A model whose log cannot be read has none, and its track will say why."""
    spans, errors = {}, []
    for name in config.models:
        try:
            spans[name] = _span(name, config, now)
        except DataError as error:
            errors.append(error)
    if not spans:
        raise errors[0]
    return spans


def _span(name: str, config: Config, now: float) -> Span:
    model = config.models[name]
    if not isinstance(model.predictions, RowSource):
        last = now - bucket_width(model.window)
        return Span(now - _PROMETHEUS_HISTORY, last, last)
    from driftkeel.replay.time_span import time_span

    first, last = time_span(name, model, config.folder, now)
    return Span(min(first + model.window, last), last, max(last, min(last + model.delay, now)))


def replay(
    config: Config, steps: Schedule | Sequence[float], on_step: Callable[[], object] = lambda: None
) -> list[Track]:
    """A retrain changes no baseline, since history cannot show what a retrained model would have predicted."""
    plan = steps if isinstance(steps, Schedule) else Schedule(steps)
    times = plan.times
    step = times[1] - times[0] if times[1:] else DAY

    def open_rows() -> Reader:
        from driftkeel.sources.rows.replay_reader import replay_reader

        return replay_reader(config.folder, times[0], times[-1], step)

    registry, fleet = ModelRegistry(config, open_rows=open_rows), _Followers(config, step)
    # The replay's own reader can answer only at the steps.
    between, unseen = ModelRegistry(config), last_hours(config, times)
    between.learned = registry.learned
    try:
        for now in times:
            while unseen and unseen[0].end < now:
                fleet.follow(_shown(_drifting_in(unseen.pop(0), between), plan))
            for evaluator, models in registry.groups.items():
                judged = partial(evaluator.evaluate, models, registry.learned, now)
                verdicts = _shown(judged(insight=False), plan)
                # Only a page needs the insight, which costs more than the verdict.
                if any(set(one.drifting) - fleet.of(one).firing for one in verdicts if one.drifting):
                    verdicts = _shown(judged(), plan)
                fleet.follow(verdicts)
            for follower in fleet.followers.values():
                if follower.track.verdicts[-1].at < now and plan.includes(follower.track.model, now):
                    follower.retire(now)
            on_step()
    finally:
        registry.close()
        between.close()
    return [_without_stops_after(plan.logs_end, track) for track in fleet.finish()]


class _Followers:
    """One for each version, from its model's first row on."""

    def __init__(self, config: Config, step: float) -> None:
        self._config, self._step = config, step
        self.followers: dict[tuple[str, str], Follower] = {}
        # By model: its verdicts from before its first row. They count only if that row never comes.
        self._early: dict[str, list[Verdict]] = {name: [] for name in config.models}

    def of(self, verdict: Verdict) -> Follower:
        key, config = (verdict.model, verdict.version), self._config
        if key not in self.followers:
            track = Track(*key, config.models[verdict.model], self._step)
            self.followers[key] = Follower(track, _policy(config, verdict.model))
        return self.followers[key]

    def follow(self, verdicts: Sequence[Verdict]) -> None:
        for verdict in filter(_has_begun, verdicts):
            self._early.pop(verdict.model, None)
        for verdict in verdicts:
            if verdict.model in self._early:
                self._early[verdict.model].append(verdict)
            else:
                self.of(verdict).follow(verdict)

    def finish(self) -> list[Track]:
        """In the config's order."""
        for verdict in (verdict for early in self._early.values() for verdict in early):
            self.of(verdict).follow(verdict)
        order = {name: at for at, name in enumerate(self._config.models)}
        return sorted((one.track for one in self.followers.values()), key=lambda track: order[track.model])


def _drifting_in(hour: LastHour, registry: ModelRegistry) -> list[Verdict]:
    evaluator = registry.evaluator_of[hour.model]
    verdicts = evaluator.evaluate({hour.model: registry.groups[evaluator][hour.model]}, registry.learned, hour.end)
    return [one for one in verdicts if one.drifting and class_name(one.version) == hour.version]


def _shown(verdicts: Sequence[Verdict], plan: Schedule) -> list[Verdict]:
    """A model that learns is not there before its first predictions. One that never comes says why last."""
    return [
        one
        for one in verdicts
        if plan.includes(one.model, one.at)
        and (one.baseline_id != UNKNOWN or _is_broken(one) or one.at == plan.steps_of(one.model)[1])
    ]


def _is_broken(verdict: Verdict) -> bool:
    return verdict.psi.reason is Reason.BAD_BASELINE


def _has_begun(verdict: Verdict) -> bool:
    """Whether there is more to say of the model than that it has no rows."""
    return any(
        one.samples or one.state is not State.INSUFFICIENT or one.reason is Reason.PREDICTIONS_STOPPED
        for one in verdict.signals.values()
    )


def _without_stops_after(end: float, track: Track) -> Track:
    events = [one for one in track.events if one.at <= end or one.alerts != ("ModelPredictionsStopped",)]
    return replace(track, events=events)


def _policy(config: Config, model: str) -> Retrain:
    """The model's own holds, with a request that stays open until its incident ends."""
    policy = config.models[model].retrain or parse_settings(Retrain, {"url": "http://localhost"}, config.folder)
    return policy.model_copy(update={"trigger": "direct", "expires_after": math.inf})
