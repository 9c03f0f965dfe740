"""Labeled predictions of models whose truth is known, and the verdict on them."""

from dataclasses import dataclass, field, replace

import numpy as np

from driftkeel import Baseline
from driftkeel.signals.outcome.judge import OutcomeSettings, judge_outcomes
from driftkeel.signals.outcome.labels import OWN_PAST, WHOLE_PAST, Labels
from driftkeel.stats.odds import sigmoid
from driftkeel.summaries.outcomes import Graded, LossKind
from driftkeel.summaries.readings import OUTCOMES, OutcomeSummary, Reading
from driftkeel.summaries.tally import Counts
from driftkeel.summaries.window import Window

HOUR = 3600.0
WEEK = 168 * HOUR


@dataclass(frozen=True)
class Rows:
    kind: LossKind
    # A score, a class, or the probabilities of classes 0, 1 and so on.
    output: np.ndarray
    labels: np.ndarray
    truth: np.ndarray | None = field(default=None, compare=False)

    def __getitem__(self, rows):
        return Rows(self.kind, self.output[rows], self.labels[rows])

    def __add__(self, later):
        return Rows(self.kind, np.concatenate([self.output, later.output]), np.concatenate([self.labels, later.labels]))

    def graded(self):
        known = np.ones(self.labels.size, bool)
        match self.kind:
            case LossKind.BINARY:
                return Graded.binary(self.output, self.labels.astype(float))
            case LossKind.REGRESSION:
                return Graded.regression(self.output, self.labels)
            case LossKind.CLASSES:
                return Graded.classes(self.output == self.labels, known)
        of_label = self.output[np.arange(self.labels.size), self.labels]
        return Graded.probabilities(of_label, self.output.max(axis=1), self.output.argmax(axis=1) == self.labels, known)

    def baseline(self):
        given = {"scores": self.output, "task": str(self.kind)}
        if self.kind is LossKind.CLASSES:
            given = {"classes": self.output}
        elif self.kind is LossKind.PROBABILITIES:
            given = {"probabilities": {str(name): column for name, column in enumerate(self.output.T)}}
        return Baseline.from_predictions(labels=self.labels, **given).outcomes


def binary(random, rows, centre=-1.0, spread=1.2, skill=1.0, lift=0.0, bias=0.0, sharpness=1.0, wild=0.0):
    """`skill` and `lift` change what scores mean; `bias`, `sharpness` and the share of `wild` ones how they read."""
    effect = random.normal(0, spread, rows)
    truth = sigmoid(centre + lift + skill * effect)
    labels = (random.random(rows) < truth).astype(int)
    scores = np.where(random.random(rows) < wild, 1.0 - labels, sigmoid(sharpness * (centre + effect) + bias))
    return Rows(LossKind.BINARY, scores, labels, truth)


def classes(random, rows, error_rate=0.1):
    labels = random.integers(0, 4, rows)
    return Rows(LossKind.CLASSES, (labels + (random.random(rows) < error_rate)) % 4, labels)


def probabilities(random, rows, skill=1.0):
    odds = random.normal(0, 2, (rows, 4))
    labels = (skill * odds + random.gumbel(size=odds.shape)).argmax(axis=1)
    return Rows(LossKind.PROBABILITIES, np.exp(odds) / np.exp(odds).sum(axis=1, keepdims=True), labels)


def regression(random, rows, scale=1.0, freedom=30):
    """Errors follow Student's t, which has no variance at 2 degrees of freedom or fewer."""
    scores = random.normal(100, 20, rows)
    return Rows(LossKind.REGRESSION, scores, scores + scale * random.standard_t(freedom, rows))


def summary(baseline, rows, times, window, labeled=True, **facts):
    """Only the predictions that are `labeled` have their label."""
    inside = (times > window.start) & (times <= window.end)
    buckets, labeled = np.ceil(times[inside] / HOUR).astype(int) - 1, np.broadcast_to(labeled, times.shape)[inside]
    losses = rows[inside].graded().tally(baseline.grid, buckets, labeled)
    return OutcomeSummary(window, losses, Counts.of(buckets, labeled, 1), **facts)


def verdict(baseline, rows, times=None, now=WEEK, threshold=1.3, earlier=None, **facts):
    """The signal on the last week's rows, with any earlier ones as its past. Without `times`, they fill the week."""
    times = np.linspace(now - WEEK, now, len(rows.labels) + 1)[1:] if times is None else times
    window = Window.ending(now, WEEK)
    week = summary(baseline, rows, times, window, has_earlier=bool((times <= window.start).any()), **facts)
    reading = Reading({OUTCOMES: week})
    signal = judge_outcomes(baseline, Labels(reading, week, True, baseline), OutcomeSettings(threshold), earlier)
    if not signal.needs_further_windows:
        return signal
    past = summary(baseline, rows, times, replace(window, start=window.start - 4 * WEEK), **facts)
    reading |= {OWN_PAST: past, WHOLE_PAST: past}
    return judge_outcomes(baseline, Labels(reading, week, True, baseline), OutcomeSettings(threshold), earlier)
