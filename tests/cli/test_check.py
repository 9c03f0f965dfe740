import json
import subprocess
import sys
from datetime import datetime

import duckdb
import numpy as np
import pytest
from sklearn.metrics import log_loss

import driftkeel as library
from driftkeel.errors import ConfigError
from tests.support.files.logs import write_config, write_csv, write_held_out
from tests.support.project.catalog import CATALOG
from tests.support.running.command import Exposition, driftkeel
from tests.support.services.servers import free_port
from tests.support.simulated.summaries import NOW, calibrated, spread_over

AT = "2026-10-28T00:00:00Z"


@pytest.fixture
def folder(tmp_path):
    write_held_out(tmp_path)
    write_config(tmp_path)
    log_predictions(tmp_path)
    return tmp_path


def log_predictions(folder, shift=0, inverted=False):
    scores, labels = calibrated(np.random.default_rng(1), 2000, shift)
    labels = 1 - labels if inverted else labels
    write_csv(folder / "predictions.csv", time=spread_over(2000), score=scores, label=labels)
    return scores, labels


def check(folder, *words):
    return driftkeel("check", "--at", AT, *words, cwd=folder)


def metrics(folder):
    result = check(folder, "--format", "prometheus")
    return result, Exposition(result.stdout)


def test_a_healthy_model_exits_0_and_writes_nothing(folder):
    before = set(folder.iterdir())
    result = check(folder)
    assert (result.returncode, result.stderr, set(folder.iterdir())) == (0, "", before)
    assert "Scores are steady: PSI 0.0" in result.stdout
    assert "2,000 predictions from Wed 21 Oct 00:05 UTC" in result.stdout
    assert "\x1b" not in result.stdout


def test_concept_drift_moves_the_ratio_and_not_psi(folder):
    scores, labels = log_predictions(folder, inverted=True)
    held_out_scores, held_out_labels = write_held_out(folder)
    result, found = metrics(folder)
    assert (result.returncode, found.state("psi"), found.state("outcome")) == (1, "stable", "drift")
    ratio = log_loss(labels, scores) / log_loss(held_out_labels, held_out_scores)
    assert found.value("outcome_logloss_ratio", model="m") == pytest.approx(ratio)


def test_each_model_has_its_own_threshold(folder):
    log_predictions(folder, shift=0.8)
    write_config(folder, {"m": {}, "lax": {"thresholds": {"psi": 0.9}}})
    _, found = metrics(folder)
    assert (found.state("psi", model="m"), found.state("psi", model="lax")) == ("drift", "watch")
    assert found.value("driftkeel_psi_threshold", model="lax") == 0.9


def test_what_cannot_be_read_is_an_error_of_that_signal_alone(folder):
    models = {
        "m": {},
        "no labels": {"outcomes": {"file": "gone.csv"}},
        "no baseline": {"baseline": {"file": "gone.json", "version": "v2"}},
        "no server": {"baseline": {"distribution": {"a": 1}}, "predictions": {"counter": "x_total", "by": "c"}},
    }
    write_config(folder, models, prometheus={"url": f"http://127.0.0.1:{free_port()}"})
    result, found = metrics(folder)
    assert result.returncode == 3
    assert [found.state("psi", model=name) for name in models] == ["stable", "stable", "error", "error"]
    assert found.state("outcome", model="no labels") == "error"
    assert {sample.labels["model"] for sample in found.find("psi_score")} == {"m", "no labels"}
    assert "gone.csv" in result.stderr
    assert "no baseline v2: psi is error: the baseline cannot be read" in result.stderr


def test_an_empty_window_has_no_score(folder):
    result = driftkeel("check", "--at", "2030-01-01", "--format", "prometheus", cwd=folder)
    found = Exposition(result.stdout)
    assert (result.returncode, found.state("psi"), found.find("psi_score")) == (3, "insufficient", [])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("-c", "other.yml"), "other.yml: no such file"),
        (("--model", "n"), "no model 'n'; it has m"),
        (("--at", "yesterday"), '"yesterday" is not a time'),
    ],
)
def test_a_bad_call_exits_2(folder, words, message):
    result = check(folder, *words)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_json_and_python_say_the_same(folder):
    log_predictions(folder, shift=1.2)
    (printed,) = json.loads(driftkeel("-c", folder / "driftkeel.yml", "check", "--at", AT, "--format=json").stdout)[
        "models"
    ]
    for at in (AT, NOW, datetime.fromisoformat("2026-10-28T02:00+02:00")):
        report = library.check(folder / "driftkeel.yml", at)
        (verdict,) = report.drifting
        assert (report.exit_code, verdict.explanation) == (1, printed["explanation"])
        assert verdict.psi.score == pytest.approx(printed["psi"]["score"])
    assert printed["train_window"]["end"] == AT
    with pytest.raises(ConfigError):
        library.check(folder / "other.yml")


def test_names_stay_text_and_every_series_is_declared_once(folder):
    name = 'a "b"\\ [bold]\n{c}'
    write_config(folder, {name: {"labels": {"team": 'x"y'}}})
    _, found = metrics(folder)
    assert found.value("driftkeel_model_info", model=name, team='x"y') == 1
    assert len({(sample.name, *sample.labels.items()) for sample in found.samples}) == len(found.samples)
    assert all(set(CATALOG[sample.name].labels) <= sample.labels.keys() for sample in found.samples)
    assert "[bold]" in check(folder).stdout


def test_series_stay_bounded_however_many_classes_there_are(folder):
    classes = np.random.default_rng(0).integers(3000, size=9000)
    write_csv(folder / "predictions.csv", time=spread_over(9000), **{"class": classes})
    write_config(folder, {"m": {"baseline": {"distribution": dict.fromkeys(range(2000), 1)}}})
    assert 50 < len(metrics(folder)[1].samples) < 120


def test_a_parquet_check_imports_nothing_that_it_does_not_need(folder):
    duckdb.sql(f"COPY (FROM '{folder}/predictions.csv') TO '{folder}/predictions.parquet'")
    write_config(folder, {"m": {"predictions": {"file": "predictions.parquet"}}})
    command = [sys.executable, "-X", "importtime", "-m", "driftkeel", "check", "--at", AT, "--format", "prometheus"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert (result.returncode, "duckdb" in imported) == (0, True)
    assert not imported & {"flask", "jinja2", "pandas", "requests", "rich", "sqlalchemy"}


def test_a_class_that_the_terminal_cannot_show_is_escaped(tmp_path):
    (tmp_path / "predictions.csv").write_text("time,class\n" + f"{AT},café\n{AT},tea\n" * 200, encoding="utf-8")
    write_config(tmp_path, {"m": {"baseline": {"distribution": {"café": 0.05, "tea": 0.95}}}})
    result = driftkeel("check", "--at", AT, cwd=tmp_path, env={"PYTHONIOENCODING": "ascii"})
    assert (result.returncode, "caf\\xe9" in result.stdout) == (1, True)
