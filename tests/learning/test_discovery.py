"""Models come and go with their rows, and no reload."""

import json

import numpy as np
import pytest
import yaml

import driftkeel
from driftkeel import limits
from driftkeel.errors import ConfigError
from tests.support.running import command
from tests.support.running.owner import Owner
from tests.support.simulated.traffic import DAY, Traffic, at, write_parquet

USUAL = Traffic.of(28, per_hour=100)
DEFAULTS = {"baseline": {"learn": "7d"}, "predictions": {"file": "log.parquet"}, "columns": {"model": "model"}}


def configure(folder, logs, **config):
    parts = [log.columns() | {"model": np.full(log.times.size, name)} for name, log in logs.items()]
    write_parquet(folder / "log.parquet", {key: np.concatenate([part[key] for part in parts]) for key in parts[0]})
    (folder / "driftkeel.yml").write_text(yaml.safe_dump({"discover": True, "defaults": DEFAULTS} | config))
    return folder / "driftkeel.yml"


def monitored(owner):
    return sorted(sample.labels["model"] for sample in owner.metrics().find("driftkeel_model_info"))


def test_each_model_is_judged_and_an_entry_wins(tmp_path):
    logs = {"steady": USUAL, 'it\'s 100% "odd"': USUAL, "spoiled": USUAL.spoiled(USUAL.between(at(14)))}
    config = configure(tmp_path, logs | {"lenient": logs["spoiled"]}, models={"lenient": {"thresholds": {"psi": 5}}})
    states = {one.model: one.psi.state for one in driftkeel.check(config, at(28))}
    assert states == {"lenient": "watch", 'it\'s 100% "odd"': "stable", "spoiled": "drift", "steady": "stable"}
    replayed = command.driftkeel("backtest", "-c", config, "--model", "spoiled", "--step", "2d")
    assert "1 retrain" in replayed.stdout, replayed.stderr


def test_a_replay_says_nothing_of_a_listed_model_before_its_first_predictions(tmp_path):
    logs = {"early": USUAL, "late": USUAL.where(USUAL.times > at(16))}
    config = configure(tmp_path, logs, discover=False, models={"early": {}, "late": {}})
    replayed = command.driftkeel("backtest", "-c", config, "--step", "2d", "--format", "json")
    assert [track["events"] for track in json.loads(replayed.stdout)["models"]] == [[], []]


def test_models_come_and_go(tmp_path):
    logs = {"stays": USUAL, "goes": USUAL.where(USUAL.times < at(12)), "comes": USUAL.where(USUAL.times > at(11))}
    owner = Owner(configure(tmp_path, logs), at(10))
    assert not owner.exporter.snapshot.ready
    owner.settle()
    assert (monitored(owner), owner.exporter.snapshot.ready) == (["goes", "stays"], True)
    owner.settle(3 * DAY)
    assert monitored(owner) == ["comes", "goes", "stays"]
    assert owner.metrics().value("driftkeel_signal_reason", model="goes", reason="predictions_stopped") == 1
    owner.reload()
    assert monitored(owner) == ["comes", "goes", "stays"]
    owner.settle(8 * DAY)
    assert monitored(owner) == ["comes", "stays"]
    assert owner.exporter.snapshot.baselines["goes"].in_force


def test_a_monthly_model_stays_between_its_batches(tmp_path):
    config = configure(tmp_path, {"monthly": Traffic.batches([0, 30, 61])})
    assert [verdict.psi.state for day in (55, 88) for verdict in driftkeel.check(config, at(day))] == ["stable"] * 2


def test_a_search_that_fails_keeps_the_models_and_says_so(tmp_path):
    config = configure(tmp_path, {"m": USUAL})
    owner = Owner(config, at(10))
    owner.settle()
    (tmp_path / "log.parquet").unlink()
    owner.reload()
    owner.settle(60)
    assert (monitored(owner), owner.metrics().value("driftkeel_discovery_successful")) == (["m"], 0)
    result = command.driftkeel("check", "-c", config)
    assert (result.returncode, "Models cannot be discovered" in result.stderr) == (3, True)


def test_no_model_is_not_healthy(tmp_path):
    assert driftkeel.check(configure(tmp_path, {"m": USUAL}), at(200)).exit_code == 3


def test_at_the_limit_the_newcomers_are_reported(tmp_path, monkeypatch):
    owner = Owner(configure(tmp_path, {"y": USUAL, "z": USUAL, "a": USUAL.where(USUAL.times > at(11))}), at(10))
    monkeypatch.setattr(limits, "MODELS", 2)
    owner.settle()
    owner.settle(2 * DAY)
    assert (monitored(owner), owner.metrics().value("driftkeel_unmonitored_models")) == (["y", "z"], 1)


def test_discovery_needs_to_know_what_names_a_model(tmp_path):
    with pytest.raises(ConfigError, match=r"defaults\.columns\.model"):
        driftkeel.check(configure(tmp_path, {"m": USUAL}, defaults=DEFAULTS | {"columns": {}}))
