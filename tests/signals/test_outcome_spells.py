"""A spell of lost ranking pages once, however late its labels come."""

import numpy as np
import pytest

from driftkeel.signals.signal import State
from tests.support.files.logs import write_config
from tests.support.simulated.outcomes import binary, classes, regression
from tests.support.simulated.traffic import DAY, HOUR, Traffic, at, events, is_weekend, kinds, verdict, write_parquet

TIMES = Traffic.of(52, per_hour=150).times


def between(first, last):
    return (at(first) < TIMES) & (at(last) >= TIMES)


def configured(folder, skill=1, days=(5, 15), labeled=None, scale=None, usual=1, **model):
    """With a `scale` of errors, the model is a regression."""
    random = np.random.default_rng(0)
    rows, held_out = (
        binary(random, TIMES.size, spread=1.5, skill=skill),
        binary(random, 10_000, spread=1.5, skill=usual),
    )
    if scale is not None:
        rows, held_out, model = (
            regression(random, TIMES.size, scale),
            regression(random, 10_000),
            {"task": "regression"},
        )
    labeled = TIMES + DAY * random.uniform(*days, TIMES.size) if labeled is None else labeled
    write_parquet(
        folder / "log.parquet", {"time": TIMES, "score": rows.output, "label": rows.labels, "label_time": labeled}
    )
    write_parquet(folder / "baseline.parquet", {"score": held_out.output, "label": held_out.labels})
    return write_config(
        folder, {"m": {"baseline": {"file": "baseline.parquet"}, "predictions": {"file": "log.parquet"}, **model}}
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


NIGHTLY = at(0) + np.ceil((TIMES - at(0)) / DAY) * DAY + 1.5 * HOUR
OUTAGE = np.where(between(21, 25), at(25), TIMES + 60)
BACKFILL = np.where(between(21, 23.5), at(25), TIMES + 60)


@pytest.mark.parametrize(
    ("labeled", "spell"), [(OUTAGE, (21.4, 23.4)), (BACKFILL, (21.4, 23.4)), (NIGHTLY, (22.35, 22.6))]
)
@pytest.mark.parametrize("harm", [{"skill": -1}, {"scale": 3}])
def test_a_spell_that_came_and_went_while_its_labels_were_held_up_pages_once(tmp_path, labeled, spell, harm):
    harm = {name: np.where(between(*spell), value, 1) for name, value in harm.items()}
    config = configured(tmp_path, labeled=labeled, **harm)
    found = [(kind, hours) for kind, hours in events(config, at(21), at(29), 6 * HOUR) if "warning" not in kind]
    assert [kind for kind, _ in found] == ["page:outcome", "resolved:outcome"]
    assert "Later labels show that this is over." in verdict(config, at(21, found[0][1])).explanation


def test_a_spell_among_nightly_labels_starts_no_retrain_while_it_fades(tmp_path):
    config = configured(tmp_path, labeled=NIGHTLY, scale=np.select([between(22.3, 22.6), between(23, 24)], [2, 1.1], 1))
    assert kinds(config, at(22), at(27), 6 * HOUR) == ["page:outcome", "resolved:outcome"]


def test_nightly_labels_make_no_spell_of_hours_that_always_rank_badly(tmp_path):
    skill = np.where(np.abs(TIMES / DAY % 1 - 0.5) < 0.06, 0, 1)
    config = configured(tmp_path, skill, labeled=NIGHTLY, usual=skill[:10_000])
    assert kinds(config, at(21), at(28), DAY) == []


def test_a_spell_that_is_over_misses_no_limit(tmp_path):
    limits = {"at_least": {"auc": 0.8, "recall": 0.4}}
    config = configured(tmp_path, np.where(between(21.4, 23.4), -1, 1), days=(0, 0.1), thresholds=limits)
    assert events(config, at(21), at(31), DAY)[-1] == ("resolved:outcome", 72)
    assert verdict(config, at(26)).outcome.state is State.WATCH


def test_a_limit_that_is_missed_beside_a_spell_trains_on_the_rows_after_it(tmp_path):
    limits = {"at_least": {"auc": 0.9}}
    config = configured(tmp_path, np.where(between(21.4, 23.4), -1, 1), days=(0, 0.1), thresholds=limits)
    assert verdict(config, at(26)).train_window.start == pytest.approx(at(23.4), abs=4 * HOUR)


def test_a_spell_of_wrong_classes_that_is_over_misses_no_limit(tmp_path):
    random = np.random.default_rng(0)
    rows, held_out = classes(random, TIMES.size, np.where(between(21.4, 22.4), 0.5, 0.1)), classes(random, 10_000)
    write_parquet(tmp_path / "log.parquet", {"time": TIMES, "class": rows.output, "label": rows.labels})
    write_parquet(tmp_path / "baseline.parquet", {"class": held_out.output, "label": held_out.labels})
    model = {"baseline": {"file": "baseline.parquet"}, "predictions": {"file": "log.parquet"}}
    config = write_config(tmp_path, {"m": model | {"thresholds": {"at_least": {"accuracy": 0.88}}}})
    assert [verdict(config, at(day)).outcome.state for day in (22, 24, 27)] == [State.DRIFT, State.WATCH, State.WATCH]
