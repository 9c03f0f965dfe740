"""Generated streams. Settings may be chosen on TUNING only; published figures come from JUDGING."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from driftkeel.simulation.scenarios import Stream
from driftkeel.stats.odds import sigmoid
from driftkeel.training.logistic import LogisticRegression


class ClassWeighted(LogisticRegression):
    """Scores as if the classes were equally common, so they are far from calibrated."""

    def fit(self, X, y):
        super().fit(X, y)
        self.weights[0] -= np.log(y.mean() / (1 - y.mean()))
        return self


def inverted(random, weights):
    return -weights


def redrawn(random, weights):
    """As strong as before, and unrelated."""
    other = random.normal(size=weights.size)
    other -= weights * (other @ weights) / (weights @ weights)
    return other * np.linalg.norm(weights) / np.linalg.norm(other)


def half_inverted(random, weights):
    return weights * np.resize([1, -1], weights.size)[np.argsort(np.argsort(np.abs(weights)))]


def faded(random, weights):
    return weights * 0.1


def unchanged(random, weights):
    return weights


@dataclass(frozen=True)
class Family:
    name: str
    change: Callable = inverted
    features: int = 5
    # The standard deviation of the true log odds.
    strength: float = 0.9
    intercept: float = -1.0
    intercept_step: float = 0.0
    ramp_rows: int = 1
    batch_rows: int = 200
    reference_rows: int = 400
    rows: int = 6400
    # The weight of terms that no linear model can fit.
    curvature: float = 0.0
    skewed_inputs: bool = False
    factory: Callable = LogisticRegression

    def stream(self, seed, stable=False):
        random = np.random.default_rng([seed, stable, *self.name.encode()])
        shape = self.rows, self.features
        X = random.exponential(size=shape) - 1 if self.skewed_inputs else random.normal(size=shape)
        before = random.normal(size=self.features)
        before *= self.strength / np.linalg.norm(before)
        after = self.change(random, before)
        change = self.rows if stable else int(self.rows * random.uniform(0.3, 0.45))
        progress = np.clip((np.arange(self.rows) - change + 1) / self.ramp_rows, 0, 1)
        log_odds = self.intercept + X @ before + progress * (X @ (after - before) + self.intercept_step)
        log_odds += self.curvature * (X[:, 0] * X[:, 1] + np.abs(X[:, -1]) - 0.8)
        return Stream.drawn(random, X, log_odds, change)

    def best_scores(self, stream):
        """The true probabilities, as this family's estimator would state them."""
        if self.factory is not ClassWeighted:
            return stream.truth
        rate = stream.truth[stream.change :].mean()
        return sigmoid(np.log(stream.truth / (1 - stream.truth)) - np.log(rate / (1 - rate)))


TUNING = (
    Family("inversion"),
    Family("weak inversion", strength=0.55),
    Family("other features take over", redrawn),
    Family("inversion over 2,000 rows", ramp_rows=2000),
    Family("inversion, 4% positives", intercept=-3.6),
    Family("10 features, batches of 100", redrawn, features=10, strength=1.3, batch_rows=100),
    Family("batches of 800", strength=0.7, batch_rows=800, reference_rows=800, rows=12_000),
)

JUDGING = (
    Family("2 features, batches of 50", features=2, strength=0.7, intercept=0, batch_rows=50, rows=5000),
    Family("20 features, half invert", half_inverted, 20, 1.5, -0.5, batch_rows=250, reference_rows=1000, rows=9000),
    Family("batches of 1,000", redrawn, 8, 1.1, 0.6, batch_rows=1000, reference_rows=2000, rows=20_000),
    Family("8% positives", redrawn, 6, 1.2, -3, batch_rows=300, reference_rows=1500, rows=12_000),
    Family("2% positives", inverted, 4, 1.0, -4.4, batch_rows=500, reference_rows=3000, rows=20_000),
    Family("gradual, over 3,000 rows", redrawn, 7, 1.4, -0.7, ramp_rows=3000, batch_rows=150, rows=9000),
    Family("skill fades", faded, 3, 1.2, -0.3, batch_rows=120, reference_rows=600, rows=7200),
    Family("base rate jumps", unchanged, 6, 1.0, -2, intercept_step=1, batch_rows=100, reference_rows=500),
    Family(
        "class-weighted", inverted, 6, 0.8, -2, batch_rows=250, reference_rows=1000, rows=8000, factory=ClassWeighted
    ),
    Family("misspecified", inverted, 6, 0.8, -0.9, curvature=0.4, skewed_inputs=True, reference_rows=600, rows=8000),
)
