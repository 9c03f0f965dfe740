"""Versions with given baselines that are each replaced before their labels come."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from driftkeel import Baseline
from driftkeel.baselines.history import BaselineHistory
from driftkeel.config.loading import load_config
from driftkeel.evaluate.registry import ModelRegistry
from tests.support.files.logs import write_config
from tests.support.simulated.traffic import DAY, Traffic, at, kinds, verdict, write_parquet

LOG = Traffic.of(64, per_hour=60)
SCORES = LOG.columns("score")["score"]
WEEKLY = [at(7 * week, 10) for week in range(1, 9)]


def truth(scores, surplus=0.0):
    """`surplus` raises the odds of a positive, and leaves the ranking alone."""
    return np.random.default_rng(1).random(scores.size) < scores ** (1 / (1 + surplus))


def configure(folder, deploys, wrong, late, delay=None, has_versions=True, log=LOG):
    """Each version's baseline is listed. Labels come `late` by so many days."""
    versions = {"version": np.char.add("v", (1 + np.searchsorted(deploys, log.times)).astype(str))}
    rows = {"id": np.arange(log.times.size)} | log.columns("score")
    labels = {"id": rows["id"], "label": truth(rows["score"], 4 * wrong), "label_time": log.times + late * DAY}
    write_parquet(folder / "log.parquet", rows | (versions if has_versions else {}))
    write_parquet(folder / "labels.parquet", labels)
    write_parquet(folder / "baseline.parquet", {"score": SCORES, "label": truth(SCORES)})
    model = {
        "baseline": [{"file": "baseline.parquet", "version": f"v{1 + one}"} for one in range(len(deploys) + 1)],
        "predictions": {"file": "log.parquet"},
        "outcomes": {"file": "labels.parquet"} | ({"delay": delay} if delay else {}),
    }
    return model, write_config(folder, {"m": model})


@pytest.mark.parametrize(("late", "delay", "version"), [(30, "30d", "v4"), (14, None, "v7")])
@pytest.mark.parametrize("is_wrong", [True, False])
def test_outcomes_are_those_of_the_version_whose_labels_are_mature(tmp_path, late, delay, version, is_wrong):
    _, config = configure(tmp_path, WEEKLY, LOG.between(at(14)) & is_wrong, late, delay)
    found = verdict(config, at(61))
    assert (found.version, found.outcome.state) == ("v9", "drift" if is_wrong else "stable")
    assert f"version {version}" in found.notes[0]
    assert found.retrain_signals == ()


def test_a_deploy_gives_no_all_clear_before_sound_labels_have_come(tmp_path):
    _, config = configure(tmp_path, WEEKLY, LOG.between(at(14), WEEKLY[4]), 14, "14d")
    assert [verdict(config, at(day)).outcome.state for day in (41, 43, 50, 55)] == ["drift"] * 3 + ["stable"]


def test_a_retrain_and_its_hotfix_still_end_the_page_of_a_version_that_lasted(tmp_path):
    _, config = configure(tmp_path, [at(45), at(47)], LOG.between(at(28), at(47)), 10, "10d")
    found = [kind for kind in kinds(config, at(36), at(63), DAY) if not kind.startswith("held")]
    assert found == ["page:outcome", "retrain:outcome", "resolved:outcome"]


@pytest.mark.parametrize("has_versions", [True, False])
@pytest.mark.parametrize(("wrong_from", "state"), [(at(14), "drift"), (WEEKLY[3], "stable")])
def test_baselines_that_were_put_are_kept_for_their_labels(tmp_path, has_versions, wrong_from, state):
    model, _ = configure(tmp_path, WEEKLY, LOG.between(wrong_from), 30, "30d", has_versions)
    config = load_config(write_config(tmp_path, {"m": model | {"baseline": model["baseline"][0]}}))
    with closing(ModelRegistry(config)) as registry:
        ((evaluator, models),) = registry.groups.items()
        first = evaluator.baselines.load(models)["m"][0].baseline
        history = BaselineHistory().following([first], at(0))
        for week, deploy in enumerate(WEEKLY):
            own = Baseline.from_predictions(SCORES[week + 1 :], truth(SCORES)[week + 1 :])
            history = history.pushing(replace(own, version=f"v{week + 2}"), 0, deploy)
        (found,) = evaluator.evaluate(models, {"m": history}, at(61))
    assert (found.version, found.outcome.state) == ("v9", state)


@pytest.mark.parametrize("delay", ["40d", None])
def test_monthly_batches_that_each_have_a_version_are_judged(tmp_path, delay):
    months = [0, 31, 59, 90, 120, 151, 181]
    log = Traffic.batches(months)
    _, config = configure(tmp_path, [at(day) for day in months[1:]], log.between(at(120)), 40, delay, log=log)
    assert [verdict(config, at(day)).outcome.state for day in (155, 170, 185, 193)] == ["stable"] + ["drift"] * 3
