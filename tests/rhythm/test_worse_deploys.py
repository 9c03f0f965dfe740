"""A deploy whose fault shows only in its outcomes."""

import numpy as np
import pytest

from tests.support.simulated.traffic import (
    CLASSES,
    DAY,
    HELD_OUT,
    HOUR,
    VERSIONS,
    Traffic,
    at,
    configure,
    kinds,
    verdict,
    write_parquet,
)

DEPLOY = at(15, 10)
LOG = Traffic.of(27)
LOG = LOG.served_by_v2(LOG.between(DEPLOY))


def labeled(folder, output, guessing):
    """`guessing` is each prediction's chance of saying nothing about its label."""
    config, random = configure(folder, LOG, output=output, baseline=VERSIONS), np.random.default_rng(0)
    for name, traffic, share in (("log", LOG, guessing), ("baseline", HELD_OUT, 0)):
        columns = traffic.columns(output)
        truth = traffic.answers if output == "class" else columns["score"]
        truth = np.where(random.random(truth.size) < 0.1 + 0.9 * share, random.permutation(truth), truth)
        labels = CLASSES[truth] if output == "class" else random.random(truth.size) < truth
        write_parquet(folder / f"{name}.parquet", columns | {"label": labels})
    return config


@pytest.mark.parametrize("output", ["class", "score"])
def test_worse_outcomes_that_came_with_a_version_are_rolled_back_and_not_retrained(tmp_path, output):
    config = labeled(tmp_path, output, 0.9 * LOG.between(DEPLOY))
    assert kinds(config, DEPLOY, DEPLOY + 2 * DAY, 4 * HOUR) == ["page:outcome", "held:outcome"]
    assert all(verdict(config, DEPLOY + days * DAY).advice.startswith("Roll this version") for days in (0.3, 11))


@pytest.mark.parametrize("output", ["class", "score"])
@pytest.mark.parametrize("hours", [-4, 24], ids=["before the deploy", "after a good day"])
def test_worse_outcomes_that_began_at_another_time_are_retrained(tmp_path, output, hours):
    config = labeled(tmp_path, output, 0.9 * LOG.between(DEPLOY + hours * HOUR))
    assert "retrain:outcome" in kinds(config, DEPLOY + 1.5 * DAY, DEPLOY + 2 * DAY, 6 * HOUR)
    assert "Roll" not in verdict(config, DEPLOY + 2 * DAY).advice


@pytest.mark.parametrize("output", ["class", "score"])
@pytest.mark.parametrize(("hours", "end"), [(6, "resolved:outcome"), (99, "retrain:outcome")])
def test_a_fault_upstream_has_half_a_day_to_be_mended_before_it_is_learned(tmp_path, output, hours, end):
    begins = at(23, 9)
    config = labeled(tmp_path, output, 0.9 * LOG.between(begins, begins + hours * HOUR))
    assert kinds(config, begins, begins + 16 * HOUR, HOUR) == ["page:outcome", "held:outcome", end]
