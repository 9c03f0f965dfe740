"""Several baselines for one model, where the data does not say which version made a prediction."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from driftkeel.sources.request import ReadRequest
from driftkeel.summaries.readings import Failure, PredictionSummary, Reading


def drop_superseded_versions(
    asks: Sequence[ReadRequest], readings: Sequence[Reading]
) -> Iterator[tuple[ReadRequest, Reading]]:
    """The readings to judge. Only time can tell such versions apart, so each one retires when the next takes effect."""
    starts: dict[str, list[float]] = defaultdict(list)
    for ask in asks:
        starts[ask.name].append(_start(ask))
    for ask, reading in zip(asks, readings, strict=True):
        if not (isinstance(reading.predictions, PredictionSummary) and reading.predictions.mixes_versions):
            yield ask, reading
        elif any(_start(ask) < start <= ask.now for start in starts[ask.name]):
            continue
        elif starts[ask.name].count(_start(ask)) > 1 and reading.predictions.output.rows:
            failure = Failure(
                f"the predictions have no column or label {ask.model.columns.version} to tell the versions apart; "
                "set columns.version, or give each baseline its effective_from"
            )
            yield ask, Reading(failure, reading.outcomes and failure)
        else:
            yield ask, reading


def _start(ask: ReadRequest) -> float:
    return -math.inf if ask.baseline.effective_from is None else ask.baseline.effective_from
