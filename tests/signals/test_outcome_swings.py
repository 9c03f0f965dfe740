"""Outcomes on traffic with a daily wave, weekends and storms."""

import numpy as np
import pytest

import driftkeel
from driftkeel.signals.outcome.signal import Cause
from driftkeel.signals.signal import Remedy, State
from driftkeel.summaries.outcomes import LossKind
from tests.support.files.logs import write_config
from tests.support.simulated.outcomes import Rows, binary, regression, verdict
from tests.support.simulated.traffic import DAY, HOUR, Traffic, at, hour_of, is_weekend, kinds, write_parquet

TIMES = Traffic.of(42, per_hour=400).times
CHANGE = at(30, 10)
AFTER = TIMES > CHANGE
WAVE = -np.cos(2 * np.pi * (hour_of(TIMES) - 1) / 24)


def spell(day, hours):
    return (at(day) < TIMES) & (at(day, hours) >= TIMES)


STORMS = 0.9 * spell(3.4, 8) + 1.3 * spell(9.2, 20) + 1.0 * spell(18.5, 12) + 0.8 * spell(25.3, 26)


class Model:
    """Its baseline is from two weeks in which nothing was wrong."""

    def __init__(self, draw, usual, **changes):
        random = np.random.default_rng(3)
        self.baseline = draw(random, TIMES.size, **usual)[at(14) > TIMES].baseline()
        self.rows = draw(random, TIMES.size, **usual | changes)

    def at(self, now):
        return verdict(self.baseline, self.rows[now >= TIMES], TIMES[now >= TIMES], now)

    def drifts(self, start, end, step):
        return [self.at(now).state is State.DRIFT for now in np.arange(start, end, step)]


def scored(lift=0.0, **changes):
    usual = {"centre": -1.2 + 0.4 * WAVE + 0.4 * is_weekend(TIMES), "lift": 0.4 * WAVE}
    return Model(binary, usual, lift=usual["lift"] + lift, **changes)


@pytest.mark.parametrize("skill", [-1, 0])
@pytest.mark.parametrize("weather", [0, STORMS + spell(30, 30)], ids=["calm", "in a storm"])
def test_lost_ranking_pages_within_two_hours_whatever_the_rate_does(skill, weather):
    model = scored(weather, skill=np.where(AFTER, skill, 1))
    signal = model.at(CHANGE + 2 * HOUR)
    assert model.at(CHANGE).state is not State.DRIFT
    assert (signal.state, signal.onset, signal.remedy) == (State.DRIFT, CHANGE, Remedy.RETRAIN)
    assert (signal.diagnosis.cause, signal.skill_ratio) == (Cause.RANKING, pytest.approx(skill, abs=0.25))
    assert all(model.drifts(CHANGE + 2 * HOUR, at(42), 11 * HOUR))


def test_a_class_weighted_model_that_goes_blind_pages_although_its_loss_holds():
    model = Model(binary, {"centre": -5.2, "bias": 4.6}, skill=np.where(AFTER, 0, 1), lift=0.7 * AFTER)
    signal = model.at(CHANGE + DAY)
    assert (signal.state, signal.diagnosis.cause) == (State.DRIFT, Cause.RANKING)
    assert signal.ratio_since_onset < 1.09


@pytest.mark.parametrize("wave", [0.15 * WAVE, 0.4 * WAVE, 0.3 * is_weekend(TIMES)], ids=["mild", "strong", "weekly"])
def test_a_regressions_rhythm_neither_pages_nor_hides_a_change(wave):
    model = Model(regression, {"scale": 1 + wave}, scale=(1 + wave) * np.where(AFTER, 1.6, 1))
    assert not any(model.drifts(at(23), CHANGE, 5 * HOUR))
    assert all(model.drifts(CHANGE + 3 * HOUR, at(36), 5 * HOUR))


def test_a_storm_like_the_earlier_ones_is_only_watched():
    model = scored(STORMS + 1.4 * spell(30.3, 30))
    assert not any(model.drifts(at(30), at(35), 4 * HOUR))
    assert "swings" in model.at(at(31)).detail


