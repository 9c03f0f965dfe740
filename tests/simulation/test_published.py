"""The findings of the churnfm benchmark, as means over many streams."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from driftkeel import simulate
from driftkeel.simulation.scenarios import BATCH_ROWS, REFERENCE_ROWS, concept_drift, confounded, held_out
from driftkeel.training.logistic import LogisticRegression

SIZES = {"reference_rows": REFERENCE_ROWS, "batch_rows": BATCH_ROWS}


@cache
def runs(scenario, policy, seeds=40):
    return [simulate(stream.X, stream.y, policy=policy, **SIZES) for stream in map(scenario, range(seeds))]


def precision(scenario, policy, start=0, end=None):
    return np.mean([run.precision_at_k(start, end) for run in runs(scenario, policy)])


def test_an_easier_base_rate_flatters_a_model_that_never_changed():
    static = runs(confounded, "static")
    assert np.mean([run.base_rate(end=1500) for run in static]) == pytest.approx(0.035, abs=0.01)
    assert np.mean([run.base_rate(1500) for run in static]) == pytest.approx(0.695, abs=0.02)
    assert precision(confounded, "static", end=1400) < 0.2
    assert 0.65 < precision(confounded, "static", 1600) < 0.85
    assert precision(confounded, "psi-only", 1600) == pytest.approx(0.89, abs=0.05)
    assert precision(confounded, "default", 1600) == pytest.approx(0.89, abs=0.02)


def test_psi_is_silent_while_concept_drift_ruins_precision():
    assert np.mean([bool(run.alarms) for run in runs(concept_drift, "psi-only")]) <= 0.05
    assert precision(concept_drift, "static", end=1400) > 0.4
    assert precision(concept_drift, "psi-only", 1600) == pytest.approx(0.14, abs=0.02)


def test_the_default_policy_catches_what_psi_misses():
    assert all(len(run.alarms) == 1 and 1500 < run.alarms[0] <= 2200 for run in runs(concept_drift, "default"))
    assert precision(concept_drift, "default", 1600) > max(0.41, precision(concept_drift, "fixed-threshold", 1600))


def test_a_training_window_that_spans_the_change_is_worse_than_guessing():
    def trained_on(first):
        found = []
        for stream, run in zip(map(concept_drift, range(40)), runs(concept_drift, "static"), strict=True):
            model = LogisticRegression().fit(stream.X[first:1600], stream.y[first:1600])
            found.append(replace(run, scores=model.predict_proba(stream.X[400:])[:, 1]).precision_at_k(1600))
        return np.mean(found)

    guessing = np.mean([run.base_rate(1600) for run in runs(concept_drift, "static")])
    assert trained_on(1200) < guessing - 0.1 < guessing + 0.1 < trained_on(1500)


def test_the_held_out_drift_is_caught_and_mended():
    caught = [run for run in runs(held_out, "default", 100) if any(row > 1800 for row in run.alarms)]
    assert len(caught) >= 98
    gaps = [
        replace(run, scores=stream.truth[REFERENCE_ROWS:]).precision_at_k(retrained) - run.precision_at_k(retrained)
        for stream, run in zip(map(held_out, range(100)), runs(held_out, "default", 100), strict=True)
        for retrained in run.promotions[:1]
        if retrained < 3600
    ]
    assert len(gaps) >= 98
    assert np.mean(gaps) <= 0.03


def test_a_fixed_threshold_often_misses_the_held_out_drift():
    assert np.mean([not run.alarms for run in runs(held_out, "fixed-threshold")]) > 0.15


def test_rare_events_make_only_the_fixed_threshold_retrain_for_nothing():
    unchanged = [(stream.X[:3000], stream.y[:3000]) for stream in (confounded(seed, 6000) for seed in range(40))]

    def alarmed(policy):
        return np.mean([bool(simulate(X, y, policy=policy, **SIZES).alarms) for X, y in unchanged])

    assert alarmed("fixed-threshold") > 0.5
    assert alarmed("default") == 0
