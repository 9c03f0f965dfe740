"""Slow labels of classes and amounts: what the first ones prove, and those that are provisional."""

import numpy as np
import pytest

from driftkeel.signals.signal import State
from tests.signals.test_label_order import RANDOM, TIMES, configured
from tests.support.files.logs import write_config
from tests.support.simulated.outcomes import classes, regression
from tests.support.simulated.traffic import DAY, HOUR, at, events, kinds, verdict, write_parquet

CHANGE = at(30, 10)
TWO_DAYS = RANDOM.gamma(4, DAY / 2, TIMES.size)


def broken(model, until=np.inf):
    during = (CHANGE < TIMES) & (until > TIMES)
    return {"error_rate": np.where(during, 0.7, 0.1)} if model is classes else {"scale": np.where(during, 5, 1)}


@pytest.mark.parametrize("model", [classes, regression])
def test_a_large_loss_pages_days_before_its_labels_are_mature_and_only_once(tmp_path, model):
    config = configured(tmp_path, model, lambda _: TWO_DAYS, **broken(model))
    found = [event for event in events(config, CHANGE, at(37), 4 * HOUR) if not event[0].startswith("held")]
    assert ([kind for kind, _ in found], found[0][1] <= 44) == (["page:outcome", "retrain:outcome"], True)
    assert "those still due cannot make up for that" in verdict(config, CHANGE + 2 * DAY).explanation


@pytest.mark.parametrize("model", [classes, regression])
def test_a_spell_that_later_labels_show_to_be_over_pages_once_and_starts_no_retrain(tmp_path, model):
    config = configured(tmp_path, model, lambda _: 2 * TWO_DAYS, **broken(model, CHANGE + 2 * DAY))
    found = [kind for kind in kinds(config, CHANGE, at(48), 6 * HOUR) if not kind.startswith("held")]
    assert found == ["page:outcome", "resolved:outcome"]


@pytest.mark.parametrize("share", [0.1, 1])
@pytest.mark.parametrize("model", [classes, regression])
def test_the_worst_outcomes_coming_first_prove_nothing(tmp_path, model, share):
    def waits(rows):
        losses = rows.graded().loss
        complains = (losses > np.quantile(losses, 0.8)) & (np.random.default_rng(0).random(losses.size) < share)
        return np.where(complains, 600, 3 * DAY)

    assert kinds(configured(tmp_path, model, waits), at(28), at(36), 6 * HOUR) == []


def rewritten(folder, drafts, final_after):
    """Each label is first written as some shares of itself, a day apart."""
    random, ids = np.random.default_rng(0), np.arange(TIMES.size)
    rows, held_out = regression(random, TIMES.size), regression(random, 20_000)
    times = [*(TIMES + HOUR + day * DAY for day in range(len(drafts))), final_after]
    labels = np.concatenate([share * rows.labels for share in (*drafts, 1)])
    write_parquet(
        folder / "labels.parquet",
        {"id": np.tile(ids, len(times)), "label": labels, "label_time": np.concatenate(times)},
    )
    write_parquet(folder / "log.parquet", {"id": ids, "time": TIMES, "score": rows.output})
    write_parquet(folder / "baseline.parquet", {"score": held_out.output, "label": held_out.labels})
    files = {"baseline": "baseline.parquet", "predictions": "log.parquet", "outcomes": "labels.parquet"}
    return write_config(folder, {"m": {key: {"file": name} for key, name in files.items()} | {"task": "regression"}})


@pytest.mark.parametrize(("drafts", "days"), [([0.7], 3), ([0.6, 0.85], 3), ([0.7], 9)])
def test_provisional_labels_are_waited_out(tmp_path, drafts, days):
    config = rewritten(tmp_path, drafts, (TIMES // DAY + days) * DAY + 2 * HOUR)
    outcome = verdict(config, at(40)).outcome
    assert (outcome.state, outcome.ratio) == (State.STABLE, pytest.approx(1, abs=0.05))
    assert kinds(config, at(36), at(39), 5 * HOUR) == []


def test_old_labels_that_were_mended_all_at_once_delay_nothing(tmp_path):
    config = rewritten(tmp_path, [1.001], np.where(at(38) > TIMES, at(38), at(99)))
    assert verdict(config, at(40)).outcome.label_delay < DAY
