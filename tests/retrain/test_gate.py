"""What holds a request, cancels it, and allows another."""

import json

import pytest

from driftkeel.retrain import gate, lifecycle
from driftkeel.store.request import Stage
from driftkeel.verdict.verdict import TrainWindow
from tests.support.simulated.verdicts import DAY, HOUR, START, Story, broken


def held_by(story):
    assert story.alert() == "held"
    return story.latest.hold


def test_too_few_labels_hold_it_and_its_body_is_built_when_it_goes():
    story = Story()
    story.see(rows=99)
    assert held_by(story) == "few_labels"
    held = story.latest.id
    story.see(HOUR, rows=100)
    assert story.latest.hold == "awaiting_alert"
    assert story.alert() == "accepted"
    sent = story.latest.body
    assert (json.loads(sent)["id"], json.loads(sent)["train_window"]["rows"]) == (held, 100)
    story.answer(accepted=False)
    story.see(HOUR, rows=5000)
    assert (story.alert(), story.latest.body) == ("duplicate", sent)


def test_a_psi_just_under_its_limit_cancels_no_request():
    story = Story()
    story.see(rows=99)
    assert held_by(story) == "few_labels"
    story.see(HOUR, psi="watch", score=0.19)
    assert story.latest.state is Stage.HELD
    story.see(HOUR, score=0.17)
    assert story.latest.state is Stage.CANCELLED


@pytest.mark.parametrize(("score", "calmed"), [(0.19, False), (0.17, True)])
def test_a_psi_just_under_its_limit_is_no_stable_spell(score, calmed):
    story = Story()
    story.retrain()
    story.report()
    story.see(HOUR, psi="watch", score=score)
    story.see(3 * DAY)
    assert story.latest.calmed == calmed


def test_a_model_with_only_counters_waits_for_no_labels():
    story = Story()
    story.see(outcome=None)
    story.retrain()
    assert story.latest.train_window == TrainWindow(START - DAY, START, None)


def test_the_onset_is_remembered_until_slow_labels_have_matured():
    story = Story(trigger="direct")
    story.see(delay=30 * DAY)
    for _ in range(28):
        story.see(DAY)
        assert story.latest.hold == "few_labels"
    story.see(2 * DAY)
    assert story.latest.train_window == TrainWindow(START - DAY, START, 1000)


def test_a_better_estimate_of_the_onset_replaces_an_early_one():
    story = Story(trigger="direct")
    story.see(rows=10, onset=START - 3 * DAY)
    story.see(HOUR, rows=500, onset=START - DAY)
    assert story.latest.train_window.start == START - DAY


def test_a_mended_feed_cancels_its_request_and_opens_no_other():
    story = Story()
    for ongoing, remains in ((True, False), (True, True), (False, None)):
        story.see(broken_input=broken(START, ongoing, remains))
        assert held_by(story) == "broken_input"
    story.see(broken_input=broken(START, False, False))
    assert story.alert() == "not_drifting"
    assert [request.state for request in story.retrains.requests] == ["cancelled"]


def test_drift_that_outlasts_a_broken_stretch_is_trained_on_what_follows_it():
    story, stretch = Story(), broken(START, False, True)
    story.see(broken_input=stretch)
    story.retrain()
    assert story.latest.train_window.start == stretch.end


@pytest.mark.parametrize(
    ("change", "state"),
    [
        ({"baseline": "b2"}, "cancelled"),
        ({"psi": "stable"}, "cancelled"),
        ({"psi": "error"}, "held"),
        ({"psi": "insufficient"}, "held"),
    ],
)
def test_a_held_request_ends_with_its_cause_but_not_with_ignorance(change, state):
    story = Story()
    story.pause()
    assert held_by(story) == "paused"
    story.see(**change)
    assert story.latest.state == state


def test_an_undelivered_request_is_given_up_only_once_it_is_old_and_pointless():
    story = Story()
    story.alert()
    story.answer(accepted=False)
    for after, psi, state in ((HOUR, "stable", "sending"), (9 * DAY, "drift", "sending"), (0, "stable", "cancelled")):
        story.see(after, psi=psi)
        assert story.latest.state == state


@pytest.mark.parametrize(("in_doubt", "state"), [(False, "cancelled"), (True, "promoted")])
def test_a_pipeline_that_trains_before_it_answers_still_counts_as_having_retrained(in_doubt, state):
    story = Story()
    story.alert()
    story.answer(accepted=False, in_doubt=in_doubt)
    story.answer(accepted=False)
    story.see(baseline="b2")
    assert story.latest.state == state


