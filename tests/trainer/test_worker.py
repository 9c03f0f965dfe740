"""The trainer's routes and worker, with a mock exporter for its faults."""

import json
import shutil
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
import requests
import responses
from sklearn.ensemble import GradientBoostingClassifier

from driftkeel import Baseline
from driftkeel.config.loading import load_config
from driftkeel.trainer.app import create_app
from driftkeel.trainer.jobs import Job, Jobs
from driftkeel.trainer.worker import Worker
from driftkeel.training.logistic import LogisticRegression
from driftkeel.training.saved_model import current_version, load_model
from tests.support.files.churn import AUTHORIZED, customers, write_churn

EXPORTER = "http://127.0.0.1:9794"
BASELINE, RESULT = f"{EXPORTER}/api/v1/models/churn/baseline", f"{EXPORTER}/api/v1/retrains/first/result"


class Trainer:
    """Origin another on the same folder is a restart."""

    def __init__(self, folder, factory=LogisticRegression, exporters=(EXPORTER,), **more):
        jobs, read_config = Jobs(folder / "models"), partial(load_config, folder / "driftkeel.yml")
        self.client = create_app(jobs, read_config, folder / "token").test_client()
        self.work = Worker(jobs, read_config, factory, folder / "models", exporters, **more).work

    def post(self, request, headers=AUTHORIZED):
        return self.client.post("/retrain", json=request, headers=headers)


@pytest.fixture
def exporter():
    with responses.RequestsMock(assert_all_requests_are_fired=False) as mock:
        mock.put(BASELINE)
        mock.post(RESULT)
        yield mock


def report(exporter):
    sent = exporter.calls[-1].request
    assert sent.url == RESULT
    return json.loads(sent.body)


def never_fitted():
    pytest.fail("nothing should be trained")


@pytest.mark.parametrize("factory", [LogisticRegression, partial(GradientBoostingClassifier, n_estimators=30)])
def test_a_better_model_is_saved_and_its_baseline_sent(tmp_path, exporter, factory):
    request, trainer = write_churn(tmp_path), Trainer(tmp_path, factory)
    assert trainer.post(request).status_code == 202
    assert trainer.work()

    (sent,) = (call.request for call in exporter.calls)
    baseline, model = Baseline.from_json(sent.body), load_model(tmp_path / "models", "churn")
    assert (sent.url, sent.headers["Authorization"]) == (f"{BASELINE}?replaces=v1", AUTHORIZED["Authorization"])
    assert (baseline.version, baseline.provisional, baseline.outcomes.losses.rows) == (model.version, True, 600)
    assert (list(baseline.features), list(baseline.segments)) == (["usage", "plan"], ["region"])
    later = customers(5000, -1, seed=2)
    loss = Baseline.from_predictions(model.score(later), later.label).outcomes.losses.mean_loss
    assert loss < 0.55
    assert loss == pytest.approx(baseline.outcomes.losses.mean_loss, rel=0.1)


def test_a_request_is_trained_once_through_repeats_and_restarts(tmp_path, exporter):
    request = write_churn(tmp_path)
    assert [Trainer(tmp_path).post(request).status_code for _ in range(2)] == [202, 200]
    Trainer(tmp_path).work()
    restarted = Trainer(tmp_path, never_fitted)
    assert restarted.post(request).json["status"] == "promoted"
    assert restarted.work()
    assert len(exporter.calls) == 1


def test_a_candidate_that_is_no_better_is_reported(tmp_path, exporter):
    request, trainer = write_churn(tmp_path, changed=False), Trainer(tmp_path, GradientBoostingClassifier)
    trainer.post(request)
    trainer.work()
    assert report(exporter)["status"] == "rejected"
    assert not (tmp_path / "models" / "churn").exists()


@pytest.mark.parametrize("fault", [{"status": 503}, {"status": 401}, {"body": requests.ConnectionError()}])
def test_a_model_waits_for_the_exporter_without_being_trained_again(tmp_path, exporter, fault):
    request, trainer = write_churn(tmp_path), Trainer(tmp_path)
    exporter.replace("PUT", BASELINE, **fault)
    trainer.post(request)
    assert not trainer.work()
    assert load_model(tmp_path / "models", "churn") is None

    exporter.replace("PUT", BASELINE)
    assert Trainer(tmp_path, never_fitted).work()
    assert load_model(tmp_path / "models", "churn")


def test_a_model_whose_baseline_is_refused_never_serves(tmp_path, exporter):
    request, trainer = write_churn(tmp_path), Trainer(tmp_path)
    exporter.replace("PUT", BASELINE, status=409, json={"error": "no such version to replace"})
    trainer.post(request)
    assert trainer.work()
    assert report(exporter)["status"] == "failed"
    assert "no such version" in report(exporter)["detail"]
    assert load_model(tmp_path / "models", "churn") is None


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("outcomes.csv", "gone.csv", "gone.csv"),
        ("[usage, plan]", "[usage, height]", "height"),
        ("[usage, plan]", "[]", "models.churn.features"),
        ("segments: [region]", "task: regression", "LogisticRegression is a classifier"),
    ],
)
def test_what_cannot_be_read_is_reported_as_failed(tmp_path, exporter, old, new, message):
    request, trainer, config = write_churn(tmp_path), Trainer(tmp_path), tmp_path / "driftkeel.yml"
    config.write_text(config.read_text().replace(old, new))
    trainer.post(request)
    trainer.work()
    assert report(exporter)["status"] == "failed"
    assert message in report(exporter)["detail"]


