"""Windows that hold only some hours of the week, and versions that come and go."""

from dataclasses import replace

import numpy as np
import pytest

import driftkeel
from driftkeel.times import iso_time
from tests.support.simulated.traffic import (
    DAY,
    HELD_OUT,
    HOUR,
    VERSIONS,
    Traffic,
    at,
    configure,
    events,
    hour_of,
    kinds,
    verdict,
)

USUAL = Traffic.of(46)
GO_LIVES = {"Monday noon": at(28, 11), "Wednesday night": at(30, 22), "Saturday morning": at(33, 6)}


def going_live(folder, log, moment, has_past):
    baseline = {"file": "baseline.parquet", "effective_from": iso_time(moment)}
    return configure(folder, log.where(has_past | log.between(moment)), baseline=baseline)


@pytest.mark.parametrize("has_past", [True, False], ids=["with a past", "with none"])
@pytest.mark.parametrize("moment", GO_LIVES.values(), ids=GO_LIVES)
def test_a_healthy_go_live_raises_nothing(tmp_path, moment, has_past):
    config = going_live(tmp_path, USUAL, moment, has_past)
    assert kinds(config, moment, moment + 3 * DAY, 2 * HOUR) == []
    assert verdict(config, moment + (8 * HOUR if has_past else 7 * DAY)).state == "stable"


def test_with_no_past_a_night_is_not_called_healthy_either(tmp_path):
    psi = verdict(going_live(tmp_path, USUAL, at(30, 22), False), at(31, 4)).psi
    assert (psi.state, psi.reason, psi.score, psi.estimate > 0.2) == ("insufficient", "warming_up", None, True)


@pytest.mark.parametrize(("has_past", "within"), [(True, 2), (False, 16)])
def test_a_broken_go_live_pages(tmp_path, has_past, within):
    live = at(28, 11)
    found = events(going_live(tmp_path, USUAL.spoiled(USUAL.between(live)), live, has_past), live, live + 20 * HOUR)
    assert (found[0][0][:4], found[0][1] <= within) == ("page", True)


