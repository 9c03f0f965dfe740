"""A fleet in which each model has one of the troubles that a page has to tell, and an exporter that serves it."""

import contextlib
import threading

import numpy as np
from werkzeug.serving import make_server

from driftkeel.web.app import create_app
from tests.support.files.logs import write_config
from tests.support.simulated.summaries import calibrated
from tests.support.simulated.traffic import DAY, HELD_OUT, HOUR, Traffic, at, write_parquet

DAYS = 23
NOW = at(DAYS - 1, 15.5)
LONG_CLASSES = np.array([f"billing/disputes/card_present/{end}" for end in ("fraud", "duplicate", "late", "x", "y")])
FEATURES = [f"feature_{number}" for number in range(6)]


def scored(times, moved=0.0, seed=1):
    """A binary model's rows. Where `moved` is 1, its scores and five of its features are higher."""
    random = np.random.default_rng(seed)
    scores, labels = calibrated(random, times.size, 1.5 * moved)
    features = {name: random.normal(10 + 3 * moved * (name != FEATURES[-1]), 2, times.size) for name in FEATURES}
    regions = random.choice(["EU", "US", "APAC"], times.size)
    return {"time": times, "score": scores, "label": labels, "region": regions, **features}


def troubled_models(folder):
    """By name. Each has a log of its own."""
    traffic = Traffic.of(DAYS, per_hour=90)
    traffic = traffic.where(traffic.times <= NOW)
    times = traffic.times
    plain, last_day = scored(times), times > NOW - DAY
    spoiled = traffic.spoiled(times > NOW - 5 * HOUR, answer=1)
    logs = {
        "steady": plain,
        "drifted": scored(times, np.clip((times - NOW + 9 * DAY) / (6 * DAY), 0, 1)),
        "reversed": plain | {"label": np.where(last_day, 1 - plain["label"], plain["label"])},
        "stuck": plain | {"score": np.where(times > NOW - 4 * DAY, 0.5, plain["score"])},
        "dead": {name: column[times < NOW - 3 * DAY] for name, column in plain.items()},
        "shifted": {"time": times, "class": LONG_CLASSES[spoiled.answers]},
        "new": {name: column[times > NOW - 2 * DAY] for name, column in plain.items()},
    }
    for name, columns in logs.items():
        write_parquet(folder / f"{name}.parquet", columns)
    write_parquet(folder / "scores.parquet", scored(HELD_OUT.times[:5000], seed=2))
    write_parquet(folder / "classes.parquet", {"class": LONG_CLASSES[HELD_OUT.answers]})
    usual = {"baseline": {"file": "scores.parquet", "version": "v7"}, "labels": {"team": "growth"}}
    models = {name: usual | {"predictions": {"file": f"{name}.parquet"}} for name in logs}
    models["drifted"] |= {"features": FEATURES, "segments": ["region"]}
    models["shifted"] |= {"baseline": {"file": "classes.parquet"}, "labels": {"team": "support"}}
    models["new"] |= {"baseline": {"learn": "7d"}}
    return models


def large_fleet(folder, size):
    """A config of models that share one log. The last of them drifts."""
    names = np.array([f"recommendations-{number:04}" for number in range(size)])
    rows = np.arange(size * 400)
    is_b = np.where(rows % size == size - 1, rows // size % 10 > 0, rows // size % 2)
    log = {"time": NOW - rows // size * 400.0, "model": names[rows % size], "class": np.array(["a", "b"])[is_b]}
    write_parquet(folder / "fleet.parquet", log)
    shared = {
        "baseline": {"distribution": {"a": 0.5, "b": 0.5}},
        "predictions": {"file": "fleet.parquet"},
        "columns": {"model": "model"},
        "window": "1d",
    }
    teams = ("growth", "risk", "search")
    return write_config(
        folder, {str(name): shared | {"labels": {"team": teams[at % 3]}} for at, name in enumerate(names)}
    )


@contextlib.contextmanager
def serving(exporter, port=0):
    """Yield the address of its pages."""
    server = make_server("127.0.0.1", port, create_app(exporter), threaded=True)
    thread = threading.Thread(target=server.serve_forever, args=(0.02,))
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.port}/"
    finally:
        server.shutdown()
        thread.join()
