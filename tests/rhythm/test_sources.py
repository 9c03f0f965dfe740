"""One history gives the same incident from every source."""

import numpy as np
import pytest

from driftkeel import Baseline
from tests.support.files import rows
from tests.support.services.servers import prometheus
from tests.support.simulated.counters import Scrapes
from tests.support.simulated.traffic import CLASSES, HELD_OUT, HOUR, Traffic, at, configure, events, verdict

DEPLOY = at(15, 10)
_USUAL = Traffic.of(16, per_hour=120)
LOG = _USUAL.spoiled(_USUAL.between(DEPLOY, DEPLOY + 4 * HOUR))
EVENTS = [("page:shift", 3), ("resolved:shift", 9)]
BOUNDS = (0.2, 0.4, 0.6, 0.8, np.inf)


def test_a_database(tmp_path, database):
    log = [{"time": rows.at(time), "class": str(name)} for time, name in zip(*LOG.columns().values(), strict=True)]
    config = configure(tmp_path, LOG, predictions=rows.store(database, tmp_path, "log", log))
    assert events(config, DEPLOY - 2 * HOUR, DEPLOY + 9 * HOUR) == EVENTS


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    scrapes, times, target = Scrapes(), np.arange(at(0) + 290, at(16), 300), {"job": "app", "instance": "a"}
    for answer, (name, bound) in enumerate(zip(CLASSES, BOUNDS, strict=True)):
        exactly, up_to = (
            np.searchsorted(LOG.times[own], times) for own in (LOG.answers == answer, LOG.answers <= answer)
        )
        scrapes.add("answers_total", target | {"class": name}, times, exactly)
        scrapes.add("score_bucket", target | {"le": str(bound).replace("inf", "+Inf")}, times, up_to)
    with prometheus(tmp_path_factory.mktemp("prometheus"), openmetrics=scrapes.openmetrics()) as url:
        yield url


@pytest.mark.parametrize("source", [{"counter": "answers_total", "by": "class"}, {"histogram": "score"}], ids=min)
def test_prometheus(tmp_path, server, source):
    Baseline.from_predictions(HELD_OUT.columns("score")["score"], classes=CLASSES[HELD_OUT.answers]).save(
        tmp_path / "b.json"
    )
    model = {"baseline": {"file": "b.json"}, "predictions": source}
    (tmp_path / "driftkeel.yml").write_text(f"prometheus: {{url: '{server}'}}\nmodels: {{m: {model}}}")
    config = tmp_path / "driftkeel.yml"
    assert events(config, DEPLOY - 2 * HOUR, DEPLOY + 9 * HOUR) == EVENTS
    assert verdict(config, DEPLOY + HOUR).shift.onset == DEPLOY
    assert verdict(config, at(16, 14)).psi.reason == "predictions_stopped"
