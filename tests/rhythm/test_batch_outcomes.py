"""Batches whose labels come weeks later."""

import numpy as np
import pytest

from tests.support.files.logs import write_config
from tests.support.simulated.traffic import DAY, HOUR, at, kinds, verdict, write_parquet

ROWS, MONTHS = 1500, [0, 30, 61, 91, 122]


def scored(days, broken_from=np.inf, seed=0):
    random, times = np.random.default_rng(seed), np.repeat([at(day, 2.5) for day in days], ROWS)
    scores = random.beta(1, 2, times.size)
    chances = np.where(times > at(broken_from), random.permutation(scores), scores)
    return {"time": times, "score": scores, "label": (random.random(times.size) < chances).astype(int)}


def configure(folder, log, wait=20 * DAY, **model):
    write_parquet(folder / "log.parquet", log | {"label_time": log["time"] + wait})
    write_parquet(folder / "baseline.parquet", scored([-9, -8, -7], seed=1))
    own = {"baseline": {"file": "baseline.parquet"}, "predictions": {"file": "log.parquet"}}
    return write_config(folder, {"m": own | model})


@pytest.mark.parametrize("model", [{}, {"baseline": {"learn": "7d"}}], ids=["given", "learned"])
def test_a_healthy_monthly_model_raises_nothing_from_its_first_batch_on(tmp_path, model):
    assert kinds(configure(tmp_path, scored(MONTHS), **model), at(1), at(100), 4 * DAY) == []


def test_the_batch_before_is_judged_while_the_latest_waits_for_its_labels(tmp_path):
    config = configure(tmp_path, scored(MONTHS, broken_from=90))
    assert [verdict(config, at(day)).outcome.state for day in (95, 115, 125)] == ["stable", "drift", "drift"]


def test_a_second_batch_that_never_comes_is_never_green_and_warns_after_five_weeks(tmp_path):
    config = configure(tmp_path, scored([0]))
    reasons = [verdict(config, at(day)).psi.reason for day in (5, 20, 37, 60)]
    assert reasons == [None, "warming_up", "no_data", "no_data"]


def test_monthly_labels_that_stop_warn(tmp_path):
    log = scored(MONTHS)
    config = configure(tmp_path, log, np.where(log["time"] > at(90), 900, 20) * DAY)
    assert [kinds(config, at(day), at(day, 3)) for day in (105, 135)] == [[], ["warning:outcome"]]


def test_a_batch_model_that_waits_out_its_delay_has_no_new_version(tmp_path):
    config = configure(tmp_path, scored(range(0, 29, 7)), outcomes={"delay": "30d"})
    assert verdict(config, at(24)).outcome.detail.startswith("warming up until its first labels are due")


@pytest.mark.parametrize(
    ("days", "broken", "first", "is_exact"),
    [
        (range(0, 70, 7), 6, 6, True),
        (range(0, 70, 7), 9, 9, True),
        (range(0, 70, 7), 1, 5, False),
        (MONTHS, 2, 2, True),
    ],
)
def test_a_change_is_dated_by_its_first_batch_and_all_since_are_trained_on(tmp_path, days, broken, first, is_exact):
    config = configure(tmp_path, scored(days, days[broken]), outcomes={"delay": "21d"})
    found = verdict(config, at(days[-1] + 23))
    assert found.outcome.onset == pytest.approx(at(days[first], 2.5), abs=HOUR)
    assert found.train_window.rows == ROWS * (len(days) - first)
    assert ("or earlier" not in found.explanation) == is_exact
