"""`init` on the files that newcomers have, followed by the check that it suggests."""

import json
import os
import time
from datetime import UTC, datetime

import numpy as np
import pytest
import responses

from driftkeel import Baseline
from driftkeel.cli.main import main
from driftkeel.config.loading import load_config

ROWS = 3000
RANDOM = np.random.default_rng(5)
SCORES = RANDOM.beta(2, 4, ROWS).round(5)
LABELS = (RANDOM.random(ROWS) < SCORES).astype(int)
IDS = [f"c-{number}" for number in range(ROWS)]
AGES = RANDOM.integers(18, 90, ROWS)
CLASSES = RANDOM.choice(["cat", "dog", "eel"], ROWS)
TRUE_CLASSES = np.where(RANDOM.random(ROWS) < 0.8, CLASSES, "dog")
CHANCES = RANDOM.dirichlet([1, 1, 1], ROWS).T
LONG_AGO = 1_400_000_000


def times(days=12, end=None):
    return np.linspace(-days * 86400, 0, ROWS).round() + (end or int(time.time()) - 60)


def written(seconds, form="%Y-%m-%dT%H:%M:%SZ"):
    return [datetime.fromtimestamp(moment, UTC).strftime(form) for moment in seconds]


@pytest.mark.parametrize(
    ("columns", "expected", "task"),
    [
        ({"id": IDS, "time": written(times()), "score": SCORES, "label": LABELS}, None, None),
        (
            {"customerID": IDS, "birth_date": written(times(9, LONG_AGO)), "scored_at": times() * 1000}
            | {"credit_score": AGES * 9, "p_churn": SCORES, "Churned": np.where(LABELS, "Yes", "No")},
            {"id": "customerID", "time": "scored_at", "score": "p_churn", "label": "Churned"},
            None,
        ),
        (
            {"prediction_id": IDS, "prediction_time": written(times()), "prediction": SCORES > 0.5}
            | {"prob_0": 1 - SCORES, "prob_1": SCORES, "y_true": LABELS},
            {"id": "prediction_id", "time": "prediction_time", "score": "prob_1", "label": "y_true"},
            None,
        ),
        (
            {"ts": times(), "predicted_pet": CLASSES, "score": SCORES, "pet": TRUE_CLASSES},
            {"time": "ts", "class": "predicted_pet", "label": "pet"},
            "multiclass",
        ),
        (
            {"time": times(), "p_cat": CHANCES[0], "p_dog": CHANCES[1], "p_eel": CHANCES[2], "label": CLASSES},
            {"probabilities": {"cat": "p_cat", "dog": "p_dog", "eel": "p_eel"}},
            None,
        ),
        (
            {"Zeit": written(times()), "y_pred": SCORES * 900, "actual": SCORES * 900 + AGES},
            {"time": "Zeit", "score": "y_pred", "label": "actual"},
            "regression",
        ),
    ],
    ids=["usual", "other-names", "two-probabilities", "classes", "probabilities", "regression"],
)
def test_columns_are_recognised(save, init, columns, expected, task):
    save(**columns)
    keys, verdict = init("log.csv")
    assert (keys.get("columns"), keys.get("task"), keys.get("window")) == (expected, task, None)
    assert verdict["outcome"]["state"] == "stable"
    assert verdict["psi"]["samples"] == pytest.approx(ROWS / 2, abs=1)


def test_junk_lines_in_an_old_part_of_the_log_change_nothing(save, init, folder):
    save("holdout.csv", score=SCORES, label=LABELS)
    save(time=written(times(days=20)), score=SCORES, label=LABELS)
    clean, _ = init("log.csv", "--baseline", "holdout.csv", config="clean.yml")
    lines = (folder / "log.csv").read_text().splitlines(keepends=True)
    (folder / "log.csv").write_text("".join([*lines[:99], "Traceback (most recent call last):\n" * 30, *lines[99:]]))
    assert init("log.csv", "--baseline", "holdout.csv")[0] == clean


def test_a_table_with_splits_and_no_time(save, init):
    split = np.repeat(["train", "reference", "live"], [500, 1300, 1200])
    save(id=IDS, age=AGES, note=IDS[::-1], same=[1] * ROWS, churn=LABELS, label=LABELS, split=split, score=SCORES)
    keys, verdict = init("log.csv")
    assert (keys["baseline"]["where"], keys["features"]) == ({"split": "reference"}, ["age"])
    assert verdict["psi"]["samples"] == 1200


def test_an_old_table_with_only_scores(save, init):
    save(score=SCORES)
    os.utime("log.csv", (LONG_AGO, LONG_AGO))
    assert init("log.csv")[1]["psi"]["samples"] == ROWS


def test_a_thin_log_that_ended_long_ago_gets_a_longer_window(save, init):
    save(time=written(times(100, LONG_AGO)), score=SCORES)
    assert init("log.csv")[0]["window"] == "30d"


@pytest.mark.parametrize("step", [1, 1000], ids=["neighbours", "apart"])
def test_labels_are_joined_on_ids_that_a_float_cannot_hold(save, step):
    ids = [7 * 10**18 + step * row for row in range(ROWS)]
    save(id=ids, score=SCORES)
    save("labels.csv", id=ids[::-1], label=LABELS[::-1])
    assert main(["init", "log.csv", "--outcomes", "labels.csv"]) == 0
    assert Baseline.load("log-baseline.json").identity == Baseline.from_predictions(SCORES, LABELS).identity


def test_labels_in_a_file_of_their_own(save, init):
    save(customer_id=IDS, time=times(), score=SCORES)
    save("labels.csv", cancelled=LABELS[::-1], CustomerId=IDS[::-1])
    keys, verdict = init("log.csv", "--outcomes", "labels.csv")
    assert keys["outcomes"]["columns"] == {"id": "CustomerId", "label": "cancelled"}
    assert verdict["outcome"]["state"] == "stable"


