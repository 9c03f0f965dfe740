"""Settings in which a worse model looks better than the true probabilities."""

import contextlib

import numpy as np
import pytest
import requests

from driftkeel import RetrainJob
from driftkeel.rhythm.changes.incidents import Incident
from driftkeel.times import iso_time
from driftkeel.trainer.request import RetrainRequest
from driftkeel.trainer.retraining import Winner, retrain
from driftkeel.training.candidate import Rejection
from driftkeel.training.estimator import load_factory
from driftkeel.training.saved_model import load_model
from driftkeel.training.target import BINARY
from tests.support.files.trainer_cases import DAY, TRAPS, VARIANTS, Log, reversed_odds, served_odds
from tests.support.running.command import DRIFTKEEL, driftkeel
from tests.support.services.servers import free_port, running, wait_for
from tests.support.simulated.verdicts import HOUR, START, Story


def trained(log, folder, **request):
    job = RetrainJob(log.write(folder) | request, folder / "driftkeel.yml")
    return retrain(job, log.estimator and load_factory(log.estimator), folder)


@contextlib.contextmanager
def processes(log, folder):
    exporter, trainer = (f"127.0.0.1:{free_port()}" for _ in range(2))
    log.write(folder, f"http://{trainer}")
    train = [*DRIFTKEEL, "trainer", "--listen", trainer, "--exporter", f"http://{exporter}"]
    train += ["--estimator", log.estimator] if log.estimator else []
    with (
        running(train, folder / "trainer.log", f"http://{trainer}/-/healthy", cwd=folder),
        running([*DRIFTKEEL, "serve", "--listen", exporter], folder / "log", f"http://{exporter}/-/ready", cwd=folder),
    ):
        yield lambda: requests.get(f"http://{exporter}/api/v1/retrains", timeout=10).json()["retrains"]


def ended(listed):
    return wait_for(lambda: [one for one in listed() if one["state"] in ("promoted", "rejected", "failed")])[-1]


@pytest.mark.parametrize("trap", TRAPS)
def test_the_real_processes_promote_nothing_without_a_change(tmp_path, trap):
    with processes(TRAPS[trap](Log(size=9000)), tmp_path) as listed:
        # The exporter need not ask by itself, so an operator does.
        wait_for(lambda: listed() or driftkeel("retrain", "send", "churn", cwd=tmp_path).returncode == 0)
        assert ended(listed)["state"] == "rejected"
    assert load_model(tmp_path / "state" / "models", "churn") is None


def test_the_real_processes_mend_a_change_among_the_traps(tmp_path):
    log = Log(change=reversed_odds, days=6).fault(ages=(5, 4)).leak().late_labels(0.1, 1)
    with processes(log, tmp_path) as listed:
        assert ended(listed)["state"] == "promoted"
        model = wait_for(lambda: load_model(tmp_path / "state" / "models", "churn"))
    assert (model.version, list(model.encoding.columns)) == ("v7.1", ["usage", "tenure", "plan"])
    assert log.loss_ratio(model) < 0.45


@pytest.mark.parametrize("trap", VARIANTS)
def test_nothing_is_promoted_without_a_change(tmp_path, trap):
    assert isinstance(trained(VARIANTS[trap](Log(size=6000)), tmp_path), Rejection)


@pytest.mark.parametrize(
    ("trap", "note"),
    [
        ("skewed labels", "while other labels are still to come"),
        ("zeros for three days", "in which usage looks broken"),
        ("a leak", "left out refund, which may be known only after the outcome"),
        ("the same ids", "fitted on"),
        ("a feature that the outcome overwrites", "left out usage, which may be known only after the outcome"),
    ],
)
def test_a_real_change_is_promoted_past_each_trap(tmp_path, trap, note):
    log = (TRAPS | VARIANTS)[trap](Log(change=reversed_odds, size=9000))
    winner = trained(log, tmp_path)
    assert note in winner.detail
    assert log.loss_ratio(winner.model) < 0.6
    # A baseline that is too good would page at once.
    fresh_loss = BINARY.losses(winner.model.score(log.fresh), log.fresh.label).mean()
    assert winner.baseline.outcomes.losses.mean_loss == pytest.approx(fresh_loss, rel=0.2)


@pytest.mark.parametrize("days", [3, 2.5])
def test_a_window_that_is_all_fault_is_rejected(tmp_path, days):
    result = trained(Log(days=days).fault(lambda values: values * 100), tmp_path)
    assert result.detail.startswith("the window has no sound labeled rows to learn from; left out the rows from")


def test_an_earlier_change_does_not_excuse_a_fault(tmp_path):
    log = Log(change=reversed_odds, days=6).fault(ages=(2, -1))
    log.days = 2
    assert "usage looks broken" in trained(log, tmp_path).detail


def test_a_change_that_comes_with_other_units_is_not_learnt_in_them(tmp_path):
    log = Log(change=reversed_odds, size=6000).fault(lambda values: values / 100, ages=(7, -1))
    assert "usage looks broken" in trained(log, tmp_path).detail


def test_labels_that_still_arrive_for_the_oldest_rows_leave_none_mature(tmp_path):
    log = Log().late_labels(1, 20, spread=True)
    log.rows, log.age = log.rows[log.age < 8], log.age[log.age < 8]
    assert trained(log, tmp_path).detail.startswith("the window has no sound labeled rows")


def test_a_fault_that_has_lasted_two_windows_is_the_new_normal(tmp_path):
    log = Log(days=15).fault(lambda values: values * 100, ages=(15, -1))
    assert isinstance(trained(log, tmp_path), Winner)


