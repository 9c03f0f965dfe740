"""Changes that no shift was seen for, since the rhythm never knew the model without them."""

import numpy as np
import pytest

from tests.support.simulated.traffic import (
    DAY,
    HELD_OUT,
    HOUR,
    Traffic,
    at,
    configure,
    is_weekend,
    kinds,
    verdict,
    write_parquet,
)

USUAL = Traffic.of(56, per_hour=200)


@pytest.mark.parametrize("output", ["class", "score"])
@pytest.mark.parametrize(
    ("start", "mended", "share"),
    [(0, at(2, 10), 0.55), (0, at(4, 17), 0.55), (3, at(11, 9), 0.3), (8, at(47, 11), 0.3)],
    ids=["a broken go-live", "mended before the first weekend", "since the first week", "for over five weeks"],
)
def test_its_page_ends_within_twelve_hours_of_the_mend_and_stays_away(tmp_path, output, start, mended, share):
    config = configure(tmp_path, USUAL.spoiled(USUAL.between(at(start), mended), share), output=output)
    assert "psi" in verdict(config, mended).drifting
    after = verdict(config, mended + 12 * HOUR)
    assert (after.drifting, "a change among them is over" in " ".join(after.notes)) == ((), True)
    assert kinds(config, mended + 12 * HOUR, mended + 8 * DAY, 7 * HOUR) == []


def test_with_a_long_window_it_stays_over_too(tmp_path):
    config = configure(tmp_path, USUAL.spoiled(USUAL.between(at(0), at(20))), window="30d")
    assert [verdict(config, at(day)).drifting for day in (20, 21, 29, 35)] == [("psi",), (), (), ()]


@pytest.mark.parametrize(
    "where",
    [~is_weekend(USUAL.times), (USUAL.times - at(8)) % DAY < 14 * HOUR, np.ones(USUAL.times.size, bool)],
    ids=["on weekdays", "until the afternoon", "always"],
)
def test_a_change_that_only_pauses_is_not_over(tmp_path, where):
    config = configure(tmp_path, USUAL.spoiled(where, 0.4))
    assert "resolved:psi" not in kinds(config, at(11), at(22), 5 * HOUR)


def test_rows_before_the_window_change_nothing_in_it(tmp_path):
    psi = verdict(configure(tmp_path, USUAL.spoiled(USUAL.between(at(0), at(7)))), at(14)).psi
    assert (psi.state, psi.samples) == ("stable", USUAL.between(at(7), at(14)).sum())


def test_once_it_is_over_it_stays_so(tmp_path):
    config = configure(tmp_path, USUAL.spoiled(USUAL.between(at(0), at(20)), 0.3))
    assert kinds(config, at(20), at(22)) == ["page:psi", "retrain:psi", "resolved:psi"]


def test_its_late_labels_bring_no_page_and_no_retrain(tmp_path):
    served = USUAL.spoiled(USUAL.between(at(0), at(3, 10)), 0.8)
    config, random = configure(tmp_path, served, output="score"), np.random.default_rng(1)
    for name, log, truth in (("log", served, USUAL), ("baseline", HELD_OUT, HELD_OUT)):
        labels = random.random(log.times.size) < truth.columns("score")["score"]
        given = log.times + random.uniform(3.5, 10.5, log.times.size) * DAY
        write_parquet(tmp_path / f"{name}.parquet", log.columns("score") | {"label": labels, "label_time": given})
    assert not [kind for kind in kinds(config, at(4), at(25), DAY) if kind.startswith(("page", "retrain"))]


def test_another_fault_in_its_place_does_not_end_it(tmp_path):
    log = USUAL.spoiled(USUAL.between(at(0), at(3))).spoiled(USUAL.between(at(3)), 0.7, answer=0)
    assert all(verdict(configure(tmp_path, log), at(day, 15)).drifting for day in (3, 4, 8))
