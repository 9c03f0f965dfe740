"""A new version is held against the last sound reference, so that its label never hides a fault."""

from dataclasses import replace

import numpy as np
import pytest

import driftkeel
from tests.support.running import command
from tests.support.simulated.traffic import (
    CLASSES,
    DAY,
    HOUR,
    Traffic,
    at,
    configure,
    events,
    kinds,
    verdict,
    write_parquet,
)

USUAL = Traffic.of(36, per_hour=150)
LEARN = {"learn": "7d"}


def deployed(log, *times):
    """v1, and the next version from each of these times on."""
    return replace(log, versions=np.char.add("v", (1 + np.searchsorted(times, log.times)).astype(str)))


def bad(start, end=np.inf):
    return USUAL.spoiled(USUAL.between(start, end))


def labeled(folder, log, blind, late=1):
    """Where it is `blind`, the scores are as ever, and say nothing of the labels."""
    config, columns = configure(folder, log, output="score", baseline=LEARN), log.columns("score")
    random, scores = np.random.default_rng(1), columns["score"]
    labels = random.random(scores.size) < np.where(blind, random.permutation(scores), scores)
    write_parquet(folder / "log.parquet", columns | {"label": labels, "label_time": log.times + late * DAY})
    return config


@pytest.mark.parametrize(("day", "late"), [(14, 1), (3, 1), (8, 10)])
@pytest.mark.parametrize("is_blind", [True, False])
def test_a_version_passes_on_mature_labels(tmp_path, day, late, is_blind):
    config = labeled(tmp_path, deployed(USUAL, at(day, 10)), USUAL.between(at(day, 10)) & is_blind, late)
    assert verdict(config, at(35)).outcome.state == ("drift" if is_blind else "stable")


def test_a_loss_of_quality_is_handed_on_although_the_mix_had_passed(tmp_path):
    config = labeled(tmp_path, deployed(USUAL, at(8, 10), at(22, 10)), USUAL.between(at(8, 10)), late=8)
    found = verdict(config, at(35))
    assert (found.version, found.drifting) == ("v3", ("outcome",))


def test_the_outcomes_on_which_a_version_failed_are_not_learned(tmp_path):
    blind = USUAL.between(at(8, 10), at(17)) | USUAL.between(at(33))
    config = labeled(tmp_path, deployed(USUAL, at(8, 10)), blind)
    assert [kind for kind in kinds(config, at(9), at(36), DAY) if not kind.startswith(("held", "retrain"))] == [
        "page:outcome",
        "resolved:outcome",
        "page:outcome",
    ]


@pytest.mark.parametrize(("still_blind", "drifting"), [(1, ("outcome",)), (0.4, ()), (0, ())])
def test_a_retraining_must_win_some_quality_back(tmp_path, still_blind, drifting):
    blind = USUAL.between(at(12), at(18)) | (USUAL.between(at(18)) & USUAL.some(still_blind))
    config = labeled(tmp_path, deployed(USUAL, at(18)), blind)
    assert [verdict(config, at(day)).drifting for day in (22, 35)] == [drifting, drifting]


@pytest.mark.parametrize(
    ("scores_after", "drifting"),
    [("as before", ("outcome",)), ("blind", ("outcome",)), ("recalibrated", ())],
)
def test_after_a_new_base_rate_a_deploy_must_help_too(tmp_path, scores_after, drifting):
    log, random = deployed(USUAL, at(18)), np.random.default_rng(2)
    odds = np.exp(random.normal(-2.2, 1.2, log.times.size))
    true_odds = odds * np.where(log.between(at(12)), 4, 1)
    new_odds = {"as before": odds, "blind": random.permutation(true_odds), "recalibrated": true_odds}[scores_after]
    served = np.where(log.versions == "v2", new_odds, odds)
    config = configure(tmp_path, log, output="score", baseline=LEARN)
    labels = random.random(odds.size) < true_odds / (1 + true_odds)
    write_parquet(tmp_path / "log.parquet", log.columns("score") | {"score": served / (1 + served), "label": labels})
    assert verdict(config, at(18)).outcome.diagnosis.cause == "base_rate"
    assert [verdict(config, at(day)).drifting for day in (22, 35)] == [drifting, drifting]
    assert drifting or kinds(config, at(18, 6), at(28), 6 * HOUR) == []


