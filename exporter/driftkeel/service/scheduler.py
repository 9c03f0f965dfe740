"""When each group of models is evaluated. Timers are monotonic, so a clock that jumps moves none of them."""

import math
import os
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from driftkeel.service.threads import Clock

K = TypeVar("K", bound=Hashable)

# Evaluations take turns only while they compute. Those that wait on a source, or run long, give up their turn.
TURNS = min(4, max(2, os.cpu_count() or 1))
IDLE_CPU_SHARE = 0.1
LONGEST_TURN = 5.0
# How often the CPU's use is sampled while groups wait for a turn.
SAMPLING = 0.05


@dataclass
class _Timer:
    due: float = -math.inf
    duration: float = 0.0


class Scheduler(Generic[K]):
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._interval = math.inf
        self._timers: dict[K, _Timer] = {}
        # Each running group with its start, and those of them that hold a turn.
        self.running: dict[K, float] = {}
        self._turns: set[K] = set()
        self._sampled = clock.monotonic(), clock.cpu()

    def configure(self, groups: Iterable[K], interval: float) -> None:
        """All of them are then due."""
        self._timers, self._interval = {group: _Timer() for group in groups}, interval

    def run_soon(self, group: K, delay: float = 0.0) -> None:
        timer = self._timers[group]
        timer.due = min(timer.due, self._clock.monotonic() + delay)

    def start_due(self) -> list[K]:
        """The groups to evaluate now. Each runs until it is `finished`."""
        now = self._clock.monotonic()
        longest = SAMPLING if self._cpu_was_idle(now) else LONGEST_TURN
        self._turns = {group for group in self._turns if now - self.running[group] < longest}
        due = [group for group, timer in self._timers.items() if timer.due <= now and group not in self.running]
        # Quick ones go first, counted from when they fell due, so that a long one is put off but never starved.
        due.sort(key=lambda group: self._timers[group].due + min(self._timers[group].duration, LONGEST_TURN))
        started = due[: max(0, TURNS - len(self._turns))]
        for group in started:
            self.running[group], self._timers[group].due = now, now + self._interval
        self._turns.update(started)
        return started

    def finished(self, group: K) -> float:
        """Returns how long it ran."""
        duration = self._clock.monotonic() - self.running.pop(group)
        self._turns.discard(group)
        if timer := self._timers.get(group):
            timer.duration = duration
        return duration

    def wait(self) -> float:
        """How long until `start_due` may have more, unless something else happens first."""
        soonest = min(
            (timer.due for group, timer in self._timers.items() if group not in self.running), default=math.inf
        )
        return left if (left := soonest - self._clock.monotonic()) > 0 else SAMPLING

    def _cpu_was_idle(self, now: float) -> bool:
        then, used = self._sampled
        if now - then < SAMPLING:
            return False
        self._sampled = now, self._clock.cpu()
        return now - then < 4 * SAMPLING and self._sampled[1] - used < IDLE_CPU_SHARE * (now - then)
