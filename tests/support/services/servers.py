"""Real servers on loopback, for as long as a test needs them."""

import contextlib
import os
import random
import shutil
import socket
import subprocess
import time

import pytest
import requests


def program(*names, install):
    """The path of the first of these programs on PATH. Without one the test skips, or fails in CI."""
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"{names[0]} is missing: {install}")
    return found


def debian_program(*names, package):
    return program(*names, install=f"apt-get install --no-install-recommends {package}")


def prometheus3():
    return program("prometheus3", install=".ci/prometheus3 FOLDER, with FOLDER/bin on PATH")


def _own_ports():
    """This worker's ports, in any order. They lie below those that the system hands out to clients and to port 0."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    ports = range(10_000 + worker, 32_000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")))
    return iter(random.SystemRandom().sample(ports, len(ports)))


_PORTS = _own_ports()


def free_port():
    """A port that no other test is given, so it stays free until its server starts, and while that restarts."""
    for port in _PORTS:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    pytest.fail("no port is left")


def wait_for(condition, seconds=180, what="the condition"):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(requests.ConnectionError, requests.Timeout):
            if value := condition():
                return value
        time.sleep(0.05)
    pytest.fail(f"waited {seconds} s for {what}")


@contextlib.contextmanager
def running(command, log, ready_url=None, **options):
    """Run a command with its output in the file `log`, once `ready_url` answers, and end it afterwards."""
    with log.open("ab") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, **options)

    def ready():
        assert process.poll() is None, log.read_text()[-3000:]
        return requests.get(ready_url, timeout=2).ok

    try:
        if ready_url:
            wait_for(ready, what=ready_url)
        yield process
    finally:
        process.terminate()
        try:
            process.wait(15)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


@contextlib.contextmanager
def prometheus(folder, config="{}", openmetrics=None, flags=(), port=None, binary=None):
    """Yield the address of a Prometheus that runs in `folder`, first filled with the OpenMetrics text."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "prometheus.yml").write_text(config)
    if openmetrics:
        (folder / "series.om").write_text(openmetrics)
        backfill = "tsdb create-blocks-from openmetrics -q --max-block-duration=162h series.om data"
        promtool = debian_program("promtool", package="prometheus")
        subprocess.run([promtool, *backfill.split()], cwd=folder, check=True, capture_output=True)
    address = f"127.0.0.1:{port or free_port()}"
    command = [
        binary or debian_program("prometheus", package="prometheus"),
        f"--web.listen-address={address}",
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        "--storage.tsdb.retention.time=50y",
        *flags,
    ]
    with running(command, folder / "prometheus.log", f"http://{address}/-/ready", cwd=folder):
        yield f"http://{address}"
