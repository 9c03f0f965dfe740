"""The state machine joined to the store: each step is on disk before it is answered or acted on."""

import bisect
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TypeVar

from driftkeel.baselines.history import CLOCK_SLACK, BaselineHistory
from driftkeel.config.retrain import Fleet, Retrain
from driftkeel.retrain import lifecycle
from driftkeel.retrain.gate import Situation, is_looping
from driftkeel.retrain.lifecycle import Answer, Result
from driftkeel.store.errors import StoreError
from driftkeel.store.request import Request, Retrains, Stage
from driftkeel.store.store import Store
from driftkeel.verdict.verdict import Verdict

log = logging.getLogger(__name__)

# The record that pauses every model. No model can have this name.
FLEET = ""

R = TypeVar("R")
# From a model's requests, and the sorted times at which all models last sent one, to its new requests and a result.
Step = Callable[[Retrains, list[float]], tuple[Retrains, R]]


class Requests:
    def __init__(self, store: Store, fleet: Fleet) -> None:
        self.fleet = fleet
        self._store = store
        self._cached_sends: tuple[int, list[float]] = -1, []

    def __getitem__(self, model: str) -> Retrains:
        return self._store.retrains[model]

    def newest_first(self) -> list[Request]:
        return newest_first(self._store.retrains.all())

    def is_paused(self, model: str) -> bool:
        return self[model].paused or self[FLEET].paused

    def advance(self, judged: Iterable[tuple[str, Retrain, Sequence[Verdict]]], now: float) -> None:
        """Follow models' new verdicts, or their new baselines."""

        def step(model: str, policy: Retrain, verdicts: Sequence[Verdict]) -> Step[None]:
            return lambda old, sends: (
                lifecycle.advance(old, self._situation(model, policy, verdicts, now, old, sends)),
                None,
            )

        self._take([(model, step(model, policy, verdicts)) for model, policy, verdicts in judged])

    def notify(self, alerted: Iterable[tuple[Verdict, Retrain]], now: float) -> list[Result]:
        def step(verdict: Verdict, policy: Retrain, old: Retrains, sends: list[float]) -> tuple[Retrains, Result]:
            situation = self._situation(verdict.model, policy, [verdict], now, old, sends)
            return lifecycle.notify(old, verdict, situation)

        return self._take([(verdict.model, partial(step, verdict, policy)) for verdict, policy in alerted])

    def force(self, verdict: Verdict, now: float, *, again: bool) -> Request:
        return self._take([(verdict.model, lambda old, _: lifecycle.force(old, verdict, now, again=again))])[0]

    def pause(self, model: str, now: float) -> None:
        self._take([(model, lambda old, _: (lifecycle.pause(old, now), None))])

    def resume(self, model: str) -> None:
        self._take([(model, lambda old, _: (lifecycle.resume(old), None))])

    def report(self, request: Request, state: Stage, detail: str, now: float) -> Request:
        return self._change(request, lambda latest: lifecycle.reported(latest, state, detail, now))

    def is_being_sent(self, request: Request) -> bool:
        """By another process, which is alive."""
        return request.in_flight and request.sender in self._store.others

    def begin_try(self, request: Request, now: float) -> bool:
        """Whether the request is still due. If so, it is now on disk as one that the target may have."""
        with self._store.transaction():
            retrains = self[request.model]
            latest = retrains.find(request.id)
            if latest is None or not lifecycle.is_due(latest, self.is_paused(request.model), now):
                return False
            if self.is_being_sent(latest):
                return False
            self._store.retrains.put(request.model, retrains.with_request(lifecycle.tried(latest, self._store.process)))
            return True

    def end_try(self, request: Request, answer: Answer, now: float) -> None:
        def step(retrains: Retrains, _sends: Sequence[float] = ()) -> tuple[Retrains, None]:
            latest = retrains.find(request.id) or request
            # Another process that took this one for dead has its own try under way, unless this one got through.
            is_own = latest.in_flight and latest.sender == self._store.process
            return retrains.with_request(
                lifecycle.answered(latest, answer, now) if is_own or answer.accepted else latest
            ), None

        try:
            self._take([(request.model, step)])
        except StoreError:
            # Forgetting the answer would send the request again.
            self._store.retrains.stage(request.model, lambda retrains: step(retrains)[0])

    def _change(self, request: Request, change: Callable[[Request], Request]) -> Request:
        def step(retrains: Retrains, _sends: list[float]) -> tuple[Retrains, Request]:
            changed = change(retrains.find(request.id) or request)
            return retrains.with_request(changed), changed

        return self._take([(request.model, step)])[0]

    def _take(self, steps: Sequence[tuple[str, Step[R]]]) -> list[R]:
        """All in one transaction, since one broken feed can move a thousand models at once."""
        # Most steps change nothing, and those wait for no disk.
        changed, results = self._dry_run(steps)
        if not changed:
            return results
        with self._store.transaction():
            changed, results = self._dry_run(steps)
            before = {model: self[model] for model in changed}
            for model, retrains in changed.items():
                self._store.retrains.put(model, retrains)
        for model, retrains in changed.items():
            _log_changes(before[model], retrains)
        return results

    def _dry_run(self, steps: Sequence[tuple[str, Step[R]]]) -> tuple[dict[str, Retrains], list[R]]:
        changed: dict[str, Retrains] = {}
        results, sends = [], self._sends()
        for model, step in steps:
            before = changed.get(model, self[model])
            after, result = step(before, sends)
            results.append(result)
            if after != before:
                changed[model] = after
                if after.last_sent != before.last_sent:
                    sends = _send_times(self._store.retrains.all() | changed)
        return changed, results

    def _sends(self) -> list[float]:
        (as_of, times), revision = self._cached_sends, self._store.retrains.revision
        if as_of != revision:
            times = _send_times(self._store.retrains.all())
            self._cached_sends = revision, times
        return times

    def _situation(
        self, model: str, policy: Retrain, verdicts: Sequence[Verdict], now: float, own: Retrains, sends: list[float]
    ) -> Situation:
        history = self._store.baselines[model]
        start, end = now - self.fleet.per, now + CLOCK_SLACK
        # A model's own pace is for its cooldown to set.
        others = bisect.bisect(sends, end) - bisect.bisect(sends, start) - (start < (own.last_sent or start) <= end)
        return Situation(
            now=now,
            policy=policy,
            in_force=_in_force(history, verdicts, own) if history.in_force else None,
            verdicts=tuple(verdicts) if history.in_force else (),
            fleet_paused=self[FLEET].paused,
            fleet_full=others >= self.fleet.max_retrains,
        )


