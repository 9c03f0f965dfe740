"""Baselines from series, and outcomes from counters, histograms and Recorders, through to the verdict."""

import json
from collections import defaultdict

import numpy as np
import pytest
from prometheus_client import Counter, Histogram

from driftkeel import Baseline, Recorder
from driftkeel.baselines.from_series import outcomes_of_series
from driftkeel.cli.main import main
from driftkeel.config.data import DataSources
from driftkeel.config.loading import parse_settings
from driftkeel.config.prometheus import Prometheus
from driftkeel.errors import ConfigError, DataError
from driftkeel.sources.prometheus.inventory import models_in
from tests.support.services.servers import prometheus
from tests.support.simulated.counters import DAY, HOUR, NOW, Scrapes
from tests.support.simulated.recorded import Site, log_loss, run_app, scored

# The baseline's day, a day like it, and a day on which the model is worse.
START, LEARNED, CHANGE = NOW - 3 * DAY, NOW - 2 * DAY, NOW - DAY
ROWS = 300
RARE = (0.3, 12)
TENTHS = [step / 10 for step in range(1, 11)]
FEEDBACK = {"counter": "feedback_total", "by": "result", "right": ["correct"]}
INTENTS = {"counter": "intents_total", "by": "intent"}


class World(Scrapes):
    def __init__(self):
        super().__init__()
        self.rows = defaultdict(list)

    def between(self, model, start, end):
        return [
            np.concatenate(side)
            for side in zip(*(one[1:] for one in self.rows[model] if start < one[0] <= end), strict=True)
        ]

    def recorded(self, model, draw, version="v1", instance=None, start=START, end=NOW, **target):
        def make(registry):
            recorder = Recorder(model, version, registry=registry)

            def serve(time):
                predictions, labels = draw(time > CHANGE)
                self.rows[model].append((time, predictions, labels))
                recorder.predicted(predictions)
                recorder.observed(predictions, labels)

            return serve

        run_app(self, instance or model, start, end, make, **target)

    def classes(self, worse):
        predicted = self.random.choice(["a", "b", "c"], ROWS, p=[0.6, 0.3, 0.1])
        return predicted, np.where(self.random.random(ROWS) < (0.15 if worse else 0.05), "d", predicted)

    def prices(self, worse):
        prices = self.random.lognormal(12, 0.4, ROWS)
        return prices, prices + self.random.normal(0, 20000 if worse else 10000, ROWS)

    def demand(self, worse):
        means = self.random.gamma(2, 1, ROWS)
        return means, self.random.poisson(means * (3 if worse else 1))

    def with_blanks(self, worse):
        scores, labels = scored(self.random, ROWS, shape=(5, 2) if worse else (2, 5))
        return np.where(self.random.random(ROWS) < 0.1, np.nan, scores), labels

    def by_hand(self, registry):
        def histogram(name, buckets, *labels):
            return Histogram(name, "", labels, buckets=buckets, registry=registry)

        intents, feedback = (
            Counter(name, "", [by], registry=registry) for name, by in (("intents", "intent"), ("feedback", "result"))
        )
        score, outcome = histogram("score", TENTHS), histogram("outcome", TENTHS, "label")
        rare, rare_outcome = histogram("rare", [0.05, 0.5]), histogram("rare_outcome", [0.05, 0.5], "label")
        eta, tiny = histogram("eta", [10, 20, 30]), histogram("tiny", [0.1, 1])
        intents.labels("a"), feedback.labels("correct")
        for labeled in (outcome, rare_outcome):
            labeled.labels("0"), labeled.labels("1")

        def serve(time):
            predicted, labels = self.classes(time > CHANGE)
            self.rows["intents"].append((time, predicted, labels))
            for one, label in zip(predicted, labels, strict=True):
                intents.labels(one).inc()
                feedback.labels("correct" if one == label else "wrong").inc()
            for name, plain, labeled, shape in (("score", score, outcome, (2, 5)), ("rare", rare, rare_outcome, RARE)):
                scores, labels = scored(self.random, ROWS, time > CHANGE, shape)
                self.rows[name].append((time, scores, labels))
                for one, label in zip(scores, labels, strict=True):
                    plain.observe(one), labeled.labels(label).observe(one)
            for minutes in self.random.gamma(5, 8 if time > CHANGE else 5, 50):
                eta.observe(minutes), tiny.observe(minutes)

        return serve

    def slow_feed(self, metric, arrives):
        def make(registry):
            counter = Counter(metric, "", ["result"], registry=registry)
            counter.labels("correct")

            def serve(time):
                counter.labels("correct").inc(19 * arrives(time)), counter.labels("wrong").inc(arrives(time))

            return serve

        run_app(self, metric, NOW - 16 * DAY, NOW, make)


