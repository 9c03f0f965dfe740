"""When versions stopped serving between two steps, which would miss a bad deploy that was rolled back."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from driftkeel.config.root import Config
from driftkeel.errors import DataError
from driftkeel.evaluate.learning.past import Past
from driftkeel.evaluate.learning.traffic import Traffic
from driftkeel.summaries.window import HOUR, WEEK


class LastHour(NamedTuple):
    end: float
    model: str
    version: str


def last_hours(config: Config, times: Sequence[float]) -> list[LastHour]:
    """In order of time. A model that cannot be read has none, and its track will say why."""
    found: list[LastHour] = []
    with Past(config, times[-1]) as past:
        for name, model in config.models.items() if max(np.diff(times), default=0) > 2 * HOUR else ():
            with suppress(DataError):
                found += _of_model(name, past.traffic(name, model, WEEK), times)
    return sorted(found)


def _of_model(name: str, traffic: Traffic, times: Sequence[float]) -> Iterator[LastHour]:
    for version, own in traffic.versions.items():
        ends = (own.buckets + 1) * traffic.width
        steps = np.searchsorted(times, ends)
        is_last = (np.diff(steps, append=len(times) + 1) > 1) & (steps > 0) & (steps < len(times))
        for end, step in zip(ends[is_last].tolist(), steps[is_last].tolist(), strict=True):
            if traffic.rows(None, end + traffic.width, times[step]):
                yield LastHour(end, name, version)
