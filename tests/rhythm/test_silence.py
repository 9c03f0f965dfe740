"""Models that stop, that rest, and that work in batches."""

import numpy as np
import pytest

import driftkeel
from tests.support.simulated.traffic import (
    DAY,
    HELD_OUT,
    HOUR,
    Traffic,
    at,
    configure,
    events,
    in_office,
    kinds,
    verdict,
)

USUAL = Traffic.of(42)
STOP = at(30, 10.4)
MONTHS = np.cumsum([0, 31, 28, 31, 30, 31])


@pytest.mark.parametrize("left", [0, 0.01], ids=["nothing", "health checks"])
def test_a_busy_model_that_stops_warns_within_three_hours_and_is_never_green(tmp_path, left):
    config = configure(tmp_path, USUAL.where((USUAL.times < STOP) | USUAL.some(left)))
    ((kind, hours),) = events(config, STOP, STOP + 2 * DAY)
    assert (kind, hours <= 3) == ("warning:psi", True)
    for days in (0.5, 4, 10):
        report = driftkeel.check(config, STOP + days * DAY)
        assert (report.exit_code, report.verdicts[0].psi.reason) == (3, "predictions_stopped")


@pytest.mark.parametrize("days", [20, 30, 60, 500])
def test_a_model_that_stopped_long_ago_still_warns(tmp_path, days):
    assert kinds(configure(tmp_path, USUAL), at(42 + days), at(42 + days, 3)) == ["warning:psi"]


def test_predictions_that_come_back_end_the_warning_and_page_nobody(tmp_path):
    config = configure(tmp_path, USUAL.where(~USUAL.between(STOP, STOP + 3 * DAY)))
    assert kinds(config, STOP, STOP + 11 * DAY, 3 * HOUR) == ["warning:psi"]
    assert verdict(config, STOP + 3 * DAY + HOUR).state == "stable"


def office(folder, log=USUAL, **model):
    return configure(folder, log.where(in_office(log.times)), HELD_OUT.where(in_office(HELD_OUT.times)), **model)


def test_office_hours_raise_nothing_from_the_first_day_on(tmp_path):
    assert kinds(office(tmp_path), at(0, 12), at(16), 2 * HOUR) == []


def test_an_empty_window_at_hours_that_are_always_quiet_raises_nothing(tmp_path):
    config = office(tmp_path, window="1d")
    assert verdict(config, at(34, 12)).psi.reason == "usually_quiet"
    assert kinds(config, at(31), at(37), 2 * HOUR) == []


def test_an_office_model_that_does_not_start_on_monday_warns_that_morning(tmp_path):
    ((kind, hours),) = events(office(tmp_path, USUAL.where(USUAL.times < at(35))), at(33), at(35, 18))
    assert (kind, 48 + 9 < hours <= 48 + 12) == ("warning:psi", True)


def test_a_log_that_is_loaded_late_is_no_stop_within_its_delay(tmp_path):
    config = configure(tmp_path, USUAL, predictions={"file": "log.parquet", "delay": "26h"})
    assert [verdict(config, at(42, hours)).psi.reason for hours in (25, 36)] == [None, "predictions_stopped"]


def test_a_monthly_model_is_always_judged_on_its_latest_batch(tmp_path):
    log = Traffic.batches(MONTHS)
    config = configure(tmp_path, log.spoiled(log.between(at(MONTHS[-1]))))
    assert kinds(config, at(MONTHS[1] + 1), at(MONTHS[-1]), DAY) == []
    late_in_the_month = [verdict(config, at(day + 27)).psi for day in MONTHS[-2:]]
    assert [(psi.state, psi.samples) for psi in late_in_the_month] == [("stable", 2000), ("drift", 2000)]


@pytest.mark.parametrize(("days", "within"), [(MONTHS, 7 * 24), (range(0, 43, 7), 36), (range(30), 8)])
def test_a_missed_batch_warns(tmp_path, days, within):
    due = at(days[-1] + days[-1] - days[-2], 3)
    ((kind, hours),) = events(configure(tmp_path, Traffic.batches(days)), due, due + within * HOUR, within / 8 * HOUR)
    assert (kind, hours > 0) == ("warning:psi", True)


def test_a_nightly_job_that_runs_at_varying_hours_raises_nothing(tmp_path):
    days = np.arange(42) + np.random.default_rng(0).uniform(0, 3 / 24, 42)
    assert kinds(configure(tmp_path, Traffic.batches(days, rows=500)), at(28), at(41), 2 * HOUR) == []


def test_with_a_long_window_a_missed_monthly_batch_warns_too(tmp_path):
    config = configure(tmp_path, Traffic.batches(MONTHS), window="60d")
    assert [verdict(config, at(MONTHS[-1] + days)).psi.reason for days in (30, 40)] == [None, "predictions_stopped"]


