import os
import re
import signal
import socket

import pytest
import requests

from tests.support.running.command import DRIFTKEEL, Exposition, driftkeel
from tests.support.services.servers import debian_program, free_port, prometheus, running, wait_for


def refuses(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(url.rpartition(":")[2]))) != 0


@pytest.mark.parametrize("mode", ["files", "prometheus"])
def test_it_shows_drift_page_retrain_and_recovery_then_leaves_nothing(tmp_path, mode):
    if mode == "prometheus":
        debian_program("prometheus", package="prometheus")
        debian_program("alertmanager", "prometheus-alertmanager", package="prometheus-alertmanager")
    url, log, scratch = f"http://127.0.0.1:{free_port()}", tmp_path / "log", tmp_path / "scratch"
    scratch.mkdir()
    command = [*DRIFTKEEL, "demo", "--listen", url.removeprefix("http://"), *(["--files-only"] * (mode == "files"))]
    with running(command, log, env=os.environ | {"TMPDIR": str(scratch)}) as demo:
        wait_for(lambda: url in log.read_text(), 120, "the address")
        assert requests.get(url, timeout=10).ok
        wait_for(lambda: demo.poll() is not None or " done " in log.read_text(), 300, "the story's end")
        metrics = Exposition(requests.get(f"{url}/metrics", timeout=10).text)
        demo.send_signal(signal.SIGINT)
        assert demo.wait(60) == 0
    story = log.read_text()
    for model in ("intent-router", "churn"):
        assert len(re.findall(f"{model}: one request asks for a retrain", story)) == 1, story
        assert re.search(f"page +{model}", story), story
        assert re.search(f"recovered +{model}", story), story
    bad_deploy = (
        "hour passes in 3 seconds.*bad deploy.* page +moderation.*BLOCK.*rolls moderation.* resolved +moderation"
    )
    assert re.search(bad_deploy, story, re.DOTALL), story
    assert len(re.findall("page +moderation", story)) == 1, story
    assert not re.search(r"(retrain|held|error) +moderation", story), story
    assert metrics.state("shift", model="moderation") == "stable"
    assert not re.search(r"(drift|page|retrain|error) +fraud", story), story
    assert metrics.state("psi", model="fraud") == "stable"
    servers = re.findall(r"http://127.0.0.1:\d+(?=\n)", story)
    assert len(servers) == (1 if mode == "files" else 3)
    assert all(map(refuses, servers))
    assert not list(scratch.iterdir())


def test_its_history_loads_into_prometheus(tmp_path):
    assert driftkeel("demo", "--backfill", tmp_path / "history.om").returncode == 0
    with prometheus(tmp_path / "prometheus", openmetrics=(tmp_path / "history.om").read_text()) as url:
        query = {"query": "count_over_time(psi_score[4h]) > 80 and max_over_time(psi_score[4h]) < 0.1"}
        found = requests.get(f"{url}/api/v1/query", params=query, timeout=10).json()["data"]["result"]
    assert {series["metric"]["model"] for series in found} == {"intent-router", "churn", "fraud", "moderation"}
