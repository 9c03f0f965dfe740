"""The exporter's owner in the test's own thread: the test sets the clock, and says when background work happens."""

import threading
import time

from driftkeel.config.loading import load_config
from driftkeel.evaluate import distant_past
from driftkeel.service.exporter import Exporter
from driftkeel.service.threads import Clock, Inbox
from driftkeel.store.shard import Shard
from tests.support.running.command import Exposition


class SetClock(Clock):
    def __init__(self, wall=None):
        self.wall, self._elapsed, self._computed = wall or time.time(), 0.0, 0.0

    def advance(self, seconds, busy=True):
        self.wall += seconds
        self._elapsed += seconds
        self._computed += seconds * busy

    def now(self):
        return self.wall

    def monotonic(self):
        return self._elapsed

    def cpu(self):
        return self._computed


class HeldInbox(Inbox):
    def __init__(self):
        super().__init__()
        self.background = []

    def in_background(self, work, then=lambda _: None):
        self.background.append((work, then))


class Owner:
    def __init__(self, config, now=None):
        self.config, self.clock, self.inbox = config, SetClock(now), HeldInbox()
        self.exporter = Exporter(load_config(config), Shard(), self.inbox, self.clock)

    def work(self):
        """Do the oldest piece of background work, and hand in its result."""
        work, then = self.inbox.background.pop(0)
        then(work())
        self.exporter.step()

    def settle(self, after=0.0):
        # The past is renewed an hour before it is needed, and this clock may pass that hour in no time.
        for thread in threading.enumerate():
            if thread.name == "past":
                thread.join(distant_past._PATIENCE)
        self.clock.advance(after)
        self.exporter.step()
        while self.inbox.background:
            self.work()

    def reload(self):
        self.exporter.reconfigure(load_config(self.config))
        self.exporter.step()

    def close(self):
        self.exporter._store.close()

    def metrics(self):
        return Exposition(self.exporter.snapshot.exposition.decode())
