"""The running exporter's state. One thread owns it: others post to its `inbox`, and read its `snapshot`."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from driftkeel import __version__
from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.history import BaselineHistory
from driftkeel.config.retrain import Retrain
from driftkeel.config.root import Config
from driftkeel.metrics.exposition import Rendered, render
from driftkeel.metrics.metric import Sample
from driftkeel.retrain.lifecycle import Result
from driftkeel.retrain.requests import FLEET, Requests, awaits_operator
from driftkeel.service import metrics
from driftkeel.service.alerts import AlertLabels, check_alert
from driftkeel.service.baselines import BaselineChanges, forget_departed
from driftkeel.service.evaluations import Evaluations
from driftkeel.service.fleet import FleetWatch
from driftkeel.service.latest_verdicts import LatestVerdicts
from driftkeel.service.sender import Sender
from driftkeel.service.snapshot import Snapshot
from driftkeel.service.threads import Clock, Inbox
from driftkeel.store.errors import StoreError, Taken
from driftkeel.store.migration import require_migrated
from driftkeel.store.request import Request
from driftkeel.store.shard import Shard
from driftkeel.store.store import Store
from driftkeel.verdict.metrics import verdict_samples
from driftkeel.verdict.verdict import Verdict

T = TypeVar("T")

# One hung source must not keep the whole process from being ready.
LONGEST_START = 15.0
TICK = 0.25
CHECK_EVERY = 2.0
FORGET_EVERY = 3600.0


class Exporter:
    snapshot: Snapshot

    def __init__(
        self, config: Config, shard: Shard, inbox: Inbox, clock: Clock, stale_after: float | None = None
    ) -> None:
        self.inbox, self.clock, self._shard, self._stale_after = inbox, clock, shard, stale_after
        self._store = Store.of(config, shard)
        require_migrated(config, self._store)
        try:
            self._store.check()
        except StoreError as error:
            # A full disk may come right, and what is stored has been read.
            if isinstance(error, Taken) or config.store:
                raise
        self.requests = Requests(self._store, config.fleet)
        self._sender = Sender(self.requests, inbox, clock)
        self._latest: dict[str, LatestVerdicts] = {}
        self._alerts = Counter[Result]()
        self._config_fault: str | None = None
        # Each model's series, with the process's own under FLEET, and the models whose series are out of date.
        self._parts: dict[str, Rendered] = {}
        self._outdated: set[str] = set()
        self._shown: tuple[object, ...] = ()
        self._started = self._stepped = clock.monotonic()
        self._periodic = dict.fromkeys((self._tick, self._store.check, self._forget_departed), self._started)
        self._changes = BaselineChanges(self._store, lambda model: {one.version for one in self._verdicts(model)})
        self._watch = FleetWatch(config, inbox, clock, self._take_models)
        self._evaluations = Evaluations(self._adopt(config), self._changes, inbox, clock, self._publish)
        self._awaited = set(self._latest)
        self._stopping = False
        self._show()

    def run(self) -> None:
        """Until `stop`, and then until the deliveries under way have their answers."""
        while not self._stopping or self._sender.in_flight:
            self.step()
            self.inbox.run_tasks(min(self._evaluations.scheduler.wait(), TICK))
        with contextlib.suppress(StoreError):
            self._store.save()

    def step(self) -> None:
        """Start what is due, and show what has changed."""
        self._stepped = now = self.clock.monotonic()
        for (task, last), every in zip(self._periodic.items(), (TICK, CHECK_EVERY, FORGET_EVERY), strict=True):
            if now - last >= every:
                self._periodic[task] = now
                with contextlib.suppress(StoreError):
                    task()
        self._show()
        if not self._stopping:
            self._watch.start_if_due()
            self._evaluations.start_due()
            if not self._store.fault:
                self._sender.dispatch(self._destination)

    @property
    def is_responsive(self) -> bool:
        """For any thread. A stuck owner withdraws no scores, so its last snapshot must not be served for ever."""
        return self.clock.monotonic() - self._stepped < max(self._lifetime, 30.0)

    def call(self, change: Callable[[], T]) -> T:
        """From another thread: have the owner make a change, which is in the snapshot by the time this returns."""

        def shown() -> T:
            try:
                self._store.catch_up()
                return change()
            finally:
                self._show()

        return self.inbox.call(shown)

    def stop(self) -> None:
        self._stopping = True

    def reconfigure(self, config: Config | None) -> None:
        """None says that a changed config was refused."""
        self._config_fault = (
            None if config else "The changed config was refused, and the old one stays in force. See the log."
        )
        if config:
            stuck = [model for model, latest in self._latest.items() if latest.is_stale]
            self._evaluations.reload(self._adopt(self._watch.reconfigure(config)), stuck)
            self._awaited &= self._latest.keys()

    def act_on(self, alerts: Sequence[AlertLabels]) -> list[Result]:
        """A result for each firing alert, once all that they have started is on disk."""
        self._show()
        checked = [check_alert(labels, self.snapshot) for labels in alerts]
        try:
            taken = iter(self.requests.notify((one for one in checked if isinstance(one, tuple)), self.clock.now()))
        except StoreError:
            taken = iter([Result.UNAVAILABLE] * len(checked))
        results = [one if isinstance(one, Result) else next(taken) for one in checked]
        self._alerts.update(results)
        return results

    def change_baseline(self, model: str, baseline: Baseline | None, version: str | None) -> BaselineHistory:
        """Put a baseline in the place of a version's, or without one, undo the change that brought that version."""
        changes, now = self._changes, self.clock.now()
        history = changes.push(model, baseline, version, now) if baseline else changes.roll_back(model, version, now)
        if model in self._latest:
            self._advance([model])
            self._evaluations.run_soon(model)
            self._outdated.add(model)
        return history

    def _take_models(self, config: Config) -> None:
        """After models have come or gone, or their labels have changed."""
        self._evaluations.configure(self._adopt(config))
        unjudged = {name for name, latest in self._latest.items() if not latest.verdicts}
        self._awaited = self._awaited & unjudged if self.snapshot.ready else unjudged

    def _adopt(self, config: Config) -> Config:
        """Take a config up, and return this shard's part of it. Models that stay keep their verdicts."""
        models = {name: model for name, model in config.models.items() if self._shard.owns(name)}
        self._config, self.requests.fleet = config, config.fleet
        self._lifetime = config.interval + (self._stale_after or max(4 * config.interval, 30.0))
        self._latest = {
            name: self._latest.get(name) or LatestVerdicts(name, self.clock, self._lifetime) for name in models
        }
        self._parts = {name: part for name, part in self._parts.items() if name in models}
        self._outdated = {FLEET, *models}
        self._changes.keep_only(models)
        self._forget_departed()
        return config.model_copy(update={"models": models})

    def _publish(self, verdicts: Mapping[str, Sequence[Verdict]], duration: float) -> None:
        # A verdict must not be seen before the baseline that it is about would survive a crash.
        if not self._store.fault:
            with contextlib.suppress(StoreError):
                self._store.save()
        for model, own in verdicts.items():
            self._latest[model].replace(own, duration, self._lifetime)
        self._advance(verdicts)
        self._outdated.update(verdicts)
        self._awaited.difference_update(verdicts)

    def _verdicts(self, model: str) -> Sequence[Verdict]:
        return self._latest[model].verdicts if model in self._latest else ()

    def _advance(self, models: Iterable[str]) -> None:
        judged = [
            (name, policy, self._latest[name].verdicts)
            for name in models
            if (policy := self._config.models[name].retrain)
        ]
        if not self._store.fault:
            with contextlib.suppress(StoreError):
                self.requests.advance(judged, self.clock.now())

    def _tick(self) -> None:
        models = self._config.models
        self._outdated.update(name for name, own in self._latest.items() if own.withdraw_if_overdue(models[name]))
        self._store.catch_up()

    def _forget_departed(self) -> None:
        if self._watch.is_known and not self._watch.fleet.fault:
            forget_departed(self._store, self._shard, self._latest, self.clock.now())

    def _destination(self, request: Request) -> Retrain | None:
        """None while its baseline may have been replaced, as during a restart, or has been."""
        if request.model not in self._latest or not (
            request.model in self._evaluations.readable or self.snapshot.ready
        ):
            return None
        in_force = self._store.baselines[request.model].identities
        in_force |= {verdict.baseline_id for verdict in self._verdicts(request.model) if verdict.replaced}
        return self._config.models[request.model].retrain if request.baseline in in_force or not in_force else None

    def _follow_operator(self) -> None:
        """A pause or a resume takes effect now, and not with the next evaluation."""
        if self._shown and self._shown[0] != self._store.retrains.revision:
            before, after = self.snapshot.retrains, self._store.retrains.all()
            judged = filter(self._verdicts, self._latest)
            self._advance(name for name in judged if awaits_operator(name, before) != awaits_operator(name, after))

    def _show(self) -> None:
        self._follow_operator()
        store = self._store
        ready = (self._watch.is_known and not self._awaited) or self.clock.monotonic() - self._started > LONGEST_START
        problems = tuple(filter(None, (self._config_fault, store.fault, *self._watch.fleet.problems)))
        facts = store.retrains.revision, store.baselines.revision, ready, problems, self._alerts.total()
        if facts == self._shown and not self._outdated:
            return
        retrains = store.retrains.all()
        if retrains != (before := self.snapshot.retrains if self._shown else {}):
            self._sender.reload_pending()
            changed = {name for name in (FLEET, *self._latest) if retrains.get(name) != before.get(name)}
            self._outdated.update(self._latest if FLEET in changed else changed)
        for name in self._outdated | {FLEET}:
            samples = self._own_samples() if name == FLEET else self._model_samples(name)
            self._parts[name] = render(samples, self._parts.get(name))
        self._shown, self._outdated = facts, set()
        self.snapshot = Snapshot(
            config=self._config,
            shard=self._shard,
            verdicts={name: latest.verdicts for name, latest in self._latest.items()},
            baselines=store.baselines.all(),
            retrains=retrains,
            problems=problems,
            ready=ready,
            parts=list(self._parts.values()),
        )

    def _model_samples(self, name: str) -> Iterator[Sample]:
        model, latest = self._config.models[name], self._latest[name]
        for verdict in latest.verdicts:
            yield from verdict_samples(verdict, model, self._shard.labels)
        yield from latest.timing_samples()
        yield from metrics.history_samples(
            name, self._store.baselines[name], self._evaluations.readable.get(name, True)
        )
        if model.retrain:
            yield from metrics.retrain_samples(
                name, latest.verdicts, self.requests[name], self.requests.is_paused(name)
            )

    def _own_samples(self) -> Iterator[Sample]:
        yield metrics.BUILD, {"release": __version__}, 1
        yield metrics.MODELS, {}, len(self._latest)
        yield metrics.SHARDS, self._shard.labels, self._shard.count
        yield metrics.INTERVAL, {}, self._config.interval
        yield metrics.RELOAD_OK, {}, self._config_fault is None
        yield metrics.UNMONITORED, {}, len(self._watch.fleet.unmonitored)
        if self._config.discover:
            yield metrics.DISCOVERY_OK, {}, self._watch.is_known and self._watch.fleet.fault is None
        yield metrics.STORE_OK, {}, self._store.fault is None
        for result in Result:
            yield metrics.ALERTS, {"result": result}, self._alerts[result]
