"""The counts of several models over a sliding window, brought up to date with a few queries for all of them."""

import math
from collections.abc import Sequence

from driftkeel.sources.prometheus.accounts import Account
from driftkeel.sources.prometheus.client import Client, TooLargeError, TooSlowError
from driftkeel.sources.prometheus.counting import Count, values_at_ends
from driftkeel.sources.prometheus.queries import Queries, Steps
from driftkeel.sources.prometheus.series import Registry
from driftkeel.sources.prometheus.subject import Subject
from driftkeel.summaries.window import Window

_LONGEST_OVERLAP = 600.0
_LONGEST_GAP = 86400.0
_POINTS_PER_QUERY = 150_000
_STEPS_OF_UNKNOWN_SIZE = 24


class Ledger:
    def __init__(self, client: Client, subjects: Sequence[Subject], replica_label: str | None) -> None:
        self.subjects = subjects
        self.accounts: dict[Subject, Account] = {}
        self._replica_label = replica_label
        self._queries = Queries(client, subjects, overlap=min(subjects[0].shape.window / 4, _LONGEST_OVERLAP))
        self._registry = Registry(subjects[0].shape, {}, replica_label)
        self._window = Window(0, 0, 1)
        self._counted_until = -math.inf
        self._last_length = 0.0
        self._live_series = 0
        self._most_steps = math.inf

    def update(self, window: Window) -> None:
        """Count up to the window's end. After an error, the next call goes on from the last whole step."""
        window = Window(round(window.start, 3), round(window.end, 3), window.width)
        if not self._registry or not self._window.start <= window.start <= self._counted_until <= window.end:
            self._open(window)
        elif window.buckets != self._window.buckets:
            in_use = self._registry.forget(before=max(window.start, self._counted_until - _LONGEST_GAP))
            for account in self.accounts.values():
                account.slide(window.buckets, in_use)
        self._count_to_end(window)

    def _open(self, window: Window) -> None:
        """Find each series' value at the window's start. It takes a run-up, in case of a restart just before."""
        width = window.width
        run_up = Window(((window.start - self._queries.overlap) // width - 1) * width, window.start, width)
        self._counted_until = -math.inf
        self.accounts = {subject: Account(run_up.buckets) for subject in self.subjects}
        self._registry = Registry(self.subjects[0].shape, self.accounts, self._replica_label)
        (values,) = values_at_ends(self._queries, self._registry, Steps(run_up.start - width, width, 1))
        for series, value in values.items():
            series.value, series.seen, series.family.seen = value, run_up.start, run_up.start
        self._counted_until, self._last_length, self._live_series = run_up.start, width, len(values)
        self._count_to_end(run_up)
        in_use = self._registry.forget(before=window.start)
        for account in self.accounts.values():
            account.restart(window.buckets, in_use)

    def _count_to_end(self, window: Window) -> None:
        self._window = window
        while self._counted_until < window.end:
            steps = self._next_steps()
            try:
                self._count(steps)
            except (TooLargeError, TooSlowError) as error:
                if steps.number > 1:
                    self._most_steps = steps.number // 4 or 1
                if steps.number == 1 or isinstance(error, TooSlowError):
                    raise

    def _next_steps(self) -> Steps:
        """Whole buckets where there are any, and otherwise what lies before the next bucket's edge."""
        start, end, width = self._counted_until, self._window.end, self._window.width
        if start % width or end - start < width:
            return Steps(start, min(end, (start // width + 1) * width) - start, 1)
        affordable = _POINTS_PER_QUERY // self._live_series if self._live_series else _STEPS_OF_UNKNOWN_SIZE
        return Steps(start, width, int(min((end - start) // width, max(affordable, 1), self._most_steps)))

    def _count(self, steps: Steps) -> None:
        count = Count(self._queries, self._registry, steps, self._window, self._last_length)
        for step in range(steps.number):
            count.book(step)
            self._counted_until, self._last_length = steps.end_of(step), steps.length
        self._live_series = len(count.ends[-1])
        if steps.number > 1:
            self._registry.forget(before=self._counted_until - _LONGEST_GAP)