@pytest.fixture(scope="module")
def world():
    world = World()
    world.recorded("churn", lambda worse: scored(world.random, ROWS, worse), team="old", end=LEARNED + 5 * HOUR)
    world.recorded(
        "churn", lambda worse: scored(world.random, ROWS, worse), instance="new", start=LEARNED + 5 * HOUR, team="new"
    )
    world.recorded("fraud", lambda worse: scored(world.random, ROWS, worse, RARE), model_name="of the target")
    world.recorded("router", world.classes)
    world.recorded("price", world.prices)
    world.recorded("demand", world.demand)
    world.recorded("blanks", world.with_blanks)
    world.recorded("canary", lambda _: scored(world.random, ROWS))
    world.recorded("canary", lambda worse: scored(world.random, ROWS, worse), "v2", "canary2")
    world.recorded("unlabeled", lambda _: (world.random.random(ROWS), [None] * ROWS), team="early")
    world.recorded("unlabeled", lambda _: ([0.5], [None]), instance="young", start=NOW - 3 * HOUR, team="late")
    world.recorded(
        "mislabeled",
        lambda worse: (world.random.random(50), ["fraud" if worse else 1] * 25 + ["ok" if worse else 0] * 25),
    )
    for born in range(START, NOW, 6 * HOUR):
        life = {"start": born, "end": born + 6 * HOUR}
        world.recorded("restarted", lambda worse: scored(world.random, ROWS, worse), **life)
        world.add(
            "process_start_time_seconds",
            {"job": "app", "instance": "restarted"},
            range(born + 1, life["end"], 600),
            [born] * 36,
        )
        world.recorded("pods", lambda worse: scored(world.random, ROWS, worse, RARE), instance=f"pod{born}", **life)
    world.recorded("gone", world.classes, end=LEARNED)
    run_app(world, "hand", START, NOW, world.by_hand)
    world.process("busy_total", NOW - 16 * DAY, NOW, every=HOUR)
    world.slow_feed("stalled", lambda time: time < NOW - 2 * DAY)
    world.slow_feed("weekdays", lambda time: (NOW - time) % (7 * DAY) > 2 * DAY)
    return world


@pytest.fixture(scope="module")
def url(world, tmp_path_factory):
    with prometheus(tmp_path_factory.mktemp("prometheus"), openmetrics=world.openmetrics()) as url:
        yield url


@pytest.fixture
def site(url, tmp_path):
    return lambda name="m", **keys: Site(url, tmp_path, name, **keys)


def mean_error(predictions, labels):
    return np.abs(predictions - labels).mean()


def error_rate(predictions, labels):
    return (predictions != labels).mean()


@pytest.mark.parametrize(
    ("model", "task", "loss", "tolerance"),
    [
        ("churn", "binary", log_loss, 1e-9),
        ("fraud", "binary", log_loss, 1e-9),
        ("restarted", "binary", log_loss, 1e-9),
        ("pods", "binary", log_loss, 1e-9),
        ("router", "multiclass", error_rate, 1e-9),
        ("price", "regression", mean_error, 1e-9),
        ("demand", "regression", mean_error, 1e-3),
    ],
)
def test_a_recorder_needs_no_setting_and_its_ratio_is_exact(site, world, model, task, loss, tolerance):
    site = site(model, recorder=True)
    assert site.learn(START, LEARNED, "v1").task == task
    usual = loss(*world.between(model, START, LEARNED))
    for end, state in ((CHANGE, "stable"), (NOW, "drift")):
        verdict = site.check(end)
        assert (verdict.psi.state, verdict.outcome.state, verdict.notes) == ("stable", state, ())
        assert verdict.psi.estimate < 0.01
        assert verdict.psi.samples == verdict.outcome.samples == 24 * ROWS
        assert verdict.outcome.ratio == pytest.approx(
            loss(*world.between(model, end - DAY, end)) / usual, rel=tolerance
        )


