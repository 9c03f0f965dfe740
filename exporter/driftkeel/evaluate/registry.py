"""The models that are monitored, grouped by the sources that they share."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable

from driftkeel.baselines.history import BaselineHistory
from driftkeel.config.model import Model
from driftkeel.config.root import Config
from driftkeel.evaluate.evaluator import Evaluator, Models
from driftkeel.sources.choice import readers_for
from driftkeel.sources.request import Reader
from driftkeel.verdict.verdict import Verdict


class ModelRegistry:
    """It can grow and shrink. A group that stays keeps its evaluator, and with it the caches of its models."""

    def __init__(
        self, config: Config, open_rows: Callable[[], Reader] | None = None, in_background: bool = False
    ) -> None:
        self.groups: dict[Evaluator, Models] = {}
        self.evaluator_of: dict[str, Evaluator] = {}
        # Where no store keeps them.
        self.learned: dict[str, BaselineHistory] = {}
        self._by_sources: dict[Hashable, Evaluator] = {}
        self._open_rows, self._in_background = open_rows, in_background
        self.update(config)

    def update(self, config: Config, abandoned: Collection[Evaluator] = ()) -> list[Evaluator]:
        """Returns the evaluators that are no longer used, for the caller to close once they are idle."""
        earlier = {key: evaluator for key, evaluator in self._by_sources.items() if evaluator not in abandoned}
        groups: defaultdict[Evaluator, dict[str, Model]] = defaultdict(dict)
        self._by_sources = {}
        for name, model in config.models.items():
            choices = readers_for(model, config, self._open_rows, self._in_background)
            # A baseline on a remote host can hang too.
            key = choices, tuple(source.place for source in model.baseline if source.sql or source.url or source.mlflow)
            if key not in self._by_sources:
                self._by_sources[key] = earlier.get(key) or Evaluator(choices, config, self._in_background)
            groups[self._by_sources[key]][name] = model
        unused = [evaluator for evaluator in self.groups if evaluator not in groups]
        self.groups = dict(groups)
        self.evaluator_of = {name: evaluator for evaluator, models in groups.items() for name in models}
        return unused

    def evaluate(self, now: float) -> list[Verdict]:
        """Group by group, against the baselines as the config gives them."""
        groups = self.groups.items()
        return [verdict for evaluator, models in groups for verdict in evaluator.evaluate(models, self.learned, now)]

    def close(self) -> None:
        for evaluator in self.groups:
            evaluator.close()
