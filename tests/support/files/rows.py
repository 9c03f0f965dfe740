"""Rows as lists of dicts, stored in any format, and read back as the exporter reads them."""

import csv
import dataclasses
import json
import uuid
from contextlib import closing
from datetime import UTC, datetime

import duckdb
import numpy as np
import pytest
import sqlalchemy

from driftkeel.baselines.baseline import Baseline
from driftkeel.config.loading import parse_settings
from driftkeel.config.model import Model
from driftkeel.evaluate.readers import request_for
from driftkeel.sources.rows.reader import RowReader
from driftkeel.summaries.tally import Tally
from driftkeel.verdict.settings import VerdictSettings
from tests.support.services.databases import engine_for

NOW = datetime(2026, 10, 28, tzinfo=UTC).timestamp()
HOUR, DAY = 3600, 86400

_TYPES = {
    datetime: ("TIMESTAMP", sqlalchemy.DateTime),
    bool: ("BOOLEAN", sqlalchemy.Boolean),
    int: ("BIGINT", sqlalchemy.BigInteger),
    float: ("DOUBLE", sqlalchemy.DOUBLE_PRECISION),
    str: ("VARCHAR", sqlalchemy.String(100)),
}


def at(seconds):
    """A time in UTC, without its zone."""
    return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None)


def seconds(moment):
    return moment.replace(tzinfo=UTC).timestamp()


def scored(count, seed=0, start=NOW - 6 * DAY, end=NOW, first_id=0):
    """Calibrated predictions with their labels, at even intervals."""
    random = np.random.default_rng(seed)
    scores = random.beta(2, 4, count).round(5)
    times = np.linspace(start, end, count + 1)[1:].round()
    return [
        {"time": at(time), "id": first_id + index, "score": float(score), "label": int(random.random() < score)}
        for index, (time, score) in enumerate(zip(times, scores, strict=True))
    ]


def only(rows, *names):
    return [{name: row[name] for name in names} for row in rows]


def column(rows, name):
    return [row[name] for row in rows]


def baseline_of(rows, **options):
    return Baseline.from_predictions(column(rows, "score"), column(rows, "label"), **options)


BASELINE = baseline_of(scored(1000, seed=99))


def write(path, rows, mode="w"):
    """Write or append rows in the format of the path's suffix."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        types = {name: kinds[0] for name, kinds in _types(rows).items()}
        lines = write(path.with_name(".rows.jsonl"), rows)
        with duckdb.connect(":default:").cursor() as connection:
            connection.execute(f"COPY (FROM read_json('{lines}', columns={types})) TO '{path}'")
        return path
    with path.open(mode, newline="", encoding="utf-8") as file:
        if path.suffix == ".jsonl":
            file.writelines(json.dumps(row, default=str) + "\n" for row in rows)
        else:
            csv.writer(file).writerows([list(rows[0])] * (not file.tell()) + [row.values() for row in rows])
    return path


def store(where, folder, name, rows):
    """The settings of a source that holds the rows: a file with this suffix, or a table at this address."""
    if "://" not in where:
        return {"file": write(folder / f"{name}.{where}", rows).name}
    columns = (sqlalchemy.Column(key, kinds[1]) for key, kinds in _types(rows).items())
    charset = {"mysql_charset": "utf8mb4", "mariadb_charset": "utf8mb4"}
    table = sqlalchemy.Table(f"{name}_{uuid.uuid4().hex[:8]}", sqlalchemy.MetaData(), *columns, **charset)
    with engine_for(where).begin() as connection:
        # Firebird's driver fails when SQLAlchemy asks it how many rows a CREATE has changed.
        create = sqlalchemy.schema.CreateTable(table).compile(connection)
        with closing(connection.connection.cursor()) as cursor:
            cursor.execute(str(create), ())
    with engine_for(where).begin() as connection:
        at_once = connection.dialect.supports_multivalues_insert
        connection.execute(*([table.insert().values(rows)] if at_once else [table.insert(), rows]))
    return {"sql": {"url": where, "table": str(table.name)}}


def model_of(folder, **settings):
    usual = {"baseline": {"file": "baseline.csv"}, "predictions": {"file": "predictions.csv"}}
    return parse_settings(Model, usual | settings, folder)


def own_windows(model):
    windows = VerdictSettings.of(model).windows
    return {name: windows[name] for name in ("predictions", "outcomes") if model.logs_rows or name == "outcomes"}


def ask(folder, baseline=BASELINE, now=NOW, name="m", versions=None, **settings):
    model = model_of(folder, **settings)
    return request_for(name, model, baseline, own_windows(model), now, versions and frozenset(versions))


def read_all(folder, asks):
    with closing(RowReader(folder)) as reader:
        return reader.read(asks)


def read(folder, **settings):
    return read_all(folder, [ask(folder, **settings)])[0]


def plain(value, ignore=()):
    """A reading, or any part of one, as values that compare equal where it is the same."""
    if isinstance(value, Tally):
        cells = [value.names[cell] for cell in value.cells] if value.names else value.cells.tolist()
        return dict(zip(zip(value.buckets.tolist(), cells, strict=True), value.sums.T.tolist(), strict=True))
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        return {key: plain(part, ignore) for key, part in value.items() if key not in ignore}
    return value


def assert_same(one, other, ignore=()):
    _assert_close(plain(one, ignore), plain(other, ignore), ())


def _assert_close(one, other, path):
    if isinstance(one, dict) and isinstance(other, dict):
        assert one.keys() == other.keys(), (path, one.get("message"), other.get("message"))
        for key in one:
            _assert_close(one[key], other[key], (*path, key))
    elif one != other:
        assert one == pytest.approx(other, rel=1e-12, abs=1e-9), path


def _types(rows):
    return {name: _TYPES[next((type(row[name]) for row in rows if row[name] is not None), str)] for name in rows[0]}
