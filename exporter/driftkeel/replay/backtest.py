"""Steps through history, and notes when each model would have paged and retrained."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from driftkeel.config.loading import parse_settings
from driftkeel.config.model import Model
from driftkeel.config.retrain import Retrain
from driftkeel.config.root import Config
from driftkeel.config.rows import RowSource
from driftkeel.errors import ConfigError, DataError
from driftkeel.evaluate.discovery import discovered
from driftkeel.evaluate.registry import ModelRegistry
from driftkeel.replay.events import Follower, Track
from driftkeel.signals.signal import Reason
from driftkeel.sources.request import Reader
from driftkeel.summaries.window import DAY, bucket_width
from driftkeel.times import iso_time
from driftkeel.verdict.judge import UNKNOWN
from driftkeel.verdict.verdict import Verdict

MOST_STEPS = 20_000
_PROMETHEUS_HISTORY = 30 * 86400.0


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


def moments(config: Config, start: float | None, end: float | None, step: float | None, now: float) -> list[float]:
    """When to judge: by default seven times a window, from the first full window to the last mature label."""
    shortest = min(model.window for model in config.models.values())
    step = step or max(1, math.floor(shortest / 7 / bucket_width(shortest))) * bucket_width(shortest)
    if start is None or end is None:
        firsts, lasts = zip(*_spans(config, now if end is None else end), strict=True)
        if end is None:
            # The last step is at the log's end, since any later one would find that predictions have stopped.
            end = _on_a_step(max(lasts), bucket_width(shortest), now)
            start = end - max((end - min(firsts)) // step, 0) * step if start is None else start
            end = max(start, end)
        start = min(_on_a_step(min(firsts), step, now), end) if start is None else start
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


def _spans(config: Config, now: float) -> list[tuple[float, float]]:
    """A model whose log cannot be read has none, and its track will say why."""
    spans, errors = [], []
    for name in config.models:
        try:
            spans.append(_span(name, config, now))
        except DataError as error:
            errors.append(error)
    if not spans:
        raise errors[0]
    return spans


def _span(name: str, config: Config, now: float) -> tuple[float, float]:
    model = config.models[name]
    if not isinstance(model.predictions, RowSource):
        return now - _PROMETHEUS_HISTORY, now - bucket_width(model.window)
    from driftkeel.replay.time_span import time_span

    first, last = time_span(name, model, config.folder)
    return min(first + model.window, last), max(last, min(last + model.delay, now))


def replay(config: Config, times: Sequence[float], on_step: Callable[[], object] = lambda: None) -> list[Track]:
    """A retrain changes no baseline, since history cannot show what a retrained model would have predicted."""

    step = times[1] - times[0] if times[1:] else DAY

    def open_rows() -> Reader:
        from driftkeel.sources.rows.replay_reader import replay_reader

        return replay_reader(config.folder, times[0], times[-1], step)

    def follower_of(verdict: Verdict) -> Follower:
        key = verdict.model, verdict.version
        if key not in followers:
            followers[key] = Follower(Track(*key, config.models[verdict.model], step), _policy(config, verdict.model))
        return followers[key]

    registry = ModelRegistry(config, open_rows=open_rows)
    followers: dict[tuple[str, str], Follower] = {}
    try:
        for now in times:
            for evaluator, models in registry.groups.items():
                judged = partial(evaluator.evaluate, models, registry.learned, now)
                # A model that learns is not there before its first predictions. One that never comes says why last.
                hidden = UNKNOWN if now < times[-1] else None
                verdicts = [one for one in judged(insight=False) if _is_shown(one, hidden)]
                # Only a page needs the insight, which costs more than the verdict.
                if any(set(verdict.drifting) - follower_of(verdict).firing for verdict in verdicts):
                    verdicts = [one for one in judged() if _is_shown(one, hidden)]
                for verdict in verdicts:
                    follower_of(verdict).follow(verdict)
            for follower in followers.values():
                if follower.track.verdicts[-1].at < now:
                    follower.retire(now)
            on_step()
    finally:
        registry.close()
    return [follower.track for follower in followers.values()]


def _is_shown(verdict: Verdict, hidden: str | None) -> bool:
    return verdict.baseline_id != hidden or verdict.psi.reason is Reason.BAD_BASELINE


def without_the_logs_end(track: Track, model: Model) -> Track:
    """A replay that runs on until the last labels are mature has not seen the predictions stop."""
    end = track.verdicts[-1].at - model.delay
    events = [one for one in track.events if one.at <= end or one.alerts != ("ModelPredictionsStopped",)]
    return replace(track, events=events)


def _policy(config: Config, model: str) -> Retrain:
    """The model's own holds, with a request that stays open until its incident ends."""
    policy = config.models[model].retrain or parse_settings(Retrain, {"url": "http://localhost"}, config.folder)
    return policy.model_copy(update={"trigger": "direct", "expires_after": math.inf})
