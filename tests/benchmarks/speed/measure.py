"""What a process costs, and tables of the results."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import requests

from tests.support.running.command import DRIFTKEEL
from tests.support.services.servers import free_port, running, wait_for

ROOT = Path(__file__).parents[3]
KEPT = ROOT / ".bench"

# A child's peak memory starts from its parent's, so a process of a few megabytes stands between.
_LAUNCHER = """
import os, sys, time
began = time.monotonic()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
cpu, wall = usage.ru_utime + usage.ru_stime, time.monotonic() - began
print(f"\\n{os.waitstatus_to_exitcode(status)}", cpu, wall, usage.ru_maxrss)
"""
_PATH = f"{ROOT / 'exporter'}:{ROOT}"
_ENVIRONMENT = {"DO_NOT_TRACK": "1", "NML_DISABLE_USAGE_LOGGING": "1", "PYTHONPATH": _PATH}


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float
    output: str

    @property
    def report(self):
        """The JSON on the last line of the output."""
        return json.loads(self.output.strip().splitlines()[-1])


def measure(command, folder, runs=1, statuses=(0,)):
    """The run with the median CPU time. One that fails is an error, so that no failure is timed as if it were fast."""
    costs = []
    for _ in range(runs):
        launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
        result = subprocess.run(launch, cwd=folder, env=os.environ | _ENVIRONMENT, capture_output=True, text=True)
        output, _, usage = result.stdout.rstrip().rpartition("\n")
        status, cpu, wall, kilobytes = map(float, usage.split())
        if status not in statuses or "Traceback" in result.stderr or " is error: " in result.stderr:
            raise RuntimeError(f"{command} ended with {status:.0f}: {result.stderr[-2000:]}")
        costs.append(Cost(cpu, wall, kilobytes / 1024, output))
    return sorted(costs)[runs // 2]


def command(folder, *words, runs=1):
    return measure([*DRIFTKEEL, *words], folder, runs, statuses=(0, 1))


def check(folder, at, runs=1):
    return command(folder, "check", "--at", at, "--format", "prometheus", runs=runs)


def script(name, folder, *words, python=sys.executable, runs=1):
    """One of the contenders."""
    return measure([python, "-m", f"tests.benchmarks.speed.contenders.{name}", *words], folder, runs)


@contextlib.contextmanager
def serving(folder, models):
    """Yield the exporter's address once so many models have a score."""
    address = f"127.0.0.1:{free_port()}"

    def scored():
        time.sleep(0.2)
        return requests.get(f"http://{address}/metrics").text.count("\npsi_score{") == models

    with running([*DRIFTKEEL, "serve", "--listen", address], folder / "serve.log", cwd=folder):
        wait_for(scored, seconds=300, what="the first verdicts")
        yield f"http://{address}"


def timings(call, times, pause=0.0):
    """Each call's seconds on the clock."""
    seconds = []
    for _ in range(times):
        time.sleep(pause)
        began = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - began)
    return seconds


def median_seconds(call, times=5):
    return statistics.median(timings(call, times))


def against(ratio, target, most=False):
    met = ratio <= target if most else ratio >= target
    return f"{ratio:.1f}x" + ("" if met else " **missed**")


def under(megabytes, limit):
    return f"{megabytes:,.0f}" + ("" if megabytes < limit else " **missed**")


def table(title, headers, rows):
    lines = [headers, ["---"] * len(headers), *rows]
    return f"### {title}\n\n" + "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
