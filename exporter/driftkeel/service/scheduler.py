"""Runs each group on its own timer and thread. Timers are monotonic, so a clock that jumps moves none of them."""

import math
import os
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from driftkeel.evaluate.evaluator import Group

# Evaluations take turns only while they compute. Those that wait on a source, or run long, give up their turn.
TURNS = min(4, max(2, os.cpu_count() or 1))
IDLE_CPU_SHARE = 0.1
LONGEST_TURN = 5.0
GLANCE = 0.05


@dataclass(eq=False)
class _Job:
    group: Group
    due: float = 0.0
    running: bool = False
    has_turn: bool = False
    started: float = 0.0
    duration: float = 0.0


class Scheduler:
    def __init__(self, groups: Sequence[Group], interval: float, evaluate: Callable[[Group], None]) -> None:
        self._jobs = [_Job(group) for group in groups]
        self._by_model = {model: job for job in self._jobs for model in job.group.models}
        self._interval = interval
        self._evaluate = evaluate
        self._changed = threading.Condition()
        self._stopped = False
        self._glanced = time.monotonic(), time.process_time()
        self.thread = threading.Thread(target=self._run, name="scheduler", daemon=True)

    def run_soon(self, model: str | None = None, delay: float = 0.0) -> None:
        """Evaluate a model, or all of them, no later than this."""
        with self._changed:
            for job in self._jobs if model is None else filter(None, [self._by_model.get(model)]):
                job.due = min(job.due, time.monotonic() + delay)
            self._changed.notify()

    def stop(self) -> None:
        """Start nothing more. Each group is closed once its evaluation has ended."""
        with self._changed:
            self._stopped = True
            self._changed.notify()
            idle = [job for job in self._jobs if not job.running]
        for job in idle:
            threading.Thread(target=job.group.close, name="closing", daemon=True).start()

    def _run(self) -> None:
        with self._changed:
            while not self._stopped:
                self._changed.wait(self._start_due(time.monotonic()))

    def _start_due(self, now: float) -> float:
        """Returns how long to wait before looking again."""
        idle = self._cpu_was_idle(now)
        for job in self._jobs:
            job.has_turn = job.has_turn and now - job.started < (GLANCE if idle else LONGEST_TURN)
        due = sorted((job for job in self._jobs if not job.running and job.due <= now), key=_quickest_first)
        for job in due[: max(0, TURNS - sum(job.has_turn for job in self._jobs))]:
            job.running = job.has_turn = True
            job.started, job.due = now, now + self._interval
            threading.Thread(target=self._work, args=(job,), name="evaluation", daemon=True).start()
        soonest = min((job.due for job in self._jobs if not job.running), default=math.inf)
        return min(GLANCE if soonest <= now else soonest - now, self._interval)

    def _cpu_was_idle(self, now: float) -> bool:
        then, used = self._glanced
        if now - then < GLANCE:
            return False
        self._glanced = now, time.process_time()
        return now - then < 4 * GLANCE and self._glanced[1] - used < IDLE_CPU_SHARE * (now - then)

    def _work(self, job: _Job) -> None:
        try:
            self._evaluate(job.group)
        finally:
            with self._changed:
                job.running = job.has_turn = False
                job.duration = time.monotonic() - job.started
                stopped = self._stopped
                self._changed.notify()
            if stopped:
                job.group.close()


def _quickest_first(job: _Job) -> float:
    # Counted from when it fell due, so that a long job is put off but never starved.
    return job.due + min(job.duration, LONGEST_TURN)
