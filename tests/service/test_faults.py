"""A failing target, disk or clock, on the real process."""

import os
import resource
import shutil
import socket
import sqlite3
import sys
import time

import pytest

from tests.support.running.command import DRIFTKEEL
from tests.support.services.exporter import SHIFTED, baseline_of
from tests.support.services.servers import free_port, program, wait_for
from tests.support.services.target import Target, answer, hang, hang_up

HEALTHY = "driftkeel_store_healthy"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="limits another process as only Linux can")
# The command, with a wall clock that is ahead by the seconds in the file `skew`.
SKEWED = """
import pathlib, sys, time
true_time = time.time
time.time = lambda: true_time() + float(pathlib.Path("skew").read_text())
from driftkeel.cli.main import main
sys.exit(main())
"""


def test_each_fault_of_a_target_is_retried_with_the_same_request(site):
    faults = {
        "hung": hang,
        "slow": answer(200, after=3),
        "hung-up": hang_up,
        "html": answer(502, b"<html>Bad gateway</html>", Content_Type="text/html"),
        "half": answer(500, b"{", Content_Length=100),
        "busy": answer(429, Retry_After=3),
    }
    with Target() as target:

        def fail_once(handler, call):
            model = call.body["model"]
            (faults[model] if len(target.bodies(model)) == 1 else answer(200))(handler, call)

        target.usual, port = fail_once, free_port()
        models = {name: site.model(url=target.url, timeout="2s") for name in faults}
        site.configure(models | {"down": site.model(url=f"http://127.0.0.1:{port}")})
        with site.serve() as served:
            served.alert(*faults, "down")
            wait_for(lambda: served.value("driftkeel_retrain_delivery_failures", model="down"))
            with Target(port=port):
                for name in (*faults, "down"):
                    assert served.await_request("delivered", name)["failures"] >= 1
            served.await_value("driftkeel_retrain_delivery_failures", 0, model="down")
    for name in faults:
        assert len({call.content for call in target.calls if call.body["model"] == name}) == 1
    first, second = (call.at for call in target.calls if call.body["model"] == "busy")
    assert second - first >= 3


def test_each_fault_of_prometheus_or_a_database_blinds_only_its_own_models(site):
    faults = {
        "no answer within": hang,
        "429": answer(429, Retry_After=0),
        "502": answer(502, b"<html>Bad gateway</html>"),
        "as the query API does": answer(200, b"<html>Sign in</html>"),
        "cut short": answer(200, b'{"status": "succ', Content_Length=100),
    }
    counted = site.model() | {"predictions": {"counter": "requests_total", "by": "class"}}
    with Target(usual=hang) as prometheus, socket.create_server(("127.0.0.1", 0)) as silent:
        ports = {"hung-database": silent.getsockname()[1], "dead-database": free_port()}
        urls = {name: f"postgresql+psycopg://user:hunter2@127.0.0.1:{port}/logs" for name, port in ports.items()}
        models = {
            name: site.model() | {"predictions": {"sql": {"url": url, "table": "log"}, "timeout": "2s"}}
            for name, url in urls.items()
        }
        site.configure(
            models | {"counted": counted, "m": site.model()}, prometheus={"url": prometheus.url, "timeout": "500ms"}
        )
        with site.serve(wait="/-/healthy") as served:
            for cause, prometheus.usual in faults.items():
                wait_for(
                    lambda cause=cause: cause in served.call("GET", "/api/v1/models?model=counted").text, 15, what=cause
                )
            for model in (*models, "counted"):
                served.await_state("error", model)
                assert served.result_of(model) == "not_drifting"
            served.await_cycles()
            assert [sample.labels["model"] for sample in served.metrics().find("psi_score")] == ["m"]
            assert "hunter2" not in served.log.read_text() + served.call("GET", "/").text


@linux_only
def test_a_full_disk_stops_no_monitoring_and_loses_nothing_that_was_accepted(site, target):
    with site.serve() as served:
        unlimited = resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (4096, unlimited[1]))
        assert served.alert().status_code == 503
        assert served.put(baseline_of(SHIFTED, "v2")).status_code == 503
        served.await_value(HEALTHY, 0)
        served.await_cycles()
        assert served.metrics().state("psi", version="v1") == "drift"
        assert target.calls == []

        resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, unlimited)
        served.await_value(HEALTHY, 1)
        assert served.result_of() == "accepted"
        served.await_request("delivered")


