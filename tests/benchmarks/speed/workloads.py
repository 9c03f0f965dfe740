"""Generated logs. Each value is a hash of its row's number, so every run reads the same rows."""

import time
from functools import cache

import duckdb
import yaml

WEEK = 7 * 86400
NOW = int(time.time())


def _uniform(salt):
    return f"((hash(i * 1009 + {salt}) % 1000003 + 0.5) / 1000003)"


def log(rows, first=0, end=NOW, span=WEEK, numeric=0, categorical=0, models=0, classes=0, **more):
    """SQL for predictions spread evenly over `span` seconds, with calibrated scores and their labels."""
    score = f"pow({_uniform(1)}, 2)"
    columns = {
        "id": "i",
        "time": f"to_timestamp({end - span} + (i - {first} + 1) * {span / rows})",
        "score": score,
        "label": f"({_uniform(2)} < {score})::INTEGER",
    }
    if classes:
        del columns["score"]
        columns["class"] = f"'c' || floor({score} * {classes})::INTEGER"
        columns["label"] = f"if({_uniform(2)} < 0.8, {columns['class']}, 'c0')"
    columns |= {f"n{k}": f"ln({_uniform(10 + k)})" for k in range(numeric)}
    columns |= {f"c{k}": f"'v' || floor(pow({_uniform(600 + k)}, 2) * 8)::INTEGER" for k in range(categorical)}
    if models:
        columns["model"] = f"'m' || i % {models}"
    named = ", ".join(f'{sql} AS "{name}"' for name, sql in (columns | more).items())
    return f"SELECT {named} FROM range({first}, {first + rows}) numbers(i)"


def write(path, query, options=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    with duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false")
        database.execute(f"COPY ({query}) TO '{path}' {options}")


def configure(folder, models, **top):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "driftkeel.yml").write_text(yaml.safe_dump({**top, "models": models}))
    return folder


def logged(folder, rows, baseline_rows, suffix="parquet", keys=None, top=None, **shape):
    """A folder with a baseline, a log and a config."""
    write(folder / "baseline.parquet", log(baseline_rows, first=10**9, **shape))
    write(folder / "log" / f"0.{suffix}", log(rows, **shape))
    model = {"baseline": {"file": "baseline.parquet"}, "predictions": {"file": f"log/*.{suffix}"}}
    features = [f"{kind[0]}{k}" for kind in ("numeric", "categorical") for k in range(shape.get(kind, 0))]
    model |= {"features": features} | ({"columns": {"model": "model"}} if "models" in shape else {}) | (keys or {})
    return configure(folder, {f"m{k}": {} for k in range(shape.get("models", 1))}, defaults=model, **top or {})


def write_joined(folder, name, query, suffix="parquet"):
    write(folder / "log" / f"{name}.{suffix}", f"SELECT id, time, score FROM ({query})")
    write(folder / "labels" / f"{name}.{suffix}", f"SELECT id, label FROM ({query}) ORDER BY hash(id)")


def joined(folder, rows, suffix="parquet", **shape):
    """Labels in a file of their own, in another order."""
    write(folder / "baseline.parquet", log(100_000, first=10**9))
    write_joined(folder, 0, log(rows, **shape), suffix)
    sources = {"predictions": {"file": f"log/*.{suffix}"}, "outcomes": {"file": f"labels/*.{suffix}"}}
    return configure(folder, {"m0": {"baseline": {"file": "baseline.parquet"}, **sources}})


SHAPES = {"A": {}, "B": {"numeric": 40, "categorical": 10}, "C": {"models": 200}}


@cache
def standard(folder, name):
    return logged(folder / name, 1_000_000, 1_000_000 if name == "C" else 100_000, **SHAPES[name])
