"""Simulated models in production: their traffic, their logs, and the changes that befall them."""

import csv
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftkeel.baselines.baseline import Baseline
from driftkeel.demo.bad_deploy import BadDeploy
from driftkeel.stats.odds import sigmoid
from driftkeel.summaries.arrays import Floats
from driftkeel.training.saved_model import load_model

INTENTS = ("SUMMARIZE", "EXTRACT", "REASON", "SIMPLE_NOTE", "SEARCH_ONLY")
TRAINING_MIX = (0.40, 0.25, 0.20, 0.10, 0.05)
SHIFTED_MIX = (0.75, 0.10, 0.08, 0.05, 0.02)
CHURN_FEATURES = ("tenure", "usage", "tickets", "plan")

_HELD_OUT_ROWS = 4000
_Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Pace:
    """Seconds, and predictions a second. Each drift is undone after `period`, and so on for ever."""

    window: int
    interval: int
    label_delay: int
    rate: int
    bad_deploy: float
    intents_shift: float
    churn_inverts: float
    period: float


# Beside a Prometheus with its shipped timers, an alert takes minutes.
QUICK = Pace(
    window=60, interval=1, label_delay=3, rate=60, bad_deploy=6, intents_shift=12, churn_inverts=35, period=300
)
STEADY = Pace(
    window=300, interval=10, label_delay=20, rate=15, bad_deploy=30, intents_shift=45, churn_inverts=60, period=1800
)


class World:
    def __init__(self, folder: Path, pace: Pace, start: float) -> None:
        self.folder, self.pace, self.start = folder, pace, start
        self.intent_counts = np.zeros(len(INTENTS), np.int64)
        self.bad_deploy = BadDeploy(folder / "logs" / "moderation.csv", start + pace.bad_deploy)
        self._random = np.random.default_rng(1)
        self._customers = 0

    def intents_shifted(self, now: float) -> bool:
        return self._changed(now, self.pace.intents_shift)

    def churn_inverted(self, now: float) -> bool:
        return self._changed(now, self.pace.churn_inverts)

    def intent_mix(self, now: float) -> dict[str, float]:
        return dict(zip(INTENTS, SHIFTED_MIX if self.intents_shifted(now) else TRAINING_MIX, strict=True))

    def save_baselines(self) -> None:
        """What each model's training script would have written."""
        customers, log_odds = self._draw_customers(_HELD_OUT_ROWS)
        Baseline.from_predictions(
            sigmoid(log_odds - 1),
            self._draw_labels(log_odds - 1),
            features={name: customers[name] for name in CHURN_FEATURES},
            segments={"region": customers["region"]},
            version="v7",
        ).save(self.folder / "churn.json")
        payments = self._draw_payments(_HELD_OUT_ROWS)
        Baseline.from_predictions(
            payments["score"], payments["label"], features={"amount": payments["amount"]}, version="v3"
        ).save(self.folder / "fraud.json")

    def live(self, start: float, end: float) -> None:
        """Serve and log the predictions of `(start, end]`."""
        times = np.sort(self._random.uniform(start, end, self._random.poisson(self.pace.rate * (end - start))))
        intents = self._random.choice(len(INTENTS), times.size, p=list(self.intent_mix(end).values()))
        self.intent_counts += np.bincount(intents, minlength=len(INTENTS))
        self._log("intents", end, {"time": times.round(3), "class": np.array(INTENTS)[intents]})
        self._log("fraud", end, {"time": times.round(3), **self._draw_payments(times.size)})
        self._score_customers(times, end)

    def forget_before(self, moment: float) -> None:
        for path in self.folder.glob("logs/*/*.csv"):
            if int(path.stem) + self.pace.window < moment:
                path.unlink()

    def _changed(self, now: float, first_change: float) -> bool:
        since = now - self.start - first_change
        return since >= 0 and math.floor(since / self.pace.period) % 2 == 0

    def _score_customers(self, times: Floats, now: float) -> None:
        customers, log_odds = self._draw_customers(times.size)
        retrained = load_model(self.folder / "models", "churn")
        scores = retrained.score(customers) if retrained else sigmoid(log_odds - 1)
        ids = self._customers + np.arange(times.size)
        self._customers += times.size
        version = np.full(times.size, retrained.version if retrained else "v7")
        row = {"time": times.round(3), "id": ids, "version": version, "score": scores.round(5)}
        self._log("churn", now, row | customers)
        labels = self._draw_labels((-log_odds if self.churn_inverted(now) else log_odds) - 1)
        known_at = times + self._random.uniform(0, self.pace.label_delay, times.size)
        self._log("cancellations", now, {"id": ids, "label": labels, "label_time": known_at.round(3)})

    def _draw_customers(self, rows: int) -> tuple[_Columns, Floats]:
        """Customers, and how their traits move the log odds of leaving."""
        customers: _Columns = {
            "tenure": self._random.uniform(0, 48, rows).round(1),
            "usage": self._random.normal(50, 20, rows).round(1),
            "tickets": self._random.poisson(2, rows),
            "plan": self._random.choice(["basic", "plus", "pro"], rows, p=[0.6, 0.3, 0.1]),
            "region": self._random.choice(["EU", "US", "APAC"], rows, p=[0.45, 0.35, 0.2]),
        }
        effect = 0.3 * (customers["tickets"] - 2) - 0.05 * (customers["usage"] - 50) - 0.04 * (customers["tenure"] - 24)
        return customers, effect

    def _draw_payments(self, rows: int) -> _Columns:
        size = self._random.normal(0, 1, rows)
        log_odds = size + self._random.normal(-2.5, 1, rows)
        amount = np.exp(4 + size).round(2)
        return {"score": sigmoid(log_odds).round(5), "label": self._draw_labels(log_odds), "amount": amount}

    def _draw_labels(self, log_odds: Floats) -> NDArray[np.int64]:
        return (self._random.random(log_odds.size) < sigmoid(log_odds)).astype(np.int64)

    def _log(self, name: str, now: float, columns: Mapping[str, NDArray[Any]]) -> None:
        """Append to a file per window, so that old ones can be deleted."""
        if not len(next(iter(columns.values()))):
            return
        path = self.folder / "logs" / name / f"{int(now // self.pace.window * self.pace.window)}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        header = [] if path.exists() else [list(columns)]
        with path.open("a", newline="") as file:
            csv.writer(file).writerows([*header, *zip(*(column.tolist() for column in columns.values()), strict=True)])
