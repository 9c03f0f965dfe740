"""The thread that looks after the store and the deliveries, apart from the rest, since a disk can hang."""

import contextlib
import threading
import time

from driftkeel.service.baselines import forget_departed
from driftkeel.service.exporter import Exporter
from driftkeel.service.sender import Sender
from driftkeel.store.errors import StoreError

TICK = 0.25
CHECK_EVERY = 2.0
FORGET_EVERY = 3600.0


class StoreSync:
    def __init__(self, exporter: Exporter) -> None:
        self._exporter = exporter
        self._sender = Sender(exporter.requests, exporter.work_pending.set)
        self._stopped = False
        self._revision = -1
        self._checked = self._forgot = time.monotonic()
        self.thread = threading.Thread(target=self._run, name="store_sync", daemon=True)

    def stop(self, seconds: float) -> None:
        """Start no more deliveries, and give those under way this long to end."""
        deadline = time.monotonic() + seconds
        self._stopped = True
        self._exporter.work_pending.set()
        self.thread.join(seconds)
        self._sender.finish(deadline)

    def _run(self) -> None:
        while not self._stopped:
            self._exporter.work_pending.clear()
            with contextlib.suppress(StoreError):
                self._tend_store()
            self._deliver()
            self._exporter.work_pending.wait(TICK)
        with contextlib.suppress(StoreError):
            self._exporter.store.save()

    def _tend_store(self) -> None:
        exporter, now = self._exporter, time.monotonic()
        if now - self._forgot > FORGET_EVERY:
            self._forgot = now
            forget_departed(exporter.store, exporter.shard, exporter.config.models, time.time())
        if now - self._checked > CHECK_EVERY:
            self._checked = now
            exporter.store.check()
        elif not exporter.store.fault:
            exporter.store.refresh()

    def _deliver(self) -> None:
        exporter, revision = self._exporter, self._exporter.store.retrains.revision
        changed, self._revision = revision != self._revision, revision
        if changed:
            self._sender.reload_pending()
        if not exporter.store.fault:
            self._sender.dispatch(exporter.destination)
        exporter.show(exporter.config.models if changed else ())
