"""What is a sudden shift, and what only looks like one."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.simulated.traffic import (
    DAY,
    HOUR,
    SPAM,
    Traffic,
    at,
    configure,
    events,
    hour_of,
    kinds,
    verdict,
    write_parquet,
)

USUAL = Traffic.of(42)
DEPLOY = at(30, 10.5)


@pytest.mark.parametrize("output", ["class", "score", "regression"])
def test_a_bad_deploy_pages_within_the_hour_and_asks_for_no_retrain(tmp_path, output):
    config = configure(tmp_path, USUAL.spoiled(USUAL.between(DEPLOY)), output=output)
    before, after = verdict(config, DEPLOY), verdict(config, DEPLOY + HOUR)
    assert (before.state, before.shift.state) == ("stable", "stable")
    assert (after.drifting, after.train_window) == (("shift",), None)
    assert abs(after.shift.onset - DEPLOY) <= HOUR / 2


def test_both_pages_give_the_shares_since_the_onset(tmp_path):
    config = configure(tmp_path, USUAL.spoiled(USUAL.between(at(30, 10))))
    later = verdict(config, at(33, 10))
    assert later.drifting == ("psi", "shift")
    for bins in (later.shift.bins, later.psi.bins_since_onset):
        spam = next(one for one in bins if one.name == "spam")
        assert (spam.baseline, spam.current) == pytest.approx((0.1, 0.595), abs=0.015)


def test_a_sundays_mix_with_a_wednesdays_volume_is_no_holiday(tmp_path):
    log = USUAL.spoiled(USUAL.between(DEPLOY) & (USUAL.answers == 2), 0.9, answer=1)
    assert verdict(configure(tmp_path, log), DEPLOY + 2.5 * HOUR).drifting == ("shift",)


def test_a_class_that_the_baseline_lacks_is_a_shift(tmp_path):
    without = USUAL.where(USUAL.answers != SPAM)
    config = configure(tmp_path, without.spoiled(without.between(DEPLOY), 0.2), without.where(without.times < at(7)))
    assert verdict(config, DEPLOY + 1.5 * HOUR).drifting == ("shift",)


def test_of_150_classes_the_loss_of_the_100_rarest_is_a_shift(tmp_path):
    random, shares = np.random.default_rng(0), 1 / np.arange(10, 160)
    ranks, held_out = (random.choice(150, size, p=shares / shares.sum()) for size in (USUAL.times.size, 20_000))
    config = configure(tmp_path, USUAL, task="multiclass")
    write_parquet(tmp_path / "baseline.parquet", {"class": held_out})
    write_parquet(
        tmp_path / "log.parquet", {"time": USUAL.times, "class": np.where(USUAL.between(DEPLOY), ranks % 50, ranks)}
    )
    assert [verdict(config, DEPLOY + hours * HOUR).drifting for hours in (0, 2)] == [(), ("shift",)]


def test_a_model_with_25_predictions_an_hour_pages_within_four_hours(tmp_path):
    thin = Traffic.of(32, per_hour=25)
    ((kind, hours),) = events(configure(tmp_path, thin.spoiled(thin.between(at(30, 10)))), at(29, 10), at(31))
    assert (kind, 24 < hours <= 28) == ("page:shift", True)


def test_without_a_day_of_past_there_is_no_shift_signal(tmp_path):
    config = configure(tmp_path, USUAL)
    assert verdict(config, at(0, 20)).shift is None
    assert {verdict(config, at(day, 12)).shift.state for day in (1, 5, 7, 8)} == {"stable"}


@pytest.mark.parametrize("baseline", [{"file": "baseline.parquet"}, {"learn": "7d"}], ids=["given", "learned"])
@pytest.mark.parametrize(("output", "day"), [("class", 1), ("score", 3), ("class", 4)])
def test_a_bad_deploy_in_the_first_week_pages_and_ends_with_its_rollback(tmp_path, baseline, output, day):
    deploy = at(day, 10.5)
    log = USUAL.spoiled(USUAL.between(deploy, deploy + 22 * HOUR))
    config = configure(tmp_path, log, output=output, baseline=baseline)
    found = [one for one in events(config, deploy, deploy + 30 * HOUR, 2 * HOUR) if "shift" in one[0]]
    assert [kind.partition(":")[0] for kind, _ in found] == ["page", "resolved"]
    assert found[0][1] <= 4 < 22 < found[1][1]
    assert abs(verdict(config, deploy + 20 * HOUR).shift.onset - deploy) <= HOUR


@pytest.mark.parametrize("baseline", [{"file": "baseline.parquet"}, {"learn": "7d"}], ids=["given", "learned"])
@pytest.mark.parametrize(("first_day", "holiday", "hours_east"), [(0, 2, 0), (4, None, 8), (5, None, -8)])
def test_a_first_weekend_or_holiday_is_no_shift(tmp_path, baseline, first_day, holiday, hours_east):
    log = Traffic.of(15, per_hour=1000, first_day=first_day, holiday=holiday)
    config = configure(tmp_path, replace(log, times=log.times - hours_east * HOUR), baseline=baseline)
    assert kinds(config, at(first_day + 1), at(first_day + 8), 5 * HOUR) == []


def backfill(start, hours, rows):
    """Of old cases, with a mix of their own."""
    answers = np.random.default_rng(0).choice(5, rows, p=[0.05, 0.05, 0.1, 0.1, 0.7])
    return Traffic(np.linspace(start, start + hours * HOUR, rows), answers)


@pytest.mark.parametrize(
    ("start", "hours", "rows"),
    [(DEPLOY, 0.1, 300), (at(30, 2.2), 5, 40_000), (at(30, 14), 0, 300_000), (at(3, 9.5), 2, 5000)],
)
def test_a_first_burst_with_a_mix_of_its_own_raises_nothing(tmp_path, start, hours, rows):
    config = configure(tmp_path, USUAL + backfill(start, hours, rows))
    assert kinds(config, start, start + 7 * HOUR, HOUR / 3) == []
    later = verdict(config, start + 2 * DAY)
    assert (later.drifting, "a burst came on top of them" in " ".join(later.notes)) == ((), True)


def test_a_burst_of_a_class_that_the_baseline_lacks_is_a_shift(tmp_path):
    usual, held_out = (one.where(one.answers != 0) for one in (USUAL, Traffic.of(14, per_hour=100, seed=99)))
    config = configure(tmp_path, usual + Traffic(np.full(600, DEPLOY + 60), np.zeros(600, int)), held_out)
    assert verdict(config, DEPLOY + HOUR).drifting == ("shift",)


def test_a_window_of_a_day_keeps_all_of_its_rows_in_the_first_week(tmp_path):
    log = Traffic.of(2) + Traffic(np.full(3000, at(1, 12.5)), np.full(3000, 4))
    psi = verdict(configure(tmp_path, log, window="1d"), at(2)).psi
    assert (psi.state, psi.samples) == ("drift", log.between(at(1)).sum())


def test_a_monthly_batch_beside_steady_traffic_raises_nothing(tmp_path):
    config = configure(tmp_path, USUAL + backfill(at(9, 3), 1, 30_000) + backfill(at(39, 3), 1, 30_000))
    assert kinds(config, at(9), at(42), 13 * HOUR) == []


def test_a_bad_batch_between_health_checks_is_no_burst(tmp_path):
    batches, checks = (
        Traffic.batches([3, 34], rows=200_000),
        Traffic(np.arange(at(0), at(36), 60), np.zeros(51840, int)),
    )
    assert "psi" in verdict(configure(tmp_path, batches.spoiled(batches.between(at(30))) + checks), at(35)).drifting


def test_a_stop_after_a_burst_still_warns(tmp_path):
    config = configure(tmp_path, USUAL.where(USUAL.times < DEPLOY) + backfill(at(28, 3), 0, 600_000))
    assert verdict(config, DEPLOY + 3 * HOUR).psi.reason == "predictions_stopped"


def test_a_bad_deploy_after_a_burst_still_pages(tmp_path):
    config = configure(tmp_path, USUAL.spoiled(USUAL.between(DEPLOY)) + backfill(at(29, 3), 0, 600_000))
    assert verdict(config, DEPLOY + HOUR).drifting == ("shift",)


def test_more_traffic_excuses_neither_a_lasting_change_nor_a_stuck_output(tmp_path):
    lasting = configure(tmp_path, USUAL + backfill(DEPLOY, 48, 48_000))
    assert [verdict(lasting, DEPLOY + hours * HOUR).shift.state for hours in (4, 9)] == ["insufficient", "drift"]
    retries = USUAL + backfill(DEPLOY, 4, 4000)
    assert "shift" in verdict(configure(tmp_path, retries.spoiled(retries.between(DEPLOY), 1)), DEPLOY + HOUR).drifting


def test_two_weeks_of_retention_are_enough(tmp_path):
    kept = USUAL.where(USUAL.between(DEPLOY - 14 * DAY))
    assert verdict(configure(tmp_path, kept.spoiled(kept.between(DEPLOY))), DEPLOY + HOUR).drifting == ("shift",)


def weekly_job():
    job = Traffic.batches(range(6, 42, 7), hour=2, rows=600)
    return USUAL + job.spoiled(job.between(0), 0.9)


def repeating_users():
    users, random = USUAL.where(USUAL.some(0.2)), np.random.default_rng(3)
    requests = random.geometric(0.2, users.times.size) + 60 * users.some(0.01)
    return users.where(np.repeat(np.arange(requests.size), requests))


HEALTHY = {
    "nights and weekends": lambda: USUAL,
    "a holiday": lambda: Traffic.of(42, holiday=31),
    "a weekly job with its own mix": weekly_job,
    "users who repeat themselves": repeating_users,
    "ten times the traffic": lambda: USUAL + Traffic.of(32, per_hour=2700, first_day=31, seed=1),
    "a third of the traffic": lambda: USUAL.where(~USUAL.between(at(31)) | USUAL.some(0.33)),
    "a change of the clocks": lambda: replace(USUAL, times=USUAL.times - HOUR * USUAL.between(at(34, 1))),
    "a very busy model": lambda: Traffic.of(36, per_hour=4000, first_day=20),
}


@pytest.mark.parametrize("history", HEALTHY)
def test_healthy_traffic_raises_nothing(tmp_path, history):
    assert kinds(configure(tmp_path, HEALTHY[history]()), at(30), at(36), 3 * HOUR) == []


def by_weekday_and_hour():
    """As the scores of a model that takes both as features."""
    days, leaning = (USUAL.times - at(0)) // DAY % 7, np.random.default_rng(0).random(USUAL.times.size) * 2
    return replace(USUAL, answers=(hour_of(USUAL.times) / 10 + leaning + 0.6 * (days == 2)).astype(int))


@pytest.mark.parametrize("history", [repeating_users, weekly_job, by_weekday_and_hour])
def test_a_restless_models_first_week_has_no_shift(tmp_path, history):
    log = history()
    config = configure(tmp_path, log, log)
    assert [verdict(config, at(day, 23)).incidents for day in (2, 6)] == [(), ()]


def test_the_rhythm_follows_the_clocks_of_the_models_time_zone(tmp_path):
    """New York's went forward on day 34, at 07:00 UTC."""
    sharp = USUAL.spoiled((hour_of(USUAL.times) // 1 == 15) | (hour_of(USUAL.times) // 1 == 17), 0.8)
    log = replace(sharp, times=sharp.times - HOUR * sharp.between(at(34, 7)))
    config = configure(tmp_path, log, sharp.where(sharp.times < at(7)), timezone="America/New_York")
    assert kinds(config, at(34), at(37)) == []
    assert verdict(config, at(35, 15)).shift.recent_psi < 0.05


def test_a_slow_change_is_left_to_psi(tmp_path):
    log = Traffic.of(70, per_hour=150)
    log = log.spoiled(np.random.default_rng(0).random(log.times.size) < (log.times - at(14)) / (170 * DAY), 1)
    assert kinds(configure(tmp_path, log), at(28), at(70), DAY) == ["page:psi", "retrain:psi"]


def test_the_last_hour_stands_beside_the_same_hour_of_earlier_weeks(tmp_path):
    config = configure(tmp_path, USUAL)
    counts = [USUAL.between(at(day, 9), at(day, 10)).sum() for day in (23, 16, 9, 2)]
    assert verdict(config, at(23, 10.5)).last_hour == (counts[0], np.median(counts[1:]))
    assert verdict(config, at(2, 10.5)).last_hour == (counts[3], None)


def surge(start, times):
    extra = Traffic.of(32, per_hour=300 * (times - 1), seed=5, first_day=28)
    return USUAL + extra.where(extra.between(start))


@pytest.mark.parametrize("times", [2, 3, 6])
@pytest.mark.parametrize("lead", [0.7, 3])
def test_a_bad_deploy_in_a_surge_pages_within_two_hours(tmp_path, times, lead):
    deploy = at(30, 11.1)
    log = surge(deploy - lead * HOUR, times)
    assert "shift" in verdict(configure(tmp_path, log.spoiled(log.between(deploy))), deploy + 2 * HOUR).drifting


@pytest.mark.parametrize("times", [2, 6])
def test_a_change_that_comes_with_its_surge_is_never_green(tmp_path, times):
    log = surge(at(30, 11), times)
    config = configure(tmp_path, log.spoiled(log.between(at(30, 11))))
    assert "stable" not in {verdict(config, at(30, hour)).state for hour in (12, 13.02, 15.5, 19, 20.1)}


def test_a_backfill_in_a_surge_raises_nothing(tmp_path):
    config = configure(
        tmp_path, surge(at(30, 9), 2).where(surge(at(30, 9), 2).times < at(31)) + backfill(at(30, 11), 2, 5000)
    )
    assert kinds(config, at(30, 11), at(30, 16)) == []


@pytest.mark.parametrize(("hour", "rows"), [(3, 30_000), (14, 30_000), (20, 10_000)])
def test_a_backfill_does_not_page_as_it_leaves_the_past(tmp_path, hour, rows):
    assert kinds(configure(tmp_path, USUAL + backfill(at(9, hour), 1, rows)), at(37), at(39), 2 * HOUR) == []
