"""A running exporter: its scrapes, and what a hung source does to the other models."""

import socket
import statistics
import time
from itertools import pairwise

import requests
import yaml
from prometheus_client import CollectorRegistry, Gauge, generate_latest

from tests.benchmarks.speed.measure import against, median_seconds, serving, table, timings
from tests.benchmarks.speed.workloads import configure, logged
from tests.support.running.command import Exposition

INTERVAL = 0.25


def _plain_gauges(series):
    registry = CollectorRegistry()
    gauge = Gauge("plain", "A plain gauge.", ["model", "version"], registry=registry)
    for number in range(series):
        gauge.labels(f"m{number}", "v1").set(number / 7)
    return median_seconds(lambda: generate_latest(registry))


def scraping(folder):
    rows = []
    for title, interval in (("Between evaluations", "1h"), ("While evaluating without pause", "10ms")):
        own = logged(folder / f"scrape-{interval}", 10**6, 10**6, top={"interval": interval}, models=1000)
        with serving(own, 1000) as url:
            text = requests.get(f"{url}/metrics").text
            seconds = timings(lambda url=url: requests.get(f"{url}/metrics").content, 30, pause=0.1)
        series = sum(not line.startswith("#") for line in text.splitlines())
        plain, median = _plain_gauges(series), statistics.median(seconds)
        figures = [f"{value * 1000:.0f}" for value in (median, max(seconds), plain)]
        rows.append([title, f"{series:,}", *figures, against(plain / median, 1)])
    headers = ["", "Series", "Median", "Slowest of 30", "prometheus-client formats as many", "Faster (1x)"]
    yield table("Scraping 1,000 models over HTTP: milliseconds", headers, rows)


def _gaps_between_evaluations(url):
    moments, until = set(), time.monotonic() + 6
    while time.monotonic() < until:
        metrics = Exposition(requests.get(f"{url}/metrics").text)
        moments.add(metrics.value("driftkeel_last_evaluation_timestamp_seconds", model="m0"))
        time.sleep(INTERVAL / 5)
    return [after - before for before, after in pairwise(sorted(moments - {None}))]


def hung_source(folder):
    rows = []
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        own = logged(folder / "hung", 10_000, 10_000)
        healthy = yaml.safe_load((own / "driftkeel.yml").read_text())["defaults"]
        sources = [{"url": f"{address}/{k}.csv"} for k in range(10)]
        sources += [{"counter": f"hung{k}_total", "by": "class"} for k in range(10)]
        for title, hung in (("Alone", []), ("Beside 10 hung addresses and 10 models on a hung Prometheus", sources)):
            models = {f"hung{k}": healthy | {"predictions": source} for k, source in enumerate(hung)} | {"m0": healthy}
            configure(own, models, interval=f"{INTERVAL}s", prometheus={"url": address})
            began = time.monotonic()
            with serving(own, 1) as url:
                first = time.monotonic() - began
                gaps = _gaps_between_evaluations(url)
            rows.append([title, f"{first:.1f}", f"{statistics.median(gaps):.2f}", f"{max(gaps):.2f}"])
    headers = ["A healthy model", "First verdict", "Median gap between verdicts", "Longest gap"]
    yield table(f"A hung source, with an interval of {INTERVAL} s: seconds", headers, rows)
