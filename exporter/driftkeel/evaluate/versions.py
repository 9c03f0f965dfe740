"""Several baselines for one model, where the data does not say which version made a prediction."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from driftkeel.sources.request import ReadRequest
from driftkeel.summaries.readings import Failure, PredictionSummary, Reading


def drop_superseded_versions(requests: Sequence[ReadRequest], readings: Sequence[Reading]) -> Iterator[Reading | None]:
    """Each reading, or None. Only time can tell such versions apart, so each one retires when the next takes effect."""
    starts: dict[str, list[float]] = defaultdict(list)
    for request in requests:
        starts[request.model].append(_start(request))
    for request, reading in zip(requests, readings, strict=True):
        if not (isinstance(reading.predictions, PredictionSummary) and reading.predictions.mixes_versions):
            yield reading
        elif any(_start(request) < start <= request.now for start in starts[request.model]):
            yield None
        elif starts[request.model].count(_start(request)) > 1 and reading.predictions.output.rows:
            failure = Failure(
                f"the predictions have no column or label {request.sources.columns.version} to tell the versions "
                "apart; set columns.version, or give each baseline its effective_from"
            )
            yield Reading(dict.fromkeys(reading, failure))
        else:
            yield reading


def _start(request: ReadRequest) -> float:
    return -math.inf if request.since is None else request.since
