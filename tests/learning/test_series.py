"""Learning and discovery from a real Prometheus, with three weeks of a Recorder's series and of plain counters."""

import numpy as np
import pytest
import yaml
from prometheus_client import Counter

import driftkeel
from driftkeel.config.loading import load_config
from driftkeel.replay.backtest import replay
from tests.support.running import command
from tests.support.running.owner import Owner
from tests.support.services.servers import prometheus
from tests.support.simulated.counters import DAY, HOUR, NOW, Scrapes
from tests.support.simulated.recorded import run_app, scored
from tests.support.simulated.traffic import write_parquet

START, ROWS = NOW - 21 * DAY, 150
RECORDED = {"discover": True, "defaults": {"recorder": True, "baseline": {"learn": "7d"}}}
COUNTED = {"predictions": {"counter": "intents_total", "by": "intent"}, "columns": {"model": "app"}}


def record(
    scrapes, model, version, start, end, shape=lambda _time: (2, 5), labeled=lambda _time, labels: labels >= 0, **more
):
    random, inverted_from = np.random.default_rng(len(model + version)), more.pop("inverted_from", NOW)

    def make(registry):
        recorder = driftkeel.Recorder(model, version, buckets=np.arange(1, 10) / 10, registry=registry)

        def serve(time):
            scores, labels = scored(random, ROWS, time > inverted_from, shape(time))
            recorder.predicted(scores)
            recorder.observed(scores[labeled(time, labels)], labels[labeled(time, labels)])

        return serve

    run_app(scrapes, model + version, start, end, make, **more)


def count(scrapes):
    def make(registry):
        intents = Counter("intents", "", ["app", "intent"], registry=registry)
        feedback = Counter("feedback", "", ["result"], registry=registry)
        children = [intents.labels(app, intent) for app in ("listed", "forgotten") for intent in "ab"]
        right, wrong = feedback.labels("right"), feedback.labels("wrong")

        def serve(time):
            for child in (*children, right):
                child.inc(95)
            wrong.inc(15 if time > NOW - 2 * DAY else 5)

        return serve

    run_app(scrapes, "counters", START, NOW, make)


def answer_late(scrapes, model, waits, error_rates):
    """Hours until a wrong and a right answer's label. The error rates are from day 0, day 9, and v2's day 12 on."""
    days, hours = (START, START + 9 * DAY, START + 12 * DAY, NOW), dict(zip(("wrong", "right"), waits, strict=True))

    def make(registry):
        intents = Counter("answers", "", ["app", "version", "intent"], registry=registry)
        feedback = Counter("grades", "", ["app", "version", "result"], registry=registry)

        def serve(time):
            for version, rate, first, last in zip(("v1", "v1", "v2"), error_rates, days[:-1], days[1:], strict=True):
                for intent in "ab":
                    intents.labels(model, version, intent).inc(50 * (first < time <= last))
                for result, share in (("wrong", rate), ("right", 1 - rate)):
                    feedback.labels(model, version, result).inc(
                        100 * share * (first < time - hours[result] * HOUR <= last)
                    )

        serve(START)
        return serve

    run_app(scrapes, model, START, NOW, make)


def answer_through_an_incident(scrapes, model, hotfix, error_rate_later):
    """On day 10, half of the answers are wrong for 12 hours. Labels take one to three days."""
    begins, ends = START + 10 * DAY, START + 10.5 * DAY

    def version(time):
        return f"v{1 + hotfix * ((time > begins) + (time > ends))}"

    def make(registry):
        intents = Counter("answers", "", ["app", "version", "intent"], registry=registry)
        feedback = Counter("grades", "", ["app", "version", "result"], registry=registry)

        def serve(time):
            for intent, rows in zip("ab", (10, 90) if begins < time <= ends else (50, 50), strict=True):
                intents.labels(model, version(time), intent).inc(rows)
            for made in time - np.arange(24, 74) * HOUR:
                rate = 0.5 if begins < made <= ends else error_rate_later if made > ends else 0.1
                for result, share in (("wrong", rate), ("right", 1 - rate)):
                    feedback.labels(model, version(made), result).inc(2 * share)

        serve(START)
        return serve

    run_app(scrapes, model, START, NOW, make)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    scrapes = Scrapes()
    incident = START + 2 * DAY, START + 2 * DAY + 20 * HOUR
    record(
        scrapes,
        "steady",
        "v1",
        START,
        NOW,
        lambda time: (5, 2) if incident[0] < time < incident[1] else (2, 5),
        team="ops",
    )
    record(scrapes, "inverted", "", START, NOW, inverted_from=NOW - DAY)
    record(scrapes, "deployed", "v1", START, NOW - 5 * HOUR)
    record(scrapes, "deployed", "v2", NOW - 5 * HOUR, NOW, lambda _time: (5, 2))
    record(
        scrapes, "chargebacks", "v1", START, NOW, labeled=lambda time, labels: (labels == 0) | (time > START + 5 * DAY)
    )
    count(scrapes)
    answer_late(scrapes, "skewed", (2, 48), (0.1, 0.1, 0.1))
    answer_late(scrapes, "worse", (24, 24), (0.1, 0.1, 0.35))
    answer_late(scrapes, "mended", (6, 6), (0.1, 0.35, 0.1))
    answer_late(scrapes, "unmended", (6, 6), (0.1, 0.35, 0.35))
    answer_through_an_incident(scrapes, "flag", False, 0.1)
    answer_through_an_incident(scrapes, "hotfix", True, 0.1)
    answer_through_an_incident(scrapes, "half-mended", False, 0.3)
    with prometheus(tmp_path_factory.mktemp("prometheus"), openmetrics=scrapes.openmetrics()) as address:
        yield address


