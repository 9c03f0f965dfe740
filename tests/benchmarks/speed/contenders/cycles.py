"""`serve`'s cycles, at the given times. Files arrive from new/ before the third, and from newN/ before cycle N."""

import json
import sys
import time
from pathlib import Path

from driftkeel.cli.main import collect_rarely
from driftkeel.config.loading import load_config
from driftkeel.evaluate import distant_past
from driftkeel.evaluate.registry import ModelRegistry
from driftkeel.metrics.exposition import render
from driftkeel.verdict.metrics import verdict_samples
from tests.benchmarks.speed.server import prometheus_cpu

RENDERED = {}


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


def server_cpu(config):
    if config.prometheus is None:
        return 0.0
    return prometheus_cpu(config.prometheus.url.get_secret_value())


def arrive(folder):
    for path in Path(folder).glob("*/*"):
        target = path.relative_to(folder)
        if target.exists():
            with target.open("ab") as file:
                file.write(path.read_bytes().partition(b"\n")[2])
        else:
            path.rename(target)


def cycle(registry, config, now):
    cpu, wall, read = time.process_time(), time.monotonic(), bytes_read()
    verdicts = registry.evaluate(now)
    for verdict in verdicts:
        RENDERED[verdict.model] = render(
            verdict_samples(verdict, config.models[verdict.model]), RENDERED.get(verdict.model)
        )
    assert all(verdict.psi.known for verdict in verdicts), verdicts[0].explanation
    return {
        "cpu": time.process_time() - cpu,
        "wall": time.monotonic() - wall,
        "read": bytes_read() - read,
        "rows": sum(verdict.psi.samples for verdict in verdicts),
        "ratio": verdicts[0].outcome and verdicts[0].outcome.ratio,
    }


def main():
    # The first cycle waits for the past, so that its cost is counted there.
    distant_past._PATIENCE = None
    collect_rarely()
    config = load_config("driftkeel.yml")
    registry, cycles = ModelRegistry(config, in_background=True), []
    for number, now in enumerate(map(float, sys.argv[1:])):
        arrive("new" if number == 2 else f"new{number}")
        used = server_cpu(config)
        cycles.append(cycle(registry, config, now) | {"server": server_cpu(config) - used})
    print(json.dumps(cycles))


main()