@pytest.mark.parametrize(
    ("model", "task", "loss"),
    [("churn", None, log_loss), ("fraud", None, log_loss), ("price", "regression", mean_error)],
)
def test_a_recorder_against_held_out_rows(site, world, tmp_path, model, task, loss):
    held_out = world.between(model, START, LEARNED)
    Baseline.from_predictions(*held_out, task=task).save(tmp_path / "baseline.json")
    for end, state in ((CHANGE, "stable"), (NOW, "drift")):
        verdict = site(model, recorder=True).check(end)
        assert (verdict.psi.estimate < 0.01, verdict.outcome.state) == (True, state)
        assert verdict.outcome.ratio == pytest.approx(loss(*world.between(model, end - DAY, end)) / loss(*held_out))


def test_the_usual_share_of_missing_scores_is_no_drift_and_moved_scores_are(site):
    site = site("blanks", recorder=True)
    site.learn(START, LEARNED)
    assert site.check(CHANGE).psi.estimate < 0.01
    assert site.check(NOW).psi.state == "drift"


def test_a_backtest_replays_recorded_outcomes(site, tmp_path, capsys):
    site = site("router", recorder=True)
    site.learn(START, LEARNED)
    site.check(LEARNED)
    span = ["--from", str(CHANGE), "--to", str(NOW), "--step", "6h"]
    main(["backtest", "-c", str(tmp_path / "driftkeel.yml"), *span, "--format", "json"])
    (model,) = json.loads(capsys.readouterr().out)["models"]
    assert [event["signals"] for event in model["events"] if event["kind"] == "page"] == [["outcome"]]


def test_each_version_has_its_own_outcomes(site):
    site = site("canary", recorder=True)
    for version, state in (("v1", "stable"), ("v2", "drift")):
        assert site.learn(START, LEARNED, version).outcomes.losses.rows == 24 * ROWS
        assert site.check(NOW).outcome.state == state


def test_outcomes_without_a_version_label_are_said_to_be_shared(site):
    site = site("canary", recorder=True, outcomes=FEEDBACK)
    site.learn(START, LEARNED, "v1")
    assert any("all versions together" in note for note in site.check(CHANGE).notes)


@pytest.mark.parametrize(("histogram", "state"), [("rare", "stable"), ('score{le=~"0.5|1.0|.Inf"}', "insufficient")])
def test_a_baseline_may_be_learned_from_one_crowded_bucket_if_that_is_narrow(site, histogram, state):
    site = site(predictions={"histogram": histogram})
    site.learn(START, LEARNED)
    psi = site.check(CHANGE).psi
    assert (psi.state, "give it finer buckets" in psi.detail) == (state, state == "insufficient")


def test_a_recorder_without_labels_has_no_outcome_signal_and_labels_without_a_baseline_are_noted(site, tmp_path):
    unlabeled = site("unlabeled", recorder=True)
    assert unlabeled.learn(START, LEARNED).outcomes is None
    assert (unlabeled.check(CHANGE).outcome, unlabeled.check(CHANGE).notes) == (None, ())
    assert "the baseline has no labels" in site("churn", recorder=True).check(CHANGE).notes[0]


def test_labels_that_a_recorder_cannot_use_are_reported(site):
    site = site("mislabeled", recorder=True)
    site.learn(START, LEARNED)
    verdict = site.check(NOW)
    assert verdict.outcome.state == "insufficient"
    assert "1,200 labels did not suit the prediction" in verdict.notes[0]


def test_a_counter_of_feedback_gives_the_error_rate(site, world):
    site = site(predictions=INTENTS, outcomes=FEEDBACK)
    baseline = site.learn(START, LEARNED, "v9")
    assert baseline.outcomes.losses.mean_loss == pytest.approx(error_rate(*world.between("intents", START, LEARNED)))
    assert site.check(CHANGE).outcome.state == "stable"
    verdict = site.check(NOW - 12 * HOUR)
    assert (verdict.psi.state, verdict.outcome.state, verdict.outcome.label_coverage) == ("stable", "drift", None)
    assert verdict.outcome.onset == pytest.approx(CHANGE + HOUR / 2, abs=HOUR)
    assert verdict.train_window_since(verdict.onset).rows is None


def test_with_a_delay_labels_are_dated_that_much_earlier_and_none_is_waited_for(site):
    site = site(predictions=INTENTS, outcomes=FEEDBACK | {"delay": "6h"})
    assert site.learn(START - 6 * HOUR, START + HOUR).outcomes.losses.rows == 7 * ROWS
    site.learn(START, START + 18 * HOUR)
    outcome = site.check(NOW - 12 * HOUR).outcome
    assert (outcome.state, outcome.samples, outcome.label_delay) == ("drift", 24 * ROWS, 6 * HOUR)
    assert outcome.onset == pytest.approx(CHANGE - 5.5 * HOUR, abs=HOUR)