def test_a_baseline_with_other_names_and_a_config_elsewhere(save, init):
    save(time=times(5), p=SCORES, label=LABELS, age=AGES, extra=AGES)
    save("holdout.csv", probability=SCORES, target=LABELS, age=AGES)
    keys, verdict = init("log.csv", "--baseline", "holdout.csv", config="etc/monitor.yml")
    assert (keys["baseline"]["file"], keys["features"]) == ("../holdout.csv", ["age"])
    assert verdict["outcome"]["ratio"] == pytest.approx(1)


def test_the_newest_version_of_one_model_in_a_shared_log(save, init):
    versions, models = np.repeat(["v1", "v2"], [200, 2800]), np.resize(["a", "b", "b", "b"], ROWS)
    save(time=times(), score=SCORES, model_version=versions, model=models)
    keys, verdict = init("log.csv")
    assert (verdict["model"], verdict["version"], keys["columns"]["model"]) == ("b", "v2", "model")


def test_odd_names_stay_text(save, init):
    odd = {"a: b, [c]": AGES, "${HOME}": AGES, "no": AGES, "größe #1": AGES}
    save("my log #1.csv", wann=times(), wert=SCORES, **odd)
    init("my log #1.csv", "--score", "WERT", "--name", "a/b: c")
    assert list(load_config("driftkeel.yml").models["a/b: c"].features) == list(odd)


@pytest.mark.parametrize(
    ("columns", "words", "message"),
    [
        ({"a": AGES, "b": SCORES}, [], "name one of a and b with --score or --class"),
        ({"score": SCORES * 100, "label": LABELS}, [], "column score is outside 0 to 1"),
        ({"score": SCORES}, ["--time", "when"], "--time: log.csv has no column when"),
        ({"score": []}, [], "no rows"),
        ({"score": SCORES}, ["--baseline", "missing.csv"], "missing.csv"),
    ],
)
def test_what_cannot_be_guessed_is_asked_for(save, folder, capsys, columns, words, message):
    save(**columns)
    assert main(["init", "log.csv", *words]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in folder.iterdir()] == ["log.csv"]


@pytest.mark.parametrize("name", ["driftkeel.yml", "log-baseline.json"])
def test_nothing_is_overwritten(save, folder, name):
    save(score=SCORES)
    (folder / name).write_text("mine")
    assert main(["init", "log.csv"]) == 2
    assert {path.name: path.read_text() for path in folder.iterdir() if path.suffix != ".csv"} == {name: "mine"}


def test_a_name_that_is_no_file_needs_a_server(capsys):
    assert main(["init", "requests_total"]) == 2
    assert "--prometheus URL" in capsys.readouterr().err


def test_a_time_column_that_cannot_be_read_is_named(save, capsys):
    save(scored_at=AGES, score=SCORES)
    assert main(["init", "log.csv"]) == 0
    assert "scored_at cannot be read as times" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("ids", "samples"),
    [
        ({"id": IDS[:150] * 20}, 150),
        ({"customerID": IDS[:300] * 10}, 300),
        ({"id": [7 * 10**18 + row for row in range(ROWS)]}, ROWS),
        ({"id": IDS[:100] * 20 + [""] * 1000}, 1100),
        ({}, ROWS),
    ],
)
def test_the_saved_baseline_counts_distinct_ids(save, ids, samples):
    save(**ids, score=SCORES, label=LABELS)
    assert main(["init", "log.csv"]) == 0
    baseline = Baseline.load("log-baseline.json")
    assert (baseline.scores.counts.rows, baseline.outcomes.losses.rows) == pytest.approx((samples, samples))


def test_every_model_in_a_file_is_discovered(save, folder, capsys):
    save(ts=written(times(20)), p_churn=SCORES, model=np.resize(["a", "b"], ROWS), label=LABELS)
    assert main(["init", "log.csv", "--discover"]) == 0
    capsys.readouterr()
    assert main(["check", "--format", "json"]) == 0
    verdicts = json.loads(capsys.readouterr().out)["models"]
    assert [(verdict["model"], verdict["state"]) for verdict in verdicts] == [("a", "stable"), ("b", "stable")]


@responses.activate
@pytest.mark.parametrize("query", ["", "?key=hunter2"])
def test_rows_at_an_address(save, init, folder, monkeypatch, query):
    save(time=written(times()), score=SCORES, label=LABELS)
    url = f"http://127.0.0.1:1/churn.csv{query}"
    responses.get(url, body=(folder / "log.csv").read_bytes())
    monkeypatch.setenv("PREDICTIONS_URL", url)
    keys, verdict = init(url)
    assert (verdict["model"], keys["predictions"]) == ("churn", {"url": "${PREDICTIONS_URL}" if query else url})


@responses.activate
def test_a_message_shows_no_secret_of_an_address(capsys):
    responses.get("http://127.0.0.1:1/log", body="time,a\n2026-01-01,b\n")
    assert main(["init", "http://127.0.0.1:1/log?key=hunter2"]) != 0
    assert "http://127.0.0.1:1/log: no column looks like a prediction" in capsys.readouterr().err


def test_an_event_that_has_only_a_date_counts_for_the_predictions_of_its_day(save, init, folder):
    save(id=IDS, time=written(times(40)), score=SCORES)
    save("events.csv", id=np.array(IDS)[LABELS > 0], date=written(times(40)[LABELS > 0], "%Y-%m-%d"))
    keys, verdict = init("log.csv", "--outcomes", "events.csv")
    assert Baseline.load(folder / keys["baseline"]["file"]).outcomes.positive_rate == pytest.approx(1 / 3, abs=0.05)
    assert verdict["outcome"]["state"] == "stable"
