"""The three scenarios of the churnfm benchmark (github.com/ahmeddoghri/churnfm), as seeded generators."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from driftkeel.stats.odds import sigmoid
from driftkeel.summaries.arrays import Floats, Ints

REFERENCE_ROWS = 400
BATCH_ROWS = 200


@dataclass(frozen=True, eq=False)
class Stream:
    X: Floats
    y: Ints
    # Each row's true probability of label 1: no model can do better.
    truth: Floats
    # The first changed row.
    change: int

    @classmethod
    def drawn(cls, random: np.random.Generator, X: Floats, log_odds: Floats, change: int) -> "Stream":
        truth = sigmoid(log_odds)
        return cls(X, (random.random(truth.size) < truth).astype(np.int64), truth, change)


def confounded(seed: int = 0, rows: int = 3000) -> Stream:
    """Price rises grow and start to matter. The base rate goes from 3.5% to 70%, which flatters any model."""
    random, changed = np.random.default_rng(seed), np.arange(rows) >= rows // 2
    X = _customers(random, rows, 48, (50, 20), 2, np.where(changed, 30, 5))
    tenure, usage, tickets, tier, rise = X.T
    log_odds = -1.5 - 0.03 * tenure - 0.02 * usage + 0.15 * tickets - 0.3 * tier + np.where(changed, 0.35, 0.01) * rise
    return Stream.drawn(random, X, log_odds, rows // 2)


def concept_drift(seed: int = 0, rows: int = 3000) -> Stream:
    """The same customers, but every effect reverses. PSI cannot see it."""
    random = np.random.default_rng(seed)
    X = _customers(random, rows, 48, (50, 20), 2, 30)
    tenure, usage, tickets = X.T[:3]
    return _reversed_halfway(random, X, -1, -0.04 * (usage - 50) + 0.15 * (tickets - 2) - 0.02 * (tenure - 24))


def held_out(seed: int = 0, rows: int = 3600) -> Stream:
    """A weaker reversal among other customers, which lifts the loss by less than 1.3 times."""
    random = np.random.default_rng(seed)
    X = _customers(random, rows, 60, (40, 15), 3, 20)
    tenure, usage, tickets = X.T[:3]
    return _reversed_halfway(random, X, -0.8, 0.1 * (tickets - 3) - 0.03 * (tenure - 30) + 0.01 * (usage - 40))


SCENARIOS: dict[str, Callable[[int], Stream]] = {
    "confounded": confounded,
    "concept-drift": concept_drift,
    "held-out": held_out,
}


def _customers(
    random: np.random.Generator, rows: int, tenure: float, usage: tuple[float, float], tickets: float, rise: Ints | int
) -> Floats:
    """Columns: tenure, usage, tickets, tier and price rise."""
    return np.column_stack(
        [
            random.uniform(0, tenure, rows),
            random.normal(*usage, rows).clip(0),
            np.trunc(random.normal(tickets, 2, rows)).clip(0),
            random.integers(0, 3, rows),
            random.uniform(0, rise, rows),
        ]
    )


def _reversed_halfway(random: np.random.Generator, X: Floats, intercept: float, effect: Floats) -> Stream:
    change = len(X) // 2
    return Stream.drawn(random, X, intercept + np.where(np.arange(len(X)) < change, effect, -effect), change)