@pytest.mark.parametrize(("delay", "hours"), [("0", 10), ("4h", 6)])
def test_without_a_version_label_earlier_labels_are_the_last_models(site, delay, hours):
    source = {"file": "baseline.json", "effective_from": NOW - 10 * HOUR + 90}
    site = site(predictions=INTENTS, outcomes=FEEDBACK | {"delay": delay}, baseline=source)
    site.learn(START, LEARNED)
    assert site.check(NOW).outcome.samples == hours * ROWS


@pytest.mark.parametrize(("metric", "stalled"), [("stalled_total", True), ("weekdays_total", False)])
def test_a_feed_that_is_silent_for_longer_than_usual_is_stalled(site, metric, stalled):
    site = site(
        predictions={"counter": "busy_total", "by": "intent"}, outcomes=FEEDBACK | {"counter": metric}, window="7d"
    )
    site.learn(NOW - 15 * DAY, NOW - 8 * DAY)
    outcome = site.check(NOW).outcome
    assert (outcome.feed_stalled, outcome.newest_label) == (stalled, NOW - 2 * DAY)


def test_feedback_beside_logged_scores_is_held_to_the_baselines_accuracy(site, tmp_path):
    scores = np.repeat([0.9, 0.1], 2000)
    Baseline.from_predictions(scores, (scores > 0.5) ^ (np.arange(4000) % 20 == 0)).save(tmp_path / "baseline.json")
    (tmp_path / "log.csv").write_text("time,score\n" + f"{NOW - HOUR},0.9\n{NOW - HOUR},0.1\n" * 200)
    verdict = site(predictions={"file": "log.csv"}, outcomes=FEEDBACK).check(NOW)
    assert (verdict.psi.state, verdict.outcome.state) == ("stable", "drift")
    assert verdict.outcome.ratio == pytest.approx(3, rel=0.1)
    assert verdict.mature_labels is None


def test_outcomes_are_learned_for_a_baseline_from_rows(site, world):
    site = site(predictions={"file": "log.csv"}, outcomes={"histogram": "outcome", "by": "label"})
    scores, labels = world.between("score", START, LEARNED)
    baseline = Baseline.from_predictions(scores)
    outcomes = outcomes_of_series(site.config.prometheus, "m", site.model, baseline, (START, LEARNED), ())
    assert outcomes.grid == baseline.scores.grid
    assert outcomes.losses.mean_loss == pytest.approx(log_loss(scores, labels), rel=0.02)


@pytest.mark.parametrize(("name", "outcome"), [("score", "outcome"), ("rare", "rare_outcome")])
@pytest.mark.parametrize("learned", [True, False])
def test_a_histogram_by_label_is_not_made_worse_by_its_buckets(site, world, tmp_path, name, outcome, learned):
    site = site(predictions={"histogram": name}, outcomes={"histogram": outcome, "by": "label"})
    held_out = world.between(name, START, LEARNED)
    site.learn(START, LEARNED) if learned else Baseline.from_predictions(*held_out).save(tmp_path / "baseline.json")
    steady, inverted = site.check(CHANGE), site.check(NOW)
    assert (steady.psi.estimate < 0.01, steady.outcome.state, inverted.outcome.state) == (True, "stable", "drift")
    assert (steady.outcome.ratio, steady.outcome.skill_ratio) == (pytest.approx(1, abs=0.1), pytest.approx(1, abs=0.1))
    if name == "score":
        truth = log_loss(*world.between(name, CHANGE, NOW)) / log_loss(*held_out)
        assert inverted.outcome.ratio == pytest.approx(truth, rel=0.05)


@pytest.mark.parametrize("task", [None, "multiclass"])
def test_a_histogram_of_confidences_with_a_counter_of_feedback(site, task):
    site = site(predictions={"histogram": "score"}, outcomes=FEEDBACK, task=task)
    baseline = site.learn(START, LEARNED)
    assert (baseline.task, baseline.scores.grid.cuts.tolist()) == (task or "binary", TENTHS)
    verdict = site.check(NOW)
    assert (verdict.psi.estimate < 0.01, verdict.outcome.state) == (True, "drift")


def test_a_histogram_of_outputs_keeps_what_is_past_its_last_bound(site):
    site = site(predictions={"histogram": "eta"})
    assert site.learn(START, LEARNED).task == "regression"
    assert site.check(CHANGE).psi.estimate < 0.02
    assert site.check(NOW).psi.state == "drift"


