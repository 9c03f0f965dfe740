"""Models with labels, on the real process: holds, the training window, and refinement."""

import time

import numpy as np
import pytest

from driftkeel.baselines.baseline import Baseline
from driftkeel.times import parse_time
from tests.support.files.logs import write_csv, write_held_out
from tests.support.services.servers import wait_for
from tests.support.simulated.summaries import calibrated


class Log:
    """Scores with their labels, added stretch by stretch between two times that count from its creation."""

    def __init__(self, folder):
        self.path, self.created = folder / "scores.csv", time.time()
        self.random = np.random.default_rng(3)
        self.columns = {"time": [], "score": [], "label": []}

    def add(self, rows, start, end, change=lambda scores, labels: (scores, labels), shift=0.0):
        times = self.created + np.linspace(start, end, rows + 1)[1:]
        for column, values in zip(
            self.columns.values(), (times, *change(*calibrated(self.random, rows, shift))), strict=True
        ):
            column.extend(values)
        write_csv(self.path.with_suffix(".next"), **self.columns)
        self.path.with_suffix(".next").replace(self.path)


def inverted(scores, labels):
    return scores, 1 - labels


@pytest.fixture
def log(site):
    write_held_out(site.folder)
    site.configure({"m": site.model("scores.csv") | {"baseline": {"file": "baseline.csv", "version": "v1"}}})
    return Log(site.folder)


def test_concept_drift_is_retrained_on_the_rows_after_it_and_a_provisional_model_is_refined(site, target, log):
    log.add(3000, -3500, -1200)
    log.add(600, -1200, -600, inverted)
    with site.serve() as served:
        assert served.result_of() == "not_drifting"
        assert served.result_of(alertname="ModelOutcomeDrift") == "accepted"
        (first,) = wait_for(target.bodies)
        window = first["train_window"]
        assert parse_time(window["start"]) == pytest.approx(log.created - 1200, abs=90)
        assert (first["signals"], first["outcome_logloss_ratio"] > 1.2) == (["outcome"], True)
        assert 500 < window["rows"] < 700

        held_out = calibrated(log.random, 1000)
        served.put(
            Baseline.from_predictions(*held_out, version="v2", provisional=True, effective_from=log.created - 590)
        )
        log.add(400, -580, -300)
        served.await_value("driftkeel_samples", 400, version="v2", signal="outcome")
        assert len(served.retrains()) == 1
        log.add(400, -300, -10)
        assert served.await_request("delivered")["reason"] == "refine"
    refined = target.bodies()[1]["train_window"]
    assert (refined["start"], refined["rows"]) == (window["start"], window["rows"] + 800)


def test_a_shift_is_held_until_enough_labels_follow_it(site, target, log):
    log.add(100, -3500, -1200)
    log.add(900, -1200, -600, lambda scores, labels: (scores, np.where(np.arange(900) % 20, None, labels)), shift=1.5)
    with site.serve() as served:
        assert served.result_of() == "held"
        assert served.value("driftkeel_retrain_held", reason="few_labels") == 1
        log.add(300, -600, -10, shift=1.5)
        served.await_value("driftkeel_retrain_held", 1, reason="awaiting_alert")
        assert served.result_of() == "accepted"
        assert wait_for(target.bodies)[0]["train_window"]["rows"] >= 300


def test_a_broken_feed_pages_but_is_not_trained_on_and_its_repair_cancels_the_request(site, target, log):
    log.add(2000, -3500, -1500)
    log.add(900, -1500, -600, lambda scores, labels: (np.full(900, 0.5), labels))
    with site.serve() as served:
        assert served.result_of() == "held"
        assert served.value("driftkeel_retrain_held", reason="broken_input") == 1
        log.add(600, -600, 0)
        served.await_request("cancelled")
        assert served.metrics().state("psi") == "drift"
        assert served.result_of() == "not_drifting"
    assert target.calls == []
