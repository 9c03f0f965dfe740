"""One evaluation of every model, which calls no webhook and writes no state."""

import difflib
import time
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field

from driftkeel.baselines.history import BaselineHistory
from driftkeel.config.root import Config
from driftkeel.errors import ConfigError, DataError
from driftkeel.evaluate.discovery import Inventory, discovered
from driftkeel.evaluate.evaluator import Evaluator, Models
from driftkeel.evaluate.registry import ModelRegistry
from driftkeel.verdict.verdict import Verdict
from driftkeel.wording import listed

_GROUPS_AT_ONCE = 8


@dataclass(frozen=True)
class Report:
    """A verdict for each version of each model, in the config's order."""

    at: float
    verdicts: tuple[Verdict, ...]
    # The config with the models that were discovered, and those that nobody monitors.
    fleet: Inventory = field(repr=False, compare=False)

    @property
    def drifting(self) -> tuple[Verdict, ...]:
        return tuple(verdict for verdict in self.verdicts if verdict.drifting)

    @property
    def exit_code(self) -> int:
        """1 if a signal drifts, else 3 if one cannot be judged, else 0."""
        if self.drifting:
            return 1
        known = all(signal.known for verdict in self.verdicts for signal in verdict.signals.values())
        return 0 if known and not self.fleet.fault else 3

    def __iter__(self) -> Iterator[Verdict]:
        return iter(self.verdicts)

    def __len__(self) -> int:
        return len(self.verdicts)

    def _repr_html_(self) -> str:
        from driftkeel.verdict.as_html import verdicts_html

        return verdicts_html(self.verdicts, self.fleet.fault)


def check_config(config: Config, at: float | None, only: Collection[str] | None = None) -> Report:
    now = time.time() if at is None else at
    fleet = discovered(config, now)
    if fleet.fault and not set(only or ()) <= config.models.keys():
        raise DataError(fleet.fault)
    config = only_models(fleet.config, only)
    histories = _served_histories(config)

    def evaluate(evaluator: Evaluator, models: Models) -> list[Verdict]:
        with closing(evaluator):
            return evaluator.evaluate(models, {name: histories[name] for name in models if name in histories}, now)

    with ThreadPoolExecutor(_GROUPS_AT_ONCE) as pool:
        groups = ModelRegistry(config).groups
        results = list(pool.map(evaluate, groups, groups.values()))
    order = {name: position for position, name in enumerate(config.models)}
    verdicts = sorted((verdict for part in results for verdict in part), key=lambda verdict: order[verdict.model])
    return Report(now, tuple(verdicts), fleet)


def only_models(config: Config, names: Collection[str] | None) -> Config:
    """The config with just these models, or whole where none is named."""
    for name in names or ():
        if name not in config.models:
            near = difflib.get_close_matches(name, config.models, n=max(len(config.models), 1), cutoff=0)
            raise ConfigError(f"the config has no model {name!r}; it has {listed(near, most=5) if near else 'none'}")
    return config.model_copy(update={"models": {name: config.models[name] for name in names}}) if names else config


def _served_histories(config: Config) -> Mapping[str, BaselineHistory]:
    """Which baselines a running exporter uses, where one has left its state. Nothing is written."""
    if not (config.store or config.state_dir.exists()):
        return {}
    from driftkeel.store.store import Store

    with closing(Store.of(config, read_only=True)) as store:
        return store.baselines.all()
