"""A score that is stuck, where Prometheus knows only its range."""

import numpy as np
import pytest
from prometheus_client import Histogram

from driftkeel import Recorder
from tests.support.services.servers import prometheus
from tests.support.simulated.counters import DAY, HOUR, NOW, Scrapes
from tests.support.simulated.recorded import Site, run_app

START, CHANGE = NOW - 2 * DAY, NOW - 12 * HOUR
AFTERWARDS = {
    "stuck": lambda scores: np.full_like(scores, 0.42),
    "zero": lambda scores: 0.0 * scores,
    "half": lambda scores: np.where(np.arange(scores.size) % 2, 0.42, scores),
    "moved": lambda scores: 0.6 + 0.39 * scores,
    "steady": lambda scores: scores,
}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    def make(registry):
        random = np.random.default_rng(0)
        apps = [
            (Recorder(name, registry=registry), Histogram(name, "", buckets=np.arange(1, 11) / 10, registry=registry))
            for name in AFTERWARDS
        ]

        def serve(time):
            for (recorder, histogram), change in zip(apps, AFTERWARDS.values(), strict=True):
                scores = random.beta(2, 5, 200)
                for score in (change(scores) if time > CHANGE else scores).tolist():
                    recorder.predicted(score), histogram.observe(score)

        return serve

    scrapes = Scrapes()
    run_app(scrapes, "app", START, NOW, make, every=HOUR // 2)
    with prometheus(tmp_path_factory.mktemp("prometheus"), openmetrics=scrapes.openmetrics()) as address:
        yield address


@pytest.mark.parametrize(
    ("name", "source", "detail"),
    [
        ("stuck", "recorder", "the output is stuck in the range 0.4 to 0.425"),
        ("stuck", "histogram", "the output is stuck in the range 0.4 to 0.5"),
        ("zero", "recorder", "the output is stuck in the range -1e-06 to 0"),
        ("zero", "histogram", "the output is stuck in the range up to 0.1"),
        ("half", "recorder", "of the output is stuck in the range 0.4 to 0.425"),
        *((name, source, None) for name in ("moved", "steady") for source in ("recorder", "histogram")),
    ],
)
def test_a_stuck_score_is_broken_input_and_one_that_moved_is_not(url, tmp_path, name, source, detail):
    keys = {"recorder": True} if source == "recorder" else {"predictions": {"histogram": name}}
    site = Site(url, tmp_path, name, **keys)
    site.learn(START, START + DAY)
    found = site.check(NOW)
    assert found.psi.state == ("stable" if name == "steady" else "drift")
    assert (found.broken_input is None) == (detail is None)
    assert (detail or "") in found.explanation
