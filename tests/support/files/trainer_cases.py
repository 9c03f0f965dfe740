"""Three weeks of a churn model's log, whose scores are the true probabilities, and traps for a trainer in it."""

import time
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import yaml

from driftkeel import Baseline
from driftkeel.stats.odds import sigmoid
from driftkeel.summaries.outcomes import log_loss
from driftkeel.times import iso_time
from tests.support.files.churn import TOKEN

DAY = 86400.0
BOOSTING = "sklearn.ensemble:HistGradientBoostingClassifier"
FOREST = "sklearn.ensemble:RandomForestClassifier"


def served_odds(rows, intercept=-1.0):
    usage, plan = rows.usage.astype(float).fillna(50), rows.plan == "basic"
    return (intercept + (50 - usage) / 8 - (rows.tenure - 24) / 20 + np.where(plan, 0.4, -0.4)).to_numpy()


def reversed_odds(rows, intercept=-1.0):
    return 2 * intercept - served_odds(rows, intercept)


@dataclass
class Log:
    """`change` gives the true log odds in the request's window, which is the last `days`."""

    seed: int = 0
    change: object = served_odds
    days: float = 7
    size: int = 15_000
    intercept: float = -1.0
    features: list = field(default_factory=lambda: ["usage", "tenure", "plan"])
    outcomes: dict = field(default_factory=dict)
    estimator: str | None = None

    def __post_init__(self):
        self.random, self.now = np.random.default_rng(self.seed), time.time() - 60
        self.held_out, self.fresh = self.customers(4000), self.customers(20_000, changed=True)
        self.age = np.linspace(21, 0, self.size)
        self.rows = self.customers(self.size, self.age < self.days).assign(id=range(self.size))

    def customers(self, count, changed=False):
        draw = self.random
        rows = pd.DataFrame({"usage": draw.normal(50, 10, count), "tenure": draw.uniform(0, 48, count)})
        rows = rows.assign(plan=draw.choice(["basic", "plus"], count), tickets=draw.normal(size=count))
        truth = np.where(changed, self.change(rows, self.intercept), served_odds(rows, self.intercept))
        return self.scored(rows.assign(label=(draw.random(count) < sigmoid(truth)).astype(int)))

    def scored(self, rows):
        return rows.assign(score=sigmoid(served_odds(rows, self.intercept)))

    def late_labels(self, positives=0.5, negatives=4.0, dated=True, spread=False, coverage=1.0):
        delay = np.where(self.rows.label, positives, negatives) * (
            self.random.exponential(size=self.size) if spread else 1
        )
        self.rows["label"] = self.rows.label.where((delay < self.age) & (self.random.random(self.size) < coverage))
        if dated:
            self.rows["label_time"] = (self.now - (self.age - delay) * DAY).round()
        return self

    def only_events(self, days, dated=True):
        self.outcomes = {"absent": 0}
        return self.late_labels(days, np.inf, dated, spread=True)

    def fault(self, wrong=lambda values: 0.0, columns=("usage",), ages=(3, -1), share=1.0):
        """The served model gets the wrong values too."""
        hit = (self.age < ages[0]) & (self.age > ages[1]) & (self.random.random(self.size) < share)
        for column in columns:
            self.rows[column] = self.rows[column].mask(hit, wrong(self.rows[column]))
        self.rows = self.scored(self.rows)
        return self

    def leak(self, value=lambda label, noise: label * (30 + 5 * noise), when_scored=0.0):
        self.rows["refund"] = value(self.rows.label.to_numpy(), self.random.normal(size=self.size))
        self.fresh["refund"] = when_scored
        self.features.append("refund")
        return self

    def shuffled(self, columns=("usage",), ages=(7, -1)):
        """A bad join gives each row another one's values."""
        order = self.random.permutation(self.size)
        return self.fault(lambda values: values.to_numpy()[order], columns, ages)

    def overwritten(self, fall=4.0, noise=0.0):
        """The log has `usage` as it was after the outcome, and not as the model saw it."""
        self.rows["usage"] += self.random.normal(0, noise, self.size) - fall * self.rows.label
        return self

    def rescored(self, estimator=BOOSTING, times=3, key="id"):
        """The same customers come round again, a little older. Each has one label, or one since the change."""
        count = self.size // (3 * times)
        before, after = self.customers(count), self.customers(count, changed=True)
        who, self.estimator = np.arange(self.size) % count, estimator
        changed = (self.age < self.days) & (self.change is not served_odds)
        rows = pd.concat([before, after], ignore_index=True).assign(id=range(2 * count)).iloc[who + count * changed]
        rows = rows.reset_index(drop=True).rename(columns={"id": key})
        self.rows = self.scored(
            rows.assign(tenure=rows.tenure - self.age / 30, **{"id": rows.index} if key != "id" else {})
        )
        return self

    def rounded(self):
        """No one feature tells customers apart, and together they do."""
        rows = self.rows.round({"usage": 0, "tickets": 1})
        self.rows = self.scored(rows.assign(tenure=(rows.tenure / 4).round() * 4))
        self.features.append("tickets")
        return self

    def wobbling(self):
        """A further feature that is a little different at most visits."""
        spend = np.random.default_rng(0).uniform(0, 900, self.size)[self.rows.customer]
        self.rows["spend"] = (spend + np.random.default_rng(1).normal(0, 0.03, self.size)).round(2)
        self.fresh["spend"] = np.resize(spend, len(self.fresh))
        self.features.append("spend")
        return self

    def write(self, folder, trainer="http://127.0.0.1:9795", **settings):
        """Returns a request for the last `days`."""
        rows = self.rows.assign(time=(self.now - self.age * DAY).round())
        labels = [name for name in ("label", "label_time") if name in rows]
        rows.drop(columns=labels).to_csv(folder / "predictions.csv", index=False)
        rows[["id", *labels]].dropna().drop_duplicates("id").to_csv(folder / "outcomes.csv", index=False)
        Baseline.from_predictions(self.held_out.score, self.held_out.label, version="v7").save(folder / "baseline.json")
        model = {
            "baseline": {"file": "baseline.json"},
            "predictions": {"file": "predictions.csv"},
            "outcomes": {"file": "outcomes.csv", **self.outcomes},
            "features": self.features,
            "retrain": {"url": f"{trainer}/retrain", "trigger": "direct", "bearer_token_file": "token"},
        }
        config = {"interval": "1s", "api": {"token_file": "token"}, "models": {"churn": model | settings}}
        (folder / "driftkeel.yml").write_text(yaml.safe_dump(config))
        (folder / "token").write_text(TOKEN)
        window = {"start": iso_time(self.now - self.days * DAY), "end": iso_time(self.now + 1)}
        return {"id": "first", "model": "churn", "version": "v7", "reason": "drift", "train_window": window}

    def loss_ratio(self, model):
        """On fresh, sound rows of new customers: the model's log loss over the served one's."""
        new, served = (
            log_loss(np.where(self.fresh.label, scores, 1 - scores)).mean()
            for scores in (model.score(self.fresh), self.fresh.score)
        )
        return new / served


