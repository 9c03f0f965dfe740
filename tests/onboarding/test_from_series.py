import numpy as np
import pytest
import yaml

import driftkeel
from driftkeel.cli.main import main
from tests.support.services.servers import prometheus
from tests.support.simulated.counters import DAY, HOUR, MINUTE, NOW, Scrapes
from tests.support.simulated.recorded import run_app


def batches(size, cycle, latest):
    return lambda times: size * ((times - latest) % cycle < HOUR)


def mix(changes_at=NOW):
    return {"a": lambda times: np.where(times > changes_at, 10, 60), "b": 30}


def add_fleets(scrapes):
    def hourly(metric, rates, start=NOW - 15 * DAY, **labels):
        scrapes.process(metric, start, NOW, rates, every=HOUR, history=0, **labels)

    for number in range(10):
        labels = {"model": "gateway", "exported_model": f"m{number}"}
        hourly("renamed_total", mix(NOW - 7 * DAY if number == 3 else NOW), **labels)
    scrapes.process("renamed_total", NOW - DAY, NOW, {"a": 0}, history=9, model="gateway", exported_model="idle")
    scrapes.process("pair_total", NOW - DAY, NOW, {"a": 0}, history=9, model="idle")
    scrapes.process("pair_total", NOW - DAY, NOW, model="busy")
    hourly("canary_total", mix(), version="app-3", exported_version="v1")
    hourly("canary_total", {"a": 3, "b": 30}, NOW - 2 * DAY, instance="new", version="app-3", exported_version="v2")
    times = np.arange(NOW - 15 * DAY + 60, NOW, HOUR)
    for model in ("x", "y", "z"):
        hourly("judged_total", mix(), model_name=model, env="prod")
        for result, rate in {
            "correct": 95,
            "wrong": np.where(times > NOW - 3 * DAY, 15 if model == "x" else 5, 5),
        }.items():
            labels = {"job": "app", "instance": "ui", "model_name": model, "env": "prod", "result": result}
            if model != "z":
                scrapes.add(
                    "feedback_total", labels | {"job": "ui"}, times, scrapes.random.poisson(rate, times.size).cumsum()
                )

    def app(registry):
        recorder = driftkeel.Recorder("spam", "v1", registry=registry)
        return lambda _: recorder.predicted(["spam"] * 5 + ["ham"] * 20)

    run_app(scrapes, "recorded", NOW - 9 * DAY, NOW, app)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    scrapes = Scrapes()
    scrapes.process("router_total", NOW - 20 * DAY, NOW, every=10 * MINUTE, status="ok")
    scrapes.process("young_total", NOW - 40 * MINUTE, NOW, {"a": 90, "b": 50})
    copies = [{"prometheus_replica": name} for name in "ab"]
    for model in ("spam", "topic"):
        scrapes.process("fleet_total", NOW - 9 * HOUR, NOW, copies=copies, model=model)
    for metric, cycle, age in (("weekly_total", 7, 3), ("monthly_total", 30, 21)):
        rates = {name: batches(size, cycle * DAY, NOW - age * DAY) for name, size in (("a", 900), ("b", 300))}
        scrapes.process(metric, NOW - 100 * DAY, NOW, rates, every=HOUR)
    scrapes.histogram("score", NOW - DAY, NOW, (0.1, 0.2, 0.3, 0.5))
    add_fleets(scrapes)
    with prometheus(tmp_path_factory.mktemp("prometheus"), openmetrics=scrapes.openmetrics()) as url:
        yield url


