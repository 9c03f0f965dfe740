"""Finds the models that a shared metric or log holds, and the labels that their series carry."""

from collections.abc import Hashable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from driftkeel import limits
from driftkeel.config.model import Model
from driftkeel.config.root import Config
from driftkeel.errors import describe
from driftkeel.summaries.tally import Counts
from driftkeel.summaries.window import DAY, WEEK, Window
from driftkeel.wording import listed

if TYPE_CHECKING:
    from driftkeel.tables.open_tables import OpenTables

# Each model's labels, by its name.
Found = Mapping[str, Mapping[str, str]]

_LONGEST_NAME = 200
# In parts of the window: how often all of it is searched, and how much of it in between.
_WHOLE_SEARCH, _LATELY = 1 / 28, 1 / 168
# A model that has scored once may do so monthly. Two such batches are looked for.
_BATCH_PAUSE = 5 * WEEK


@dataclass(frozen=True)
class Inventory:
    # With an entry for each model that was found.
    config: Config
    # Models that have predictions, and are not monitored.
    unmonitored: tuple[str, ...] = ()
    # Why the search failed. The models that were found before stay.
    fault: str | None = None

    @property
    def problems(self) -> tuple[str, ...]:
        names, problems = listed([repr(name[:40]) for name in self.unmonitored]), [self.fault]
        if self.unmonitored:
            mend = "they are past the limits" if self.config.discover else "list them, or set discover: true"
            problems.append(f"The source has models that are not monitored: {names}; {mend}.")
        return tuple(filter(None, problems))


@dataclass
class _Search:
    searched_at: float = -np.inf
    found: Found = field(default_factory=dict)


class Discovery(ExitStack):
    """One thread at a time."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        shared = [
            model
            for model in config.models.values()
            if not model.logs_rows and (model.model_column or model.labels_from)
        ]
        self._sources = {_key(model): model for model in (*shared, *filter(None, [config.discovered]))}
        self._searches = {key: _Search() for key in self._sources}
        self._monitored: list[str] = []
        self.has_failed = False

    @property
    def is_needed(self) -> bool:
        return bool(self._sources)

    def find(self, now: float, since: float | None = None) -> Inventory:
        """The models that are there `now`, or that were at any time `since`. Never raises."""
        faults = []
        for key, model in self._sources.items():
            try:
                self._search(self._searches[key], model, now, since)
            except Exception as error:  # noqa: BLE001
                # A listed model's own verdict tells of a source that is down.
                faults += [f"Models cannot be discovered: {describe(error)}."] * (model is self.config.discovered)
        self.has_failed = bool(faults)
        config, everyone = self.config, {name for one in self._searches.values() for name in one.found if name}
        if config.discovered:
            found = self._searches[_key(config.discovered)].found.keys() - config.models.keys()
            fit = sorted(name for name in found if 0 < len(name) <= _LONGEST_NAME and name.isprintable())
            # At the limit, those that are monitored stay so.
            kept = dict.fromkeys([*(name for name in self._monitored if name in found), *fit])
            self._monitored = sorted(list(kept)[: limits.MODELS - len(config.models)])
            config = config.with_models(self._monitored)
        if not (config.models or faults):
            faults.append("No model has been discovered: the source under defaults has no recent predictions.")
        models = {name: self._labeled(name, model) for name, model in config.models.items()}
        return Inventory(
            config.model_copy(update={"models": models}),
            tuple(sorted(everyone - models.keys())),
            next(iter(faults), None),
        )

    def _labeled(self, name: str, model: Model) -> Model:
        if not model.labels_from:
            return model
        labels = self._searches[_key(model)].found.get(name if model.model_column else "", {})
        return model.with_copied_labels(labels)

    def _search(self, search: _Search, model: Model, now: float, since: float | None) -> None:
        is_whole = not 0 <= now - search.searched_at < _WHOLE_SEARCH * model.window
        lately = max(_LATELY * model.window, 2 * self.config.interval) + model.delivery_delay
        length = model.window + (model.delay if since is None else now - since) if is_whole else lately
        if model.logs_rows:
            from driftkeel.sources.rows.inventory import models_in as in_rows

            batches = is_whole and "window" not in model.model_fields_set
            days = in_rows(self._tables, model, Window(max(now - length - 2 * _BATCH_PAUSE * batches, 0), now, DAY))
            found: Found = {name: {} for name in (_still_due(days, now - length) if batches else days.by_name())}
        else:
            from driftkeel.sources.prometheus.inventory import models_in as in_series

            assert self.config.prometheus is not None
            found = in_series(self.config.prometheus, model, model.labels_from, now, length)
        search.found = found if is_whole else {**search.found, **found}
        search.searched_at = now if is_whole else search.searched_at

    @cached_property
    def _tables(self) -> "OpenTables":
        from driftkeel.tables.open_tables import OpenTables

        return self.enter_context(OpenTables(self.config.folder))


def discovered(config: Config, now: float, since: float | None = None) -> Inventory:
    with Discovery(config) as discovery:
        return discovery.find(now, since) if discovery.is_needed else Inventory(config)


def _key(model: Model) -> Hashable:
    return repr(model.predictions), model.model_column, model.labels_from, model.window


def _still_due(days: Counts, start: float) -> list[str]:
    """The models that have predicted since `start`, or whose longest pause between days would reach it."""
    due = []
    for cell, name in enumerate(days.names):
        ends = (days.buckets[days.cells == cell] + 1) * DAY
        pause = np.diff(ends).max() - DAY if ends.size > 1 else _BATCH_PAUSE - WEEK
        due += [name] * bool(ends[-1] + pause > start)
    return due
