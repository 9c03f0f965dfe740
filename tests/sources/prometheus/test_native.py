"""Native histograms and dotted names, on Prometheus 3."""

import numpy as np
import pytest
import yaml

import driftkeel
from driftkeel import Baseline
from driftkeel.cli.main import main
from driftkeel.sources.prometheus.inventory import models_in
from tests.support.services.remote_write import counter_sample, native_sample, receiving_prometheus, send
from tests.support.simulated.counters import DAY, HOUR, MINUTE, NOW, Monitor, counter
from tests.support.simulated.recorded import Site, log_loss, scored

START, LEARNED, CHANGE = NOW - 3 * DAY, NOW - 2 * DAY, NOW - DAY
TIMES = np.arange(START - HOUR + 30, NOW, 10 * MINUTE)
ROWS = 40
RANDOM = np.random.default_rng(0)
STEADY = RANDOM.beta(2, 5, (TIMES.size, ROWS))
SCORES, LABELS = np.transpose([scored(RANDOM, ROWS, time > CHANGE) for time in TIMES], (1, 0, 2))
MARGINS = RANDOM.normal(np.where(TIMES > CHANGE, 30, 5)[:, None], 20, (TIMES.size, ROWS)).round()
# Where the process restarts, and where it joins its buckets into wider ones.
RESETS, COARSER = [0, 320, 321, 372], 400


def between(rows, start, end):
    return rows[(start < TIMES) & (end >= TIMES)].ravel()


def growing(values, among=None):
    among = np.ones(values.shape, bool) if among is None else among
    return [native_sample(time, values[: at + 1][among[: at + 1]]) for at, time in enumerate(TIMES)]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with receiving_prometheus(tmp_path_factory.mktemp("prometheus")) as url:
        send(url, "churn.score", growing(SCORES), {"model.name": "churn"})
        send(url, "margin", growing(MARGINS))
        for label in (0, 1):
            send(url, "churn.outcome", growing(SCORES, label == LABELS), {"true.label": label})
        lives = [STEADY[max(reset for reset in RESETS if reset <= at) : at + 1].ravel() for at in range(TIMES.size)]
        send(url, "eventful", [native_sample(time, lives[at], 3 - (at >= COARSER)) for at, time in enumerate(TIMES)])
        for model, intent, rate in (("a", "x", 3), ("a", "y", 1), ("b", "x", 2), ("b", "y", 2)):
            samples = [counter_sample(time, rate * at) for at, time in enumerate(TIMES)]
            send(url, "app.requests_total", samples, {"model.name": model, "gen_ai.intent": intent})
        yield url


@pytest.mark.parametrize("selector", ['app.requests_total{model.name="a"}', '{"app.requests_total", "model.name"="a"}'])
def test_dotted_names_with_or_without_quotes(url, selector):
    counts = Monitor(url, {"m": counter(selector, by="gen_ai.intent")}).read().output.by_name()
    assert counts == {"x": 3 * 144, "y": 144}


@pytest.mark.parametrize(
    ("predictions", "models"),
    [({"counter": "app.requests_total", "by": "gen_ai.intent"}, ["a", "b"]), ({"histogram": "churn.score"}, ["churn"])],
)
def test_models_are_found_by_a_dotted_label(url, tmp_path, predictions, models):
    site = Site(url, tmp_path, "m", predictions=predictions, columns={"model": "model.name"})
    assert models_in(site.config.prometheus, site.model, ["job"], NOW, DAY) == {name: {"job": "app"} for name in models}


@pytest.mark.parametrize("learned", [True, False])
def test_native_scores_and_outcomes(url, tmp_path, learned):
    outcomes = {"histogram": "churn.outcome", "by": "true.label"}
    site = Site(url, tmp_path, "m", predictions={"histogram": "churn.score"}, outcomes=outcomes)
    held_out = between(SCORES, START, LEARNED), between(LABELS, START, LEARNED)
    site.learn(START, LEARNED) if learned else Baseline.from_predictions(*held_out).save(tmp_path / "baseline.json")
    for end, state in ((CHANGE, "stable"), (NOW, "drift")):
        verdict = site.check(end)
        assert (verdict.psi.samples, verdict.outcome.samples) == (144 * ROWS, 144 * ROWS)
        assert (verdict.psi.estimate < 0.01, len(verdict.psi.bins), verdict.outcome.state) == (True, 10, state)
        truth = log_loss(between(SCORES, end - DAY, end), between(LABELS, end - DAY, end)) / log_loss(*held_out)
        assert verdict.outcome.ratio == pytest.approx(truth, rel=0.01)


def test_native_outputs_on_both_sides_of_zero(url, tmp_path):
    site = Site(url, tmp_path, "m", predictions={"histogram": "margin"})
    assert site.learn(START, LEARNED).task == "regression"
    assert site.check(CHANGE).psi.estimate < 0.01
    assert site.check(NOW).psi.state == "drift"


def test_resets_and_a_lower_resolution_are_counted_exactly_whether_fresh_or_kept_up(url):
    baseline = Baseline.from_predictions(between(STEADY, START, LEARNED))
    kept = Monitor(url, {"m": {"predictions": {"histogram": "eventful"}}}, baselines=[baseline])
    fresh = Monitor(url, {"m": {"predictions": {"histogram": "eventful"}}}, baselines=[baseline])
    for summary in ([kept.read(now) for now in range(CHANGE, NOW + 1, 2 * HOUR)][-1], fresh.read()):
        cells = np.searchsorted(summary.histogram_bounds, between(STEADY, CHANGE, NOW)) + 1
        assert np.bincount(summary.output.cells, summary.output.counts).tolist() == np.bincount(cells).tolist()


@pytest.mark.parametrize(
    ("metric", "predictions"),
    [
        ("app.requests", {"counter": '{__name__="app.requests_total"}', "by": "gen_ai.intent"}),
        ("churn.score", {"histogram": '{__name__="churn.score"}'}),
    ],
)
def test_init_knows_native_histograms_and_dotted_names(url, tmp_path, metric, predictions):
    config = tmp_path / "driftkeel.yml"
    assert main(["init", metric, "--prometheus", url, "--at", str(NOW), "-c", str(config)]) == 0
    defaults = yaml.safe_load(config.read_text())["defaults"]
    assert (defaults["predictions"], defaults["columns"]) == (predictions, {"model": "model.name"})
    assert {verdict.psi.reason for verdict in driftkeel.check(config, NOW)} <= {None, "warming_up"}
