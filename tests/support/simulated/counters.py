"""Simulated processes that expose counters, with the true count of every event, and servers that hold them."""

import contextlib
import json
from collections import Counter, defaultdict

import numpy as np
import requests

from driftkeel.baselines.baseline import Baseline
from driftkeel.config.loading import parse_settings
from driftkeel.config.root import Config
from driftkeel.evaluate.readers import request_for
from driftkeel.signals.psi.detector import PsiDetector
from driftkeel.sources.prometheus.reader import PrometheusReader
from tests.support.services.servers import debian_program, free_port, running, wait_for

MINUTE, HOUR, DAY = 60, 3600, 86400
# In the past, since VictoriaMetrics refuses samples from the future.
NOW = 1_750_032_000
MIX = {"a": 6.0, "b": 3.0, "rare": 0.02}
TRAINED = {name: rate * 1000 for name, rate in MIX.items()}


def _written(name, labels):
    escaped = {
        key: str(value).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") for key, value in labels.items()
    }
    return name + "{" + ",".join(f'{key}="{value}"' for key, value in sorted(escaped.items()) if value) + "}"


class Scrapes:
    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)
        self.series = defaultdict(dict)
        self.events = defaultdict(list)

    def add(self, name, labels, times, values):
        self.series[_written(name, labels)].update(zip(map(float, times), map(float, values), strict=True))

    def process(self, metric, start, end, rates=MIX, every=MINUTE, history=0, witness="start", copies=({},), **labels):
        """One life of a process. A class's series appears with its first event; `rates` are events per scrape.

        `history` is what each class had counted before `start`. Each of `copies` is stored a little later.
        """
        times = np.arange(start + every * 0.7, end, every)
        target = {"job": "app", "instance": labels.pop("instance", metric)}
        for name, rate in rates.items():
            arrivals = self.random.poisson(rate(times) if callable(rate) else rate, times.size)
            self.events[metric].append((name, labels, times, arrivals))
            totals = history + arrivals.cumsum()
            for delay, copy in enumerate(copies):
                self.add(
                    metric, target | labels | copy | {"intent": name}, times[totals > 0] + delay, totals[totals > 0]
                )
        for delay, copy in enumerate(copies):
            if witness == "start":
                started = start - 90 * DAY if history else start
                self.add("process_start_time_seconds", target | copy, times + delay, [started] * times.size)
            elif witness == "up":
                self.add("up", target | copy, times + delay, [1] * times.size)

    def histogram(self, metric, start, end, bounds, spell=str, **labels):
        times = np.arange(start + 42, end, MINUTE)
        scores = self.random.beta(2, 5, (times.size, 4))
        self.events[metric].append((times, scores))
        target = {"job": "app", "instance": metric} | labels
        for bound in (*bounds, np.inf):
            le = spell(bound) if bound < np.inf else "+Inf"
            self.add(f"{metric}_bucket", target | {"le": le}, times, (scores <= bound).sum(axis=1).cumsum())
        self.add("process_start_time_seconds", target, times, [start] * times.size)

    def drop(self, start, end, containing):
        for name, samples in self.series.items():
            if containing in name:
                self.series[name] = {time: value for time, value in samples.items() if not start < time <= end}

    def truth(self, metric, start, end, **labels):
        counts = Counter()
        for name, own, times, arrivals in self.events[metric]:
            if labels.items() <= own.items():
                counts[name] += int(arrivals[(times > start) & (times <= end)].sum())
        return dict(+counts)

    def scores(self, metric, start, end):
        return np.concatenate(
            [scores[(times > start) & (times <= end)] for times, scores in self.events[metric]]
        ).ravel()

    def openmetrics(self):
        samples = ((name, sample) for name, series in sorted(self.series.items()) for sample in sorted(series.items()))
        return "".join(f"{name} {value!r} {time:.3f}\n" for name, (time, value) in samples) + "# EOF\n"


@contextlib.contextmanager
def victoria_metrics(folder, scrapes):
    url = f"http://127.0.0.1:{free_port()}"
    command = [
        debian_program("victoria-metrics", package="victoria-metrics"),
        f"-httpListenAddr={url.removeprefix('http://')}",
        f"-storageDataPath={folder / 'data'}",
        "-retentionPeriod=50y",
    ]
    samples = [(name, *sample) for name, series in scrapes.series.items() for sample in sorted(series.items())]
    lines = "".join(f"{name} {value!r} {round(time * 1000)}\n" for name, time, value in samples)

    def all_visible():
        requests.get(f"{url}/internal/force_flush", timeout=30)
        exported = requests.get(f"{url}/api/v1/export", {"match[]": '{job!=""}'}, timeout=30)
        return sum(len(json.loads(line)["values"]) for line in exported.iter_lines()) >= len(samples)

    with running(command, folder / "victoria-metrics.log", f"{url}/health"):
        requests.post(f"{url}/api/v1/import/prometheus", lines.encode(), timeout=60).raise_for_status()
        wait_for(all_visible, what="the imported samples")
        yield url


class Monitor:
    """A reader and its models, each given as the keys of its config."""

    def __init__(self, server, models, folder=".", baselines=None, windows=("predictions",)):
        defaults = {"baseline": {"distribution": TRAINED}, "window": "1d"}
        prometheus = server if isinstance(server, dict) else {"url": server}
        self.config = parse_settings(Config, {"prometheus": prometheus, "defaults": defaults, "models": models}, folder)
        self.baselines = baselines or [Baseline.from_distribution(TRAINED)]
        self.windows = windows
        self.reader = PrometheusReader(self.config.prometheus)

    def read_all(self, now=NOW):
        known = frozenset(baseline.version for baseline in self.baselines if baseline.version)
        models = self.config.models.items()
        asks = [
            request_for(
                name,
                model,
                baseline,
                {name: PsiDetector.of(model).windows[name] for name in self.windows},
                now,
                known if baseline is self.baselines[0] else None,
            )
            for name, model in models
            for baseline in self.baselines
        ]
        return [reading.predictions for reading in self.reader.read(asks)]

    def read(self, now=NOW):
        (summary,) = self.read_all(now)
        return summary


def counter(selector, by="intent", **keys):
    return {"predictions": {"counter": selector, "by": by}, **keys}