def test_a_window_that_is_set_is_kept(tmp_path):
    psi = verdict(configure(tmp_path, Traffic.batches(MONTHS), window="7d"), at(MONTHS[-1] + 20)).psi
    assert (psi.state, psi.samples) == ("insufficient", 0)


def test_a_bad_batch_waits_a_day_for_its_retrain_and_a_rerun_replaces_it(tmp_path):
    log, last = Traffic.batches(MONTHS), at(MONTHS[-1])
    bad = log.spoiled(log.between(last))
    found = events(configure(tmp_path, bad), last, last + 2 * DAY, 6 * HOUR)
    assert found == [("page:psi", 6), ("held:psi", 6), ("retrain:psi", 30)]
    config = configure(tmp_path, bad + Traffic.batches(MONTHS[-1:], hour=14))
    assert kinds(config, last, last + 20 * DAY, 12 * HOUR) == ["page:psi", "held:psi", "resolved:psi"]
    assert verdict(config, last + 20 * DAY).psi.samples == 2000


def test_a_rerun_after_the_weekend_replaces_a_bad_batch_too(tmp_path):
    log, last = Traffic.batches([*MONTHS, MONTHS[-1] + 3]), at(MONTHS[-1])
    config = configure(tmp_path, log.spoiled(log.between(last, last + DAY)))
    assert events(config, last + 2 * DAY, last + 25 * DAY, 12 * HOUR)[-1] == ("resolved:psi", 36)
    assert verdict(config, last + 4 * DAY).psi.samples == 2000


def test_a_bad_batch_is_still_explained_once_the_window_reaches_back_to_it(tmp_path):
    log = Traffic.batches(MONTHS)
    config = configure(tmp_path, log.spoiled(log.between(at(MONTHS[-1]))))
    assert "The class mix shifted since" in verdict(config, at(MONTHS[-1] + 10)).explanation


def test_a_healthy_batch_that_is_written_region_by_region_raises_nothing(tmp_path):
    log = Traffic.batches(MONTHS[:3])
    regions = log.answers + np.random.default_rng(0).normal(0, 1.5, 6000)
    in_order = log.answers[np.lexsort([regions, log.times])]
    config = configure(tmp_path, Traffic(log.times + np.resize(np.arange(2000) * 9.0, 6000), in_order))
    assert [kinds(config, at(day, 3.5), at(day, 12), HOUR / 2) for day in MONTHS[:3]] == [[], [], []]
    assert verdict(config, at(MONTHS[2], 12)).psi.state == "stable"


def test_a_batch_that_is_written_in_two_halves_is_one(tmp_path):
    log = Traffic.batches(MONTHS, rows=1000) + Traffic.batches(MONTHS, hour=14, rows=1000)
    assert verdict(configure(tmp_path, log), at(MONTHS[-1] + 20)).psi.samples == 2000


def test_a_thin_models_first_hours_raise_nothing_and_its_second_thin_day_warns(tmp_path):
    config = configure(tmp_path, Traffic.of(3, per_hour=1))
    ((kind, hours),) = events(config, at(0, 14), at(2, 2), 3 * HOUR)
    assert (kind, hours > 10) == ("warning:psi", True)


def test_a_new_models_first_weekend_night_is_no_stop(tmp_path):
    log = Traffic.of(7, per_hour=600, first_day=2)
    thin_night = log.between(at(5), at(5, 5)) & log.some(0.75)
    assert kinds(configure(tmp_path, log.where(~thin_night)), at(5), at(5, 8)) == []


@pytest.mark.parametrize(
    "level",
    [lambda days: 0.4 + 0 * days, lambda days: 1.3 ** ((days - 33) / 7), lambda days: np.where(days > 25, 1, 1 / 3)],
    ids=["flat", "growing", "tripled"],
)
def test_a_loss_of_most_traffic_warns_within_three_hours_and_stays(tmp_path, level):
    log = Traffic.of(34, per_hour=900)
    kept = level((log.times - at(0)) / DAY) * np.where(log.times > STOP, 0.06, 1)
    config = configure(tmp_path, log.where(np.random.default_rng(0).random(kept.size) < kept))
    assert [(kind, 0 < hours <= 3) for kind, hours in events(config, STOP, STOP + 3 * DAY)] == [("warning:psi", True)]


def test_the_end_of_a_campaign_is_no_stop(tmp_path):
    log = Traffic.of(33, per_hour=1200)
    config = configure(tmp_path, log.where(log.between(at(25), STOP) | log.some(0.06)))
    assert kinds(config, STOP, STOP + 2 * DAY, 2 * HOUR) == []
