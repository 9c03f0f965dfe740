"""Labels that are the model's own decisions, and true ones that are merely easy."""

import numpy as np
import pandas as pd
import pytest

import driftkeel
from driftkeel import Baseline
from tests.support.simulated.traffic import Traffic, at, configure, verdict, write_parquet

RANDOM = np.random.default_rng(0)
SCORES = RANDOM.beta(0.6, 1.2, 3000)
TRUTH = RANDOM.random(3000) < SCORES


@pytest.mark.parametrize("cutoff", [0.5, 0.37, 0.1, 0.9])
@pytest.mark.parametrize("digits", [2, 9])
def test_decisions_are_told_in_a_saved_baseline(cutoff, digits):
    saved = Baseline.from_predictions(SCORES.round(digits), np.greater(SCORES, cutoff)).to_json()
    assert Baseline.from_json(saved).outcomes.may_be_decisions


def test_a_given_baseline_is_questioned_and_still_judged_by():
    frame = pd.DataFrame({"score": SCORES, "label": SCORES > 0.5})
    found = driftkeel.compare(frame, frame.assign(label=~frame.label))
    assert (found.outcome.state, "own decisions" in " ".join(found.notes)) == ("drift", True)


def test_a_log_of_decisions_is_not_learned_as_healthy(tmp_path):
    log = Traffic.of(12, per_hour=100)
    config, columns = configure(tmp_path, log, output="score", baseline={"learn": "7d"}), log.columns("score")
    write_parquet(tmp_path / "log.parquet", columns | {"label": columns["score"] > 0.5})
    found = verdict(config, at(12))
    assert (found.psi.state, found.outcome.state, "own decisions" in found.outcome.detail) == ("stable", "error", True)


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
def test_true_labels_are_no_decisions(scores, labels):
    assert not Baseline.from_predictions(scores, labels).outcomes.may_be_decisions


@pytest.mark.parametrize(("lead", "are_decisions"), [(0, True), (2, False)])
def test_the_likeliest_class_as_the_label(lead, are_decisions):
    chances = RANDOM.dirichlet([1, 1, 1], 1000)
    labels = chances.argmax(axis=1)
    chances = (chances + lead * np.eye(3)[labels]) / (1 + lead)
    baseline = Baseline.from_predictions(probabilities=dict(enumerate(chances.T)), labels=labels)
    assert baseline.outcomes.may_be_decisions is are_decisions


def classes(rows, errors):
    predicted = np.resize(["a", "b", "c"], rows)
    return pd.DataFrame(
        {"class": predicted, "label": np.where(np.arange(rows) < errors, np.roll(predicted, 1), predicted)}
    )


@pytest.mark.parametrize(
    ("held_out", "logged", "state"),
    [
        (classes(1000, 100), classes(500, 0), "error"),
        (classes(1000, 100), classes(60, 0), "stable"),
        (classes(50, 1), classes(3000, 0), "stable"),
        (classes(1000, 0), classes(1000, 0), "stable"),
    ],
    ids=["a copy", "a lucky few", "a small baseline", "an easy task"],
)
def test_a_model_of_classes_that_no_longer_errs_at_all(held_out, logged, state):
    assert driftkeel.compare(held_out, logged).outcome.state == state


@pytest.mark.parametrize(
    ("task", "labels", "cause"),
    [
        ("binary", SCORES > 0.5, "own decisions"),
        ("regression", SCORES / 2, "own decisions"),
        ("binary", 0, "are negative"),
    ],
)
def test_labels_that_flatter_the_model_are_no_outcomes(task, labels, cause):
    frame = pd.DataFrame({"score": SCORES / 2, "label": (TRUTH & (np.arange(3000) % 2 == 0)) * 1.0})
    outcome = driftkeel.compare(frame, frame.assign(label=labels), task=task).outcome
    assert (outcome.state, cause in outcome.detail) == ("error", True)


def test_a_log_of_copied_classes_is_not_learned_as_healthy():
    log = classes(2400, 0).assign(time=np.linspace(at(0), at(12), 2400))
    [found] = driftkeel.check(
        {"models": {"m": {"baseline": {"learn": "7d"}, "predictions": {"frame": log}}}}, pd.Timestamp(at(12), unit="s")
    )
    assert (found.outcome.state, "own decisions" in found.outcome.detail) == ("error", True)