@pytest.mark.parametrize("has_past", [True, False], ids=["with a past", "with none"])
def test_scores_that_depend_on_the_hour_may_leave_most_bins_empty_at_a_go_live(tmp_path, has_past):
    def by_the_hour(log):
        return replace(log, answers=(hour_of(log.times) // 4.8).astype(int))

    live, log = at(30, 10.15), by_the_hour(USUAL)
    baseline = {"file": "baseline.parquet", "effective_from": iso_time(live)}
    config = configure(
        tmp_path, log.where(has_past | log.between(live)), by_the_hour(HELD_OUT), "score", baseline=baseline
    )
    assert verdict(config, live + HOUR).psi.estimate > 3
    assert kinds(config, live + HOUR / 2, live + DAY) == []


def retrained(log):
    return log.spoiled(True, 0.3, answer=1)


@pytest.mark.parametrize("after_drift", [False, True], ids=["after a steady version", "after one that drifted"])
@pytest.mark.parametrize("days", [3, 10, 17])
def test_a_bad_deploy_pages_as_fast_on_a_new_version_with_a_mix_of_its_own(tmp_path, days, after_drift):
    live, deploy = at(21, 10), at(21 + days, 10)
    changed = USUAL.between(live - after_drift * 5 * DAY)
    log = replace(USUAL, answers=np.where(changed, retrained(USUAL).answers, USUAL.answers))
    baseline = {"file": "baseline.parquet", "effective_from": iso_time(live)}
    config = configure(tmp_path, log.spoiled(log.between(deploy)), retrained(HELD_OUT), baseline=baseline)
    assert kinds(config, live, deploy, 5 * HOUR) == []
    assert "shift" in verdict(config, deploy + HOUR).drifting


def test_a_version_that_is_broken_from_its_first_hour_is_not_retrained(tmp_path):
    second = USUAL.between(at(32, 18))
    config = configure(tmp_path, USUAL.spoiled(second).served_by_v2(second), baseline=VERSIONS)
    assert "retrain:psi" not in kinds(config, at(32, 18), at(37), 6 * HOUR)
    assert verdict(config, at(34)).explanation.startswith("Roll this version back: the change began when it went live.")


def test_a_bad_canary_is_not_retrained_once_its_rollout_is_complete(tmp_path):
    share = np.select([USUAL.between(at(day, 10)) for day in (33, 31, 29)], [1, 0.5, 0.02], 0)
    second = np.random.default_rng(0).random(share.size) < share
    config = configure(tmp_path, USUAL.spoiled(second, 0.25).served_by_v2(second), baseline=VERSIONS)
    found = kinds(config, at(31), at(37), 12 * HOUR)
    assert ("held:psi" in found, "retrain:psi" in found) == (True, False)


def test_a_canary_that_comes_back_mended_pages_nobody(tmp_path):
    broken, mended = (USUAL.between(*span) & USUAL.some(0.2) for span in ((at(29, 10), at(29, 16)), (at(31, 10),)))
    config = configure(tmp_path, USUAL.spoiled(broken).served_by_v2(broken | mended), baseline=VERSIONS)
    assert kinds(config, at(31), at(33)) == []


def test_a_canary_with_too_few_predictions_to_tell_is_not_called_sound(tmp_path):
    log = USUAL.spoiled(USUAL.between(at(29, 10))).served_by_v2(USUAL.some(0.05))
    (first,) = driftkeel.check(configure(tmp_path, log, baseline=VERSIONS), at(29, 11)).drifting
    assert (first.version, first.sound_version) == ("v1", None)


def versions_at(config, moment):
    return {one.version: one.state for one in driftkeel.check(config, moment)}


def test_a_version_that_is_replaced_retires_without_a_sound(tmp_path):
    begins = at(33, 9)
    log = USUAL.served_by_v2(USUAL.between(begins + DAY) | (USUAL.between(begins) & USUAL.some(0.1)))
    config = configure(tmp_path, log, baseline=VERSIONS)
    assert kinds(config, begins - DAY, begins + 9 * DAY, 3 * HOUR) == []
    assert [list(versions_at(config, begins + hours * HOUR)) for hours in (-1, 12, 30)] == [
        ["v1"],
        ["v1", "v2"],
        ["v2"],
    ]


def test_an_old_version_that_gets_half_of_the_traffic_again_is_judged_beside_the_new_one(tmp_path):
    log = USUAL.served_by_v2(USUAL.between(at(20)) & (~USUAL.between(at(33, 9)) | USUAL.some(0.5)))
    config = configure(tmp_path, log, baseline=VERSIONS)
    assert versions_at(config, at(33, 12)) == {"v1": "stable", "v2": "stable"}
    assert kinds(config, at(33), at(36), 2 * HOUR) == []


def test_a_broken_canary_pages_with_the_advice_to_roll_back_and_is_not_retrained(tmp_path):
    canary = USUAL.between(at(29, 10), at(33, 10)) & USUAL.some(0.1)
    config = configure(tmp_path, USUAL.spoiled(canary).served_by_v2(canary), baseline=VERSIONS)
    found = [kind.partition(":")[0] for kind in kinds(config, at(29, 10), at(35), 2 * HOUR)]
    assert (found[0], "retrain" in found, "warning" in found, found[-1]) == ("page", False, False, "resolved")
    (broken,) = driftkeel.check(config, at(31)).drifting
    assert (broken.version, broken.explanation.startswith("Roll back to version v1, which is sound")) == ("v2", True)


def test_a_change_in_the_world_moves_both_versions_and_both_are_retrained(tmp_path):
    log = USUAL.spoiled(USUAL.between(at(29, 10))).served_by_v2(USUAL.some(0.3))
    assert kinds(configure(tmp_path, log, baseline=VERSIONS), at(29), at(34), 6 * HOUR).count("retrain:psi") == 2


def test_when_all_traffic_stops_the_version_that_served_last_says_so(tmp_path):
    log = USUAL.served_by_v2(USUAL.between(at(28))).where(USUAL.times < at(30, 10))
    for days in (0.2, 9):
        stopped = verdict(configure(tmp_path, log, baseline=VERSIONS), at(30 + days, 10))
        assert (stopped.version, stopped.psi.reason) == ("v2", "predictions_stopped")


def test_traffic_that_goes_to_a_version_without_a_baseline_is_never_green(tmp_path):
    config = configure(tmp_path, USUAL.served_by_v2(USUAL.between(at(30))), baseline=VERSIONS[0])
    left = verdict(config, at(30, 12))
    assert (left.state, list(left.unmatched_versions)) == ("insufficient", ["v2"])


def test_a_version_that_serves_only_at_night_is_not_retired_each_morning(tmp_path):
    log = USUAL.served_by_v2(np.abs((USUAL.times - at(0)) % DAY - 3 * HOUR) < 3 * HOUR)
    assert list(versions_at(configure(tmp_path, log, baseline=VERSIONS), at(30, 20))) == ["v1", "v2"]


def test_the_rollout_of_a_long_thin_canary_is_no_shift(tmp_path):
    weeks = Traffic.of(42, per_hour=100)
    log = weeks.served_by_v2((weeks.between(at(14)) & weeks.some(0.02)) | weeks.between(at(26)))
    assert "page:shift" not in kinds(configure(tmp_path, log, baseline=VERSIONS), at(26), at(42), DAY)


def with_shadow(live, shadow):
    versions = np.repeat(["v1", "v2"], [live.times.size, shadow.times.size])
    return replace(live + shadow, versions=versions)


@pytest.mark.parametrize("baseline", [VERSIONS, {"learn": "7d"}], ids=["given", "learned"])
@pytest.mark.parametrize(("shadow_from", "sampled", "left"), [(0, 0.3, 0), (28, 0.3, 0.01), (20, 0.1, 0)])
def test_a_sampled_shadow_does_not_hide_that_the_live_one_has_stopped(tmp_path, baseline, shadow_from, sampled, left):
    stop = at(30, 10.4)
    live = USUAL.where((USUAL.times < stop) | USUAL.some(left))
    shadow = USUAL.where(USUAL.between(at(shadow_from)) & USUAL.some(sampled))
    config = configure(tmp_path, with_shadow(live, shadow), baseline=baseline)
    ((kind, hours),) = events(config, stop - HOUR, stop + 6 * HOUR)
    assert (kind, hours <= 4) == ("warning:psi", True)
    report = driftkeel.check(config, stop + 4 * DAY)
    stopped = next(one for one in report if one.version == "v1")
    assert (report.exit_code, "no other version took its traffic" in stopped.psi.detail) == (3, True)
    assert left or versions_at(config, stop + 8 * DAY) == {"v2": "stable"}


def test_a_broken_shadow_version_is_no_burst(tmp_path):
    shadow = USUAL.where(USUAL.between(at(30, 10))).spoiled(True)
    config = configure(tmp_path, with_shadow(USUAL, shadow), baseline=VERSIONS)
    assert versions_at(config, at(30, 12)) == {"v1": "stable", "v2": "drift"}


@pytest.mark.parametrize("moment", [at(30, 10.4), at(30, 19.9), at(32, 23.5), at(2, 18)])
@pytest.mark.parametrize("canary", [0, 0.5])
def test_a_handover_is_no_stop_at_any_hour(tmp_path, moment, canary):
    log = USUAL.served_by_v2(USUAL.between(moment) | USUAL.some(canary))
    assert kinds(configure(tmp_path, log, baseline=VERSIONS), moment + HOUR, moment + 13 * HOUR, 2 * HOUR) == []


@pytest.mark.parametrize("baseline", [VERSIONS, {"learn": "7d"}], ids=["given", "learned"])
@pytest.mark.parametrize("shadow_from", [0, 28.4])
@pytest.mark.parametrize("left", ["v1", "v2"], ids=["ended", "promoted"])
def test_the_end_of_a_shadows_time_raises_nothing(tmp_path, baseline, shadow_from, left):
    stop, log = at(30, 12), with_shadow(USUAL, USUAL.where(USUAL.between(at(shadow_from)) & USUAL.some(0.97)))
    config = configure(tmp_path, log.where((log.times < stop) | (log.versions == left)), baseline=baseline)
    assert [list(versions_at(config, stop + hours * HOUR)) for hours in (4, 90)] == [[left], [left]]
    assert kinds(config, stop, stop + 6 * HOUR) == []


@pytest.mark.parametrize("split_from", [0, 20])
def test_a_version_that_stops_with_half_of_the_users_warns_for_days(tmp_path, split_from):
    log = USUAL.served_by_v2(USUAL.between(at(split_from)) & USUAL.some(0.5))
    config = configure(tmp_path, log.where((log.times < at(30, 10)) | (log.versions == "v1")), baseline=VERSIONS)
    assert versions_at(config, at(34)) == {"v1": "stable", "v2": "insufficient"}


def test_an_old_version_that_drifts_beside_a_sound_new_one_is_not_rolled_back(tmp_path):
    new = USUAL.between(at(32, 10)) & USUAL.some(0.8)
    config = configure(tmp_path, USUAL.spoiled(USUAL.between(at(30)) & ~new).served_by_v2(new), baseline=VERSIONS)
    (old,) = driftkeel.check(config, at(32, 16)).drifting
    assert (old.version, old.advice.partition(",")[0]) == ("v1", "Finish the rollout of version v2")


def load_test(start, hours=3):
    return Traffic(np.linspace(start, start + hours * HOUR, 5000), HELD_OUT.spoiled(True).answers[:5000])


@pytest.mark.parametrize("live", [at(3, 19), at(4, 10), at(7, 10)], ids=["that evening", "Friday", "Monday"])
def test_a_load_test_is_not_trained_on_and_leaves_the_window_after_the_go_live(tmp_path, live):
    config = configure(tmp_path, load_test(at(3, 10)) + USUAL.where(USUAL.between(live)))
    assert "retrain:psi" not in kinds(config, at(3, 11), live + DAY, 3 * HOUR)
    after = verdict(config, live + 8 * HOUR)
    assert (after.drifting, "a trial before the go-live" in " ".join(after.notes)) == ((), True)


def test_a_bad_first_batch_pages_and_health_checks_after_it_are_no_go_live(tmp_path):
    checks = Traffic(np.arange(at(4), at(7), 600), np.zeros(432, int))
    config = configure(tmp_path, load_test(at(3, 10), 0.5) + checks)
    assert kinds(config, at(3, 14), at(6), 12 * HOUR)[:2] == ["page:psi", "held:psi"]
    assert "a trial" not in " ".join(verdict(config, at(6)).notes)


@pytest.mark.parametrize("baseline", [VERSIONS, {"learn": "7d"}])
def test_a_backtest_lists_a_bad_version_that_came_and_went_between_two_steps(tmp_path, baseline):
    log = Traffic.of(20)
    is_new = log.between(at(16, 10), at(16, 15))
    config = configure(tmp_path, log.spoiled(is_new).served_by_v2(is_new), baseline=baseline)
    found = [(kind.partition(":")[0], hours) for kind, hours in events(config, at(15), at(19), DAY)]
    assert [one for one in found if one[0] != "held"] == [("page", 39), ("resolved", 48)]


@pytest.mark.parametrize(("shifts_at", "advice"), [(at(29, 10), "The last deploy did not"), (at(30, 10), "Roll this")])
def test_a_version_is_not_blamed_for_a_shift_that_began_before_it(tmp_path, shifts_at, advice):
    log = USUAL.spoiled(USUAL.between(shifts_at)).served_by_v2(USUAL.between(at(30, 10)))
    assert verdict(configure(tmp_path, log, baseline=VERSIONS), at(31)).advice.startswith(advice)
