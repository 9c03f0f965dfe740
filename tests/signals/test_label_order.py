"""Labels whose wait depends on the score or on being right, that are corrected, or of which one kind stops."""

import numpy as np
import pytest

from driftkeel.signals.signal import State
from tests.support.files.logs import write_config
from tests.support.simulated.outcomes import binary, classes, regression
from tests.support.simulated.traffic import DAY, HOUR, Traffic, at, events, kinds, verdict, write_parquet

TIMES = Traffic.of(50, per_hour=200).times
RANDOM = np.random.default_rng(8)
SOON, DAYS = RANDOM.exponential(2 * HOUR, TIMES.size), RANDOM.gamma(3, 1.7 * DAY, TIMES.size)


def configured(folder, model, waits, first_label=None, since=0, dated_until=None, **truth):
    """`waits` takes the rows. A `first_label` is written after a day, and corrected where it is wrong."""
    random, keys = np.random.default_rng(0), {"task": "regression"} if model is regression else {}
    usual = {"centre": -3.2, "spread": 1.5} if model is binary else {}
    rows, held_out = model(random, TIMES.size, **usual, **truth), model(random, 20_000, **usual)
    output, ids = "class" if model is classes else "score", np.arange(TIMES.size)
    labels = {"id": ids, "label": rows.labels, "label_time": TIMES + waits(rows)}
    if first_label is not None:
        first = {"id": ids, "label": np.full(ids.size, first_label), "label_time": TIMES + DAY}
        labels = {name: np.append(first[name], one[rows.labels != first_label]) for name, one in labels.items()}
    if dated_until:
        labels = {name: labels[name][labels["label_time"] < dated_until] for name in ("id", "label")}
    log = {"id": ids, "time": TIMES, output: rows.output}
    write_parquet(folder / "log.parquet", {name: column[at(since) < TIMES] for name, column in log.items()})
    write_parquet(folder / "labels.parquet", labels)
    write_parquet(folder / "baseline.parquet", {output: held_out.output, "label": held_out.labels})
    files = {"baseline": "baseline.parquet", "predictions": "log.parquet", "outcomes": "labels.parquet"}
    return write_config(folder, {"m": {key: {"file": name} for key, name in files.items()} | keys})


QUEUES = {
    "high scores are reviewed at once": lambda rows: np.where(
        rows.output > 0.2, SOON, np.where(rows.labels, np.minimum(DAYS, 14 * DAY), 14 * DAY)
    ),
    "frauds with a high score are investigated": lambda rows: np.where((rows.output > 0.15) * rows.labels, DAYS, SOON),
}


@pytest.mark.parametrize("queue", QUEUES)
def test_a_review_queue_is_no_loss_of_ranking(tmp_path, queue):
    assert kinds(configured(tmp_path, binary, QUEUES[queue]), at(1), at(50), 1.5 * DAY) == []


@pytest.mark.parametrize("queue", QUEUES)
def test_nor_is_it_without_label_times(tmp_path, queue):
    outcome = verdict(configured(tmp_path, binary, QUEUES[queue], dated_until=at(45)), at(45)).outcome
    assert (outcome.state, outcome.skill_ratio) == (State.STABLE, pytest.approx(1, abs=0.15))


@pytest.mark.parametrize("queue", QUEUES)
def test_behind_a_review_queue_a_real_loss_pages_once(tmp_path, queue):
    config = configured(tmp_path, binary, QUEUES[queue], skill=np.where(at(30) < TIMES, 0, 1))
    assert [kind for kind in kinds(config, at(29), at(50), 1.5 * DAY) if kind[:4] in ("page", "reso")] == [
        "page:outcome"
    ]


def chargebacks(_rows):
    return DAY + DAYS


def test_labels_that_are_corrected_later_are_waited_for(tmp_path):
    config = configured(tmp_path, binary, chargebacks, first_label=0)
    outcome = verdict(config, at(45)).outcome
    assert (outcome.ratio, outcome.label_delay / DAY) == (pytest.approx(1, abs=0.1), pytest.approx(11.7, rel=0.15))
    assert [kind for kind in kinds(config, at(2), at(50), DAY) if "warning" not in kind] == []


