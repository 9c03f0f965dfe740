"""A shift from its page to its end."""

import numpy as np
import pytest

from driftkeel.signals.outcome.detector import OutcomeDetector
from driftkeel.times import iso_time
from tests.support.simulated.traffic import (
    DAY,
    HELD_OUT,
    HOUR,
    SPAM,
    Traffic,
    at,
    configure,
    events,
    hour_of,
    in_office,
    is_weekend,
    kinds,
    verdict,
    write_parquet,
)

USUAL = Traffic.of(49)
DEPLOY = at(29, 10)


def incidents(folder, *spans, **model):
    return configure(folder, USUAL.spoiled(np.any([USUAL.between(*span) for span in spans], axis=0)), **model)


@pytest.mark.parametrize("hours", [1, 7, 15, 30])
def test_a_rollback_ends_the_one_page_within_five_hours(tmp_path, hours):
    page, resolved = events(incidents(tmp_path, (DEPLOY, DEPLOY + hours * HOUR)), DEPLOY, DEPLOY + 3 * DAY)
    assert (page, resolved[0]) == (("page:shift", 1), "resolved:shift")
    assert hours < resolved[1] <= hours + 5


def test_a_long_incident_leaves_the_window_once_it_is_over(tmp_path):
    config = incidents(tmp_path, (DEPLOY, DEPLOY + 4 * DAY))
    assert verdict(config, DEPLOY + 4 * DAY).drifting == ("psi", "shift")
    after = verdict(config, DEPLOY + 4.5 * DAY)
    assert (after.state, after.psi.estimate > 0.4, after.psi.score < 0.05) == ("stable", True, True)
    assert "left out" in after.notes[0]
    assert kinds(config, DEPLOY + 4.5 * DAY, DEPLOY + 13 * DAY, 4 * HOUR) == []


def test_one_incident_does_not_excuse_the_same_one_a_week_later(tmp_path):
    config = incidents(tmp_path, *((DEPLOY + days * DAY, DEPLOY + days * DAY + 6 * HOUR) for days in (-14, -7, 0)))
    assert verdict(config, DEPLOY + HOUR).drifting == ("shift",)


@pytest.mark.parametrize(("day", "days"), [(18.9, 2.2), (15.4, 0.2), (15.4, 4), (15.4, 10), (15.4, 20), (15.4, 40)])
def test_an_incident_does_not_come_back_as_it_slides_out_of_the_past(tmp_path, day, days):
    log = Traffic.of(round(day + days) + 40, per_hour=150)
    config = configure(tmp_path, log.spoiled(log.between(at(day), at(day + days))))
    assert "page:shift" not in kinds(config, at(day + days + 0.5), at(day + days + 38), 17 * HOUR)


def test_an_incident_with_a_class_that_is_new_ends_too(tmp_path):
    without = USUAL.where(USUAL.answers != SPAM)
    log = without.spoiled(without.between(DEPLOY, DEPLOY + 5 * HOUR), 0.3)
    config = configure(tmp_path, log, without.where(without.times < at(7)))
    assert events(config, DEPLOY, DEPLOY + DAY) == [("page:shift", 1), ("resolved:shift", 8)]


def test_a_lasting_change_fires_throughout_and_is_retrained_once_from_its_onset(tmp_path):
    config = configure(tmp_path, USUAL.spoiled(USUAL.between(DEPLOY), 0.25))
    assert kinds(config, DEPLOY, DEPLOY + 12 * DAY, 3 * HOUR) == ["page:shift", "page:psi", "retrain:psi"]
    assert verdict(config, DEPLOY + 6 * DAY).train_window.start == pytest.approx(DEPLOY, abs=HOUR)


def test_a_change_that_shows_only_by_day_is_trained_on_whole(tmp_path):
    config = configure(tmp_path, USUAL.spoiled(USUAL.between(DEPLOY) & (abs(hour_of(USUAL.times) - 13) < 5)))
    assert "resolved:shift" not in kinds(config, DEPLOY + 1.1 * DAY, DEPLOY + 6 * DAY, 2 * HOUR)
    assert verdict(config, DEPLOY + 6 * DAY).train_window.start == pytest.approx(DEPLOY, abs=HOUR)