@pytest.mark.parametrize("gap", [24, 66])
def test_two_storms_in_one_week_are_no_lasting_change(gap):
    model = scored(STORMS + 1.4 * (spell(30.5, 30) | spell(30.5 + (30 + gap) / 24, 30)))
    assert not any(model.drifts(at(30.5, 42 + gap), at(38), 6 * HOUR))


def test_a_large_storm_does_not_hide_those_before_it():
    past = spell(5, 24) + 1.8 * spell(20, 40) + 0.9 * spell(25, 10)
    assert not any(scored(past + 1.4 * (spell(34.4, 30) | spell(39, 26))).drifts(at(39.5), at(41), 4 * HOUR))


def test_a_rise_on_working_days_alone_is_lasting():
    assert scored(STORMS + 1.3 * (AFTER & ~is_weekend(TIMES))).at(at(38, 18)).state is State.DRIFT


def test_the_same_rise_pages_at_once_where_there_have_been_no_storms():
    signal = scored(1.4 * AFTER).at(CHANGE + 3 * HOUR)
    assert (signal.state, signal.diagnosis.cause, signal.remedy) == (State.DRIFT, Cause.BASE_RATE, Remedy.RECALIBRATE)


def test_a_rise_that_outlasts_the_storms_pages_and_is_dated():
    model = scored(STORMS + 1.3 * AFTER)
    assert model.at(CHANGE + DAY).state is State.WATCH
    assert model.at(CHANGE + 4 * DAY).onset == pytest.approx(CHANGE, abs=HOUR)
    assert all(model.drifts(CHANGE + 4 * DAY, at(42), 13 * HOUR))


@pytest.mark.parametrize(("hours", "weather"), [(20, 0), (96, 0), (96, STORMS)])
def test_an_incident_ends_within_hours_and_does_not_excuse_the_next(hours, weather):
    model = scored(weather, skill=np.select([spell(30.4, hours), at(37, 10) < TIMES], [-1, 0], 1))
    assert model.at(at(30.4, hours)).state is State.DRIFT
    assert not any(model.drifts(at(30.4, hours + 4), at(37, 10), 7 * HOUR))
    assert model.at(at(37, 13)).onset == at(37, 10)


def test_a_regressions_incident_ends_within_hours_although_the_window_is_past_the_threshold():
    model = Model(regression, {"scale": 1 + WAVE / 5}, scale=(1 + WAVE / 5) * np.where(spell(30.4, 96), 2, 1))
    assert model.at(at(34.6)).ratio > 1.3
    assert not any(model.drifts(at(34.6), at(42), 9 * HOUR))


def test_a_change_that_is_weeks_old_is_not_its_own_swing():
    model = Model(binary, {"centre": -5.2, "bias": 4.6}, skill=np.where(at(18) < TIMES, 0.35, 1))
    assert all(model.drifts(at(26), at(42), 2 * DAY))


def test_a_decay_over_weeks_is_no_swing():
    model = scored(skill=np.interp(TIMES, [at(7), at(42)], [1, 0.3]))
    assert all(model.drifts(at(35), at(42), DAY))


def test_a_first_go_live_at_the_waves_crest_is_quiet():
    model, live = scored(), at(5, 11) < TIMES
    for now in at(5, 11) + HOUR * np.array([1, 2, 4, 8, 24, 36, 72]):
        known = live & (now >= TIMES)
        assert verdict(model.baseline, model.rows[known], TIMES[known], now).state is not State.DRIFT


def test_a_user_who_repeats_a_request_does_not_page():
    model, burst = scored(), np.flatnonzero(at(30, 2) < TIMES)[:20].repeat(12)
    rows = model.rows[at(30, 2) >= TIMES] + Rows(LossKind.BINARY, np.full(burst.size, 0.7), np.zeros(burst.size, int))
    assert (
        verdict(model.baseline, rows, np.append(TIMES[at(30, 2) >= TIMES], TIMES[burst]), at(30, 3)).state
        is State.STABLE
    )


