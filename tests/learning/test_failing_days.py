"""Days on which a model's own labels show it to fail are not learned, however many of the first week they are."""

import numpy as np
import pytest

from tests.support.simulated.traffic import (
    CLASSES,
    DAY,
    HOUR,
    Traffic,
    at,
    configure,
    hour_of,
    is_weekend,
    kinds,
    verdict,
    write_parquet,
)

USUAL = Traffic.of(28, per_hour=150)
OUTPUTS = ["class", "score", "regression"]


def labeled(folder, output, failing, log=USUAL, late=0.0, harder=1.0):
    """Where it is `failing`, the outputs say nothing of the labels. Its errors are `harder` times the usual."""
    config, columns = configure(folder, log, output=output, baseline={"learn": "7d"}), log.columns(output)
    random, size = np.random.default_rng(3), log.times.size
    told = columns["class" if output == "class" else "score"]
    truth = np.where(failing, random.permutation(told), told)
    if output == "class":
        labels = np.where(random.random(size) < 0.1 * harder, random.choice(CLASSES, size), truth)
    else:
        labels = random.random(size) < truth if output == "score" else truth + harder * random.normal(size=size)
    write_parquet(folder / "log.parquet", columns | {"label": labels, "label_time": log.times + late * DAY})
    return config


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("late", [0, 5])
@pytest.mark.parametrize("days", [(0, 3.6), (1.4, 3.4)])
def test_a_spell_of_bad_outcomes_does_not_lower_the_bar(tmp_path, output, late, days):
    config = labeled(tmp_path, output, USUAL.between(at(days[0]), at(days[1])), late=late)
    assert verdict(config, at(28)).outcome.ratio == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("day", [1.5, 4])
def test_a_model_that_fails_from_its_first_week_on_pages(tmp_path, output, day):
    config = labeled(tmp_path, output, USUAL.between(at(day)))
    assert [verdict(config, at(later)).drifting for later in (8.2, 21)] == [("outcome",)] * 2


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_go_live_that_is_broken_on_most_weekdays_is_not_learned(tmp_path, output):
    broken = USUAL.between(at(0), at(3, 15))
    config = labeled(tmp_path, output, broken, USUAL.spoiled(broken))
    found = verdict(config, at(21))
    assert (found.state, found.psi.score) == ("stable", pytest.approx(0, abs=0.01))
    assert not [kind for kind in kinds(config, at(0, 6), at(21), 6 * HOUR) if kind.startswith("retrain")]


@pytest.mark.parametrize("output", ["class", "regression"])
@pytest.mark.parametrize("hard", [is_weekend(USUAL.times), hour_of(USUAL.times) < 7], ids=["weekends", "nights"])
def test_hours_that_are_always_harder_are_learned(tmp_path, output, hard):
    config = labeled(tmp_path, output, False, harder=np.where(hard, 4, 1))
    assert verdict(config, at(21)).outcome.ratio == pytest.approx(1, abs=0.05)
    assert kinds(config, at(1), at(21), 11 * HOUR) == []


@pytest.mark.parametrize(("mended", "day"), [(3.6, 3.8), (3.6, 12)])
def test_without_labels_the_page_says_that_it_may_be_a_mend(tmp_path, mended, day):
    config = configure(tmp_path, USUAL.spoiled(USUAL.between(at(0), at(mended))), baseline={"learn": "7d"})
    assert "`driftkeel accept` if this was a mend" in verdict(config, at(day)).advice


def test_a_later_change_is_not_taken_for_a_mend(tmp_path):
    config = configure(tmp_path, USUAL.spoiled(USUAL.between(at(15))), baseline={"learn": "7d"})
    assert verdict(config, at(16)).advice.startswith("Look at what was deployed")
