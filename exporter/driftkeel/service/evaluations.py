"""Runs each group's evaluations in the background, and takes in what they return."""

from collections.abc import Callable, Mapping
from functools import partial

from driftkeel.baselines.cache import SETTLING_SECONDS
from driftkeel.config.model import Model
from driftkeel.config.root import Config
from driftkeel.evaluate.evaluator import Configured, Evaluator, Models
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

    def configure(self, config: Config, stuck: list[str]) -> None:
        """Evaluate every model soon. The `stuck` ones start afresh, which is the way out of a read that never ends."""
        for unused in self._registry.update(config, {self._registry.evaluator_of[model] for model in stuck}):
            if unused not in self.scheduler.running:
                self._inbox.in_background(unused.close)
        self.scheduler.configure(self._registry.groups, config.interval)
        self.readable = {model: readable for model, readable in self.readable.items() if model in config.models}
        self._reloaded = set(self._registry.groups)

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
            pairs = zip(configured[model], in_force[model].records, strict=True)
            self.readable[model] = not any(record and isinstance(loaded.baseline, Failure) for loaded, record in pairs)
            if any(loaded.settling for loaded in configured[model]):
                self.run_soon(model, SETTLING_SECONDS)
        judge = partial(evaluator.judge, models, configured, in_force, now)
        self._inbox.in_background(judge, partial(self._judged, evaluator, models))

    def _judged(self, evaluator: Evaluator, models: Models, verdicts: list[Verdict]) -> None:
        duration = self.scheduler.finished(evaluator)
        if evaluator not in self._registry.groups:
            self._inbox.in_background(evaluator.close)
        judged: dict[str, list[Verdict]] = {model: [] for model in self._unchanged(evaluator, models)}
        for verdict in (verdict for verdict in verdicts if verdict.model in judged):
            judged[verdict.model].append(verdict)
            if verdict.awaits_past:
                self.run_soon(verdict.model, _AWAITING_PAST)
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
