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


def per_model(name: str, help: str, *labels: str) -> Metric:
    return Metric(name, help, (*PER_MODEL, *labels))
