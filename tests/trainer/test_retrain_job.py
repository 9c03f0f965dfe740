"""A pipeline of the user's own, against a real exporter."""

import json
import subprocess
import sys

import pytest
import requests

from driftkeel import Baseline, RetrainJob
from driftkeel.errors import ConfigError, DataError
from driftkeel.trainer.exporter_api import Refused, Unreachable
from tests.support.files.trainer_cases import Log, reversed_odds
from tests.support.project.docs import ROOT, blocks
from tests.support.running.command import DRIFTKEEL
from tests.support.services.alerting import Inbox
from tests.support.services.servers import free_port, running, wait_for


@pytest.fixture
def asked(tmp_path):
    """The request that an exporter has sent, its address, and what it lists of that request."""
    url = f"http://127.0.0.1:{free_port()}"
    serve = [*DRIFTKEEL, "serve", "--listen", url.removeprefix("http://")]
    with Inbox() as inbox:
        Log(change=reversed_odds, days=3, size=6000).write(tmp_path, inbox.url)
        with running(serve, tmp_path / "log", f"{url}/-/ready", cwd=tmp_path):
            (request,) = wait_for(lambda: inbox.bodies("/retrain"))
            yield request, url, lambda: requests.get(f"{url}/api/v1/retrains", timeout=10).json()["retrains"][-1]


def test_the_manuals_task_promotes_a_model(tmp_path, asked, monkeypatch):
    request, url, listed = asked
    (source,) = (block for block in blocks(ROOT / "docs" / "retraining.md", "python") if "RetrainJob" in block)
    monkeypatch.chdir(tmp_path)
    deployed, example = [], {}
    config = tmp_path / "driftkeel.yml"
    config.write_text(config.read_text().replace("    - plan\n", ""))
    exec(source.replace("http://driftkeel:9794", url), example)
    example["deploy"] = lambda model, version: deployed.append(version)
    example["retrain"](request)
    wait_for(lambda: listed()["state"] == "promoted")
    wait_for(lambda: requests.get(f"{url}/api/v1/models", timeout=10).json()["models"][0]["version"] == deployed[0])


def test_a_rejection_reaches_the_exporter_and_can_be_repeated(tmp_path, asked):
    request, url, listed = asked
    job = RetrainJob(json.dumps(request), tmp_path / "driftkeel.yml", exporter=url)
    for _ in range(2):
        job.reject("no better " * 10_000)
    wait_for(lambda: listed()["state"] == "rejected")
    assert listed()["detail"].startswith("no better")
    with pytest.raises(Refused, match="no such version to replace"):
        RetrainJob(request | {"version": "v3"}, job.config, url).promote(Baseline.from_predictions([0.5], version="v4"))


def test_the_rows_are_the_windows_mature_and_sound_ones(tmp_path):
    log = Log().fault(ages=(6, 5)).leak().late_labels(0.5, 2)
    log.rows["id"] = "customer-" + log.rows.id.astype(str)
    job = RetrainJob(log.write(tmp_path), tmp_path / "driftkeel.yml")
    rows, logged = job.rows().set_index("id"), log.rows.assign(age=log.age).set_index("id")
    assert job.features == ["usage", "tenure", "plan"]
    assert list(rows) == [*job.features, "time", "label", "score"]
    assert len(job.left_out) == 3
    assert rows.time.is_monotonic_increasing
    same = logged.loc[rows.index]
    assert (same.age.between(1.99, 5) | same.age.between(6, 7.001)).all()
    assert len(rows) > 0.85 * 4 / 21 * log.size
    assert (rows.plan.tolist(), rows.label.tolist()) == (same.plan.tolist(), same.label.tolist())
    assert rows.usage.tolist() == pytest.approx(same.usage.tolist())


def test_a_window_without_rows_is_an_empty_frame(tmp_path):
    window = {"start": "2001-01-01T00:00:00Z", "end": "2001-01-02T00:00:00Z"}
    rows = RetrainJob(Log(size=300).write(tmp_path) | {"train_window": window}, tmp_path / "driftkeel.yml").rows()
    assert (len(rows), "label" in rows) == (0, True)


def test_a_wrong_call_says_why(tmp_path):
    request, config = Log(size=300).write(tmp_path), tmp_path / "driftkeel.yml"
    with pytest.raises(DataError, match="not a retrain request: id: Field required"):
        RetrainJob({"conf": request}, config)
    with pytest.raises(ConfigError, match="no model 'fraud'"):
        RetrainJob(request | {"model": "fraud"}, config).rows()
    with pytest.raises(ConfigError, match="not an HTTP address"):
        RetrainJob(request, config, "driftkeel:9794").reject("no better")
    with pytest.raises(Unreachable, match="the connection failed"):
        RetrainJob(request, config, f"http://127.0.0.1:{free_port()}").reject("no better")
    with pytest.raises(DataError, match="takes the new model's Baseline"):
        RetrainJob(request, config).promote({"scores": [0.5]})


def test_nothing_heavy_is_imported_until_it_is_used():
    script = (
        "import sys, driftkeel; assert not {'numpy', 'duckdb'} & sys.modules.keys(); "
        "driftkeel.RetrainJob; assert not {'pandas', 'mlflow', 'flask'} & sys.modules.keys()"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
