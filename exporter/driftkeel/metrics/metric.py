"""A metric's declaration."""

from dataclasses import dataclass
from typing import Literal

PER_MODEL = ("model", "version")


@dataclass(frozen=True, eq=False)
class Metric:
    name: str
    help: str
    labels: tuple[str, ...] = ()
    kind: Literal["gauge", "counter"] = "gauge"


Sample = tuple[Metric, dict[str, str], float]
# For a metric `per_model`: its value if that is known, and the values of its labels after model and version.
Entry = tuple[Metric, float | None, *tuple[str, ...]]


def per_model(name: str, help: str, *labels: str) -> Metric:
    return Metric(name, help, (*PER_MODEL, *labels))
