"""Labels that are the model's own decisions, and true ones that are merely easy."""

import numpy as np
import pandas as pd
import pytest

import driftkeel
from driftkeel import Baseline

RANDOM = np.random.default_rng(0)
SCORES = RANDOM.beta(0.6, 1.2, 3000)
TRUTH = RANDOM.random(3000) < SCORES


@pytest.mark.parametrize("cutoff", [0.5, 0.37, 0.1, 0.9])
@pytest.mark.parametrize("digits", [2, 9])
def test_decisions_are_a_fault_in_a_saved_baseline(cutoff, digits):
    saved = Baseline.from_predictions(SCORES.round(digits), np.greater(SCORES, cutoff)).to_json()
    assert "own decisions" in Baseline.from_json(saved).outcomes.fault


def test_decisions_do_not_read_as_healthy():
    frame = pd.DataFrame({"score": SCORES, "label": SCORES > 0.5})
    verdict = driftkeel.compare(frame, frame)
    assert (verdict.psi.state, verdict.outcome.state) == ("stable", "error")


@pytest.mark.parametrize(
    ("scores", "labels"),
    [
        (SCORES, TRUTH),
        (SCORES[:20], SCORES[:20] > 0.5),
        (np.where(TRUTH, 0.6, 0) + 0.4 * RANDOM.random(3000), TRUTH),
        (SCORES, RANDOM.random(3000) < SCORES**6 / (SCORES**6 + (1 - SCORES) ** 6)),
        (SCORES, np.zeros(3000)),
    ],
    ids=["ordinary", "tiny", "easy", "underconfident", "no positives"],
)
def test_true_labels_are_no_fault(scores, labels):
    assert Baseline.from_predictions(scores, labels).outcomes.fault is None


@pytest.mark.parametrize(("lead", "are_decisions"), [(0, True), (2, False)])
def test_the_likeliest_class_as_the_label(lead, are_decisions):
    chances = RANDOM.dirichlet([1, 1, 1], 1000)
    labels = chances.argmax(axis=1)
    chances = (chances + lead * np.eye(3)[labels]) / (1 + lead)
    baseline = Baseline.from_predictions(probabilities=dict(enumerate(chances.T)), labels=labels)
    assert bool(baseline.outcomes.fault) is are_decisions
