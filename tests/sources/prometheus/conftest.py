"""One stored history, with a metric for each thing that happens to counters."""

import numpy as np
import pytest

from tests.support.services.proxy import proxy
from tests.support.services.servers import prometheus, prometheus3
from tests.support.simulated.counters import DAY, HOUR, MINUTE, MIX, NOW, Scrapes, victoria_metrics

START = NOW - 30 * HOUR
REPLICAS = ({"replica": "0"}, {"replica": "1"})
ODD_VALUES = ['say "hi"', "a.b", "axb", "a|b", "back\\slash", "} or up{", "Zürich 🚲", "two\nlines"]


def burst(at, size):
    return lambda times: size * (times == times[times > at][0])


def lives(scrapes, metric, length, start=START, **options):
    for born in range(start, NOW, length):
        scrapes.process(metric, born, min(born + length, NOW), **options)


def add_churn(scrapes):
    lives(scrapes, "restarts_total", 7 * HOUR)
    lives(scrapes, "crash_loop_total", 23 * MINUTE, rates=MIX | {"seldom": 0.05})
    lives(scrapes, "replicas_total", 11 * HOUR, copies=REPLICAS)
    scrapes.drop(NOW - 9 * HOUR, NOW - 6 * HOUR, 'replica="0"')
    for label in ("prometheus_replica", "__replica__"):
        scrapes.process(f"ha{label}_total", NOW - 5 * HOUR, NOW, copies=({label: "a"}, {label: "b"}))
    for worker in "ab":
        scrapes.process("workers_total", NOW - 5 * HOUR, NOW, witness=None, replica=worker)
    scrapes.process("workers_total", NOW - 5 * HOUR, NOW, {}, witness="up")
    scrapes.process("workers_total", NOW - 5 * HOUR, NOW, {})
    for pod, born in enumerate(range(START, NOW, 17 * MINUTE)):
        scrapes.process("pods_total", born, min(born + 25 * MINUTE, NOW), instance=f"pod{pod}")
    scrapes.process("long_restart_total", START, NOW - 9 * HOUR, rates={"a": lambda times: times == times[700]})
    scrapes.process("long_restart_total", NOW - 7 * HOUR, NOW, rates={"a": 9})
    for witness in ("start", "up", None):
        rates = MIX | {"new": burst(NOW - 5 * HOUR, 600)}
        scrapes.process(f"new_class_{witness}_total", START, NOW, rates, history=0, witness=witness)
        scrapes.process(f"found_{witness}_total", NOW - 5 * HOUR - 200, NOW, history=10**6, witness=witness)
        scrapes.process(f"first_ever_{witness}_total", START, NOW, {"a": burst(NOW - HOUR, 40)}, witness=witness)


def add_accidents(scrapes):
    scrapes.process("gap_total", START, NOW)
    scrapes.drop(NOW - 9 * HOUR, NOW - 6 * HOUR, '"gap_total"')
    scrapes.process("early_gap_total", START, NOW)
    scrapes.drop(NOW - 26 * HOUR, NOW - 22 * HOUR, '"early_gap_total"')
    scrapes.process("relabelled_total", START, NOW, {"a": 5}, history=10**6, env="old")
    old = next(name for name in scrapes.series if name.startswith("relabelled_total"))
    scrapes.series[old.replace('"old"', '"new"')] = {t: v for t, v in scrapes.series[old].items() if t > NOW - HOUR}
    scrapes.drop(NOW - HOUR, NOW, old)
    times = np.arange(START + 30, NOW, MINUTE)
    wobbling = 10**6 + 5 * np.arange(times.size) - 8 * (np.arange(times.size) % 200 == 77)
    scrapes.add("wobble_total", {"job": "app", "instance": "w", "intent": "a"}, times, wobbling)


def add_models(scrapes):
    scrapes.process("steady_total", START, NOW)
    scrapes.process("idle_total", START, NOW, {"a": 0}, history=50)
    scrapes.process("spellings_total", START, NOW, {"1": 1, "1.0": 1, "True": 1, "": 1}, every=5 * MINUTE)
    scrapes.process("month_total", NOW - 32 * DAY, NOW, every=5 * MINUTE)
    lives(scrapes, "fast_total", 47, start=NOW - 300, every=1)
    for version, since in (("v1", START), ("v2", NOW - 3 * HOUR), ("v3", NOW - HOUR)):
        scrapes.process("versions_total", since, NOW, instance=version, release=version)
    for number in range(12):
        scrapes.process("shared_total", START, NOW, every=5 * MINUTE, instance="shared", model=f"m{number}")
        scrapes.process(f"own{number}_total", START, NOW, every=5 * MINUTE, instance="shared")
    for value in ODD_VALUES:
        scrapes.process("odd_total", START, NOW, every=10 * MINUTE, instance="odd", site=value)
    scrapes.histogram("score", START, NOW - 4 * HOUR, (0.1, 0.2, 0.3, 0.5, 1))
    scrapes.histogram("score", NOW - 4 * HOUR, NOW, (0.1, 0.2, 0.3, 0.5, 1), spell=lambda bound: repr(float(bound)))
    scrapes.histogram("mixed", START, NOW, (0.1, 0.2, 0.3, 0.5), instance="x")
    scrapes.histogram("mixed", NOW - 6 * HOUR, NOW, (0.2, 0.4, 0.5), instance="y")
    scrapes.histogram("gappy", START, NOW, (0.1, 0.5))
    scrapes.drop(NOW - 9 * HOUR, NOW - 6 * HOUR, '"gappy"')
    scrapes.histogram("coarse", START, NOW, (0.5, 1))


def add_pods_of_unknown_age(scrapes):
    for pod, born in enumerate(range(NOW - 9 * HOUR, NOW - 5 * MINUTE, 17 * MINUTE)):
        for metric, rates in (("busy", {"a": 600, "b": 300, "rare": 0.02}), ("slow", {"a": 0.1, "b": 0.05})):
            end = min(born + 25 * MINUTE, NOW)
            scrapes.process(f"{metric}_pods_total", born, end, rates, witness="up", instance=f"{metric}{pod}")
    scrapes.process("hour_old_total", NOW - 5 * HOUR - 200, NOW, {"a": 5}, history=300, witness="up")


@pytest.fixture(scope="package")
def scrapes():
    scrapes = Scrapes()
    for add in (add_churn, add_accidents, add_models, add_pods_of_unknown_age):
        add(scrapes)
    return scrapes


@pytest.fixture(scope="package")
def real_prometheus(scrapes, tmp_path_factory):
    with prometheus(tmp_path_factory.mktemp("prometheus"), openmetrics=scrapes.openmetrics()) as url:
        yield url


@pytest.fixture(scope="package")
def real_victoria_metrics(scrapes, tmp_path_factory):
    with victoria_metrics(tmp_path_factory.mktemp("victoria"), scrapes) as url:
        yield url


@pytest.fixture(scope="package")
def real_prometheus3(scrapes, tmp_path_factory):
    with prometheus(tmp_path_factory.mktemp("three"), openmetrics=scrapes.openmetrics(), binary=prometheus3()) as url:
        yield url


@pytest.fixture(params=["prometheus", "prometheus3", "victoria_metrics"])
def server(request):
    return request.getfixturevalue(f"real_{request.param}")


@pytest.fixture
def front(real_prometheus):
    with proxy(real_prometheus) as server:
        yield server


@pytest.fixture
def odd_values():
    return ODD_VALUES
