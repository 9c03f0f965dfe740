"""Every other feature, on an input and on ten times that input."""

import contextlib
import shutil
import time
from functools import partial

import numpy as np
import requests

import driftkeel
from tests.benchmarks.speed.measure import check, command, median_seconds, serving, table
from tests.benchmarks.speed.workloads import NOW, WEEK, configure, joined, log, logged, write
from tests.support.services import databases
from tests.support.services.servers import prometheus
from tests.support.simulated.counters import HOUR, MINUTE, Scrapes
from tests.support.simulated.counters import NOW as SCRAPED_UNTIL

# Linear is ten. Differences below the resolution are noise.
MOST_GROWTH = 13
RESOLUTION = 0.05


def checked(folder, rows, baseline_rows=20_000, **shape):
    return check(logged(folder, rows, baseline_rows, **shape), NOW).cpu


def with_segments(folder, count):
    columns = {f"s{k}": f"'v' || hash(i * 31 + {k}) % 12" for k in range(count)}
    return checked(folder, 200_000, keys={"segments": list(columns)}, **columns)


def regression(folder, rows):
    return checked(folder, rows, keys={"task": "regression"}, score="hash(i) % 900", label="hash(i) % 900 + i % 50")


def in_database(kind, folder, rows):
    server, numbers, moment = {
        "SQLite": (
            partial(contextlib.nullcontext, f"sqlite:///{folder}/log.db"),
            f"(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {rows}) SELECT i FROM n)",
            "datetime({}, 'unixepoch')",
        ),
        "PostgreSQL": (databases.postgresql, f"(SELECT generate_series(1::bigint, {rows}) AS i)", "to_timestamp({})"),
        "MariaDB": (databases.mariadb, f"(SELECT seq AS i FROM seq_1_to_{rows})", "{}"),
    }[kind]
    score, when = "mod(i * 7919, 10007) / 10007.0", moment.format(f"{NOW - WEEK} + i * {WEEK / rows:e}")
    label = f"CASE WHEN mod(i * 613, 1009) / 1009.0 < {score} THEN 1 ELSE 0 END"
    create = f"CREATE TABLE log AS SELECT i AS id, {when} AS time, {score} AS score, {label} AS label FROM {numbers} n"
    write(folder / "baseline.parquet", log(20_000))
    with server() as address:
        databases.execute(address, create, "CREATE INDEX by_time ON log (time)")
        model = {"baseline": {"file": "baseline.parquet"}, "predictions": {"sql": {"url": address, "table": "log"}}}
        return check(configure(folder, {"m0": model}), NOW).wall


def from_pods(folder, pods, histogram=False, restarts=False):
    """A day of series, and the process's seconds on the clock."""
    scrapes, start = Scrapes(), SCRAPED_UNTIL - 24 * HOUR
    rates = {f"c{k}": 20 / (k + 1) ** 2 for k in range(10)}
    for pod in range(pods):
        if histogram:
            scrapes.histogram("score", start, SCRAPED_UNTIL, np.arange(1, 10) / 10, instance=f"pod{pod}")
            continue
        for born in range(start + pod * MINUTE, SCRAPED_UNTIL, HOUR):
            instance = f"pod{pod}" if restarts else f"pod{pod}-{born}"
            scrapes.process("total", born, min(born + HOUR, SCRAPED_UNTIL), rates, instance=instance)
    folder.mkdir(parents=True, exist_ok=True)
    np.savetxt(folder / "baseline.csv", scrapes.random.beta(2, 5, 20_000), header="score", comments="")
    counts = {name: rate * 10_000 for name, rate in rates.items()}
    counter = {"baseline": {"distribution": counts}, "predictions": {"counter": "total", "by": "intent"}}
    scores = {"baseline": {"file": "baseline.csv"}, "predictions": {"histogram": "score"}}
    with prometheus(folder / "server", openmetrics=scrapes.openmetrics()) as url:
        configure(folder, {"m0": scores if histogram else counter}, prometheus={"url": url})
        return check(folder, SCRAPED_UNTIL).wall


def on_a_file(*words, numeric=5):
    def timed(folder, rows):
        write(folder / "rows.csv", log(rows, numeric=numeric))
        return command(folder, *words).cpu

    return timed


def backtest(folder, weeks):
    logged(folder, 10_000 * weeks, 20_000, span=weeks * WEEK)
    return command(folder, "backtest", "--step", "1d", "--html", "report.html").cpu


def in_python(call):
    def timed(_folder, size):
        random = np.random.default_rng(0)
        columns = random.random((size, 5))
        labels = (random.random(size) < columns[:, 0]).astype(int)
        began = time.process_time()
        call(columns, labels)
        return time.process_time() - began

    return timed


