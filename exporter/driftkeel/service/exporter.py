"""The exporter's parts, joined: evaluations feed the metrics and the retrain requests."""

import contextlib
import logging
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial

from driftkeel import __version__
from driftkeel.config.retrain import Retrain
from driftkeel.config.root import Config
from driftkeel.errors import ConfigError
from driftkeel.evaluate.evaluator import Evaluator, Group
from driftkeel.metrics.exposition import render
from driftkeel.metrics.metric import Sample
from driftkeel.retrain.lifecycle import Result
from driftkeel.retrain.requests import Requests
from driftkeel.service import metrics as names
from driftkeel.service.baselines import SETTLING_SECONDS, BaselineKeeper, forget_departed
from driftkeel.service.latest_verdicts import LatestVerdicts
from driftkeel.service.metrics import history_samples, retrain_samples
from driftkeel.service.rollback import RollbackWatch
from driftkeel.service.scheduler import Scheduler
from driftkeel.store.errors import StoreError, Taken
from driftkeel.store.request import Request
from driftkeel.store.shard import Shard
from driftkeel.store.store import Store
from driftkeel.verdict.verdict import Verdict

log = logging.getLogger(__name__)

# One hung source must not keep the whole process from being ready.
LONGEST_START = 15.0


class Exporter:
    def __init__(self, config: Config, shard: Shard, stale_after: float | None = None) -> None:
        self.shard = shard
        self.store = Store(config.state_dir, shard)
        try:
            self.store.check()
        except Taken:
            raise
        except StoreError:
            pass
        self.requests = Requests(self.store, config.fleet)
        self.latest = LatestVerdicts({"shard": str(shard.index)} if shard.count > 1 else {})
        # Set when there may be something new to save, show or deliver.
        self.work_pending = threading.Event()
        self.config_fault: str | None = None
        self._stale_after = stale_after
        self._started = time.monotonic()
        self._alerts = Counter[Result]()
        self._shown: dict[str, object] = {}
        self._lock = threading.RLock()
        self._install(config)
        self._awaited = set(self.config.models)

    @property
    def ready(self) -> bool:
        return time.monotonic() - self._started > LONGEST_START or not self._awaited

    def start(self) -> None:
        self.scheduler.thread.start()

    def reconfigure(self, config: Config) -> None:
        if config.state_dir != self.config.state_dir:
            raise ConfigError("state_dir cannot change while running; restart for that")
        # Starting afresh costs the readers' caches. But it is the way out of an evaluation that never ends,
        # and nothing else has a baseline in a database read again.
        in_database = any(source.sql for model in self.config.models.values() for source in model.baseline)
        if config == self.whole_config and not self.latest.has_stale and not in_database:
            self.scheduler.run_soon()
            return
        keeper, scheduler = self.baselines, self.scheduler
        self._install(config)
        keeper.retired = True
        scheduler.stop()
        self.start()

    def target_of(self, model: str) -> Retrain | None:
        settings = self.config.models.get(model)
        return settings.retrain if settings else None

    def destination(self, request: Request) -> Retrain | None:
        """None while its baseline may have been replaced, as during a restart, or has been."""
        if not (self.baselines.has_read(request.model) or self.ready):
            return None
        in_force = self.store.baselines[request.model].identities
        return self.target_of(request.model) if request.baseline in in_force or not in_force else None

    def verdicts(self) -> list[Verdict]:
        return [verdict for model in self.config.models for verdict in self.latest.verdicts(model)]

    def follow_new_baseline(self, model: str) -> None:
        self._advance([model])
        self.scheduler.run_soon(model)
        self.show([model])

    def count_alerts(self, results: Iterable[Result]) -> None:
        with self._lock:
            self._alerts.update(results)

    def show(self, models: Iterable[str] = ()) -> None:
        """Bring the process's own series up to date, and those on these models' requests and baselines."""
        with self._lock:
            self.latest.show("process", None, render(self._own_samples()))
            for model in models:
                self._show_model(model)

    def _install(self, whole: Config) -> None:
        models = {name: model for name, model in whole.models.items() if self.shard.owns(name)}
        config = whole.model_copy(update={"models": models})
        keeper = BaselineKeeper(self.store, models)
        watch = RollbackWatch(self.store, keeper)
        groups = Evaluator(config, watch.resolve).groups
        with self._lock:
            self.whole_config, self.config, self.baselines, self.requests.fleet = whole, config, keeper, config.fleet
            self.scheduler = Scheduler(groups, config.interval, partial(self._evaluate, keeper, watch))
            patience = self._stale_after or max(4 * config.interval, 30.0)
            self.latest.configure(models, config.interval + patience)
            self._shown.clear()
        forget_departed(self.store, self.shard, models, time.time())
        self.show(models)

    def _evaluate(self, keeper: BaselineKeeper, watch: RollbackWatch, group: Group) -> None:
        started = time.monotonic()
        verdicts: dict[str, list[Verdict]] = {}
        for verdict in group.evaluate(time.time()):
            verdicts.setdefault(verdict.model, []).append(keeper.annotated(verdict))
        if keeper.retired:
            return
        for model in group.models:
            if watch.is_looking(model):
                watch.conclude(model, verdicts.pop(model), time.time())
            else:
                watch.count(model, verdicts[model])
            if model not in verdicts or watch.is_looking(model) or keeper.is_settling(model):
                self.scheduler.run_soon(model, SETTLING_SECONDS)
        self._publish(verdicts, time.monotonic() - started)

    def _publish(self, verdicts: dict[str, list[Verdict]], duration: float) -> None:
        # A verdict must not be seen before the baseline that it is about would survive a crash.
        if not self.store.fault:
            with contextlib.suppress(StoreError):
                self.store.save()
        for model, own in verdicts.items():
            _log_changes(self.latest.verdicts(model), own)
        self.latest.publish(verdicts, duration, time.time())
        self._advance(verdicts)
        self.show(verdicts)
        self._awaited.difference_update(verdicts)

    def _advance(self, models: Iterable[str]) -> None:
        revision = self.store.retrains.revision
        news = [(model, policy, self.latest.verdicts(model)) for model in models if (policy := self.target_of(model))]
        if not self.store.fault:
            with contextlib.suppress(StoreError):
                self.requests.advance(news, time.time())
        if self.store.retrains.revision != revision:
            self.work_pending.set()

    def _show_model(self, model: str) -> None:
        verdicts, history, retrains = self.latest.verdicts(model), self.store.baselines[model], self.requests[model]
        readable, paused = not self.baselines.unreadable(model), self.requests.is_paused(model)
        facts = [(v.version, v.baseline_id) for v in verdicts], history, retrains, readable, paused
        if model in self.config.models and self._shown.get(model) != facts:
            self._shown[model] = facts
            requests = retrain_samples(model, verdicts, retrains, paused) if self.target_of(model) else ()
            self.latest.show("retrains", model, render([*history_samples(model, history, readable), *requests]))

    def _own_samples(self) -> Iterator[Sample]:
        yield names.BUILD, {"release": __version__}, 1
        yield names.MODELS, {}, len(self.config.models)
        yield names.SHARDS, {"shard": str(self.shard.index)} if self.shard.count > 1 else {}, self.shard.count
        yield names.INTERVAL, {}, self.config.interval
        yield names.RELOAD_OK, {}, self.config_fault is None
        yield names.STORE_OK, {}, self.store.fault is None
        for result in Result:
            yield names.ALERTS, {"result": result}, self._alerts[result]


def _log_changes(earlier: Iterable[Verdict], verdicts: Iterable[Verdict]) -> None:
    def states(verdict: Verdict) -> tuple[object, ...]:
        return verdict.version, *((signal.state, signal.reason) for signal in verdict.signals.values())

    known = set(map(states, earlier))
    for verdict in verdicts:
        if states(verdict) not in known:
            told = (f"{name} {s.state}" + ("" if s.known else f" ({s.detail})") for name, s in verdict.signals.items())
            log.info("%r %r: %s", verdict.model, verdict.version, ", ".join(told))
