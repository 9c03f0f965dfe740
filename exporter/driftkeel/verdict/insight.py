from dataclasses import dataclass


@dataclass(frozen=True)
class Insight:
    pass