def test_the_cooldown_reaches_across_baselines():
    story = Story()
    story.retrain()
    story.see(HOUR, baseline="b2")
    assert held_by(story) == "cooldown"
    story.see(DAY)
    assert story.alert() == "accepted"


@pytest.mark.parametrize("end", [Stage.REJECTED, Stage.FAILED, Stage.EXPIRED])
@pytest.mark.parametrize(
    "evidence",
    [
        [{"outcome": "drift"}],
        [{"rows": 2000}],
        [{"psi": "stable"}, {"after": DAY}, {"psi": "drift"}],
        [{"after": 7 * DAY}],
    ],
    ids=["other signal", "twice the rows", "return after a stable spell", "a whole new window"],
)
def test_a_fruitless_retrain_leaves_the_model_armed_for_new_evidence(end, evidence):
    story = Story(expires_after="1d")
    story.retrain()
    if end is not Stage.EXPIRED:
        story.report(end)
    for facts in ({"after": DAY, "rows": 1999}, {"psi": "stable"}, {"after": HOUR}, {"psi": "drift"}):
        story.see(**facts)
    assert (story.latest.state, story.alert()) == (end, "no_new_evidence")
    for facts in evidence:
        story.see(**facts)
    assert (story.alert(), story.latest.attempt) == ("accepted", 2)


def test_new_evidence_waits_for_the_cooldown():
    story = Story()
    story.retrain()
    story.report()
    story.see(HOUR, outcome="drift", rows=9000)
    assert story.alert() == "no_new_evidence"


def test_for_counters_it_is_the_time_since_the_onset_that_must_double():
    story = Story(cooldown="1h")
    story.see(outcome=None)
    story.retrain()
    story.report()
    for after, result in ((23 * HOUR, "no_new_evidence"), (HOUR, "accepted")):
        story.see(after)
        assert story.alert() == result


def test_without_labels_twice_the_predictions_are_new_evidence_however_soon_they_come():
    story = Story(cooldown="1h")
    story.see(outcome=None)
    story.retrain()
    story.report()
    for rows, result in ((1999, "no_new_evidence"), (2000, "accepted")):
        story.see(HOUR, rows=rows)
        assert story.alert() == result


def promoted_twice(between):
    story = Story()
    story.see(psi="stable", outcome="drift")
    for baseline in ("b2", "b3"):
        story.retrain()
        story.see(baseline=baseline, **between)
        story.see(2 * DAY)
        story.see(outcome="drift")
    return story


@pytest.mark.parametrize("between", [{"outcome": "drift"}, {"outcome": "insufficient"}])
def test_two_promotions_with_no_stable_spell_stop_it_until_a_person_resumes(between):
    story = promoted_twice(between)
    assert held_by(story) == "loop"
    story.see(100 * DAY)
    assert held_by(story) == "loop"
    story.retrains = lifecycle.resume(story.retrains)
    assert story.alert() == "accepted"


def test_promotions_with_stable_spells_between_them_are_no_loop():
    assert promoted_twice({"outcome": "stable"}).alert() == "accepted"


def refined_at(provisional, promote):
    """The rows of each refine request, while a model that was retrained on 100 rows sees 100 more an hour."""
    story, sizes = Story(), []
    story.see(rows=100)
    story.retrain()
    story.see(baseline="p", psi="stable", provisional=provisional, rows=0)
    for hour in range(80):
        story.see(HOUR, rows=story.seen["rows"] + 100)
        if story.latest.state is Stage.SENDING:
            assert (story.latest.reason, story.latest.train_window.start) == ("refine", START - DAY)
            sizes.append(story.latest.train_window.rows)
            story.answer()
            story.see(baseline=f"p{hour}", rows=0) if promote else story.report()
    assert not gate.is_looping(story.retrains)
    return sizes


@pytest.mark.parametrize("promote", [True, False])
def test_only_a_provisional_baseline_is_refined_at_each_doubling_and_a_few_times_at_most(promote):
    assert refined_at(True, promote) == [200, 400, 800, 1600]
    assert refined_at(False, promote) == []


def test_a_pause_puts_off_a_refinement():
    story = Story()
    story.retrain()
    story.pause()
    story.see(baseline="p", psi="stable", provisional=True)
    assert story.latest.reason == "drift"
    story.retrains = lifecycle.resume(story.retrains)
    story.see()
    assert story.latest.reason == "refine"


def test_a_clock_that_jumps_back_stretches_no_cooldown():
    story = Story()
    story.retrain()
    story.see(-400 * DAY, baseline="b2", onset=START - 401 * DAY)
    assert held_by(story) == "cooldown"
    story.see(DAY)
    assert story.alert() == "accepted"