def configure(folder, url, **config):
    (folder / "driftkeel.yml").write_text(yaml.safe_dump({"prometheus": {"url": url}} | config))
    return folder / "driftkeel.yml"


def test_one_command_judges_every_recorded_model(url, tmp_path):
    result = command.driftkeel("check", "--prometheus", url, "--at", NOW, "--format", "prometheus", cwd=tmp_path)
    metrics = command.Exposition(result.stdout)
    assert result.returncode == 1, result.stderr
    for model in ("steady", "chargebacks"):
        assert metrics.value("psi_score", model=model) < 0.01
        assert metrics.value("outcome_logloss_ratio", model=model) == pytest.approx(1, abs=0.03)
    assert [metrics.state(signal, model="inverted") for signal in ("psi", "outcome")] == ["stable", "drift"]
    assert [metrics.state(signal, version="v2") for signal in ("psi", "shift")] == ["insufficient", "drift"]


def test_labels_are_copied_from_the_series(url, tmp_path):
    models = {"steady": {"labels_from": ["team"]}, "inverted": {"labels_from": ["team"], "labels": {"team": "own"}}}
    owner = Owner(configure(tmp_path, url, **RECORDED, models=models), NOW)
    owner.settle()
    teams = {one.labels["model"]: one.labels.get("team") for one in owner.metrics().find("driftkeel_model_info")}
    assert teams == {"steady": "ops", "inverted": "own", "deployed": None, "chargebacks": None}


def test_a_model_that_nobody_listed_is_reported(url, tmp_path):
    config = configure(tmp_path, url, models={"listed": COUNTED | {"baseline": {"distribution": {"a": 0.5, "b": 0.5}}}})
    result = command.driftkeel("check", "-c", config, "--at", NOW)
    assert (result.returncode, "not monitored: 'forgotten'" in result.stderr) == (0, True)
    owner = Owner(config, NOW)
    owner.settle()
    assert owner.metrics().value("driftkeel_unmonitored_models") == 1


def graded(folder, url, models, delay):
    outcomes = {"counter": "grades_total", "by": "result", "right": "right"} | delay
    predictions = {"counter": "answers_total", "by": "intent"}
    defaults = COUNTED | {"baseline": {"learn": "4d"}, "window": "4d", "predictions": predictions, "outcomes": outcomes}
    config = load_config(configure(folder, url, defaults=defaults, models={name: {} for name in models}))
    tracks = replay(config, np.arange(START + 11 * DAY, NOW, DAY / 2).tolist())
    return {(track.model, track.version, event.kind) for track in tracks for event in track.events}


@pytest.mark.parametrize("delay", [{}, {"delay": "2d"}])
def test_a_new_versions_first_counted_labels_page_only_if_it_is_worse(url, tmp_path, delay):
    assert graded(tmp_path, url, ["skewed", "worse"], delay) == {("worse", "v2", "page"), ("worse", "v2", "held")}


@pytest.mark.parametrize("delay", [{}, {"delay": "6h"}])
def test_a_deploy_after_worse_counted_labels_pages_if_it_does_not_help(url, tmp_path, delay):
    told = {event for event in graded(tmp_path, url, ["mended", "unmended"], delay) if event[1] == "v2"}
    assert told == {("unmended", "v2", "page"), ("unmended", "v2", "held")}


@pytest.mark.parametrize("delay", [{}, {"delay": "2d"}])
def test_the_late_labels_of_an_incident_that_is_over_page_only_if_it_cannot_account_for_them(url, tmp_path, delay):
    outcomes = {"counter": "grades_total", "by": "result", "right": "right"} | delay
    defaults = {"predictions": {"counter": "answers_total", "by": "intent"}, "columns": {"model": "app"}}
    defaults |= {"outcomes": outcomes, "baseline": {"learn": "7d"}}
    config = configure(
        tmp_path, url, defaults=defaults, models={name: {} for name in ("flag", "hotfix", "half-mended")}
    )
    tracks = driftkeel.backtest(config, START + 11 * DAY, NOW, "6h").tracks
    assert {track.model for track in tracks if any(one.drifting for one in track.verdicts)} == {"half-mended"}


def test_a_log_is_learned_with_outcomes_from_a_counter(url, tmp_path):
    times = np.linspace(START, NOW, 20_000)
    write_parquet(tmp_path / "log.parquet", {"time": times, "class": np.resize(["a", "b"], times.size)})
    outcomes = {"counter": "feedback_total", "by": "result", "right": "right"}
    model = {"baseline": {"learn": "7d"}, "predictions": {"file": "log.parquet"}, "outcomes": outcomes}
    config = configure(tmp_path, url, models={"m": model})
    assert [driftkeel.check(config, at).verdicts[0].outcome.state for at in (NOW - 3 * DAY, NOW)] == ["stable", "drift"]
