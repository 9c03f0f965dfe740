"""The costs of reading that users meet first. Each should follow the window and what is new, and not the history."""

import math
import os
import statistics
from functools import cache, partial

import duckdb

from tests.benchmarks.speed.measure import against, check, script, table, under
from tests.benchmarks.speed.workloads import NOW, WEEK, configure, log, logged, write
from tests.support.running.command import Exposition
from tests.support.services import databases
from tests.support.services.servers import wait_for

HOUR, DAY = 3600, 86400
_FORMATS = {"parquet": "FORMAT parquet", "csv.gz": "FORMAT csv, COMPRESSION gzip", "jsonl": "FORMAT json"}
_BASELINE = {"baseline": {"file": "baseline.parquet"}}


def _minutes(count):
    return [NOW + 60 * minute for minute in range(count)]


def _mean(cycles, figure):
    return statistics.mean(cycle[figure] for cycle in cycles)


def _in_parts(folder, query, suffix):
    """A file for each value of the column `part`."""
    folder.mkdir(parents=True, exist_ok=True)
    with duckdb.connect() as database:
        database.execute(f"CREATE TABLE log AS {query} ORDER BY part")
        for (part,) in database.execute("SELECT DISTINCT part FROM log").fetchall():
            rows = f"SELECT * EXCLUDE part FROM log WHERE part = {part}"
            database.execute(f"COPY ({rows}) TO '{folder}/{part}.{suffix}' ({_FORMATS.get(suffix, 'FORMAT csv')})")


@cache
def _hourly(folder, suffix):
    """The last 36 days, and the whole year, in a file of 200 rows for each hour."""
    year, days = folder / f"year-{suffix}", folder / f"days-{suffix}"
    _in_parts(year / "log", log(200 * 8760, span=365 * DAY, part="i // 200"), suffix)
    for own in (year, days):
        write(own / "baseline.parquet", log(10_000, first=10**9))
        configure(own, {"m0": _BASELINE | {"predictions": {"file": "log"}}})
    (days / "log").mkdir(exist_ok=True)
    for name in (f"log/{hour}.{suffix}" for hour in range(8760 - 36 * 24, 8760)):
        if not (days / name).exists():
            (days / name).hardlink_to(year / name)
    return days, year


def _cold_check(suffix, folder):
    small, large = (check(own, NOW, runs=3) for own in _hourly(folder, suffix))
    assert math.isclose(*(Exposition(cost.output).value("outcome_logloss_ratio") for cost in (small, large)))
    return (
        f"36 days: {small.cpu:.2f}",
        f"A year: {large.cpu:.2f}",
        "1.5x",
        against(large.cpu / small.cpu, 1.5, most=True),
    )


def _idle_cycle(folder):
    folders = _hourly(folder, "parquet")
    small, large = (_mean(script("cycles", own, *_minutes(6)).report[1:], "cpu") for own in folders)
    began = os.times()
    for _ in range(20):
        [entry.stat() for entry in os.scandir(folders[-1] / "log")]
    listing = (sum(os.times()[:2]) - sum(began[:2])) / 20
    return f"36 days: {small:.3f}", f"A year: {large:.3f}", "A listing", f"A bare listing takes {listing:.3f}"


def _steady(folder, count):
    """The CPU seconds and megabytes of a cycle with something new, once the ratio has proved to be a fresh one's."""
    cycles = script("cycles", folder, *_minutes(count)).report[3:]
    fresh = Exposition(check(folder, _minutes(count)[-1]).output).value("outcome_logloss_ratio")
    assert math.isclose(cycles[-1]["ratio"], fresh)
    return _mean(cycles, "cpu"), _mean(cycles, "read") / 1e6


def _compared(sizes, costs):
    figures = (f"{size}: {cpu:.3f}, {read:.1f} MB read" for size, (cpu, read) in zip(sizes, costs, strict=True))
    return *figures, "1.5x", against(costs[1][0] / costs[0][0], 1.5, most=True)


def _new_labels(folder):
    costs = []
    for old in (400_000, 4_000_000):
        own, rows = folder / f"labels-{old}", partial(log, id="md5(i::VARCHAR)")
        write(own / "baseline.parquet", log(10_000, first=10**9))
        write(own / "log/0.parquet", f"SELECT id, time, score FROM ({rows(100_000, old - 99_000)})")
        write(own / "labels/0.parquet", f"SELECT id, label FROM ({rows(old)})")
        for cycle in range(3, 8):
            write(own / f"new{cycle}/labels/{cycle}.parquet", f"SELECT id, label FROM ({rows(100, old + 100 * cycle)})")
        configure(own, {"m0": _BASELINE | {"predictions": {"file": "log"}, "outcomes": {"file": "labels"}}})
        costs.append(_steady(own, 8))
    return _compared(("400,000", "4 million"), costs)


