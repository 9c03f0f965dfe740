"""Simulated apps that use a real Recorder, or real prometheus-client metrics, and are scraped into a history."""

import numpy as np
import yaml
from prometheus_client import CollectorRegistry

import driftkeel
from driftkeel.baselines.from_series import baseline_of_series
from driftkeel.config.loading import parse_settings
from driftkeel.config.root import Config
from tests.support.simulated.counters import HOUR


def run_app(scrapes, instance, start, end, make, every=HOUR, **target):
    """`make(registry)` returns what the app does before the scrape at a time. It is first scraped with nothing done."""
    registry, target = CollectorRegistry(), {"job": "app", "instance": instance} | target
    serve = make(registry)
    for time in [start + 1, *range(start + every - 60, end, every)]:
        if time > start + 1:
            serve(time)
        for metric in registry.collect():
            for sample in metric.samples:
                if not sample.name.endswith("_created"):
                    scrapes.add(sample.name, sample.labels | target, [time], [sample.value])


def scored(random, rows, inverted=False, shape=(2, 5)):
    """Calibrated scores, and their labels."""
    scores = random.beta(*shape, rows)
    return scores, (random.random(rows) < (1 - scores if inverted else scores)).astype(int)


def log_loss(scores, labels):
    return float(-np.log(np.clip(np.where(labels, scores, 1 - scores), 1e-6, 1 - 1e-6)).mean())


class Site:
    """One model `name` with these keys, on a server."""

    def __init__(self, url, folder, name, **keys):
        self.name, self.folder = name, folder
        model = {"baseline": {"file": "baseline.json"}, "window": "1d"} | keys
        self.document = {"prometheus": {"url": url}, "models": {name: model}}
        self.config = parse_settings(Config, self.document, folder)
        self.model = self.config.models[name]

    def learn(self, start, end, version=None, left_out=()):
        baseline = baseline_of_series(self.config.prometheus, self.name, self.model, version, start, end, left_out)
        assert driftkeel.Baseline.from_json(baseline.to_json()) == baseline
        baseline.save(self.folder / "baseline.json")
        return baseline

    def check(self, at):
        (self.folder / "driftkeel.yml").write_text(yaml.safe_dump(self.document))
        (verdict,) = driftkeel.check(self.folder / "driftkeel.yml", at)
        return verdict
