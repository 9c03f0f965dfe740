import numpy as np
import pytest
import yaml

import driftkeel
from driftkeel.cli.main import main
from tests.support.counters import DAY, HOUR, MINUTE, NOW, Scrapes
from tests.support.services.servers import prometheus


def batches(size, cycle, latest):
    return lambda times: size * ((times - latest) % cycle < HOUR)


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
    assert ("replica_label" in config["prometheus"]) == (metric == "fleet")
    assert not any("window" in keys for keys in config["models"].values())


@pytest.mark.parametrize(("metric", "days", "in_baseline"), [("weekly", 7, 4), ("monthly", 30, 1)])
def test_a_counter_that_rises_in_batches_is_judged_on_the_latest(init, tmp_path, capsys, metric, days, in_baseline):
    assert init(metric) == 0
    assert f"Predictions come in batches about every {days} days;" in capsys.readouterr().out
    baseline = yaml.safe_load((tmp_path / "driftkeel.yml").read_text())["models"][metric]["baseline"]
    assert sum(baseline["distribution"].values()) == pytest.approx(1200 * in_baseline, rel=0.1)
    (verdict,) = driftkeel.check("driftkeel.yml", NOW)
    assert (verdict.psi.state, verdict.psi.samples) == ("stable", pytest.approx(1200, rel=0.1))


def test_a_histogram_needs_a_baseline(init, capsys):
    assert init("score") == 2
    assert "add --baseline" in capsys.readouterr().err
    driftkeel.Baseline.from_predictions(np.random.default_rng(0).beta(2, 5, 5000)).save("held-out.json")
    assert init("score", "--baseline", "held-out.json") == 0
    assert driftkeel.check("driftkeel.yml", NOW).exit_code == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["nothing"], "no such series"),
        (["router", "--by", "class"], "it has instance, intent"),
        (["sum(x)"], "selector"),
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
