"""One evaluation of every model, which calls no webhook and writes no state."""

import difflib
import time
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

from driftkeel.baselines.history import BaselineHistory
from driftkeel.config.root import Config
from driftkeel.errors import ConfigError
from driftkeel.evaluate.evaluator import Evaluator, Models
from driftkeel.evaluate.registry import ModelRegistry
from driftkeel.verdict.verdict import Verdict

_GROUPS_AT_ONCE = 8


@dataclass(frozen=True)
class Report:
    """A verdict for each version of each model, in the config's order."""

    at: float
    verdicts: tuple[Verdict, ...]

    @property
    def drifting(self) -> tuple[Verdict, ...]:
        return tuple(verdict for verdict in self.verdicts if verdict.drifting)

    @property
    def exit_code(self) -> int:
        """1 if a signal drifts, else 3 if one cannot be judged, else 0."""
        if self.drifting:
            return 1
        return 0 if all(signal.known for verdict in self.verdicts for signal in verdict.signals.values()) else 3

    def __iter__(self) -> Iterator[Verdict]:
        return iter(self.verdicts)

    def __len__(self) -> int:
        return len(self.verdicts)

    def _repr_html_(self) -> str:
        from driftkeel.verdict.as_html import verdicts_html

        return verdicts_html(self.verdicts)


def check_config(config: Config, at: float | None) -> Report:
    now = time.time() if at is None else at
    histories = _served_histories(config)

    def evaluate(evaluator: Evaluator, models: Models) -> list[Verdict]:
        with closing(evaluator):
            configured = evaluator.baselines.load(models)
            entries = ((name, [one.baseline for one in own]) for name, own in configured.items() if name in histories)
            return evaluator.judge(
                models, configured, {name: histories[name].as_of(own, now) for name, own in entries}, now
            )

    with ThreadPoolExecutor(_GROUPS_AT_ONCE) as pool:
        groups = ModelRegistry(config).groups
        results = list(pool.map(evaluate, groups, groups.values()))
    order = {name: position for position, name in enumerate(config.models)}
    verdicts = sorted((verdict for part in results for verdict in part), key=lambda verdict: order[verdict.model])
    return Report(now, tuple(verdicts))


def only_models(config: Config, names: Collection[str] | None) -> Config:
    """The config with just these models, or whole where none is named."""
    for name in names or ():
        if name not in config.models:
            near = difflib.get_close_matches(name, config.models, n=5, cutoff=0)
            raise ConfigError(f"--model: the config has no model {name!r}; it has {', '.join(near)}")
    return config.model_copy(update={"models": {name: config.models[name] for name in names}}) if names else config


def _served_histories(config: Config) -> Mapping[str, BaselineHistory]:
    """Which baselines a running exporter uses, where one has left its state. Nothing is written."""
    if not config.state_dir.exists():
        return {}
    from driftkeel.store.store import Store

    with closing(Store(config.state_dir, read_only=True)) as store:
        return store.baselines.all()