def test_more_chargebacks_page_once_and_train_on_corrected_labels(tmp_path):
    config = configured(tmp_path, binary, chargebacks, first_label=0, lift=1.0 * (at(33) < TIMES))
    assert kinds(config, at(33), at(50), DAY) == ["page:outcome", "retrain:outcome"]
    assert verdict(config, at(50)).train_window.end < at(40)


def test_mistakes_that_are_found_late_are_waited_for_and_page_once(tmp_path):
    rate = np.where(at(36) < TIMES, 0.3, 0.1)
    config = configured(
        tmp_path, classes, lambda rows: np.where(rows.output == rows.labels, SOON, DAYS), error_rate=rate
    )
    assert verdict(config, at(36)).outcome.ratio == pytest.approx(1, abs=0.12)
    found = kinds(config, at(36), at(50), 12 * HOUR)
    assert [kind for kind in found if not kind.startswith(("held", "retrain"))] == ["page:outcome"]


def test_a_new_model_with_only_its_mistakes_labeled_is_not_judged(tmp_path):
    config = configured(tmp_path, classes, lambda rows: np.where(rows.output == rows.labels, 7 * DAY, SOON), since=20)
    assert [kind for kind in kinds(config, at(20, 6), at(45), DAY) if "warning" not in kind] == []
    assert [verdict(config, at(day)).outcome.known for day in (24, 45)] == [False, True]


@pytest.mark.parametrize("model", [binary, classes])
def test_an_outage_of_one_kind_of_label_warns_and_does_not_page(tmp_path, model):
    def waits(rows):
        loaded = at(0) + np.ceil((TIMES - at(0)) / DAY + 0.5) * DAY
        is_held = (rows.labels == (0 if model is binary else rows.output)) & (at(35) < loaded) & (loaded < at(42))
        return np.where(is_held, at(42), loaded) - TIMES

    config = configured(tmp_path, model, waits)
    assert kinds(config, at(35), at(45), 6 * HOUR) == ["warning:outcome"]
    assert "for one kind of outcome since" in verdict(config, at(41)).explanation


@pytest.mark.parametrize(
    ("model", "worse"),
    [(regression, {"scale": (2, 1)}), (classes, {"error_rate": (0.3, 0.1)}), (binary, {"lift": (1.5, 0)})],
)
def test_a_few_labels_that_trickle_in_at_random_delay_no_page(tmp_path, model, worse):
    waits = np.where(SOON < 4 * HOUR, 0.3 * HOUR, np.random.default_rng(1).uniform(0, 20 * DAY, TIMES.size))
    truth = {name: np.where(at(42, 10) < TIMES, *values) for name, values in worse.items()}
    kind, hours = events(configured(tmp_path, model, lambda _: waits, **truth), at(42, 10), at(43, 10), 3 * HOUR)[0]
    assert (kind, hours <= 12) == ("page:outcome", True)


SELECTED = {
    "only high scores are reviewed": lambda rows: np.where(rows.output > 0.15, SOON, 999 * DAY),
    "only low scores get a loan": lambda rows: np.where(rows.output < 0.15, SOON, 999 * DAY),
}


@pytest.mark.parametrize("selected", SELECTED)
def test_labels_for_only_some_scores_are_compared_with_the_same_scores(tmp_path, selected):
    config = configured(tmp_path, binary, SELECTED[selected], lift=1.3 * (at(40) < TIMES))
    assert verdict(config, at(39)).outcome.ratio == pytest.approx(1, abs=0.1)
    assert events(config, at(1), at(44), DAY)[0] == ("page:outcome", pytest.approx(41 * 24, abs=36))


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_a_short_spell_of_mistakes_ends_within_hours_and_stays_over(tmp_path, seed):
    rate = np.where((at(30, 10) < TIMES) & (at(30, 16) > TIMES), 0.4 + 0.05 * seed, 0.1)
    found = events(configured(tmp_path, classes, lambda _: SOON / 4, error_rate=rate), at(30, 10), at(33), 2 * HOUR)
    assert [kind for kind, _ in found if kind[:4] in ("page", "reso")] == ["page:outcome", "resolved:outcome"]
    assert found[-1][1] <= 6 + 8
