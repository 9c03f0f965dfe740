"""Delivers the requests that are due. Each try is on disk before it begins."""

import contextlib
from collections.abc import Callable
from functools import partial

from driftkeel.config.retrain import Retrain
from driftkeel.retrain.delivery import deliver
from driftkeel.retrain.lifecycle import Answer, is_due
from driftkeel.retrain.requests import Requests
from driftkeel.service.threads import Clock, Inbox
from driftkeel.store.errors import StoreError
from driftkeel.store.request import Request, Stage

MOST_AT_ONCE = 64


class Sender:
    def __init__(self, requests: Requests, inbox: Inbox, clock: Clock) -> None:
        self.in_flight: set[str] = set()
        self._requests, self._inbox, self._clock = requests, inbox, clock
        self._waiting: list[Request] = []

    def reload_pending(self) -> None:
        """Call it when the stored requests have changed."""
        self._waiting = [request for request in self._requests.newest_first()[::-1] if request.state is Stage.SENDING]

    def dispatch(self, destination: Callable[[Request], Retrain | None]) -> None:
        """Start what is due. A request that has no destination for now is passed over."""
        with contextlib.suppress(StoreError):
            for request in self._waiting:
                now, target = self._clock.now(), destination(request)
                if not target or request.id in self.in_flight or len(self.in_flight) >= MOST_AT_ONCE:
                    continue
                is_free = not self._requests.is_being_sent(request)
                if (
                    is_free
                    and is_due(request, self._requests.is_paused(request.model), now)
                    and self._requests.begin_try(request, now)
                ):
                    self.in_flight.add(request.id)
                    self._inbox.in_background(partial(deliver, request, target, now), partial(self._answered, request))

    def _answered(self, request: Request, answer: Answer) -> None:
        self.in_flight.remove(request.id)
        self._requests.end_try(request, answer, self._clock.now())
