"""The rhythm in a running exporter, on a clock that the test sets."""

import threading

import pytest

from driftkeel import Baseline
from driftkeel.evaluate import distant_past
from driftkeel.evaluate.distant_past import DistantPast
from driftkeel.service.alerts import AlertLabels
from tests.support.running.owner import Owner
from tests.support.simulated.traffic import (
    CLASSES,
    DAY,
    HELD_OUT,
    HOUR,
    VERSIONS,
    Traffic,
    at,
    configure,
    verdict,
    write_parquet,
)

USUAL = Traffic.of(40)
DEPLOY = at(29, 10)


@pytest.fixture
def serve(tmp_path, target):
    def started(log, moment, **model):
        config = configure(tmp_path, log, retrain={"url": target.url, "trigger": "direct"}, **model)
        owner = Owner(config, moment)
        owner.settle()
        return owner

    return started


def run_until(owner, moment, step=6 * HOUR):
    while owner.clock.now() < moment:
        owner.settle(after=min(step, moment - owner.clock.now()))


def states(owner):
    return {one.version: one.psi.reason or one.state for one in owner.exporter.snapshot.verdicts["m"]}


def requests(owner):
    return [request.state for request in owner.exporter.snapshot.retrains["m"].requests]


def test_a_shift_is_published_and_its_alert_starts_no_retrain(serve, target):
    owner = serve(USUAL.spoiled(USUAL.between(DEPLOY)), DEPLOY)
    assert owner.metrics().state("shift") == "stable"
    run_until(owner, DEPLOY + 0.5 * HOUR, step=600)
    metrics = owner.metrics()
    assert metrics.state("shift") == "drift"
    assert metrics.value("driftkeel_recent_psi") > metrics.value("driftkeel_recent_psi_limit")
    assert metrics.value("driftkeel_recent_share_ratio", bin="spam", of="current") == pytest.approx(0.6, abs=0.12)
    assert (owner.exporter.act_on([AlertLabels("ModelSuddenShift", "m")]), target.calls) == (["ignored"], [])


@pytest.mark.parametrize("late", [(0, 26), (25, 26)], ids=["the weeks before the window", "a day in the window"])
def test_files_that_come_late_move_the_rhythm_as_they_do_for_check(serve, tmp_path, late):
    log, moment = USUAL.spoiled(USUAL.between(at(25, 8), at(25, 16)), share=0.15), DEPLOY + 600
    is_late = log.between(*(at(day, 0) for day in late))
    owner = serve(log.where(~is_late), moment, predictions={"file": "log*.parquet"})
    before = owner.metrics().value("driftkeel_recent_psi_limit")
    write_parquet(tmp_path / "log-late.parquet", log.where(is_late).columns())
    run_until(owner, moment + 600, step=200)
    (served,), checked = owner.exporter.snapshot.verdicts["m"], verdict(owner.config, owner.clock.now())
    assert before != served.shift.threshold == pytest.approx(checked.shift.threshold)


def test_the_end_of_an_incident_cancels_its_request_and_check_agrees_throughout(serve, target):
    owner = serve(USUAL.spoiled(USUAL.between(DEPLOY, DEPLOY + 3 * DAY)), DEPLOY)
    for days in (1, 3, 3.4, 5):
        run_until(owner, DEPLOY + days * DAY)
        (served,), checked = owner.exporter.snapshot.verdicts["m"], verdict(owner.config, owner.clock.now())
        assert (served.incidents, served.explanation) == (checked.incidents, checked.explanation)
    assert (requests(owner), len(target.calls)) == (["cancelled"], 1)


@pytest.mark.parametrize("first_row", [1, 0], ids=["other rows", "the same rows"])
def test_each_version_is_judged_for_as_long_as_it_serves_whichever_baseline_was_put_last(serve, target, first_row):
    second = USUAL.between(at(30), at(34)) & (~USUAL.between(at(32)) | USUAL.some(0.5))
    owner = serve(USUAL.served_by_v2(second), DEPLOY, baseline=VERSIONS[0])
    owner.exporter.change_baseline(
        "m", Baseline.from_predictions(classes=CLASSES[HELD_OUT.answers][first_row:], version="v2"), None
    )
    for day, expected in (
        (29.9, {"v1": "stable"} | ({"v2": "warming_up"} if first_row else {})),
        (31, {"v2": "stable"}),
        (33, {"v1": "stable", "v2": "stable"}),
        (35, {"v1": "stable"}),
    ):
        run_until(owner, at(day))
        assert states(owner) == expected
    assert (target.calls, owner.metrics().find("driftkeel_unmatched_predictions", version="v1")) == ([], [])


def test_a_slow_past_delays_no_other_verdict_and_no_retrain_goes_out_without_it(serve, target, monkeypatch):
    may_read, start = threading.Event(), DistantPast.__init__
    monkeypatch.setattr(distant_past, "_PATIENCE", 0)
    monkeypatch.setattr(
        DistantPast, "__init__", lambda past, read: start(past, lambda asked: may_read.wait() and read(asked))
    )
    owner = serve(USUAL.spoiled(USUAL.between(DEPLOY, DEPLOY + 3 * DAY)), DEPLOY + 4 * DAY)
    assert owner.metrics().value("psi_score") > 0.2
    assert owner.metrics().value("driftkeel_signal_reason", signal="shift", reason="reading_past") == 1
    may_read.set()
    for thread in threading.enumerate():
        if thread.name == "past":
            thread.join()
    owner.settle(after=60)
    assert (owner.metrics().state("psi"), owner.metrics().state("shift"), target.calls) == ("stable", "stable", [])


def test_a_nightly_load_reads_as_a_stop_only_until_its_lateness_is_known(serve, tmp_path):
    owner, reasons = serve(USUAL.where(USUAL.times < at(29)), at(29, 1)), {}
    for day in (29, 30, 31):
        run_until(owner, at(day, 23), step=HOUR)
        reasons[day] = states(owner).popitem()[1]
        run_until(owner, at(day + 1, 1), step=HOUR / 2)
        write_parquet(tmp_path / "log.parquet", USUAL.where(USUAL.times < at(day + 1)).columns())
        owner.settle(after=60)
    assert reasons == {29: "predictions_stopped", 30: "stable", 31: "stable"}
    run_until(owner, at(33, 12))
    assert states(owner).popitem()[1] == "predictions_stopped"
