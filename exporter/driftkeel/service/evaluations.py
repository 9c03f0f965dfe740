"""Runs each group's evaluations in the background, and takes in what they return."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from itertools import compress

from driftkeel.baselines.cache import SETTLING_SECONDS
from driftkeel.config.model import Model
from driftkeel.config.root import Config
from driftkeel.evaluate.evaluator import Configured, Evaluator, Models
from driftkeel.evaluate.learning.lessons import Lesson
from driftkeel.evaluate.registry import ModelRegistry
from driftkeel.service.baselines import BaselineChanges
from driftkeel.service.scheduler import Scheduler
from driftkeel.service.threads import Clock, Inbox
from driftkeel.summaries.readings import Failure
from driftkeel.verdict.verdict import Verdict

# How soon a model is evaluated again while its past is still being read.
_AWAITING_PAST = 5.0

# Takes verdicts by model, and how long they took.
Publish = Callable[[Mapping[str, list[Verdict]], float], None]


class Evaluations:
    """An evaluation loads the baselines, comes back to have them checked against their history, and then judges."""

    def __init__(self, config: Config, changes: BaselineChanges, inbox: Inbox, clock: Clock, publish: Publish) -> None:
        self.scheduler = Scheduler[Evaluator](clock)
        # For each model whose baselines have been read: False while the last good one stands in for one of them.
        self.readable: dict[str, bool] = {}
        self._registry, self._changes = ModelRegistry(config, in_background=True), changes
        self._inbox, self._clock, self._publish = inbox, clock, publish
        self._reloaded: set[Evaluator] = set()
        self.scheduler.configure(self._registry.groups, config.interval)

    def reload(self, config: Config, stuck: Collection[str]) -> None:
        self.configure(config, stuck)
        self._reloaded = set(self._registry.groups)

    def configure(self, config: Config, stuck: Collection[str] = ()) -> None:
        """Evaluate every model soon. The `stuck` ones start afresh, which is the way out of a read that never ends."""
        for unused in self._registry.update(config, {self._registry.evaluator_of[model] for model in stuck}):
            if unused not in self.scheduler.running:
                self._inbox.in_background(unused.close)
        self.scheduler.configure(self._registry.groups, config.interval)
        self.readable = {model: readable for model, readable in self.readable.items() if model in config.models}

    def run_soon(self, model: str, delay: float = 0.0) -> None:
        self.scheduler.run_soon(self._registry.evaluator_of[model], delay)

    def start_due(self) -> None:
        for evaluator in self.scheduler.start_due():
            if evaluator in self._reloaded:
                self._reloaded.remove(evaluator)
                evaluator.on_reload()
            models = self._registry.groups[evaluator]
            self._inbox.in_background(
                partial(evaluator.baselines.load, models), partial(self._loaded, evaluator, models)
            )

    def _loaded(self, evaluator: Evaluator, models: Models, configured: Configured) -> None:
        now, models, in_force = self._clock.now(), self._unchanged(evaluator, models), {}
        for model in models:
            in_force[model] = self._changes.follow(model, configured[model], now)
            stood_in_for = compress((loaded.baseline for loaded in configured[model]), in_force[model].records)
            self.readable[model] = not any(isinstance(one, Failure) and not one.pending for one in stood_in_for)
            if any(loaded.settling for loaded in configured[model]):
                self.run_soon(model, SETTLING_SECONDS)
        self._inbox.in_background(
            lambda: (evaluator.judge(models, configured, in_force, now), evaluator.learn(now)),
            lambda results: self._judged(evaluator, models, *results),
        )

    def _judged(
        self, evaluator: Evaluator, models: Models, verdicts: list[Verdict], lessons: Mapping[str, list[Lesson]]
    ) -> None:
        duration = self.scheduler.finished(evaluator)
        if evaluator not in self._registry.groups:
            self._inbox.in_background(evaluator.close)
        judged: dict[str, list[Verdict]] = {model: [] for model in self._unchanged(evaluator, models)}
        for verdict in (verdict for verdict in verdicts if verdict.model in judged):
            judged[verdict.model].append(verdict)
            if verdict.awaits_past:
                self.run_soon(verdict.model, _AWAITING_PAST)
        for model in judged.keys() & lessons.keys():
            self._changes.learn(model, lessons[model], judged[model], self._clock.now())
            self.run_soon(model)
        self._publish(judged, duration)

    def _unchanged(self, evaluator: Evaluator, models: Models) -> Models:
        """An evaluation that has outlived a model's settings must not undo what the new ones did."""
        current = self._registry.groups.get(evaluator, {})
        if current is models:
            return models
        return {name: own for name, own in models.items() if name in current and _judged_alike(own, current[name])}


def _judged_alike(one: Model, other: Model) -> bool:
    # Routing labels are no part of a verdict: they are added when its series are rendered.
    return one.model_copy(update={"labels": {}}) == other.model_copy(update={"labels": {}})