def over_http(path):
    def timed(folder, models):
        with serving(
            logged(folder, 1000 * models, 1000 * models, top={"interval": "1h"}, models=models), models
        ) as url:
            return median_seconds(lambda: requests.get(url + path).raise_for_status())

    return timed


def new_baseline(folder, features):
    random = np.random.default_rng(0)
    columns = {f"n{k}": random.random(5000) for k in range(features)}
    bodies = [driftkeel.Baseline.from_predictions(random.random(5000), features=columns).to_json() for _ in range(5)]
    logged(folder, 5000, 5000, top={"api": {"token_file": "token"}})
    (folder / "token").write_text(token := "t" * 32)
    with serving(folder, 1) as url:
        put = partial(requests.put, f"{url}/api/v1/models/m0/baseline", headers={"Authorization": f"Bearer {token}"})
        return median_seconds(lambda: put(data=bodies.pop()).raise_for_status())


def _psi(columns, _labels):
    driftkeel.psi(*(dict(enumerate(column)) for column in columns.T[:2]))


def _simulate(columns, labels):
    driftkeel.simulate(columns, labels, reference_rows=1000, batch_rows=250)


# What is timed, the small input's size and unit, and how.
COMMANDS = [
    ("check: CSV", 100_000, "rows", partial(checked, suffix="csv")),
    ("check: gzipped CSV", 100_000, "rows", partial(checked, suffix="csv.gz")),
    ("check: JSON Lines", 100_000, "rows", partial(checked, suffix="jsonl")),
    ("check: CSV joined by id", 100_000, "rows", lambda folder, rows: check(joined(folder, rows, "csv"), NOW).cpu),
    ("check: regression", 100_000, "rows", regression),
    ("check: classes", 50, "classes", lambda folder, size: checked(folder, 500_000, 100_000, classes=size)),
    ("check: features", 20, "features", lambda folder, size: checked(folder, 50_000, numeric=size)),
    ("check: segments", 1, "segments", with_segments),
    ("check: models", 100, "models", lambda folder, size: checked(folder, 1000 * size, 1000 * size, models=size)),
    *((f"check: {kind}*", 30_000, "rows", partial(in_database, kind)) for kind in ("SQLite", "PostgreSQL", "MariaDB")),
    ("check: histogram*", 3, "pods", partial(from_pods, histogram=True)),
    ("check: pods replaced hourly*", 3, "pods at a time", from_pods),
    ("check: pods restarted hourly*", 3, "pods", partial(from_pods, restarts=True)),
    ("baseline", 100_000, "rows", on_a_file("baseline", "rows.csv", "-o", "baseline.json", "--feature", "n0")),
    ("init", 30_000, "rows", on_a_file("init", "rows.csv")),
    ("backtest", 5, "weeks", backtest),
    ("simulate", 10_000, "rows", on_a_file("simulate", "rows.csv", "--ignore", "id", "--format", "json")),
]
CALLS = [
    ("Python: psi", 1000, "classes", in_python(_psi)),
    ("Python: Baseline", 200_000, "rows", in_python(lambda x, y: driftkeel.Baseline.from_predictions(x[:, 0], y))),
    ("Python: simulate", 10_000, "rows", in_python(_simulate)),
    ("HTTP: /metrics*", 50, "models", over_http("/metrics")),
    ("HTTP: status page*", 50, "models", over_http("/")),
    ("HTTP: /api/v1/models*", 50, "models", over_http("/api/v1/models")),
    ("HTTP: PUT a baseline*", 20, "features", new_baseline),
]


def _start_up(folder):
    logged(folder, 2000, 2000)
    calls = (["--version"], ["schema"], ["bundle", "out", "--force"], ["check", "--at", NOW])
    rows = [[words[0], f"{command(folder, *words, runs=3).cpu:.2f}"] for words in calls]
    return table("Start-up: CPU seconds", ["Command", "On next to no input"], rows)


def small_and_large(folder, only):
    yield _start_up(folder / "start-up")
    least = check(folder / "start-up", NOW, runs=3).cpu
    rows = []
    for features, fixed in ((COMMANDS, least), (CALLS, 0)):
        for title, size, unit, timed in (feature for feature in features if only in feature[0]):
            seconds = []
            for factor in (1, 10):
                (own := folder / "feature").mkdir()
                seconds.append(timed(own, size * factor))
                shutil.rmtree(own)
            small, large = (max(value - fixed, RESOLUTION) for value in seconds)
            steep = large / (small + RESOLUTION) > MOST_GROWTH
            growth = f"{seconds[1] / seconds[0]:.1f}x" + (" **faster than its input**" if steep else "")
            rows.append([title, f"{size:,} {unit}", *(f"{value:.3f}" for value in seconds), growth])
    title = "Other features: CPU seconds, or seconds on the clock (*) where a server shares the work"
    yield table(title, ["Feature", "Small input", "Small", "Ten times that", "Growth"], rows)