def test_a_version_that_guesses_is_no_answer_to_an_inverted_one(tmp_path):
    log, random = deployed(USUAL, at(18)), np.random.default_rng(1)
    config, columns = configure(tmp_path, log, output="score", baseline=LEARN), log.columns("score")
    scores = columns["score"]
    chances = np.select([log.between(at(18)), log.between(at(12))], [random.permutation(scores), 1 - scores], scores)
    write_parquet(tmp_path / "log.parquet", columns | {"label": random.random(scores.size) < chances})
    assert verdict(config, at(35)).drifting == ("outcome",)


def test_a_good_retraining_is_silent_after_one_that_failed(tmp_path):
    log = deployed(bad(at(12)).spoiled(USUAL.between(at(17), at(20)), 0.7, answer=0), at(17), at(20))
    config = labeled(tmp_path, log, USUAL.between(at(17), at(20)))
    assert verdict(config, at(20)).drifting == ("outcome",)
    assert [verdict(config, at(day)).drifting for day in (23, 35)] == [(), ()]


def test_a_change_days_after_a_harmless_deploy_is_retrained_and_the_next_version_ends_it(tmp_path):
    config = configure(tmp_path, deployed(bad(at(17, 10)), at(14, 10), at(24, 10)), baseline=LEARN)
    found = kinds(config, at(17), at(35), 12 * HOUR)
    assert (found.count("retrain:psi"), found[-1].partition(":")[0]) == (1, "resolved")


@pytest.mark.parametrize(("is_blind", "state"), [(False, "stable"), (True, "drift")])
def test_a_version_with_another_mix_passes_if_its_labels_show_it_no_worse(tmp_path, is_blind, state):
    log = deployed(bad(at(14, 10)), at(14, 10))
    config = labeled(tmp_path, log, USUAL.between(at(14, 10)) & is_blind)
    assert ("shift" in verdict(config, at(15)).drifting, verdict(config, at(24)).state) == (True, state)


def test_a_new_versions_load_test_is_no_part_of_its_baseline(tmp_path):
    trial = Traffic(np.linspace(at(14, 10), at(14, 12), 4000), USUAL.answers[:4000])
    log = USUAL + trial
    log = log.served_by_v2(log.between(at(16, 10)) | (np.arange(log.times.size) >= USUAL.times.size))
    assert verdict(configure(tmp_path, log, baseline=LEARN), at(26)).baseline.period.start == at(16, 10)


def test_a_new_versions_bad_batch_pages_and_is_not_learned(tmp_path):
    log = Traffic.batches([0, 31, 59, 90, 120, 151])
    config = configure(tmp_path, deployed(log.spoiled(log.between(at(90), at(91))), at(90)), baseline=LEARN)
    assert kinds(config, at(89), at(153), 2 * DAY) == ["page:psi", "held:psi", "resolved:psi"]
    assert [verdict(config, at(day)).psi.state for day in (91, 110, 152)] == ["drift", "drift", "stable"]


def test_batches_that_each_have_a_version_are_held_against_each_other(tmp_path):
    log = Traffic.batches([0, 31, 59, 90])
    config = configure(tmp_path, deployed(log.spoiled(log.between(at(90))), at(31), at(59), at(90)), baseline=LEARN)
    assert [verdict(config, at(day)).psi.state for day in (70, 91, 100)] == ["stable", "drift", "drift"]


@pytest.mark.parametrize(("blind_from", "state"), [(at(16), "drift"), (np.inf, "stable")])
def test_versions_that_are_gone_before_their_labels_come_are_judged_together(tmp_path, blind_from, state):
    config = labeled(tmp_path, deployed(USUAL, *map(at, range(12, 30, 2))), USUAL.between(blind_from), late=3)
    found = verdict(config, at(27))
    assert (found.outcome.state, "labels of all versions" in found.advice) == (state, state == "drift")


def test_a_bad_deploy_in_the_first_week_pages_and_is_not_learned(tmp_path):
    config = configure(tmp_path, deployed(bad(at(3, 10)), at(3, 10)), baseline=LEARN)
    assert verdict(config, at(3, 16)).drifting == ("shift",)
    assert [verdict(config, at(day)).psi.state for day in (11, 35)] == ["drift", "drift"]


