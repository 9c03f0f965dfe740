"""How work leaves the owning thread, and how results and other threads' wishes reach it."""

import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

from driftkeel.errors import DriftkeelError

T = TypeVar("T")

LONGEST_CALL = 30.0


class Unresponsive(DriftkeelError):
    def __str__(self) -> str:
        return "the exporter is stuck, perhaps on its state folder"


class Clock:
    """A test gives its own."""

    def now(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()

    def cpu(self) -> float:
        return time.process_time()


class Inbox:
    """Tasks for the owning thread, which runs them in order."""

    def __init__(self) -> None:
        self._tasks = queue.SimpleQueue[Callable[[], object]]()

    def post(self, task: Callable[[], object]) -> None:
        self._tasks.put(task)

    def call(self, task: Callable[[], T]) -> T:
        """From another thread: wait for the task's result, or its error."""
        future = Future[T]()

        def run() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(task())
                except Exception as error:  # noqa: BLE001
                    future.set_exception(error)

        self.post(run)
        try:
            return future.result(LONGEST_CALL)
        except TimeoutError:
            future.cancel()
            raise Unresponsive from None

    def in_background(self, work: Callable[[], T], then: Callable[[T], object] = lambda _: None) -> None:
        """Each piece of work has a thread of its own, so that one which hangs holds up no other."""

        def run() -> None:
            result = work()
            self.post(lambda: then(result))

        threading.Thread(target=run, daemon=True).start()

    def run_tasks(self, wait: float) -> None:
        """Those that are there now, or else the first to come within `wait` seconds."""
        with suppress(queue.Empty):
            for _ in range(max(self._tasks.qsize(), 1)):
                self._tasks.get(timeout=wait)()