def test_a_feature_that_moves_and_takes_the_labels_with_it_is_no_fault(tmp_path):
    log = Log(features=["usage", "tenure", "plan", "tickets"])
    rise = np.where(log.age < 7, 6, 1) * log.random.random(log.size)
    log.rows = log.rows.assign(tickets=rise, label=log.rows.label | (rise > 3))
    winner = trained(log, tmp_path)
    assert "left out" not in winner.detail
    assert (
        np.diff(winner.model.score({"usage": [50] * 2, "tenure": [9] * 2, "plan": ["plus"] * 2, "tickets": [0, 6]}))
        > 0.5
    )


@pytest.mark.parametrize("left", [0.3, -0.3])
def test_a_feature_that_only_weakens_is_not_shuffled(tmp_path, left):
    log = Log(change=lambda rows, intercept: served_odds(rows) - (1 - left) * (50 - rows.usage) / 8)
    winner = trained(log, tmp_path)
    assert "left out" not in winner.detail
    assert log.loss_ratio(winner.model) < 0.95


def test_chance_among_the_other_features_does_not_excuse_a_shuffle(tmp_path):
    assert "usage looks broken" in trained(Log(103).shuffled(), tmp_path).detail


def test_a_feature_that_has_said_nothing_for_two_windows_is_done_without(tmp_path):
    assert isinstance(trained(Log(days=15).shuffled(ages=(15, -1)), tmp_path), Winner)


@pytest.mark.parametrize("seed", [103, 104, 108])
def test_customers_who_come_again_make_no_idle_feature_a_leak(tmp_path, seed):
    log = Log(seed).rescored(None, key="customer").rounded()
    assert "left out" not in trained(log, tmp_path).detail


def test_a_feature_may_move_as_its_effect_reverses(tmp_path):
    log = Log(change=lambda rows, intercept: served_odds(rows) + (rows.usage - 50) / 4, size=6000)
    rows = log.scored(log.rows.assign(usage=log.rows.usage + 10 * (log.age < 7)))
    labels = 1 * (log.random.logistic(size=6000) < log.change(rows, -1))
    log.rows = rows.assign(label=rows.label.mask(log.age < 7, labels))
    assert log.loss_ratio(trained(log, tmp_path).model) < 0.6


def test_a_feature_that_begins_to_matter_with_the_change_is_no_leak(tmp_path):
    log = Log(change=lambda rows, intercept: intercept + 2 * rows.tickets, features=["usage", "tickets"])
    winner = trained(log, tmp_path)
    assert "left out" not in winner.detail
    assert log.loss_ratio(winner.model) < 0.6


def test_a_feature_that_the_model_reads_is_no_leak_however_old_the_change(tmp_path):
    log = Log(change=lambda rows, intercept: served_odds(rows) + (rows.tenure - 24) / 8, days=21)
    log.days = 7
    winner = trained(log, tmp_path)
    assert "left out" not in winner.detail
    assert log.loss_ratio(winner.model) < 0.85


def test_a_leak_that_goes_with_an_unlisted_input_is_still_one(tmp_path):
    log = Log(features=["tenure", "plan"])
    log.leak(lambda label, noise: label * log.rows.usage)
    assert "left out refund" in trained(log, tmp_path).detail


def test_features_that_follow_the_clock_are_no_fault(tmp_path):
    log = Log(change=reversed_odds, features=["usage", "hour", "weekend", "day"])
    log.rows = log.rows.assign(hour=log.age % 1 * 24 // 1, weekend=log.age % 7 < 2, day=-log.age // 1)
    assert "left out" not in trained(log, tmp_path).detail


def test_a_request_names_the_incidents_that_are_over():
    story, over = Story(), Incident(START - 5 * DAY, START - 5 * DAY, end=START - 4 * DAY, over=START - 3 * DAY)
    story.see(incidents=(over,))
    assert story.alert() == "accepted"
    (span,) = RetrainRequest.model_validate_json(story.latest.body).left_out
    assert span.seconds == (over.start - HOUR, over.end + HOUR)


def test_an_incident_before_the_window_is_not_read(tmp_path):
    log = Log(days=1)
    span = {"start": iso_time(log.now - 4 * DAY), "end": iso_time(log.now - 2 * DAY)}
    times = RetrainJob(log.write(tmp_path) | {"left_out": [span]}, tmp_path / "driftkeel.yml").data.rows.times
    assert sorted(set((log.now - times + 1) // DAY) - {8}) == [0, 1, 4, 5, 6, 7]


def test_another_versions_scores_are_not_the_ones_to_beat(tmp_path):
    log = Log()
    canary = (log.rows.id % 3 == 0) & (log.age < 7)
    log.rows = log.rows.assign(version=np.where(canary, "v8", "v7"), score=log.rows.score.mask(canary, 0.5))
    assert isinstance(trained(log, tmp_path), Rejection)
    assert isinstance(trained(log, tmp_path, version="v8"), Winner)


def test_a_batch_at_the_very_end_of_the_window_is_learned_from(tmp_path):
    log = Log(size=3000)
    log.now, log.age = log.now // DAY * DAY, log.age // 1
    window = {"start": iso_time(log.now - 7 * DAY), "end": iso_time(log.now)}
    job = RetrainJob(log.write(tmp_path) | {"train_window": window}, tmp_path / "driftkeel.yml")
    assert job.data.rows.times[-1] == log.now
