"""A value is found wherever a serving platform has put it."""

import base64
import json
import math

import duckdb
import pandas as pd
import pytest

from driftkeel.baselines.cache import BaselineCache
from tests.support.files.rows import assert_same, baseline_of, model_of, only, read, scored, store, write
from tests.support.services.databases import engine_for, execute

ROWS = only(scored(40), "time", "score", "label")


@pytest.fixture(scope="module")
def flat(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flat")
    write(folder / "predictions.csv", ROWS)
    return read(folder)


def wrapped(wrap):
    return [{"time": row["time"], "label": row["label"], "response": wrap(row["score"])} for row in ROWS]


def encoded(text):
    return base64.b64encode(text.encode()).decode()


IN_TEXT = {
    "response.p[0][1]": lambda score: json.dumps({"p": [[0, score]]}),
    'response["a.b"].c d': lambda score: json.dumps({"a.b": {"c d": score}}),
    "response[1].it's": lambda score: json.dumps([{}, {"it's": str(score)}]),
    "response.body.p": lambda score: json.dumps({"body": json.dumps({"p": score})}),
}


@pytest.mark.parametrize("path", IN_TEXT)
def test_json_in_text(tmp_path, where, flat, path):
    source = store(where, tmp_path, "log", wrapped(IN_TEXT[path]))
    assert_same(read(tmp_path, predictions=source, columns={"score": path}), flat)


def test_a_path_that_leads_nowhere_is_no_column(tmp_path, where):
    source = store(where, tmp_path, "log", wrapped(lambda score: json.dumps({"p": score})))
    assert (
        "no column response.q"
        in read(tmp_path, predictions=source, columns={"score": "response.q"}).predictions.message
    )


def test_a_failed_request_has_no_score(tmp_path, where):
    rows = wrapped(lambda score: json.dumps({"p": score}))
    rows[0]["response"], rows[1]["response"], rows[2]["response"] = "Bad Gateway", '{"error": 1}', '{"p": 0.'
    reading = read(tmp_path, predictions=store(where, tmp_path, "log", rows), columns={"score": "response.p"})
    assert (reading.predictions.output.rows, reading.outcomes.losses.rows) == (40, 37)


def test_base64_is_decoded_on_the_way(tmp_path, where, flat):
    rows = wrapped(lambda score: json.dumps({"data": encoded(json.dumps({"p": score}))}))
    source = store(where, tmp_path, "log", rows) | {"base64": ["response.data"]}
    reading = read(tmp_path, predictions=source, columns={"score": "response.data.p"})
    if where.startswith("sqlite"):
        assert "cannot decode base64 in sqlite; extract the value in sql.query" in reading.predictions.message
    else:
        assert_same(reading, flat)


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("response", "{}\n"),
        ("response[1]", "1,{}\n"),
        ("response[0]", "{}\r\n0.5\r\n"),
        ("response[1]", '"a, b","{}"\nc,0.5\n'),
        ("response[1]", "[1. {} ]"),
    ],
)
def test_a_captured_response_may_be_csv(tmp_path, flat, path, line):
    source = store("jsonl", tmp_path, "log", wrapped(lambda score: encoded(line.format(score))))
    assert_same(read(tmp_path, predictions=source | {"base64": ["response"]}, columns={"score": path}), flat)


def test_objects_and_arrays_of_any_depth(tmp_path, flat):
    source = store("jsonl", tmp_path, "log", wrapped(lambda score: {"a": {"b": {"c": [{"data": [0, score]}]}}}))
    assert_same(read(tmp_path, predictions=source, columns={"score": "response.a.b.c[0].data[1]"}), flat)


@pytest.mark.parametrize(
    ("path", "nested"),
    [
        ("Out.Score", "{'score': score}"),
        ("out.values[1]", "{'type': 1, 'values': [1 - score, score]}"),
        ("out[0].p", "[{'p': score}]"),
        ("out.fraud", "MAP {'fraud': score}"),
        ("out.p", "encode(CAST(to_json({'p': score}) AS VARCHAR))"),
    ],
)
def test_parquet_structs_lists_maps_and_bytes(tmp_path, flat, path, nested):
    columns = f"{{'at': time}} AS meta, label, {nested} AS out"
    duckdb.sql(f"COPY (SELECT {columns} FROM '{write(tmp_path / 'a.parquet', ROWS)}') TO '{tmp_path}/b.parquet'")
    assert_same(read(tmp_path, predictions={"file": "b.parquet"}, columns={"score": path, "time": "meta.at"}), flat)


@pytest.mark.parametrize("nested", ["jsonb_build_array(0, score)", "ARRAY[0, score]"])
def test_postgresql_json_and_arrays(tmp_path, postgresql, flat, nested):
    table = store(postgresql, tmp_path, "log", ROWS)["sql"]["table"]
    execute(postgresql, f"CREATE TABLE {table}_n AS SELECT time, label, {nested} AS out FROM {table}")
    source = {"sql": {"url": postgresql, "table": f"{table}_n"}}
    assert_same(read(tmp_path, predictions=source, columns={"score": "out[1]"}), flat)


