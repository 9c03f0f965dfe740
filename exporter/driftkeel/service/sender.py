"""Delivers the requests that are due, each on a thread of its own, so that a hung target holds up no other."""

import contextlib
import threading
import time
from collections.abc import Callable

from driftkeel.config.retrain import Retrain
from driftkeel.retrain.delivery import deliver
from driftkeel.retrain.lifecycle import is_due
from driftkeel.retrain.requests import Requests
from driftkeel.store.errors import StoreError
from driftkeel.store.request import Request, Stage

MOST_AT_ONCE = 64


class Sender:
    def __init__(self, requests: Requests, on_answer: Callable[[], None]) -> None:
        self._requests = requests
        self._on_answer = on_answer
        self._waiting: list[Request] = []
        self._threads: dict[str, threading.Thread] = {}

    def reload_pending(self) -> None:
        """Call it when the stored requests have changed."""
        self._waiting = [
            request for request in reversed(self._requests.newest_first()) if request.state is Stage.SENDING
        ]

    def dispatch(self, destination: Callable[[Request], Retrain | None]) -> None:
        """Start what is due. A request that has no destination for now is passed over."""
        self._threads = {key: thread for key, thread in self._threads.items() if thread.is_alive()}
        for request in self._waiting:
            target = destination(request)
            if not target or request.id in self._threads or len(self._threads) >= MOST_AT_ONCE:
                continue
            if is_due(request, self._requests.is_paused(request.model), time.time()):
                thread = threading.Thread(target=self._try, args=(request, target), name="delivery", daemon=True)
                thread.start()
                self._threads[request.id] = thread

    def finish(self, deadline: float) -> None:
        """Let the tries under way record their answers, until a time on the monotonic clock."""
        for thread in list(self._threads.values()):
            thread.join(max(0.0, deadline - time.monotonic()))

    def _try(self, request: Request, target: Retrain) -> None:
        with contextlib.suppress(StoreError):
            try_delivery(self._requests, request, target)
            self._on_answer()


def try_delivery(requests: Requests, request: Request, target: Retrain) -> None:
    if requests.begin_try(request, time.time()):
        answer = deliver(request, target, time.time())
        requests.end_try(request, answer, time.time())