def test_an_estimators_error_is_reported_without_its_text(tmp_path, exporter, caplog):
    class Picky(LogisticRegression):
        def fit(self, X, y):
            raise ValueError("cannot use customer 4711")

    request, trainer = write_churn(tmp_path), Trainer(tmp_path, Picky)
    trainer.post(request)
    trainer.work()
    assert report(exporter)["detail"].startswith("ValueError in fit (test_worker.py")
    assert "4711" not in report(exporter)["detail"] + caplog.text


def test_a_request_that_keeps_killing_the_trainer_is_given_up(tmp_path, exporter):
    def dying():
        raise SystemExit

    request = write_churn(tmp_path)
    Trainer(tmp_path).post(request)
    for _ in range(3):
        with pytest.raises(SystemExit):
            Trainer(tmp_path, dying).work()
    assert Trainer(tmp_path, never_fitted).work()
    assert "died 3 times" in report(exporter)["detail"]


def test_a_request_that_a_stop_interrupts_is_carried_on(tmp_path, exporter):
    def interrupted():
        raise RuntimeError("Query interrupted")

    trainer = Trainer(tmp_path, interrupted, is_stopping=lambda: True)
    trainer.post(write_churn(tmp_path))
    with pytest.raises(SystemExit):
        trainer.work()
    assert Trainer(tmp_path).work()
    assert load_model(tmp_path / "models", "churn")


def test_a_damaged_job_does_not_block_the_others(tmp_path, exporter):
    request, trainer = write_churn(tmp_path), Trainer(tmp_path)
    (tmp_path / "models" / ".requests" / "open" / "cut.json").write_text("{")
    trainer.post(request)
    assert trainer.work()
    assert load_model(tmp_path / "models", "churn")


def test_bad_requests_start_nothing(tmp_path, exporter):
    request, trainer = write_churn(tmp_path), Trainer(tmp_path, never_fitted)
    answers = [
        trainer.post(request, headers={}),
        trainer.post(request, headers={"Authorization": "Bearer wrong"}),
        trainer.post(request | {"model": "other"}),
        trainer.post(request | {"train_window": {"start": "yesterday"}}),
        trainer.post([]),
        trainer.post(request | {"padding": "x" * 70_000}),
    ]
    assert [answer.status_code for answer in answers] == [401, 401, 404, 400, 400, 413]
    assert trainer.work()
    assert not exporter.calls


def test_the_baseline_goes_to_the_shard_that_owns_the_model(tmp_path, exporter):
    request, trainer = write_churn(tmp_path), Trainer(tmp_path, exporters=["http://127.0.0.1:9", EXPORTER])
    trainer.post(request)
    assert trainer.work()
    assert load_model(tmp_path / "models", "churn")


@pytest.mark.parametrize(("id_column", "samples"), [("id", 150), ("Customer", 150), (None, 600)])
def test_rescored_customers_count_once_and_are_no_segment(tmp_path, exporter, id_column, samples):
    request, trainer, config = write_churn(tmp_path), Trainer(tmp_path), tmp_path / "driftkeel.yml"
    rows = pd.read_csv(tmp_path / "predictions.csv").merge(pd.read_csv(tmp_path / "outcomes.csv"))
    # One customer in five has enough rows to be named as a segment's value.
    rows[id_column or "other"] = [f"customer-{row % 30 if row % 600 >= 150 else row % 600}" for row in rows.pop("id")]
    rows.to_csv(tmp_path / "predictions.csv", index=False)
    segments = f"[region, {id_column}]\n    columns: {{id: {id_column}}}" if id_column else "[region]"
    config.write_text(config.read_text().replace("outcomes: {file: outcomes.csv}", "").replace("[region]", segments))
    trainer.post(request)
    assert trainer.work()

    sent = exporter.calls[0].request.body
    baseline = Baseline.from_json(sent)
    assert (baseline.scores.counts.rows, baseline.outcomes.losses.rows) == pytest.approx((samples, samples))
    assert list(baseline.segments) == ["region"]
    assert b"customer-" not in sent


def test_requests_that_the_first_release_wrote_are_carried_on(tmp_path, exporter):
    request, folder = write_churn(tmp_path), tmp_path / "models" / ".requests"
    shutil.copytree(Path(__file__).parent / "formats" / "1", folder)
    stored = {job.request.id: job for job in map(Job.read, folder.glob("*/*.json"))}
    trainer = Trainer(tmp_path)

    def statuses():
        return [trainer.post(request | {"id": name}).json["status"] for name in ("first", "trained", "promoted")]

    assert statuses() == ["queued", "trained", "promoted"]
    # Whatever the date, no row is left in the queued request's window.
    rows = pd.read_csv(tmp_path / "predictions.csv")
    rows.assign(time="2001-01-01T00:00:00Z").to_csv(tmp_path / "predictions.csv", index=False)
    assert trainer.work()
    assert statuses() == ["rejected", "promoted", "promoted"]
    assert stored["trained"].baseline.encode() in [call.request.body for call in exporter.calls]
    assert current_version(tmp_path / "models", "churn") == stored["trained"].version


def test_a_request_of_a_newer_format_is_left_as_it_is(tmp_path, exporter, caplog):
    request, trainer = write_churn(tmp_path), Trainer(tmp_path)
    trainer.post(request | {"id": "newer"})
    (path,) = (tmp_path / "models").rglob("*.json")
    assert json.loads(path.read_text())["format_version"] == 1
    newer = '{"format_version": 2, "request": "of another shape"}'
    path.write_text(newer)

    trainer.post(request)
    assert trainer.work()
    repeated = trainer.post(request | {"id": "newer"})
    message = "has format version 2, and this release reads 1; upgrade driftkeel"
    assert (repeated.status_code, path.read_text()) == (503, newer)
    assert message in repeated.json["error"]
    assert message in caplog.text
    assert load_model(tmp_path / "models", "churn")
