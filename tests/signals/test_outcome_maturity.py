"""Labels that come late, and one class's before the other's, with no `delay` set."""

import numpy as np
import pytest

import driftkeel
from driftkeel.signals.signal import Reason, State
from tests.support.files.logs import write_config
from tests.support.simulated.outcomes import binary
from tests.support.simulated.traffic import DAY, HOUR, Traffic, at, write_parquet

TIMES = Traffic.of(35, per_hour=150).times
NOW = at(35)
RANDOM = np.random.default_rng(5)
CHANCE = RANDOM.exponential(DAY, TIMES.size)
WAITS = {
    "positives first": (0.5 * CHANCE, 4 * CHANCE, 12),
    "negatives first": (3 * CHANCE, 0.1 * CHANCE, 9),
    "negatives by a timeout longer than the window": (HOUR, 10 * DAY, 10),
}


def outcome(folder, rows, waits, kept=True, dated=True, model=None, centre=-1, **more):
    held_out = binary(np.random.default_rng(0), 20_000, centre=centre)
    write_parquet(folder / "baseline.parquet", {"score": held_out.output, "label": held_out.labels})
    known = TIMES + np.where(rows.labels, *waits)
    log = {"time": TIMES, "score": rows.output, "label": np.where(known <= NOW, rows.labels, np.nan)}
    log |= more | ({"label_time": np.minimum(known, NOW)} if dated else {})
    write_parquet(folder / "log.parquet", {name: column[kept & (TIMES > 0)] for name, column in log.items()})
    own = {"baseline": {"file": "baseline.parquet"}, "predictions": {"file": "log.parquet"}}
    return driftkeel.check(write_config(folder, {"m": own | (model or {})}), NOW).verdicts[-1]


def healthy():
    return binary(np.random.default_rng(1), TIMES.size)


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize(("positive", "negative", "days"), WAITS.values(), ids=WAITS)
def test_the_delay_is_learned_and_the_ratio_is_of_mature_labels(tmp_path, positive, negative, days, dated):
    verdict = outcome(tmp_path, healthy(), (positive, negative), dated=dated)
    assert (verdict.outcome.state, verdict.outcome.ratio) == (State.STABLE, pytest.approx(1, abs=0.04))
    assert verdict.outcome.label_delay / DAY == pytest.approx(days, rel=0.15)
    assert verdict.insight.quality.observed_rate == pytest.approx(healthy().labels.mean(), abs=0.025)


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize("days", [3, 10])
def test_a_rare_class_that_comes_late_is_waited_for(tmp_path, days, dated):
    rows = binary(np.random.default_rng(1), TIMES.size, centre=-4.2)
    signal = outcome(tmp_path, rows, (days * DAY, 60), dated=dated, centre=-4.2).outcome
    assert (signal.ratio, signal.label_delay / DAY) == (pytest.approx(1, abs=0.15), pytest.approx(days, abs=0.3))


def test_a_rare_class_that_comes_late_is_waited_for_where_few_are_labeled(tmp_path):
    rows, never = binary(np.random.default_rng(1), TIMES.size, centre=-4.2), np.where(CHANCE < DAY / 3, 0, np.inf)
    signal = outcome(tmp_path, rows, (3 * DAY + never, 60 + never), dated=False, centre=-4.2).outcome
    assert 2.9 < signal.label_delay / DAY < 6


EVENTS_ONLY = {"dated": False, "model": {"outcomes": {"absent": 0}}}


def test_events_that_are_logged_late_and_without_a_time_are_waited_for(tmp_path):
    signal = outcome(tmp_path, healthy(), (CHANCE, np.inf), **EVENTS_ONLY).outcome
    assert (signal.state, signal.ratio) == (State.STABLE, pytest.approx(1, abs=0.04))
    assert signal.label_delay / DAY == pytest.approx(3, rel=0.35)


def test_events_that_have_become_rarer_are_not_late(tmp_path):
    rows = binary(np.random.default_rng(1), TIMES.size, lift=-1.0 * (TIMES > NOW - 4 * DAY))
    assert outcome(tmp_path, rows, (0, np.inf), **EVENTS_ONLY).outcome.label_delay < 2 * HOUR


@pytest.mark.parametrize("never", [0, np.where(CHANCE < DAY, 0, np.inf)], ids=["all labeled", "a sample"])
def test_a_class_that_has_become_rarer_is_not_late(tmp_path, never):
    rows = binary(np.random.default_rng(1), TIMES.size, centre=-3, lift=-0.5 * (TIMES > NOW - 4 * DAY))
    assert outcome(tmp_path, rows, (HOUR + never,) * 2, dated=False, centre=-3).outcome.label_delay < 3 * HOUR