def _in_force(history: BaselineHistory, verdicts: Sequence[Verdict], retrains: Retrains) -> frozenset[str]:
    """The baselines that may have a request: those of the versions that serve, unless their retrain is already done."""
    judged = frozenset(verdict.baseline_id for verdict in verdicts if not verdict.replaced)
    changed_at = max(record.changed_at or 0.0 for record in history.in_force)

    def is_done(request: Request | None) -> bool:
        answered = request and (request.is_open or (request.state is Stage.PROMOTED and not request.calmed))
        return bool(request and answered and request.opened_at <= changed_at)

    serving = {v.baseline_id for v in verdicts if v.replaced and not is_done(retrains.latest(v.baseline_id))}
    # Verdicts from before the last change say nothing about which versions serve now.
    return (judged if verdicts and judged <= history.identities else history.identities) | serving


def pauses_on(model: str, records: Mapping[str, Retrains]) -> list[Retrains]:
    """Its own record and that of all models, where they are paused."""
    return [records[name] for name in (model, FLEET) if name in records and records[name].paused]


def awaits_operator(model: str, records: Mapping[str, Retrains]) -> tuple[bool, bool]:
    """Whether it is paused, and whether it is stopped after a loop."""
    return bool(pauses_on(model, records)), model in records and is_looping(records[model])


def newest_first(records: Mapping[str, Retrains]) -> list[Request]:
    stored = [request for retrains in records.values() for request in retrains.requests]
    return sorted(stored, key=lambda request: request.opened_at)[::-1]


def _send_times(records: Mapping[str, Retrains]) -> list[float]:
    return sorted(filter(None, (retrains.last_sent for retrains in records.values())))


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
