"""A spell of lost ranking pages once, however late its labels come."""

import numpy as np
import pytest

from driftkeel.signals.signal import State
from tests.support.files.logs import write_config
from tests.support.simulated.outcomes import binary
from tests.support.simulated.traffic import DAY, HOUR, Traffic, at, events, is_weekend, kinds, verdict, write_parquet

TIMES = Traffic.of(52, per_hour=150).times


def between(first, last):
    return (at(first) < TIMES) & (at(last) >= TIMES)


def configured(folder, skill, days=(5, 15)):
    random = np.random.default_rng(0)
    rows, held_out = binary(random, TIMES.size, spread=1.5, skill=skill), binary(random, 10_000, spread=1.5)
    labeled = TIMES + DAY * random.uniform(*days, TIMES.size)
    write_parquet(
        folder / "log.parquet", {"time": TIMES, "score": rows.output, "label": rows.labels, "label_time": labeled}
    )
    write_parquet(folder / "baseline.parquet", {"score": held_out.output, "label": held_out.labels})
    return write_config(
        folder, {"m": {"baseline": {"file": "baseline.parquet"}, "predictions": {"file": "log.parquet"}}}
    )


@pytest.mark.parametrize("skill", [0, 0.4])
def test_a_spell_that_has_paged_does_not_page_again_as_it_matures(tmp_path, skill):
    config = configured(tmp_path, np.where(between(21.4, 28.4), skill, 1))
    assert kinds(config, at(26), at(52), DAY) == ["page:outcome", "held:outcome", "resolved:outcome"]
    restarted = verdict(config, at(40)).outcome
    assert (restarted.state, restarted.ratio > 1.2, "is over" in restarted.detail) == (State.WATCH, True, True)


def test_a_second_loss_pages_and_trains_on_its_own_rows(tmp_path):
    config = configured(tmp_path, np.where(between(21.4, 28.4) | between(35.4, 52), 0, 1))
    pages = [26 + hours / 24 for kind, hours in events(config, at(26), at(52), DAY) if kind == "page:outcome"]
    assert pages == [pytest.approx(28, abs=1), pytest.approx(43, abs=2)]
    assert verdict(config, at(52)).train_window.start == pytest.approx(at(35.4), abs=4 * HOUR)


def test_a_spell_too_short_to_be_sure_of_its_page_is_told_as_it_matures_and_starts_no_retrain(tmp_path):
    config = configured(tmp_path, np.where(between(22.45, 22.55), 0, 1))
    assert kinds(config, at(34), at(42), 4 * HOUR) == ["page:outcome", "resolved:outcome"]
    assert "Later labels show that this is over." in verdict(config, at(37, 8)).explanation


def test_a_milder_loss_that_stays_after_a_spell_still_drifts(tmp_path):
    config = configured(tmp_path, np.select([between(21.4, 24.4), between(24.4, 52)], [-1, 0.55], 1))
    assert [verdict(config, at(day)).outcome.state for day in (36, 39, 42)] == [State.DRIFT] * 3


@pytest.mark.parametrize("skill", [0, 0.4])
def test_a_loss_on_working_days_ends_on_its_first_weekend_only_and_when_it_is_mended(tmp_path, skill):
    config = configured(tmp_path, np.where(between(21, 45) & ~is_weekend(TIMES), skill, 1), days=(0, 0.1))
    found = [(kind, 21 + hours / 24) for kind, hours in events(config, at(21), at(52), 12 * HOUR)]
    assert len([kind for kind, _ in found if kind == "page:outcome"]) <= 2
    assert [day for kind, day in found if kind == "resolved:outcome" and day > 29] == [pytest.approx(46.5, abs=1.5)]