@linux_only
def test_a_delivery_whose_answer_cannot_be_stored_is_not_sent_again(site, target):
    with site.serve() as served:
        unlimited = resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE)

        def fill_the_disk(handler, call):
            resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (4096, unlimited[1]))
            answer(200)(handler, call)

        target.usual = fill_the_disk
        served.alert()
        served.await_value(HEALTHY, 0)
        resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, unlimited)
        served.await_value(HEALTHY, 1)
    assert "delivered" in site.command("retrain").stdout
    assert len(target.calls) == 1


@linux_only
def test_a_read_only_state_folder_is_read_and_written_again_once_it_can_be(site):
    with site.serve() as served:
        served.put(baseline_of({"a": 0.9, "b": 0.1}, "v2"))
    site.log("drifted.csv", SHIFTED, between=(0, 0.1))
    paths = [*site.state.iterdir(), site.state]
    for path in paths:
        path.chmod(0o555)
    # File modes do not bind root until it gives up that privilege.
    as_user = ["--bounding-set=-dac_override"] if os.getuid() == 0 else []
    with site.serve(program=[program("setpriv", install="install util-linux"), *as_user, *DRIFTKEEL]) as served:
        served.await_state("drift", version="v2")
        assert served.value(HEALTHY) == 0
        assert served.alert(version="v2").status_code == 503
        assert "must be a writable folder" in served.log.read_text()
        for path in paths:
            path.chmod(0o755)
        served.await_value(HEALTHY, 1)
        assert served.result_of(version="v2") == "accepted"


def test_a_store_that_is_damaged_or_removed_under_a_running_exporter_is_rebuilt_from_memory(site, target):
    with site.serve() as served:
        served.alert()
        served.await_request("delivered")
        (site.state / "driftkeel.db").write_bytes(b"garbage " * 1000)
        served.await_value(HEALTHY, 0)
        assert served.result_of() == "duplicate"
        shutil.rmtree(site.state)
        served.await_value(HEALTHY, 1)
        assert "another driftkeel" in site.command("serve", "--listen", f"127.0.0.1:{free_port()}").stderr
    with site.serve() as served:
        assert served.result_of() == "duplicate"
    assert len(target.calls) == 1


@pytest.mark.parametrize("command", [["serve", "--listen", "127.0.0.1:0"], ["retrain"]], ids=lambda words: words[0])
def test_a_damaged_or_newer_store_is_refused_at_start_and_left_as_it_is(site, command):
    site.configure()
    site.state.mkdir()
    path = site.state / "driftkeel.db"
    sqlite3.connect(path).execute("PRAGMA user_version = 99").connection.close()
    for content, mend in ((path.read_bytes(), "upgrade driftkeel"), (b"garbage " * 1000, "move the file away")):
        path.write_bytes(content)
        result = site.command(*command)
        assert (result.returncode, mend in result.stderr) == (2, True)
        assert path.read_bytes() == content


def test_a_lost_store_gives_the_same_request_the_same_id(site, target):
    for _ in range(2):
        with site.serve() as served:
            served.alert()
            served.await_request("delivered")
        shutil.rmtree(site.state)
    first, second = target.bodies()
    assert first["id"] == second["id"]


def test_a_clock_that_jumps_either_way_stops_no_timer_and_starts_no_second_retrain(site, target):
    def jump(seconds):
        (site.folder / "next-skew").write_text(str(seconds))
        (site.folder / "next-skew").replace(site.folder / "skew")

    jump(0)
    target.script.append(answer(503, Retry_After=3600))
    site.configure({"m": site.model(trigger="direct", expires_after="3000d")})
    with site.serve(program=[sys.executable, "-c", SKEWED]) as served:
        wait_for(lambda: served.value("driftkeel_retrain_delivery_failures"))
        for days in (-365, 365):
            jump(days * 86400)
            served.await_cycles()
            served.await_state("insufficient")
        served.await_request("delivered")
        jump(0)
        served.await_state("drift")
        served.await_cycles()
        assert served.value("driftkeel_retrain_last_sent_timestamp_seconds") <= time.time()
        assert len(served.retrains()) == 1
    assert len({call.content for call in target.calls}) == 1
