"""Unsure classes and large amounts have a higher loss by nature, whether the traffic or the labelers chose them."""

import numpy as np
import pytest

from driftkeel.signals.outcome.signal import Cause
from driftkeel.signals.signal import State
from tests.support.files.logs import write_config
from tests.support.simulated.traffic import Traffic, at, verdict, write_parquet

TIMES = Traffic.of(12, per_hour=300).times
AFTER = at(8) < TIMES


def drawn(kind, size, seed, harder=0, skill=1, inflated=1):
    """The columns, and how hard each case is."""
    random = np.random.default_rng(seed)
    if kind == "regression":
        amounts = 0.5 * random.normal(size=size)
        labels = np.exp(3 + harder + skill * amounts + 0.4 * random.normal(size=size))
        return {"score": inflated * np.exp(3 + harder + amounts), "label": labels}, amounts
    odds = random.normal(0, 2.5, (size, 3)) * np.reshape(np.exp(-harder), (-1, 1))
    shares = np.exp(odds) / np.exp(odds).sum(axis=1, keepdims=True)
    labels = np.array(list("abc"))[(np.reshape(skill, (-1, 1)) * odds + random.gumbel(size=odds.shape)).argmax(axis=1)]
    return {name: shares[:, at].copy() for at, name in enumerate("abc")} | {"label": labels}, -shares.max(axis=1)


def labeled(hardness, choice):
    random = np.random.default_rng(2).random(hardness.size)
    chosen = {"hard": hardness > np.quantile(hardness, 0.8), "easy": hardness < np.median(hardness)}.get(choice, False)
    return chosen | (random < (1 if choice == "all" else 0.1))


def outcome(folder, kind, choice="all", baseline_choice="all", **change):
    (log, hardness), (held_out, usual) = drawn(kind, TIMES.size, 0, **change), drawn(kind, 20_000, 1)
    ids, chosen = np.arange(TIMES.size), labeled(hardness, choice)
    write_parquet(folder / "labels.parquet", {"id": ids[chosen], "label": log.pop("label")[chosen]})
    write_parquet(folder / "log.parquet", log | {"id": ids, "time": TIMES})
    kept = labeled(usual, baseline_choice)
    write_parquet(folder / "baseline.parquet", {name: column[kept] for name, column in held_out.items()})
    files = {"baseline": "baseline.parquet", "predictions": "log.parquet", "outcomes": "labels.parquet"}
    keys = {"task": kind} if kind == "regression" else {"columns": {"probabilities": {name: name for name in "abc"}}}
    return verdict(
        write_config(folder, {"m": {key: {"file": name} for key, name in files.items()} | keys}), at(12)
    ).outcome


@pytest.mark.parametrize("kind", ["probabilities", "regression"])
@pytest.mark.parametrize(
    ("choice", "in_baseline"), [("hard", "all"), ("easy", "all"), ("hard", "hard"), ("any", "all")]
)
def test_which_predictions_are_labeled_neither_pages_nor_hides_a_change(tmp_path, kind, choice, in_baseline):
    healthy = outcome(tmp_path, kind, choice, in_baseline)
    assert (healthy.state, healthy.ratio) == (State.STABLE, pytest.approx(1, abs=0.08))
    broken = outcome(tmp_path, kind, choice, in_baseline, skill=np.where(AFTER, 0, 1))
    assert (broken.state, broken.remedy) == (State.DRIFT, "retrain")


@pytest.mark.parametrize("kind", ["probabilities", "regression"])
@pytest.mark.parametrize("choice", ["all", "any"])
def test_harder_cases_page_and_start_no_retrain(tmp_path, kind, choice):
    signal = outcome(tmp_path, kind, choice, harder=0.6 * AFTER)
    assert (signal.state, signal.diagnosis.cause, signal.remedy) == (State.DRIFT, Cause.MIX, None)


def test_inflated_amounts_are_no_harder_cases(tmp_path):
    signal = outcome(tmp_path, "regression", inflated=np.where(AFTER, 1.6, 1))
    assert (signal.state, signal.remedy) == (State.DRIFT, "retrain")
