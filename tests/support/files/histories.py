"""Random logs of every kind of model, and their summaries worked out row by row."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pytest
from hypothesis import strategies as st

from driftkeel.baselines.baseline import Baseline
from driftkeel.summaries.distribution import Coded, count_numbers
from driftkeel.summaries.names import OTHER
from driftkeel.summaries.outcomes import Graded
from driftkeel.summaries.readings import OutcomeSummary, PredictionSummary
from tests.support.files.rows import DAY, HOUR, NOW, ask, assert_same, at, column, only, seconds, store

CLASSES = ["spam", "Spam", "it's: 100%", "7"]
KINDS = ["binary", "regression", "classes", "probabilities"]
PROBABILITIES = {name: f"p{index}" for index, name in enumerate(CLASSES)}


@dataclass(frozen=True)
class History:
    kind: str
    seed: int
    joined: bool = False
    dated: bool = False
    absent: bool = False
    delay: int = 0
    shared: bool = False
    versioned: bool = False

    @property
    def members(self):
        return [
            (name, version) for name in ["a", "b'"][: 1 + self.shared] for version in ["v1", "2"][: 1 + self.versioned]
        ]

    def predictions(self, count=200, batch=0, start=NOW - 9 * DAY, end=NOW + DAY):
        random = np.random.default_rng([self.seed, batch])
        # Many fall on a bucket's very edge.
        times = random.integers(start // 1200, end // 1200, count) * 1200
        return [self._prediction(random, time) for time in times.tolist()]

    def labels(self, count=300, batch=0):
        random = np.random.default_rng([self.seed, batch, 1])
        times = NOW + DAY - 600 * random.choice(1500, count, replace=False) - batch
        ids = random.integers(0, 150, count) if self.dated else random.permutation(150)[: count // 3]
        rows = [
            {"id": f"c{id_}", "label": self._label(random), "label_time": at(time)}
            for id_, time in zip(ids.tolist(), times.tolist(), strict=False)
        ]
        return rows if self.dated else only(rows, "id", "label")

    def baseline(self, name, version):
        rows = replace(self, joined=False).predictions(400, batch=1000 + self.members.index((name, version)))
        outputs = {
            "classes": {"classes": column(rows, "class")} if self.kind == "classes" else {},
            "probabilities": {"probabilities": {key: _numbers(rows, p) for key, p in PROBABILITIES.items()}}
            if self.kind == "probabilities"
            else {},
        }.get(self.kind) or {"scores": _numbers(rows, "score"), "task": self.kind}
        return Baseline.from_predictions(
            labels=_numbers(rows, "label") if self.kind == "regression" else column(rows, "label"),
            features={"tenure": _numbers(rows, "tenure"), "plan": column(rows, "plan")},
            segments={"region": column(rows, "region")},
            version=version if self.versioned else None,
            effective_from=NOW - 3.3 * DAY if name != "a" else None,
            **outputs,
        )

    def asks(self, folder, predictions, outcomes, now=NOW):
        columns = {"model": "model"} if self.shared else {}
        columns |= {"probabilities": PROBABILITIES} if self.kind == "probabilities" else {}
        maturity = {"delay": f"{self.delay}h"} | ({"absent": str(self._absent)} if self.absent else {})
        settings = {"predictions": predictions, "outcomes": outcomes | maturity, "columns": columns}
        settings |= {"features": ["tenure", "plan"], "segments": ["region"], "versions": ["v1", "2"]}
        return [ask(folder, self.baseline(*member), now, member[0], **settings) for member in self.members]

    def stored(self, folder, where, labels_where=None):
        outcomes = store(labels_where or where, folder, "outcomes", self.labels()) if self.joined else {}
        return self.asks(folder, store(where, folder, "predictions", self.predictions()), outcomes)

    def counted(self, asked, outcomes):
        """The rows in an ask's window, and their buckets."""
        window = asked.window(asked.windows["outcomes" if outcomes else "predictions"], self.versioned)
        rows = [
            row
            for row in self.predictions()
            if window.start < seconds(row["time"]) <= window.end
            and (not self.shared or row["model"] == asked.model)
            and (not self.versioned or row["version"] == asked.version)
        ]
        return rows, np.array([np.ceil(seconds(row["time"]) / HOUR) - 1 for row in rows], int)

    def output(self, asked, rows, buckets):
        if grid := asked.cells.output.grid:
            return count_numbers(_numbers(rows, "score"), grid, buckets)
        return Coded.of(np.array(self._guesses(rows), object)).counted(buckets)

    def plans(self, asked, rows, buckets):
        known = {None, *asked.cells.features["plan"].names}
        return Coded.of(np.array([plan if plan in known else OTHER for plan in column(rows, "plan")], object)).counted(
            buckets
        )

    def graded(self, rows):
        written = self.labels()
        labels = [self._label_of(row, written) for row in rows]
        if self.kind in ("binary", "regression"):
            return getattr(Graded, self.kind)(_numbers(rows, "score"), np.array(labels, float))
        pairs = list(zip(self._guesses(rows), labels, strict=True))
        correct, known = (
            np.array([one == other for one, other in pairs], bool),
            np.array([None not in pair for pair in pairs], bool),
        )
        if self.kind == "classes":
            return Graded.classes(correct, known)
        of_label = np.array(
            [row.get(PROBABILITIES.get(label), 0) for row, label in zip(rows, labels, strict=True)], float
        )
        return Graded.probabilities(
            of_label, np.max([_numbers(rows, p) for p in PROBABILITIES.values()], 0), correct, known
        )

    def errors(self, rows):
        if self.kind == "regression":
            written = self.labels()
            return _numbers(rows, "score") - np.array([self._label_of(row, written) for row in rows], float)
        return None

    @property
    def _absent(self):
        return 0 if self.kind in ("binary", "regression") else "spam"

    def _label_of(self, row, written):
        labels = [label for label in written if label["id"] == row["id"]] if self.joined else [row]
        labels = [label for label in labels if label["label"] is not None]
        if self.dated:
            time, horizon = seconds(row["time"]), self.absent and self.delay
            first, last = (time, time + self.delay * HOUR) if horizon else (0, NOW)
            day = first // DAY * DAY
            labels = [one for one in labels if first <= (when := seconds(one["label_time"])) <= last or when == day]
            labels.sort(key=lambda label: label["label_time"])
        return labels[-1]["label"] if labels else self._absent if self.absent else None

    def _guesses(self, rows):
        if self.kind == "classes":
            return column(rows, "class")
        return [None if row["p0"] is None else max(CLASSES, key=lambda name: row[PROBABILITIES[name]]) for row in rows]

    def _prediction(self, random, time):
        row = {"time": at(time), "id": f"c{random.integers(150)}"}
        row |= {"model": _pick(random, ["a", "b'", "A"]), "version": _pick(random, ["v1", "2", "v1", "2", "v3"])}
        if self.kind == "classes":
            row["class"] = _pick(random, [*CLASSES * 4, None])
        elif self.kind == "probabilities":
            row |= dict(zip(PROBABILITIES.values(), random.dirichlet([1] * 4).round(2).tolist(), strict=True))
            row["p0"] = _pick(random, [row["p0"]] * 15 + [None])
        else:
            score = _pick(random, [random.random()] * 10 + [0.0, 0.3, 0.3, 1.0, None])
            row["score"] = score and score * (1 if self.kind == "binary" else -500)
        row["tenure"] = _pick(random, [random.normal()] * 4 + [0.0, None])
        row["plan"] = _pick(random, ["basic", "pro", "Pro", None, f"rare {random.integers(999)}"])
        row["region"] = _pick(random, ["EU", "NA", None])
        if not self.joined:
            row["label"] = self._label(random)
            row |= {"label_time": at(time + 600 * int(random.integers(300)))} if self.dated else {}
        return row

    def _label(self, random):
        choices = {"binary": [0, 1], "regression": [random.normal() * 100]}.get(self.kind, [*CLASSES, "new"])
        return _pick(random, [*choices * 6, None])