def _joined_in_postgresql(key, folder):
    own, costs = folder / "postgresql", []
    others = "SELECT count(*) - 1 FROM pg_stat_activity WHERE backend_type = 'client backend'"
    indexed = ("log", "time"), ("labels", "id"), ("labels", "label_time")
    write(own / "baseline.parquet", log(10_000, first=10**9))
    with databases.postgresql() as address:

        def blocks(cycles, **keys):
            used = (
                "SELECT sum(heap_blks_read + heap_blks_hit + idx_blks_read + idx_blks_hit) FROM pg_statio_user_tables"
            )
            [(before,)] = databases.execute(address, used)
            script("cycles", configure(own, {"m0": _BASELINE | keys}), *_minutes(cycles))
            # A connection reports its blocks as it ends.
            wait_for(lambda: databases.execute(address, others) == [(0,)], what="the connections' end")
            return databases.execute(address, used)[0][0] - before

        for rows in (500_000, 2_000_000):
            times = f"to_timestamp({NOW + HOUR} - ({rows} - i) * {WEEK / 100_000})"
            databases.execute(
                address,
                f"CREATE TABLE log{rows} AS SELECT {key} AS id, {times} AS time, random() AS score "
                f"FROM generate_series(1, {rows}) i",
                f"CREATE TABLE labels{rows} AS SELECT id, CAST(random() < score AS INTEGER) AS label, "
                f"time + random() * INTERVAL '1 hour' AS label_time FROM log{rows} ORDER BY 3",
                *(f"CREATE INDEX ON {name}{rows} ({column})" for name, column in indexed),
                *(f"ALTER TABLE {name}{rows} SET (autovacuum_enabled = false)" for name in ("log", "labels")),
                "ANALYZE",
            )
            log_table, labels = ({"sql": {"url": address, "table": f"{name}{rows}"}} for name in ("log", "labels"))
            for keys in ({"predictions": log_table, "outcomes": labels}, {"predictions": log_table}):
                first = blocks(1, **keys)
                costs.append((blocks(21, **keys) - first) / 20)
    small, large = (f"{costs[at]:,.0f}, and {costs[at + 1]:,.0f} without the join" for at in (0, 2))
    return f"5 weeks: {small}", f"20: {large}", "1.5x", against(costs[2] / costs[0], 1.5, most=True)


def _growing_logs(folder):
    costs = []
    for rows in (200_000, 2_000_000):
        own = folder / f"growing-{rows}"
        write(own / "baseline.parquet", log(10_000, first=10**9))
        _in_parts(own / "log", log(rows, part="i % 100"), "csv")
        for cycle in range(3, 33):
            new = log(100, rows + 100 * cycle, NOW + 60 * cycle, 60, part="i % 100")
            _in_parts(own / f"new{cycle}/log", new, "csv")
        configure(own, {"m0": _BASELINE | {"predictions": {"file": "log"}}})
        costs.append(_steady(own, 33))
    return _compared(("11 MB", "110 MB"), costs)


def _many_features(folder):
    small, large = (check(logged(folder / f"wide-{rows}", rows, 1000, "csv", numeric=500), NOW) for rows in (700, 900))
    return f"700 rows: {small.cpu:.2f}", f"900: {large.cpu:.2f}", "1.5x", against(large.cpu / small.cpu, 1.5, most=True)


def _large_csv(folder):
    small, large = (
        check(logged(folder / f"long-{rows}", rows, 10_000, "csv"), NOW) for rows in (1_250_000, 12_500_000)
    )
    figures = (f"{size} MB: {cost.cpu:.2f}, {cost.megabytes:.0f} MB" for size, cost in ((70, small), (710, large)))
    return *figures, "Under 300 MB", under(large.megabytes, 300)


def _a_file_each(folder):
    own, costs = folder / "each", []
    _in_parts(own / "log", log(2_000_000, part="i % 2000"), "csv")
    _in_parts(own / "baseline", log(2_000_000, first=10**9, part="i % 2000"), "csv")
    for count in (200, 2000):
        files = (
            {"predictions": {"file": f"log/{k}.csv"}, "baseline": {"file": f"baseline/{k}.csv"}} for k in range(count)
        )
        configure(own, {f"m{k}": keys for k, keys in enumerate(files)})
        cold, *idle = script("cycles", own, *_minutes(3)).report
        costs.append((1000 * cold["cpu"] / count, 1000 * _mean(idle, "cpu") / count))
    small, large = (f"{cold:.1f} cold, {idle:.2f} idle" for cold, idle in costs)
    return (
        f"200: {small}",
        f"2,000: {large}",
        "10 and 0.3",
        "Met" if costs[1][0] <= 10 and costs[1][1] <= 0.3 else "**Missed**",
    )


WORK = {
    f"A cold `check` on hourly {name} files, all just copied": partial(_cold_check, suffix)
    for name, suffix in (("Parquet", "parquet"), ("CSV.gz", "csv.gz"), ("JSON Lines", "jsonl"))
} | {
    "An idle cycle on the Parquet files": _idle_cycle,
    "100 new labels beside old ones in Parquet": _new_labels,
    "A steady, indexed join in PostgreSQL: blocks a cycle": partial(_joined_in_postgresql, "i"),
    "The same, with random ids": partial(_joined_in_postgresql, "gen_random_uuid()"),
    "100 growing logs, 100 new rows": _growing_logs,
    "A CSV with 500 features": _many_features,
    "A large CSV log": _large_csv,
    "Models with a file each: ms a model": _a_file_each,
}


def costs(folder, only=""):
    rows = [[title, *work(folder)] for title, work in WORK.items() if only in title]
    yield table("Reading: CPU seconds", ["Work", "Small", "Large", "Target", "Result"], rows)