@pytest.mark.parametrize(("first_day", "deploys"), [(0, [1.4]), (0, [4.9]), (5, [7.3]), (4, [4.5, 5.2, 7.4, 9.4])])
def test_healthy_deploys_in_the_first_week_are_silent(tmp_path, first_day, deploys):
    log = deployed(USUAL.where(USUAL.between(at(first_day))), *map(at, deploys))
    config = configure(tmp_path, log, baseline=LEARN)
    assert kinds(config, at(first_day, 3), at(18), 15 * HOUR) == []
    learned = verdict(config, at(18))
    assert (learned.state, learned.learning_until) == ("stable", None)


@pytest.mark.parametrize("is_bad", [True, False])
def test_a_deploy_soon_after_an_accept_is_held_against_it(tmp_path, is_bad):
    log = bad(at(15, 10)).spoiled(USUAL.between(at(17, 15)) & is_bad, 0.6, answer=0)
    config = configure(tmp_path, deployed(log, at(17, 15)), baseline=LEARN)
    assert command.driftkeel("accept", "m", "-c", config, "--at", int(at(16, 12))).returncode == 0
    assert [verdict(config, at(day)).psi.state for day in (25, 35)] == ["drift" if is_bad else "stable"] * 2


@pytest.mark.parametrize(("fault_ends", "state"), [(np.inf, "drift"), (at(15, 15), "stable")])
def test_a_hotfix_ends_the_page_only_if_it_works(tmp_path, fault_ends, state):
    config = configure(tmp_path, deployed(bad(at(15, 10), fault_ends), at(15, 15)), baseline=LEARN)
    soon, later = (verdict(config, moment) for moment in (at(15, 20), at(35)))
    assert (soon.version, soon.shift.state, later.version, later.state) == ("v2", state, "v2", state)
    assert "Roll" not in soon.advice


@pytest.mark.parametrize(
    ("log", "stuck_from"), [(USUAL, at(3, 10)), (bad(at(10)), at(14, 10))], ids=["in the first week", "after a drift"]
)
def test_a_stuck_new_version_pages(tmp_path, log, stuck_from):
    log = deployed(log, stuck_from)
    config, columns = configure(tmp_path, log, output="score", baseline=LEARN), log.columns("score")
    stuck = np.where(log.between(stuck_from), 0.31, columns["score"])
    write_parquet(tmp_path / "log.parquet", columns | {"score": stuck})
    assert all(verdict(config, stuck_from + later).drifting for later in (5 * HOUR, 12 * DAY))


def test_backtest_warns_of_a_model_that_is_stuck_from_the_start(tmp_path):
    config = configure(tmp_path, USUAL, output="score", baseline=LEARN)
    write_parquet(tmp_path / "log.parquet", {"time": USUAL.times, "score": np.full(USUAL.times.size, 0.31)})
    kind, hours = events(config, at(1), at(4), DAY)[0]
    assert (kind.partition(":")[0], hours <= 24) == ("warning", True)


def test_two_bad_versions_in_a_row_are_rolled_back_to_the_last_sound_one(tmp_path):
    log = deployed(bad(at(15, 10), at(17, 10)), at(15, 10), at(16, 10))
    log = replace(log, versions=np.where(log.between(at(17, 10)), "v1", log.versions))
    config = configure(tmp_path, log, baseline=LEARN)
    found, printed = verdict(config, at(16, 16)), command.driftkeel("check", "-c", config, "--at", int(at(16, 16)))
    assert found.explanation.startswith("Roll back to version v1:")
    assert ("m (all)" in printed.stdout, found.version in printed.stdout) == (True, False)
    assert not any(one.drifting for one in driftkeel.check(config, at(18)))


def weekly(log, hours_early):
    return deployed(log, *(at(7 * week, 10 - week * hours_early) for week in range(1, 10)))


@pytest.mark.parametrize("hours_early", [2, -2])
def test_a_model_that_is_retrained_weekly_is_judged(tmp_path, hours_early):
    found = verdict(labeled(tmp_path, weekly(USUAL, hours_early), blind=False), at(32))
    assert (found.version, found.psi.state, found.outcome.state) == ("v5", "stable", "stable")


def test_weekly_versions_keep_up_with_a_slow_drift_although_they_come_early(tmp_path):
    log = Traffic.of(60, per_hour=100)
    drawn = np.random.default_rng(0).random(log.times.size)
    log = log.spoiled(drawn < 0.4 * (log.times - at(0)) / (60 * DAY), share=1)
    config = configure(tmp_path, weekly(log, hours_early=2), baseline=LEARN)
    assert kinds(config, at(30), at(59), DAY) == []
    assert verdict(config, at(59)).psi.state == "stable"