@pytest.mark.parametrize("weekends", [1, 0.5], ids=["as usual", "thinner"])
def test_a_change_that_shows_only_on_weekdays_is_over_on_its_first_weekend_at_most(tmp_path, weekends):
    log = USUAL.where(~is_weekend(USUAL.times) | USUAL.some(weekends))
    config = configure(tmp_path, log.spoiled(log.between(at(15, 10)) & ~is_weekend(log.times), 0.35))
    assert not [kind for kind in kinds(config, at(22), at(42), 7 * HOUR) if kind.startswith("resolved")]


def test_a_change_that_fills_the_window_at_once_is_not_retrained_in_its_first_day(tmp_path):
    found = events(incidents(tmp_path, (DEPLOY, np.inf), window="6h"), DEPLOY, DEPLOY + 30 * HOUR)
    assert [hours for kind, hours in found if kind == "retrain:psi"] == [25]


def test_no_training_window_holds_an_incident(tmp_path):
    slow = np.random.default_rng(0).random(USUAL.times.size) < (USUAL.times - at(0)) / (110 * DAY)
    log = USUAL.spoiled(slow, 1, answer=0).spoiled(USUAL.between(at(45, 8), at(45, 20)))
    window = verdict(configure(tmp_path, log), at(49)).train_window
    assert window.end <= at(45, 8) or window.start >= at(45, 20)


def test_a_new_baseline_ends_the_incident(tmp_path):
    log, live = USUAL.spoiled(USUAL.between(DEPLOY)), DEPLOY + 5 * DAY
    baseline = {"file": "baseline.parquet", "effective_from": iso_time(live)}
    config = configure(tmp_path, log, log.where(log.between(DEPLOY, live)), baseline=baseline)
    assert kinds(config, live, live + 10 * DAY, 3 * HOUR) == []


def test_a_second_fault_on_top_of_the_first_keeps_it_firing(tmp_path):
    log = USUAL.spoiled(USUAL.between(DEPLOY, DEPLOY + 5 * HOUR)).spoiled(USUAL.between(DEPLOY + 5 * HOUR), answer=0)
    assert kinds(configure(tmp_path, log), DEPLOY, DEPLOY + DAY) == ["page:shift"]


def test_a_bad_deploy_on_top_of_a_lasting_change_does_not_end_it(tmp_path):
    log = USUAL.spoiled(USUAL.between(DEPLOY), 0.3).spoiled(
        USUAL.between(DEPLOY + DAY, DEPLOY + 1.3 * DAY), 0.8, answer=0
    )
    assert [(one.start, one.over) for one in verdict(configure(tmp_path, log), DEPLOY + 2 * DAY).incidents] == [
        (DEPLOY, None)
    ]


def test_with_labels_that_take_a_month_an_incident_does_not_page_again_when_they_come(tmp_path):
    log = Traffic.of(70, per_hour=100)
    broken = log.spoiled(log.between(DEPLOY, DEPLOY + 2 * DAY), 0.9)
    config = configure(tmp_path, broken, output="score", outcomes={"delay": "30d"})
    for name, traffic, truth in (("log", broken, log), ("baseline", HELD_OUT, HELD_OUT)):
        labels = np.random.default_rng(1).random(truth.times.size) < truth.columns("score")["score"]
        write_parquet(tmp_path / f"{name}.parquet", traffic.columns("score") | {"label": labels})
    later = verdict(config, DEPLOY + 33 * DAY)
    assert (later.outcome.state, later.outcome.ratio < 1.05, len(later.incidents)) == ("stable", True, 1)


def test_worse_outcomes_are_not_carried_past_the_end_of_their_incident(tmp_path, monkeypatch):
    end, carried, judge = DEPLOY + 3 * DAY, {}, OutcomeDetector.judge
    broken = USUAL.spoiled(USUAL.between(DEPLOY, end), 0.9)
    config = configure(tmp_path, broken, output="score")
    for name, traffic, truth in (("log", broken, USUAL), ("baseline", HELD_OUT, HELD_OUT)):
        labels = np.random.default_rng(0).random(truth.times.size) < truth.columns("score")["score"]
        write_parquet(tmp_path / f"{name}.parquet", traffic.columns("score") | {"label": labels})

    def watched(detector, evidence):
        carried.setdefault(bool(evidence.rhythm.left_out), set()).update(evidence.earlier)
        return judge(detector, evidence)

    monkeypatch.setattr(OutcomeDetector, "judge", watched)
    assert kinds(config, end - HOUR, end + 6 * HOUR)[-1] == "resolved:psi+shift+outcome"
    assert ("outcome" in carried[False], "outcome" in carried[True]) == (True, False)