@pytest.fixture
def init(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words, url=server: main(["init", *words, "--prometheus", url, "--at", str(NOW)])


@pytest.mark.parametrize(
    ("metric", "models"), [("router", ["router"]), ('young_total{job="app"}', ["young"]), ("fleet", ["spam", "topic"])]
)
def test_a_counter_is_compared_with_its_own_past(init, tmp_path, metric, models):
    assert init(metric) == 0
    report = driftkeel.check("driftkeel.yml", NOW)
    assert [(verdict.model, verdict.psi.state) for verdict in report] == [(name, "stable") for name in models]
    config = yaml.safe_load((tmp_path / "driftkeel.yml").read_text())
    assert config.get("discover", False) == (metric == "fleet")
    assert not any("window" in keys for keys in config["models"].values())


@pytest.mark.parametrize(("metric", "days", "in_baseline"), [("weekly", 7, 4), ("monthly", 30, 1)])
def test_a_counter_that_rises_in_batches_is_judged_on_the_latest(init, tmp_path, capsys, metric, days, in_baseline):
    assert init(metric) == 0
    assert f"Predictions come in batches about every {days} days;" in capsys.readouterr().out
    baseline = yaml.safe_load((tmp_path / "driftkeel.yml").read_text())["models"][metric]["baseline"]
    assert sum(baseline["distribution"].values()) == pytest.approx(1200 * in_baseline, rel=0.1)
    (verdict,) = driftkeel.check("driftkeel.yml", NOW)
    assert (verdict.psi.state, verdict.psi.samples) == ("stable", pytest.approx(1200, rel=0.1))


def states(signal="psi"):
    report = driftkeel.check("driftkeel.yml", NOW)
    return {verdict.model: signal in verdict.signals and verdict.signals[signal].state for verdict in report}


def test_many_models_get_a_short_config_by_the_apps_own_label_and_an_idle_one_is_no_obstacle(init, tmp_path):
    assert init("renamed") == 0
    assert len((tmp_path / "driftkeel.yml").read_text().splitlines()) <= 12
    assert states() == {f"m{number}": "stable" for number in range(10)} | {"m3": "drift", "idle": "insufficient"}


def test_one_of_two_models_is_idle(init):
    assert init("pair") == 0
    assert states() == {"busy": "stable", "idle": "insufficient"}


@pytest.mark.parametrize(("words", "model"), [(["--name", "m3"], "m3"), ([], "renamed")])
def test_one_model_of_many_is_picked(init, words, model):
    assert init("renamed" if words else 'renamed{exported_model="m3"}', *words) == 0
    assert states() == {model: "drift"}


def test_versions_are_judged_apart_so_that_a_broken_canary_shows(init, capsys):
    assert init("canary") == 0
    assert "2 values of exported_version" in capsys.readouterr().out
    assert {verdict.version: bool(verdict.drifting) for verdict in driftkeel.check("driftkeel.yml", NOW)} == {
        "v1": False,
        "v2": True,
    }


def test_a_counter_of_feedback_is_found_for_the_models_that_it_has(init):
    assert init('judged{env="prod"}') == 0
    assert states("outcome") == {"x": "drift", "y": "stable", "z": False}


@pytest.mark.parametrize("words", [[], ["driftkeel_recorded_predictions"], ["--name", "spam"]])
def test_recorders_need_no_metric(init, words):
    assert init(*words) == 0
    assert states() == {"spam": "stable"}


def test_a_histogram_learns_its_baseline_unless_it_is_given_one(init, capsys, tmp_path):
    assert init("score") == 0
    assert "warming up" in capsys.readouterr().out
    assert [verdict.psi.reason for verdict in driftkeel.check("driftkeel.yml", NOW)] == ["warming_up"]
    (tmp_path / "driftkeel.yml").unlink()
    driftkeel.Baseline.from_predictions(np.random.default_rng(0).beta(2, 5, 5000)).save("held-out.json")
    assert init("score", "--baseline", "held-out.json") == 0
    assert driftkeel.check("driftkeel.yml", NOW).exit_code == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["nothing"], "no such series"),
        (["router", "--by", "class"], "it has instance, intent"),
        (["sum(x)"], "selector"),
        (["renamed", "--name", "m77"], "exported_model is never m77"),
    ],
)
def test_a_wrong_name_says_so(init, capsys, words, message):
    assert init(*words) == 2
    assert message in capsys.readouterr().err


def test_a_password_stays_out_of_the_config(init, server, tmp_path):
    assert init("router", url=server.replace("//", "//me:s3cret@")) == 0
    text = (tmp_path / "driftkeel.yml").read_text()
    assert "s3cret" not in text
    assert "${PROMETHEUS_URL}" in text
