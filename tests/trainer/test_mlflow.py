"""The trainer and the exporter with a real MLflow server."""

import json
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import requests
from sklearn.ensemble import HistGradientBoostingClassifier

import driftkeel
from driftkeel import Baseline, RetrainJob
from driftkeel.baselines.from_mlflow import import_mlflow
from driftkeel.config.loading import load_config
from driftkeel.errors import ConfigError
from driftkeel.trainer.mlflow_model import _load_pyfunc
from driftkeel.trainer.mlflow_registry import log_trial
from driftkeel.trainer.retraining import retrain
from driftkeel.training.saved_model import current_version, load_model
from tests.support.files.trainer_cases import Log, reversed_odds
from tests.support.project.docs import ROOT
from tests.support.running.command import DRIFTKEEL
from tests.support.services.servers import free_port, running, wait_for

pytestmark = pytest.mark.xdist_group("mlflow")

SERVING = """
import json, sys
sys.modules["driftkeel"] = None
import mlflow, pandas
rows = pandas.read_csv("rows.csv")
models = map(mlflow.pyfunc.load_model, sys.argv[1:])
print(json.dumps([[model.metadata.metadata["version"], model.predict(rows).tolist()] for model in models]))
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("mlflow"), free_port()
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", 1]
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        environment.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
        command += ["--backend-store-uri", "sqlite:///mlflow.db"]
        with running(command, folder / "log", f"http://127.0.0.1:{port}/health", cwd=folder):
            yield f"http://127.0.0.1:{port}"


@pytest.fixture
def mlflow(server, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    return import_mlflow()


def register(mlflow, name, baseline):
    """As a user's own training script does."""
    client = mlflow.MlflowClient()
    run = client.create_run("0").info
    if baseline:
        client.log_text(run.run_id, baseline.to_json(), "baseline.json")
    client.create_registered_model(name)
    client.set_registered_model_alias(
        name, "champion", client.create_model_version(name, run.artifact_uri, run.run_id).version
    )
    return client


def scored_without_driftkeel(folder, rows, *addresses):
    rows.to_csv(folder / "rows.csv", index=False)
    result = subprocess.run([sys.executable, "-c", SERVING, *addresses], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-2000:]
    return json.loads(result.stdout.splitlines()[-1])


def test_moving_the_alias_promotes_the_challenger_and_moving_it_back_undoes_that(tmp_path, server, mlflow):
    exporter, trainer = (f"127.0.0.1:{free_port()}" for _ in range(2))
    log, models = Log(change=reversed_odds, days=3, size=6000), tmp_path / "state" / "models"
    log.write(tmp_path, f"http://{trainer}", baseline={"mlflow": "models:/churn-eu@champion"})
    client = register(mlflow, "churn-eu", Baseline.load(tmp_path / "baseline.json"))
    train = [*DRIFTKEEL, "trainer", "--listen", trainer, "--exporter", f"http://{exporter}", "--mlflow", server]

    def listed(kind, key):
        return requests.get(f"http://{exporter}/api/v1/{kind}", timeout=10).json()[kind][-1][key]

    with (
        running(train, tmp_path / "trainer.log", f"http://{trainer}/-/healthy", cwd=tmp_path),
        running(
            [*DRIFTKEEL, "serve", "--listen", exporter], tmp_path / "log", f"http://{exporter}/-/ready", cwd=tmp_path
        ),
    ):
        wait_for(lambda: list(models.glob(".requests/closed/*")))
        challenger = client.get_model_version_by_alias("churn-eu", "challenger")
        metrics = client.get_run(challenger.run_id).data.metrics
        assert (challenger.tags["version"], metrics["refit_loss"] < metrics["current_loss"]) == ("v7.1", True)
        assert (listed("models", "version"), listed("retrains", "state")) == ("v7", "delivered")
        assert current_version(models, "churn") is None

        client.set_registered_model_alias("churn-eu", "champion", challenger.version)
        wait_for(lambda: (listed("models", "version"), listed("retrains", "state")) == ("v7.1", "promoted"))
        rows = log.fresh[:50].assign(usage=log.fresh.usage.mask(log.fresh.index % 9 == 0))
        ((version, scores),) = scored_without_driftkeel(tmp_path, rows, "models:/churn-eu@champion")
        assert (version, scores) == ("v7.1", pytest.approx(load_model(models, "churn", "v7.1").score(rows)))

        client.set_registered_model_alias("churn-eu", "champion", "1")
        wait_for(lambda: listed("models", "version") == "v7")


def test_a_users_estimator_is_served_and_a_rejection_is_only_logged(tmp_path, mlflow):
    boosting = partial(HistGradientBoostingClassifier, max_iter=10)
    for log in (Log(size=3000), Log(size=3000, change=reversed_odds)):
        job = RetrainJob(log.write(tmp_path), tmp_path / "driftkeel.yml")
        result = retrain(job, boosting, tmp_path)
        address = log_trial(job, result)
    runs = mlflow.search_runs(experiment_names=["churn"], output_format="list")
    assert [run.data.tags["result"] for run in runs] == ["challenger", "rejected"]
    assert address == "models:/churn/1"
    ((_, scores),) = scored_without_driftkeel(tmp_path, log.fresh[:50], address)
    assert np.allclose(scores, result.model.score(log.fresh[:50]))
    requirements = mlflow.artifacts.download_artifacts(f"{address}/requirements.txt", dst_path=tmp_path)
    assert "scikit-learn==" in (tmp_path / requirements).read_text()


def test_what_the_registry_lacks_is_named(tmp_path, mlflow, monkeypatch):
    log = Log(size=3000)

    def verdict(address):
        log.write(tmp_path, baseline={"mlflow": address})
        return driftkeel.check(tmp_path / "driftkeel.yml").verdicts[0]

    register(mlflow, "bare", None)
    register(mlflow, "unnamed", Baseline.from_predictions(log.held_out.score, log.held_out.label))
    assert verdict("models:/unnamed@champion").version == "1"
    assert "its run has no baseline.json" in verdict("models:/bare@champion").psi.detail
    assert "MLflow has no such" in verdict("models:/bare@winner").psi.detail
    assert "MLflow has no such" in verdict("models:/absent@champion").psi.detail
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://user:hunter2@127.0.0.1:{free_port()}")
    assert verdict("models:/bare@champion").psi.detail.endswith("@champion: MLflow cannot be reached, or has failed")
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    assert "set MLFLOW_TRACKING_URI" in verdict("models:/bare@champion").psi.detail
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:9")
    monkeypatch.setitem(sys.modules, "mlflow", None)
    assert "pip install 'driftkeel[mlflow]'" in verdict("models:/bare@champion").psi.detail


def test_a_multiclass_model_answers_with_a_column_for_each_class():
    folder = ROOT / "tests" / "training" / "formats" / "2"
    answer = _load_pyfunc(folder / "churn" / "classes.json").predict({"age": [3, None], "plan": ["plus", "basic"]})
    assert list(answer) == ["a", "b", "c"]
    assert np.allclose(answer, json.loads((folder / "scores.json").read_text())["classes"])


def test_a_baseline_follows_an_alias_and_nothing_else(tmp_path):
    Log(size=10).write(tmp_path, baseline={"mlflow": "models:/churn/3"})
    with pytest.raises(ConfigError, match="not an alias in a model registry"):
        load_config(tmp_path / "driftkeel.yml")