def test_the_version_that_follows_a_drifting_monthly_batch_is_its_answer(tmp_path):
    log = Traffic.batches([0, 31, 59, 90, 120, 151])
    config = configure(tmp_path, deployed(log.spoiled(log.between(at(90))), at(120)), baseline=LEARN)
    assert kinds(config, at(89), at(153), 2 * DAY) == ["page:psi", "held:psi", "retrain:psi", "resolved:psi"]
    assert verdict(config, at(152)).psi.state == "stable"


FRIDAY, MONDAY, WEDNESDAY = at(11, 15), at(14, 10), at(16, 10.5)


def with_true_classes(folder, log, truth):
    config, random = configure(folder, log, baseline=LEARN), np.random.default_rng(1)
    labels = CLASSES[np.where(random.random(truth.size) < 0.1, random.permutation(truth), truth)]
    write_parquet(folder / "log.parquet", log.columns() | {"label": labels, "label_time": log.times + 6 * HOUR})
    return config


def test_a_useless_hotfix_keeps_the_page_until_the_mend_and_is_not_retrained(tmp_path):
    config = with_true_classes(tmp_path, deployed(bad(FRIDAY, WEDNESDAY), MONDAY), USUAL.answers)
    assert all("shift" in verdict(config, MONDAY + hours * HOUR).drifting for hours in (3, 40))
    found = [kind.partition(":")[0] for kind in kinds(config, WEDNESDAY, at(19), 8 * HOUR)]
    assert (found[-1], found.count("page"), "retrain" in found) == ("resolved", 1, False)
    assert verdict(config, at(30)).state == "stable"


def test_a_routine_deploy_on_a_faults_second_day_does_not_end_its_page(tmp_path):
    config = configure(tmp_path, deployed(bad(at(15, 9), at(18, 11)), at(16, 14)), baseline=LEARN)
    assert [verdict(config, at(day, 20)).drifting for day in (16, 17, 19)] == [("shift",), ("shift",), ()]


def test_nor_does_one_on_the_monday_after(tmp_path):
    config = configure(tmp_path, deployed(bad(FRIDAY), MONDAY), baseline=LEARN)
    assert verdict(config, MONDAY + 5 * HOUR).advice.startswith("The last deploy did not mend it")


def test_the_version_that_mends_a_failed_hotfix_is_not_paged_for_the_labels_of_the_others(tmp_path):
    log = deployed(bad(at(15, 10), at(17, 16)), at(15, 10), at(16, 14), at(17, 16))
    config = configure(tmp_path, log, baseline=LEARN)
    labels = CLASSES[np.where(USUAL.some(0.1), np.roll(USUAL.answers, 1), USUAL.answers)]
    waits = np.random.default_rng(0).gamma(4, DAY / 2, labels.size)
    write_parquet(tmp_path / "log.parquet", log.columns() | {"label": labels, "label_time": log.times + waits})
    found = events(config, at(15, 10), at(25), 6 * HOUR)
    assert (found[-1][0].partition(":")[0], found[-1][1] <= 66) == ("resolved", True)


def test_a_retraining_with_the_shifts_mix_ends_the_page_once_its_labels_show_that_it_helped(tmp_path):
    log = deployed(bad(FRIDAY), MONDAY)
    config = with_true_classes(tmp_path, log, np.where(log.between(MONDAY), log.answers, USUAL.answers))
    assert [verdict(config, at(day)).drifting for day in (14, 15.5, 30)] == [("shift", "outcome"), (), ()]


@pytest.mark.parametrize("deploys", [[MONDAY], [MONDAY, WEDNESDAY]], ids=["upstream", "by a deploy"])
def test_a_return_to_the_last_sound_mix_pages_nothing_and_is_what_is_learned(tmp_path, deploys):
    config = configure(tmp_path, deployed(bad(at(9, 15), WEDNESDAY), *deploys), baseline=LEARN)
    assert kinds(config, WEDNESDAY - HOUR, WEDNESDAY + 8 * HOUR) == []
    learned = verdict(config, at(32))
    assert (learned.state, learned.learning_until, learned.psi.score < 0.02) == ("stable", None, True)
