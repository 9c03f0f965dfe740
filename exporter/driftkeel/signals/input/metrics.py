"""Broken input as a metric."""

from collections.abc import Iterator

from driftkeel.metrics.metric import Entry, per_model
from driftkeel.signals.input.broken_input import BrokenInput

INPUT_BROKEN = per_model(
    "driftkeel_input_broken",
    "1 while the input looks broken. cause is missing_values, constant_output or constant_feature.",
    "cause",
)


def input_entries(broken: BrokenInput | None) -> Iterator[Entry]:
    if broken and broken.ongoing:
        yield INPUT_BROKEN, 1, broken.cause
