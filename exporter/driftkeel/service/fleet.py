"""Keeps the exporter's models in step with its config, and with what is discovered in its sources."""

import logging
import math
from collections.abc import Callable
from functools import partial

from driftkeel.config.root import Config
from driftkeel.evaluate.discovery import Discovery, Inventory
from driftkeel.service.threads import Clock, Inbox
from driftkeel.wording import listed

log = logging.getLogger(__name__)


class FleetWatch:
    def __init__(self, config: Config, inbox: Inbox, clock: Clock, adopt: Callable[[Config], None]) -> None:
        self.fleet = Inventory(config)
        self._inbox, self._clock, self._adopt = inbox, clock, adopt
        self._discovery, self._due = Discovery(config), -math.inf
        self._running: set[int] = set()
        # False until the first search has ended.
        self.is_known = not config.discover

    def reconfigure(self, config: Config) -> Config:
        """The models that were discovered stay until the next search has ended, so that none loses its verdict."""
        if self._discovery.is_needed and id(self._discovery) not in self._running:
            self._inbox.in_background(self._discovery.close)
        earlier = self.fleet.config.models
        whole = config.with_models(name for name in earlier if name not in self._discovery.config.models)
        models = {
            name: model.with_copied_labels(earlier[name].labels if name in earlier else {})
            for name, model in whole.models.items()
        }
        self._discovery, self._due = Discovery(config), -math.inf
        self.fleet = Inventory(config.model_copy(update={"models": models}))
        self.is_known |= not config.discover
        return self.fleet.config

    def start_if_due(self) -> None:
        discovery = self._discovery
        if discovery.is_needed and id(discovery) not in self._running and self._clock.monotonic() >= self._due:
            self._running.add(id(discovery))
            self._due = self._clock.monotonic() + discovery.config.interval
            self._inbox.in_background(partial(discovery.find, self._clock.now()), partial(self._found, discovery))

    def _found(self, discovery: Discovery, fleet: Inventory) -> None:
        self._running.remove(id(discovery))
        if discovery is not self._discovery:
            self._inbox.in_background(discovery.close)
            return
        before = self.fleet
        # A search that fails right after a reload has found nothing yet, and says nothing about who has gone.
        if discovery.has_failed:
            fleet = Inventory(before.config, before.unmonitored, fleet.fault)
        self.fleet, self.is_known = fleet, True
        for problem in set(fleet.problems) - set(before.problems):
            log.warning("%s", problem)
        now, then = fleet.config.models, before.config.models
        for told, names in (("discovered", now.keys() - then.keys()), ("gone", then.keys() - now.keys())):
            if names:
                log.info("%s: %s", told, listed(sorted(map(repr, names)), most=10))
        if now != then:
            self._adopt(fleet.config)