# Each takes a log, and sets its trap in it.
TRAPS = {
    "skewed labels": Log.late_labels,
    "zeros for three days": Log.fault,
    "a leak": Log.leak,
    "the same ids": Log.rescored,
}
VARIANTS = {
    "skewed labels, undated": lambda log: log.late_labels(dated=False),
    "late positives, undated": lambda log: log.late_labels(3, 0.1, dated=False),
    "late positives, a third labeled": lambda log: log.late_labels(3, 0.1, coverage=0.3),
    "spread delays": lambda log: log.late_labels(0.2, 1, spread=True),
    "spread delays, undated, half labeled": lambda log: log.late_labels(0.2, 1, False, True, 0.5),
    "only events": lambda log: log.only_events(1),
    "only events, undated": lambda log: log.only_events(1, dated=False),
    "rare late positives, undated": lambda log: replace(log, intercept=-5).late_labels(3, 0.1, dated=False),
    "rare late positives, a third labeled": lambda log: replace(log, intercept=-4).late_labels(3, 0.1, coverage=0.3),
    "rare late positives, a third labeled, undated": lambda log: replace(
        log, intercept=-4, size=3 * log.size
    ).late_labels(3, 0.1, False, coverage=0.3),
    "a constant": lambda log: log.fault(lambda values: 50.0),
    "nulls": lambda log: log.fault(lambda values: np.nan),
    "other units": lambda log: log.fault(lambda values: values * 100),
    "nearly the same units": lambda log: log.fault(lambda values: values / 1.2),
    "two features in other units": lambda log: log.fault(lambda values: values / 10, ("usage", "tenure")),
    "zeros in a third of the rows": lambda log: log.fault(share=0.3),
    "zeros that ended": lambda log: log.fault(ages=(4, 1)),
    "a blank category": lambda log: log.fault(lambda values: "unknown", ("plan",)),
    "a shuffled feature": Log.shuffled,
    "a shuffled feature, mended": lambda log: log.shuffled(ages=(6, 1)),
    "all features shuffled": lambda log: log.shuffled(("usage", "tenure", "plan"), (5, -1)),
    "a feature that the outcome overwrites": Log.overwritten,
    "the same, with noise": lambda log: log.overwritten(8, 5),
    "the same, against its effect": lambda log: log.overwritten(-30, 3),
    "a noisy leak": lambda log: log.leak(lambda label, noise: 0.5 * label + noise),
    "a leak in words": lambda log: log.leak(lambda label, noise: np.where(label + noise / 2 > 0.5, "left", "ok"), "ok"),
    "a leak by its gaps": lambda log: log.leak(lambda label, noise: np.where(label, noise, np.nan), np.nan),
    "a leak times a feature": lambda log: log.leak(lambda label, noise: label * log.rows.usage),
    "a leak that began lately": lambda log: log.leak(lambda label, noise: (log.age < 5) * (label + noise / 2)),
    "the same ids, a forest": lambda log: log.rescored(FOREST),
    "the same ids, weekly": lambda log: log.rescored(times=1),
    "the same customers under new ids": lambda log: log.rescored(key="customer"),
    "the same customers under new ids, with round features": lambda log: log.rescored(key="customer").rounded(),
    "the same, and one feature wobbles": lambda log: log.rescored(key="customer").rounded().wobbling(),
}