@pytest.mark.parametrize("minutes", [5, 25, 55])
@pytest.mark.parametrize("in_batches", [False, True])
def test_training_starts_after_the_change_and_loses_no_batch(tmp_path, minutes, in_batches):
    times = TIMES[at(29) < TIMES]
    times, change = (times // DAY * DAY + 1800 if in_batches else times), at(40, 10) + 60 * minutes
    rows, held_out = (
        binary(np.random.default_rng(0), times.size, skill=np.where(times > change, skill, 1)) for skill in (-1, 1)
    )
    write_parquet(tmp_path / "log.parquet", {"time": times, "score": rows.output, "label": rows.labels})
    write_parquet(tmp_path / "baseline.parquet", {"score": held_out.output, "label": held_out.labels})
    files = {"baseline": {"file": "baseline.parquet"}, "predictions": {"file": "log.parquet"}}
    window = driftkeel.check(write_config(tmp_path, {"m": files}), at(42)).verdicts[0].train_window
    first = times[times > window.start][0]
    assert change < first <= (times[times > change][0] if in_batches else change + 2 * HOUR)


def test_a_change_after_two_like_spells_is_dated_by_itself():
    signal = Model(regression, {}, scale=np.where(spell(9, 24) | spell(17, 24) | AFTER, 6, 1)).at(CHANGE + DAY)
    assert (signal.state, signal.onset) == (State.DRIFT, CHANGE)


@pytest.mark.parametrize("limits", [{}, {"auc": 0.765}], ids=["a decay", "a limit"])
def test_a_change_near_its_limit_pages_once(tmp_path, limits):
    skill = np.where(AFTER, 0.9, 1) if limits else np.interp(TIMES, [at(20), at(42)], [1, 0.55])
    rows, held_out, thin = (
        Model(binary, {"spread": 1}, skill=skill).rows,
        binary(np.random.default_rng(0), 20_000, spread=1),
        slice(0, None, 5),
    )
    write_parquet(
        tmp_path / "log.parquet",
        {"time": TIMES[thin].copy(), "score": rows.output[thin].copy(), "label": rows.labels[thin].copy()},
    )
    write_parquet(tmp_path / "baseline.parquet", {"score": held_out.output, "label": held_out.labels})
    files = {"baseline": {"file": "baseline.parquet"}, "predictions": {"file": "log.parquet"}}
    config = write_config(tmp_path, {"m": files | {"thresholds": {"at_least": limits}}})
    assert kinds(config, at(30), at(42), 4 * HOUR) == ["page:outcome", "retrain:outcome"]


@pytest.mark.parametrize(
    ("model", "hours", "first", "third", "mended"),
    [
        (lambda bad: scored(skill=np.where(bad, -1, 1)), hour_of(TIMES) < 6, 20, at(22, 5), 33.5),
        (lambda bad: Model(regression, {}, scale=np.where(bad, 2, 1)), hour_of(TIMES) >= 21, 20, at(22, 23), 33.5),
        (lambda bad: Model(regression, {}, scale=np.where(bad, 2, 1)), is_weekend(TIMES), 15, at(34, 22), 35),
    ],
    ids=["ranking at night", "errors in the evening", "errors on weekends"],
)
def test_a_fault_that_keeps_coming_back_is_one_page_until_it_misses_a_turn(model, hours, first, third, mended):
    model, signal, drifts = model(hours & (at(first) < TIMES) & (at(mended) > TIMES)), None, {}
    next_turn = TIMES[hours & (at(mended) < TIMES)][0]
    for now in np.arange(third, next_turn + 4 * DAY, 7 * HOUR):
        earlier = signal if signal and signal.state is State.DRIFT else None
        signal = verdict(model.baseline, model.rows[now >= TIMES], TIMES[now >= TIMES], now, earlier=earlier)
        drifts[now] = signal.state is State.DRIFT
    assert all(drifts[now] for now in drifts if now < next_turn)
    assert signal.state is not State.DRIFT