def histories(kind=None):
    options = {name: st.booleans() for name in ("joined", "dated", "absent", "shared", "versioned")}
    kinds = st.just(kind) if kind else st.sampled_from(KINDS)
    return st.builds(History, kinds, st.integers(0, 2**32), delay=st.sampled_from([0, 24]), **options)


def _pick(random, choices):
    return choices[random.integers(len(choices))]


def _numbers(rows, name):
    return np.array(column(rows, name), float)


def assert_as_in_memory(history, asks, readings):
    for asked, reading in zip(asks, readings, strict=True):
        assert isinstance(reading.predictions, PredictionSummary), reading.predictions
        assert isinstance(reading.outcomes, OutcomeSummary), reading.outcomes
        _assert_predictions(history, asked, reading.predictions)
        _assert_outcomes(history, asked, reading.outcomes)


def _assert_predictions(history, asked, summary):
    rows, buckets = history.counted(asked, outcomes=False)
    assert_same(summary.output, history.output(asked, rows, buckets))
    assert summary.distinct_ids == len(set(column(rows, "id")))
    assert summary.newest == max(map(seconds, column(rows, "time")))
    tenure = count_numbers(_numbers(rows, "tenure"), asked.cells.features["tenure"].grid, buckets)
    assert_same(summary.features, {"tenure": tenure, "plan": history.plans(asked, rows, buckets)})
    among = np.array(column(rows, "region")) == "NA"
    assert_same(summary.segments["region"]["NA"], history.output(asked, list(compress(rows, among)), buckets[among]))


def _assert_outcomes(history, asked, summary):
    rows, buckets = history.counted(asked, outcomes=True)
    graded, grid = history.graded(rows), asked.cells.losses.grid
    mature = (buckets + 1) * HOUR <= (summary.mature_until or np.inf)
    assert summary.predictions.rows == mature.sum()
    by_label, known = summary.by_label, graded.known & mature
    right = {"binary": (graded.score > 0.5) == graded.hit, "regression": history.errors(rows)}.get(
        history.kind, graded.hit
    )
    assert (by_label.rows, by_label.value_sums.sum()) == pytest.approx((known.sum(), right[known].sum()))
    assert_same(summary.losses, graded.tally(grid, buckets, mature))
    among = np.array(column(rows, "region")) == "EU"
    assert_same(summary.segments["region"]["EU"], graded.tally(grid, buckets, mature & among))