@pytest.mark.parametrize(
    "options",
    [{}, {"indent": 2}, {"orient": "split"}, {"orient": "split", "index": False, "indent": 1}, {"orient": "table"}],
)
def test_what_pandas_writes(tmp_path, flat, options):
    pd.DataFrame(ROWS).to_json(tmp_path / "log.json", date_format="iso", **options)
    assert_same(read(tmp_path, predictions={"file": "log.json"}), flat)
    assert held_out(tmp_path, baseline={"file": "log.json"}) == baseline_of(ROWS)


def test_rows_under_the_key_data(tmp_path, flat):
    rows = pd.DataFrame(ROWS).to_json(orient="records", date_format="iso")
    (tmp_path / "log.json").write_text(f'{{"data": {rows}, "next": null}}')
    assert_same(read(tmp_path, predictions={"file": "log.json"}), flat)
    assert held_out(tmp_path, baseline={"file": "log.json"}) == baseline_of(ROWS)


def held_out(folder, **settings):
    return BaselineCache(folder).load({"m": model_of(folder, **settings)})["m"][0].baseline


@pytest.mark.parametrize("rows", [ROWS, wrapped(lambda score: json.dumps([score]))])
def test_held_out_rows_have_the_path_or_the_usual_name(tmp_path, rows):
    write(tmp_path / "baseline.csv", rows)
    assert held_out(tmp_path, columns={"score": "response[0]"}) == baseline_of(ROWS)


def test_numbers_that_json_lacks_harm_no_other_value(tmp_path, where):
    rows = wrapped(lambda score: json.dumps({"x": [math.nan, math.inf, -math.inf], "p": score}))
    rows[5]["response"] = json.dumps({"p": math.nan})
    write(tmp_path / "predictions.csv", [*ROWS[:5], ROWS[5] | {"score": None}, *ROWS[6:]])
    source = store(where, tmp_path, "log", rows)
    assert_same(read(tmp_path, predictions=source, columns={"score": "response.p"}), read(tmp_path))


def test_text_that_only_looks_like_json_fails_no_query(tmp_path, where):
    rows = wrapped(lambda score: json.dumps({"a": [{}, [], -1e-9, '"]\\\n\U0001f600', None], "p": score}, indent=0))
    junk = [
        "{'p': 0.5}",
        "[Errno 2] no file [x]",
        '{"q": [[0.2]',
        '{"q": 1}{"q": 2}',
        '{"q": "\\u0000"}',
        "[01]",
        "[1,]",
        '{"q": [1}]',
        '{"q": 1, 2}',
        '[1, "q": 2]',
        "[1], [2]",
        '["[", 1]]',
        "[1[2]]",
        '["\n"]',
        "[" * 45 + "]" * 44,
    ]
    for row, text in zip(rows, junk, strict=False):
        row["response"] = text
    reading = read(tmp_path, predictions=store(where, tmp_path, "log", rows), columns={"score": "response.p"})
    assert (reading.predictions.output.rows, reading.outcomes.losses.rows) == (40, 40 - len(junk))


@pytest.mark.parametrize(
    ("kind", "junk"),
    [
        ("JSON", """'{"p": 0.5, "q": "\\u0000"}'"""),
        ("JSON", """'"\\ud800"'"""),
        ("TEXT", "repeat('[', 200000) || repeat(']', 200000)"),
    ],
)
def test_json_that_postgresql_stores_and_cannot_read_fails_no_query(tmp_path, postgresql, kind, junk):
    source = store(postgresql, tmp_path, "log", wrapped(lambda score: json.dumps({"p": score})))
    table = source["sql"]["table"]
    execute(postgresql, f"ALTER TABLE {table} ALTER response TYPE {kind} USING CAST(response AS {kind})")
    execute(postgresql, f"UPDATE {table} SET response = {junk} WHERE time = '{ROWS[3]['time']}'")
    assert read(tmp_path, predictions=source, columns={"score": "response.p"}).outcomes.losses.rows == 39


def test_an_escape_that_the_databases_encoding_lacks_fails_no_query(tmp_path, postgresql, flat):
    with engine_for(postgresql).connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql("CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1'")
    rows = wrapped(lambda score: json.dumps({"note": "\U0001f600\u4e2d", "\xe9": score}))
    source = store(postgresql.rpartition("/")[0] + "/latin", tmp_path, "log", rows)
    assert_same(read(tmp_path, predictions=source, columns={"score": "response.\xe9"}), flat)


def test_base64_of_what_is_no_text_fails_no_query(tmp_path, postgresql):
    rows = wrapped(lambda score: encoded(json.dumps({"p": score, "note": "\xe9\u4e2d\U0001f600"}, ensure_ascii=False)))
    rows[0]["response"], rows[1]["response"], rows[2]["response"] = "null", "AAAA", "7aCA"
    source = store(postgresql, tmp_path, "log", rows) | {"base64": ["response"]}
    assert read(tmp_path, predictions=source, columns={"score": "response.p"}).outcomes.losses.rows == 37


@pytest.mark.parametrize("junk", ["oops", "2026-10-26 25:61:00", "2026-10-26T10:00:00+ab:cd", "2026-13-45"])
def test_one_time_that_is_no_time_fails_no_query(tmp_path, database, junk):
    rows = [row | {"time": row["time"].isoformat()} for row in ROWS]
    source = store(database, tmp_path, "log", [*rows, rows[0] | {"time": junk}])
    assert read(tmp_path, predictions=source).predictions.output.rows == 40