def test_spans_are_left_out_of_predictions_and_outcomes(site):
    baseline = site("router", recorder=True).learn(
        START + 90, NOW, left_out=[(CHANGE, NOW + HOUR), (START, START + HOUR)]
    )
    assert baseline.classes.counts.rows == baseline.outcomes.losses.rows == 47 * ROWS
    assert baseline.outcomes.losses.mean_loss < 0.06


@pytest.mark.parametrize(
    ("name", "keys", "version", "message"),
    [
        ("nobody", {"recorder": True}, None, "check the name given to the Recorder"),
        ("churn", {"recorder": True}, "v3", "no series of version v3"),
        ("price", {"recorder": True, "task": "binary"}, None, "set task to regression"),
        ("m", {"predictions": {"histogram": "tiny"}}, None, "above the histogram's last bound, 1;"),
        ("m", {"predictions": INTENTS | {"by": "class"}}, None, "has no label class"),
        (
            "m",
            {"predictions": INTENTS, "outcomes": FEEDBACK | {"right": "ok"}},
            None,
            "which are 'correct' and 'wrong'",
        ),
        ("m", {"predictions": INTENTS, "outcomes": FEEDBACK | {"by": "verdict"}}, None, "set outcomes.by"),
        ("m", {"predictions": INTENTS, "outcomes": {"histogram": "outcome", "by": "label"}}, None, "are classes"),
        ("m", {"predictions": INTENTS, "outcomes": {"histogram": "outcome", "by": "job"}}, None, "must hold 1 and 0"),
    ],
)
def test_what_cannot_be_learned_says_why(site, name, keys, version, message):
    with pytest.raises(DataError, match=message):
        site(name, **keys).learn(START, LEARNED, version)


def test_a_period_that_is_all_left_out(site):
    with pytest.raises(DataError, match="there are no predictions"):
        site("churn", recorder=True).learn(START, LEARNED, left_out=[(START, NOW)])


def test_outcomes_that_have_no_series_are_an_error(site):
    site(predictions=INTENTS, outcomes=FEEDBACK).learn(START, LEARNED)
    outcome = site(predictions=INTENTS, outcomes=FEEDBACK | {"counter": "feedback"}).check(NOW).outcome
    assert (outcome.state, "check outcomes.counter" in outcome.detail) == ("error", True)


def test_the_recorder_yields_to_a_models_own_sources():
    def sources(**keys):
        return parse_settings(DataSources, {"recorder": True} | keys, ".")

    assert (sources().columns.model, sources().columns.version) == ("ml_model", "ml_version")
    assert sources(predictions=INTENTS).columns.model is None
    assert sources(predictions={"file": "log.csv"}).counted_outcomes is None
    assert sources(outcomes={"file": "golden.csv"}).counted_outcomes is None
    own = sources(outcomes=FEEDBACK)
    assert (own.labels_in(own.outcomes).model, own.labels_in(own.outcomes).version) == (None, "version")
    assert sources(outcomes={"delay": "2d"}).delay == 2 * DAY
    with pytest.raises(ConfigError, match="predictions"):
        sources(recorder=False)


def test_models_are_listed_with_the_labels_of_their_newest_series(url, world):
    def listed(url, keys, labels, length):
        return models_in(Prometheus(url=url), parse_settings(DataSources, keys, "."), labels, NOW, length)

    models = listed(url, {"recorder": True}, ["team"], 7 * DAY)
    assert (models["churn"], models["unlabeled"], models["gone"]) == ({"team": "new"}, {"team": "late"}, {})
    assert listed(url, {"recorder": True}, [], DAY).keys() == world.rows.keys() - {"gone", "intents", "score", "rare"}
    assert listed(url, {"predictions": {"histogram": "outcome"}, "columns": {"model": "label"}}, ["job"], DAY) == {
        "0": {"job": "app"},
        "1": {"job": "app"},
    }
    with pytest.raises(DataError, match="404"):
        listed(f"{url}/nowhere", {"recorder": True}, [], DAY)


def test_positive_names_a_histograms_label(site, world, tmp_path):
    scores, labels = world.between("score", START, LEARNED)
    Baseline.from_predictions(scores, labels).save(tmp_path / "baseline.json")
    sources = {"predictions": {"histogram": "score"}, "outcomes": {"histogram": "outcome", "by": "label"}}
    assert site(**sources, positive="0").check(CHANGE).outcome.state == "drift"
    assert "positive and one other" in site(**sources, positive="fraud").check(CHANGE).outcome.detail
