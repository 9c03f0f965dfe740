"""Reads the weeks before the last one on a thread of their own, so that no verdict waits for them."""

import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from typing import NamedTuple

from driftkeel.sources.request import ReadRequest
from driftkeel.summaries.output_history import OutputHistory
from driftkeel.summaries.readings import Failure, Lookback, Reading, Summary
from driftkeel.summaries.window import DAY, HOUR

# A read reaches this far into the last week, and so serves for this long.
_AHEAD = DAY
_RENEWED_AFTER, _RETRIED_AFTER = _AHEAD - HOUR, 120.0
# A log that is written anew at each cycle would otherwise be read twice at each.
_RENEWED_AFTER_BACKFILL = 300.0
# Most pasts are read within this time, and then the first verdict has them.
_PATIENCE = 2.0
_PENDING = Failure("the model's past is still being read", pending=True)


class _Entry(NamedTuple):
    read_at: float
    summary: Summary | Failure


class DistantPast:
    def __init__(self, read: Callable[[Sequence[ReadRequest]], list[Reading]]) -> None:
        """`read` never raises, and shares nothing with other threads."""
        self._read = read
        self._entries: dict[Hashable, _Entry] = {}
        self._job: Future[dict[Hashable, _Entry]] | None = None

    def fill(self, requests: Sequence[ReadRequest], readings: Sequence[Reading]) -> None:
        """Add each request's distant windows to its reading, unless the source has just failed."""
        wanted = {
            (request.model, request.version, request.since, request.cells, lookback): (request, reading, name)
            for request, reading in zip(requests, readings, strict=True)
            for name, lookback in request.windows.items()
            if lookback.is_distant
        }
        self._collect(0)
        self._entries = {key: entry for key, entry in self._entries.items() if key in wanted}
        readable = {
            key: one for key, one in wanted.items() if any(isinstance(part, OutputHistory) for part in one[1].values())
        }
        due: dict[Hashable, ReadRequest] = {
            key: _widened(request, name)
            for key, (request, reading, name) in readable.items()
            if self._is_due(key, request, reading)
        }
        if due and self._job is None:
            self._start(due)
            ages = [
                one.now - self._entries[key].read_at if key in self._entries else _AHEAD for key, one in due.items()
            ]
            self._collect(0 if max(ages) < _AHEAD else _PATIENCE)
        for key, (request, reading, name) in readable.items():
            reading[name] = self._summary(key, request.windows[name], request.now)

    def _is_due(self, key: Hashable, request: ReadRequest, reading: Reading) -> bool:
        if (entry := self._entries.get(key)) is None:
            return True
        age = request.now - entry.read_at
        backfilled_at = max(one.backfilled_at for one in reading.values() if isinstance(one, OutputHistory))
        if backfilled_at > entry.read_at and age >= _RENEWED_AFTER_BACKFILL:
            return True
        return not 0 <= age < (_RETRIED_AFTER if isinstance(entry.summary, Failure) else _RENEWED_AFTER)

    def _start(self, due: dict[Hashable, ReadRequest]) -> None:
        job = self._job = Future()

        def run() -> None:
            readings = self._read(list(due.values()))
            job.set_result(
                {key: _Entry(one.now, *own.values()) for (key, one), own in zip(due.items(), readings, strict=True)}
            )

        threading.Thread(target=run, name="past", daemon=True).start()

    def _collect(self, patience: float) -> None:
        if self._job and wait([self._job], patience).done:
            self._entries, self._job = self._entries | self._job.result(), None

    def _summary(self, key: Hashable, lookback: Lookback, now: float) -> Summary | Failure:
        summary, window = self._entries[key].summary if key in self._entries else _PENDING, lookback.at(now)
        if not isinstance(summary, OutputHistory):
            return summary
        return (
            summary.within(window)
            if summary.window.start <= window.start and window.end <= summary.window.end
            else _PENDING
        )


def _widened(request: ReadRequest, name: str) -> ReadRequest:
    lookback = request.windows[name]
    return replace(
        request, windows={name: lookback._replace(length=lookback.length + _AHEAD, delay=lookback.delay - _AHEAD)}
    )