def test_lost_ranking_does_not_wait_for_maturity_but_its_retrain_does(tmp_path):
    rows = binary(np.random.default_rng(1), TIMES.size, skill=np.where(TIMES > NOW - DAY, -1, 1))
    verdict = outcome(tmp_path, rows, WAITS["positives first"][:2])
    assert (verdict.outcome.state, verdict.outcome.onset) == (State.DRIFT, pytest.approx(NOW - DAY, abs=3 * HOUR))
    assert verdict.train_window.rows == 0
    assert "UTC: the model has lost ranking skill" in verdict.explanation


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize("days", [0.5, 2, 6])
def test_a_new_model_whose_labels_are_all_still_coming_warms_up(tmp_path, days, dated):
    signal = outcome(
        tmp_path, healthy(), WAITS["positives first"][:2], kept=NOW - days * DAY < TIMES, dated=dated
    ).outcome
    assert (signal.state, signal.reason, signal.ratio) == (State.INSUFFICIENT, Reason.WARMING_UP, None)


def test_a_new_version_takes_the_delay_from_the_one_before(tmp_path):
    versions = {"baseline": {"file": "baseline.parquet", "version": "v2"}}
    version = np.where(TIMES > NOW - 3 * DAY, "v2", "v1")
    signal = outcome(tmp_path, healthy(), WAITS["positives first"][:2], model=versions, version=version).outcome
    assert (signal.reason, signal.label_delay / DAY) == (Reason.WARMING_UP, pytest.approx(12, rel=0.15))


@pytest.mark.parametrize(
    "lost",
    [(TIMES > NOW - 4 * DAY) & (CHANCE < DAY), (TIMES > NOW - 4 * DAY) & (TIMES < NOW - 3 * DAY), CHANCE < 3 * DAY],
    ids=["fewer are labeled lately", "a day's outage", "a sample"],
)
def test_labels_that_never_come_are_not_late(tmp_path, lost):
    waits = np.where(lost, np.inf, 60)
    assert outcome(tmp_path, healthy(), (waits, waits)).outcome.label_delay < 2 * HOUR


def test_a_feed_that_stopped_before_the_window_is_not_taken_for_a_slow_one(tmp_path):
    waits = np.where(TIMES > NOW - 9 * DAY, np.inf, DAY)
    assert outcome(tmp_path, healthy(), (waits, waits), dated=False).outcome.reason is Reason.NO_DATA


def test_a_delay_that_is_set_is_taken_at_its_word(tmp_path):
    signal = outcome(tmp_path, healthy(), (CHANCE, CHANCE), model={"outcomes": {"delay": "0s"}}).outcome
    assert (signal.label_delay, signal.window.end) == (0, NOW)


@pytest.mark.parametrize("days", [3.05, 3.3, 4])
def test_a_new_feeds_first_negatives_do_not_make_it_mature(tmp_path, days):
    signal = outcome(tmp_path, healthy(), (3 * HOUR, 3 * DAY), kept=NOW - days * DAY < TIMES).outcome
    assert signal.reason is Reason.WARMING_UP or signal.ratio == pytest.approx(1, abs=0.08)


def test_one_class_that_is_held_up_for_days_is_waited_for(tmp_path):
    signal = outcome(tmp_path, healthy(), (60, np.where(TIMES > NOW - 2 * DAY, np.inf, 60))).outcome
    assert (signal.state, signal.label_delay / DAY) == (State.STABLE, pytest.approx(2, abs=0.1))


def test_a_feed_that_stops_is_stalled_within_two_days(tmp_path):
    waits = np.where(TIMES > NOW - 1.5 * DAY, np.inf, HOUR)
    log = {"label_time": np.where(np.isinf(waits), np.nan, TIMES + HOUR)}
    assert outcome(tmp_path, healthy(), (waits, waits), dated=False, **log).outcome.feed_stalled
    assert not outcome(tmp_path, healthy(), (HOUR, HOUR)).outcome.feed_stalled


@pytest.mark.parametrize("wait", [2 * DAY, 20 * DAY])
def test_weekly_batches_are_judged_on_the_last_one_that_has_its_labels(tmp_path, wait):
    signal = outcome(tmp_path, healthy(), (wait, wait), kept=(NOW - 9 * HOUR - TIMES) % (7 * DAY) < 5 * HOUR).outcome
    assert (signal.state, signal.samples) == (State.STABLE, pytest.approx(400, rel=0.3))
