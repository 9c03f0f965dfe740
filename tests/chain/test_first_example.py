"""The guide for Prometheus on real processes: an app with a Recorder, and nothing else about its model."""

import contextlib
import threading

import numpy as np
import pytest
import requests
import yaml
from prometheus_client import CollectorRegistry, generate_latest

import driftkeel
from driftkeel.bundle.local import write_local_stack
from driftkeel.config.loading import config_for_server, load_config
from tests.support.project.docs import GUIDES, ROOT, blocks, commands
from tests.support.running.command import DRIFTKEEL, Exposition
from tests.support.running.command import driftkeel as run
from tests.support.services.alerting import Inbox, alertmanager
from tests.support.services.servers import debian_program, free_port, running, wait_for
from tests.support.simulated.recorded import scored

README, GUIDE = ROOT / "README.md", GUIDES / "prometheus.md"
PATIENCE = 180


@contextlib.contextmanager
def serving(registry, inverted):
    """The guide's lines, with `score` and `label` from a simulated model."""
    made, predicted, observed = (line for line in blocks(GUIDE, "python")[0].splitlines() if "recorder" in line)
    names, ended, random = {"driftkeel": driftkeel, "own": registry}, threading.Event(), np.random.default_rng(0)
    exec(made.replace(")", ", registry=own)", 1), names)

    def serve():
        while not ended.wait(0.1):
            names["score"], names["label"] = scored(random, 20, inverted.is_set())
            exec(f"{predicted}\n{observed}", names)

    thread = threading.Thread(target=serve)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def test_the_readmes_lines_and_command_do_what_the_guide_does(tmp_path):
    assert blocks(README, "python")[0] in blocks(GUIDE, "python")[0]
    assert commands(README)[0] == ["serve", "--prometheus", "http://localhost:9090"]
    config = yaml.safe_load(blocks(GUIDE, "yaml")[0])
    del config["defaults"]["retrain"]
    (tmp_path / "driftkeel.yml").write_text(yaml.safe_dump(config))
    assert (
        load_config(tmp_path / "driftkeel.yml").discovered.baseline == config_for_server("http://x").discovered.baseline
    )


def test_an_inverted_model_pages_and_asks_for_one_retrain(tmp_path):
    serve, bundle, doctor, check = commands(GUIDE)
    registry, inverted = CollectorRegistry(), threading.Event()
    exporter, prometheus, manager = (f"127.0.0.1:{free_port()}" for _ in range(3))
    with contextlib.ExitStack() as stack:
        inbox = stack.enter_context(Inbox(lambda: generate_latest(registry).decode()))
        files = write_local_stack(
            tmp_path,
            exporter=exporter,
            alertmanager=manager,
            prometheus=prometheus,
            token_file=tmp_path / "secrets/token",
            page_url=f"{inbox.url}/page",
            extra_targets={"app": inbox.address},
        )
        # Only the addresses differ, and seconds stand in for days.
        config = yaml.safe_load(blocks(GUIDE, "yaml")[0]) | {"interval": "1s"}
        config["prometheus"]["url"] = f"http://{prometheus}"
        retrain = {"url": f"{inbox.url}/retrain", "cooldown": "0s"}
        config["defaults"] |= {"window": "20s", "baseline": {"learn": "15s"}, "retrain": retrain}
        (tmp_path / "driftkeel.yml").write_text(yaml.safe_dump(config))
        stack.enter_context(alertmanager(files, tmp_path, manager))
        server = [debian_program("prometheus", package="prometheus"), *files.prometheus_flags]
        for name, command, address in [
            ("prometheus", server, prometheus),
            ("exporter", [*DRIFTKEEL, *serve, "--listen", exporter], exporter),
        ]:
            stack.enter_context(running(command, tmp_path / f"{name}.log", f"http://{address}/-/ready", cwd=tmp_path))

        def scrape():
            return Exposition(requests.get(f"http://{exporter}/metrics", timeout=30).text)

        assert scrape().value("driftkeel_models") == 0
        stack.enter_context(serving(registry, inverted))
        wait_for(lambda: scrape().state("outcome", model="churn", version="v7") == "stable", PATIENCE, "a baseline")
        assert scrape().value("outcome_logloss_ratio") == pytest.approx(1, abs=0.1)
        assert not [alert for alert in inbox.alerts("/page", "firing") if "model" in alert["labels"]]

        assert run(*bundle, cwd=tmp_path).returncode == 0
        assert (tmp_path / "out/prometheus/rules/drift.yml").exists()
        examined = run(*doctor, cwd=tmp_path)
        assert examined.returncode == 0, examined.stdout

        inverted.set()
        (page, *_) = wait_for(
            lambda: [one for one in inbox.alerts("/page", "firing") if "model" in one["labels"]], PATIENCE, "the page"
        )
        assert page["annotations"]["summary"].startswith("churn v7: predictions got worse since ")
        wait_for(lambda: (scrape().value("driftkeel_alerts_received_total", result="duplicate") or 0) >= 3, PATIENCE)
        (request,) = inbox.bodies("/retrain")
        assert (request["model"], request["version"], request["signals"]) == ("churn", "v7", ["outcome"])
        assert scrape().state("psi") == "stable"
        checked = run(*check, cwd=tmp_path)
        assert (checked.returncode, "Outcomes got worse" in checked.stdout) == (1, True)
