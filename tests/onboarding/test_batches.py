"""`init` on logs of batch jobs, and the verdicts on the days that follow."""

import time

import numpy as np
import pytest
import yaml

import driftkeel
from driftkeel.cli.main import main
from driftkeel.summaries.window import DAY, HOUR
from tests.support.files.logs import write_csv

ROWS = 1000
IN_FORCE = "the latest stays in force until the next is overdue, and a missed one warns."


@pytest.fixture
def init(tmp_path, monkeypatch, capsys):
    """Logs batches that began so many days ago, and returns what `init` says and the model's keys."""
    monkeypatch.chdir(tmp_path)

    def init(ages, rows=ROWS, takes=HOUR / 2, **columns):
        starts = time.time() - np.sort(ages)[::-1] * DAY
        times = (starts[:, None] + np.linspace(0, takes, rows)).ravel()
        # Each batch is in order of score, so that a part of one would be unlike the whole.
        scores = np.sort(np.random.default_rng(3).beta(2, 4, (starts.size, rows))).ravel()
        write_csv(tmp_path / "log.csv", time=times, score=scores.round(5), **columns)
        assert main(["init", "log.csv"]) == 0
        return capsys.readouterr().out, yaml.safe_load((tmp_path / "driftkeel.yml").read_text())["models"]["log"]

    return init


def psi_in(days):
    (verdict,) = driftkeel.check("driftkeel.yml", time.time() + days * DAY)
    return verdict.psi


def baseline_rows():
    return driftkeel.Baseline.load("log-baseline.json").scores.counts.rows


@pytest.mark.parametrize("takes", [0, 5 * HOUR])
@pytest.mark.parametrize(
    ("cycle", "count", "age", "in_baseline"),
    [(30, 6, 0.5, 1), (30, 6, 21, 1), (30, 2, 21, 1), (14, 7, 10, 2), (7, 12, 5, 4), (7, 3, 0.5, 1)],
)
def test_the_latest_batch_is_judged_against_the_first_ones(init, cycle, count, age, in_baseline, takes):
    said, keys = init(age + cycle * np.arange(count), takes=takes)
    assert f"Predictions come in batches about every {cycle} days; {IN_FORCE}" in said
    assert said.endswith("Next: driftkeel check\n")
    assert "window" not in keys
    assert baseline_rows() == in_baseline * ROWS
    for days in (0, cycle - age):
        assert (psi_in(days).state, psi_in(days).samples) == ("stable", ROWS)
    assert psi_in(1.5 * cycle - age).reason == "predictions_stopped"


@pytest.mark.parametrize("nights", [3, 9, 40])
def test_nightly_batches_fill_the_usual_window(init, nights):
    said, keys = init(0.5 + np.arange(nights))
    assert "batches" not in said
    assert "window" not in keys
    assert baseline_rows() % ROWS == 0
    assert psi_in(0).state == "stable"


def test_small_batches_share_a_window(init):
    said, keys = init(2 + 7 * np.arange(20), rows=150)
    assert "about every 7 days; one is too small to judge, so the window of 30 days holds several." in said
    assert (keys["window"], baseline_rows()) == ("30d", 600)
    assert [psi_in(days).state for days in (0, 5)] == ["stable", "stable"]


def test_batches_that_have_stopped_are_judged_as_of_the_last(init):
    said, _ = init([120, 90, 60])
    assert main(["check", "--at", said.rpartition("--at ")[2].strip()]) == 0
    assert psi_in(0).reason == "predictions_stopped"


def test_a_version_with_one_batch_has_all_of_it_as_its_baseline(init):
    said, keys = init([70, 40, 10], version=np.repeat(["v1", "v1", "v2"], ROWS))
    assert IN_FORCE in said
    assert (keys["baseline"]["version"], baseline_rows()) == ("v2", ROWS)
    assert psi_in(0).state == "stable"
