"""The state machine joined to the store: each step is on disk before it is answered or acted on."""

import bisect
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from driftkeel.config.retrain import Fleet, Retrain
from driftkeel.retrain import lifecycle
from driftkeel.retrain.gate import Situation
from driftkeel.retrain.lifecycle import Answer, Result
from driftkeel.store.errors import StoreError
from driftkeel.store.history import CLOCK_SLACK
from driftkeel.store.request import Request, Retrains, Stage
from driftkeel.store.store import Store
from driftkeel.verdict.result import Verdict

log = logging.getLogger(__name__)

# The record that pauses every model. No model can have this name.
FLEET = ""

R = TypeVar("R")


class Desk:
    def __init__(self, store: Store, fleet: Fleet) -> None:
        self.fleet = fleet
        self._store = store
        self._sends = 0
        self._send_times: tuple[object, list[float]] = None, []

    def __getitem__(self, model: str) -> Retrains:
        return self._store.retrains[model]

    def requests(self) -> list[Request]:
        """Newest first."""
        found = [request for retrains in self._store.retrains.all().values() for request in retrains.requests]
        return sorted(found, key=lambda request: request.opened_at)[::-1]

    def is_paused(self, model: str) -> bool:
        return self[model].paused or self[FLEET].paused

    def advance(self, model: str, policy: Retrain, verdicts: Sequence[Verdict], now: float) -> None:
        """Follow a model's new verdicts, or its new baseline."""
        self._step(model, lambda old: (lifecycle.advance(old, self._situation(model, policy, verdicts, now)), None))

    def notify(self, verdict: Verdict, policy: Retrain, now: float) -> Result:
        def step(retrains: Retrains) -> tuple[Retrains, Result]:
            situation = self._situation(verdict.model, policy, [verdict], now)
            return (
                lifecycle.notify(retrains, verdict, situation) if situation.verdicts else (retrains, Result.SUPERSEDED)
            )

        return self._step(verdict.model, step)

    def force(self, verdict: Verdict, now: float, *, again: bool) -> Request:
        return self._step(verdict.model, lambda retrains: lifecycle.force(retrains, verdict, now, again=again))

    def pause(self, model: str) -> None:
        self._step(model, lambda retrains: (replace(retrains, paused=True), None))

    def resume(self, model: str) -> None:
        self._step(model, lambda retrains: (lifecycle.resume(retrains), None))

    def report(self, request: Request, state: Stage, detail: str, now: float) -> Request:
        return self._change(request, lambda latest: lifecycle.reported(latest, state, detail, now))

    def begin_try(self, request: Request, now: float) -> bool:
        """Whether the request is still due. If so, it is now on disk as one that the target may have."""
        with self._store.transaction():
            retrains = self[request.model]
            latest = retrains.find(request.id)
            if latest is None or not lifecycle.is_due(latest, self.is_paused(request.model), now):
                return False
            self._store.retrains.put(request.model, retrains.with_request(lifecycle.tried(latest)))
            return True

    def end_try(self, request: Request, answer: Answer, now: float) -> Request:
        def change(latest: Request) -> Request:
            return lifecycle.answered(latest, answer, now)

        try:
            return self._change(request, change)
        except StoreError:
            # Forgetting the answer would send the request again.
            with self._store.lock:
                retrains = self[request.model]
                changed = change(retrains.find(request.id) or request)
                self._store.retrains.stage(request.model, retrains.with_request(changed))
            return changed

    def _change(self, request: Request, change: Callable[[Request], Request]) -> Request:
        def step(retrains: Retrains) -> tuple[Retrains, Request]:
            changed = change(retrains.find(request.id) or request)
            return retrains.with_request(changed), changed

        return self._step(request.model, step)

    def _step(self, model: str, step: Callable[[Retrains], tuple[Retrains, R]]) -> R:
        # Most steps change nothing, and those wait for no lock and no disk.
        before = self[model]
        after, result = step(before)
        if after == before:
            return result
        with self._store.lock:
            with self._store.transaction():
                before = self[model]
                after, result = step(before)
                self._store.retrains.put(model, after)
            self._sends += after.last_sent != before.last_sent
        _log_changes(before, after)
        return result

    def _situation(self, model: str, policy: Retrain, verdicts: Sequence[Verdict], now: float) -> Situation:
        in_force = frozenset(kept.stamp.identity for kept in self._store.baselines[model].in_force)
        return Situation(
            now=now,
            policy=policy,
            in_force=in_force or None,
            verdicts=tuple(verdict for verdict in verdicts if verdict.baseline_id in in_force),
            fleet_paused=self[FLEET].paused,
            fleet_full=self._others_retrained(model, now) >= self.fleet.max_retrains,
        )

    def _others_retrained(self, model: str, now: float) -> int:
        """How many other models have lately been retrained. A model's own pace is for its cooldown to set."""
        as_of, times = self._send_times
        if as_of != (latest := (self._store.loads, self._sends)):
            times = sorted(filter(None, (retrains.last_sent for retrains in self._store.retrains.all().values())))
            self._send_times = latest, times
        start, end, own = now - self.fleet.per, now + CLOCK_SLACK, self[model].last_sent
        return bisect.bisect(times, end) - bisect.bisect(times, start) - (own is not None and start < own <= end)


def _log_changes(before: Retrains, after: Retrains) -> None:
    for request in after.requests:
        earlier = before.find(request.id)
        if earlier and (earlier.state, earlier.hold, earlier.failures) == (
            request.state,
            request.hold,
            request.failures,
        ):
            continue
        # What a pipeline reports could hold anything, so it stays out of the log.
        detail = "" if request.state in (Stage.REJECTED, Stage.FAILED) else request.detail
        level = logging.WARNING if request.state is Stage.SENDING and request.failures else logging.INFO
        log.log(level, "%r: request %s is %s%s", request.model, request.id, request.state, detail and f": {detail}")