def test_a_stop_is_not_the_end_of_an_incident(tmp_path):
    log = USUAL.spoiled(USUAL.between(DEPLOY), answer=SPAM).where(USUAL.times < DEPLOY + 3 * HOUR)
    assert kinds(configure(tmp_path, log), DEPLOY, DEPLOY + DAY) == ["page:shift", "warning:psi"]


def test_a_backtest_in_daily_steps_finds_an_incident_between_two(tmp_path):
    config = incidents(tmp_path, (DEPLOY, DEPLOY + 3 * HOUR))
    assert events(config, at(29), at(31), DAY) == [("page:shift", 11), ("resolved:shift", 16)]


def test_a_quiet_hour_without_a_new_class_does_not_end_its_incident(tmp_path):
    log, held_out = Traffic.of(34, per_hour=100), HELD_OUT
    log, held_out = (one.where(one.answers != SPAM) for one in (log, held_out))
    config = configure(tmp_path, log.spoiled(log.between(at(29, 10)), share=0.09), held_out)
    assert [kind for kind in kinds(config, at(29), at(34), 3 * HOUR) if "shift" in kind] == ["page:shift"]


@pytest.mark.parametrize("day", [8, 9])
def test_a_lasting_change_gives_no_all_clear_as_its_onset_leaves_the_past(tmp_path, day):
    config = configure(tmp_path, USUAL.spoiled(USUAL.between(at(day, 10)), share=0.3))
    scores = [verdict(config, at(day + 29, hour)).psi.score for hour in range(10, 70, 8)]
    assert min(scores) > 0.9 * max(scores)


@pytest.mark.parametrize(("left", "catches_up"), [(0, False), (0, True), (0.05, False), (0.6, False)])
def test_a_bad_deploy_that_ends_an_outage_is_no_burst(tmp_path, left, catches_up):
    log = USUAL.where(~USUAL.between(DEPLOY - DAY, DEPLOY) | USUAL.some(left))
    log += log.where(log.between(DEPLOY) & log.some(0.3 * catches_up))
    config = configure(tmp_path, log.spoiled(log.between(DEPLOY, DEPLOY + 6 * HOUR), 0.8))
    assert verdict(config, DEPLOY + 2 * HOUR).drifting == ("shift",)


def test_a_bad_deploy_after_an_office_models_holiday_is_no_burst(tmp_path):
    log = USUAL.where(in_office(USUAL.times) & ~USUAL.between(at(28), at(29)))
    config = configure(tmp_path, log.spoiled(log.between(at(29))), HELD_OUT.where(in_office(HELD_OUT.times)))
    assert verdict(config, at(29, 11)).drifting == ("shift",)


WEEKDAYS = [day for day in range(40) if day % 7 < 5]


@pytest.mark.parametrize(
    ("days", "bad", "following"),
    [(range(40), 30, 31), (WEEKDAYS, 32, 35), (range(40), 5, 6)],
    ids=["nightly", "on a Friday", "in the first week"],
)
@pytest.mark.parametrize("lasts", [False, True])
def test_a_bad_batch_is_retrained_on_only_once_the_next_is_bad_too(tmp_path, days, bad, following, lasts):
    log = Traffic.batches(days, hour=2.4)
    log = log.spoiled(log.between(at(bad), np.inf if lasts else at(bad + 1)), 0.95)
    found = events(
        configure(tmp_path, log, thresholds={"psi": 0.06, "psi_watch": 0.03}), at(bad, 2.2), at(following, 8), 2 * HOUR
    )
    assert "held:psi" in dict(found)
    assert [hours > 24 * (following - bad) for kind, hours in found if kind == "retrain:psi"] == [True] * lasts


@pytest.mark.parametrize(("rows", "is_sound", "ends"), [(2000, True, 11), (300, True, 27), (2000, False, 27)])
def test_only_a_whole_sound_rerun_ends_a_nightly_jobs_page_that_day(tmp_path, rows, is_sound, ends):
    log = Traffic.batches(range(33), hour=2.4) + Traffic.batches([30], hour=10.2, rows=rows)
    config = configure(tmp_path, log.spoiled(log.between(at(30), at(30, 3 if is_sound else 12))))
    assert events(config, at(30), at(31, 6)) == [("page:shift", 3), ("resolved:shift", ends)]
