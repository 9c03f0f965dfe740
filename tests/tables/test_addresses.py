"""Rows behind HTTP and S3 addresses."""

import gzip
import sys
import time
import tracemalloc
from contextlib import closing

import boto3
import pytest
import requests
import responses

from driftkeel import limits
from driftkeel.baselines import cache
from driftkeel.cli.main import main
from driftkeel.config.loading import load_config
from driftkeel.errors import ConfigError
from driftkeel.sources.rows.reader import RowReader
from driftkeel.tables.files import http
from driftkeel.tables.files import s3 as s3_files
from driftkeel.web.server import listen, serve_in_background
from tests.support.files.lakes import write_delta
from tests.support.files.rows import BASELINE, ask, model_of, read, scored, write
from tests.support.services.servers import free_port, running

URL = "http://127.0.0.1:1/secret-path/log?key=hunter2"


@pytest.fixture
def content(tmp_path):
    return lambda count, suffix="csv": write(tmp_path / f"served.{suffix}", scored(count)).read_bytes()


@responses.activate
@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_an_address_is_read_with_its_token_and_only_when_it_changes(tmp_path, content, queries, suffix):
    (tmp_path / "token").write_text("s3cret\n")
    responses.get(URL, body=content(10, suffix), headers={"ETag": '"1"'})
    responses.get(URL, status=304)
    responses.get(URL, body=content(10, suffix))
    responses.get(URL, body=content(20, suffix))
    asked, seen = ask(tmp_path, predictions={"url": URL, "bearer_token_file": "token"}), []
    with closing(RowReader(tmp_path)) as reader:
        for _ in range(4):
            queries.clear()
            seen.append((reader.read([asked])[0].outcomes.losses.rows, bool(queries)))
    assert seen == [(10, True), (10, False), (10, False), (20, True)]
    headers = responses.calls[1].request.headers
    assert (headers["Authorization"], headers["If-None-Match"]) == ("Bearer s3cret", '"1"')


@responses.activate
@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ({"status": 401}, "answered 401; check the url and its credentials"),
        ({"status": 503}, "answered 503"),
        ({"status": 302, "headers": {"Location": "http://127.0.0.2:1/"}}, "another host"),
        ({"body": "<!DOCTYPE html><p>Log in"}, "web page"),
        ({"body": "time,score\n", "headers": {"Content-Length": "99"}}, "cut short"),
        ({"body": requests.Timeout(URL)}, "timeout"),
        ({"body": "time,score\n" * 20}, "larger than the limit"),
    ],
)
def test_a_bad_answer_is_named_without_the_address(tmp_path, monkeypatch, answer, words):
    monkeypatch.setattr(http, "MOST_BYTES", 100)
    responses.get(URL, **answer)
    message = read(tmp_path, predictions={"url": URL}).predictions.message
    assert message.startswith("http://127.0.0.1:1: ")
    assert words in message
    assert "hunter2" not in message
    assert len(responses.calls) == 1


@pytest.mark.parametrize("chunked", [False, True])
def test_a_content_encoding_has_the_limit_of_a_gzip_file(tmp_path, content, monkeypatch, chunked):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1000)
    endless = b"time,score\n" + b"\n" * 30_000_000
    rows = {"/csv": content(500), "/parquet": content(500, "parquet"), "/gz": gzip.compress(content(500))}
    others = {"/endless": endless, "/twice": gzip.compress(endless[:1_000_000], 0), "/moved": endless}
    bodies = {path: gzip.compress(body) for path, body in (rows | others).items()}
    del endless, others

    def app(request, start):
        path = request["PATH_INFO"]
        start("302 Found" if path == "/moved" else "200 OK", [("Content-Encoding", "gzip"), ("Location", "/csv")])
        return iter([bodies[path]]) if chunked else [bodies[path]]

    listener = listen("127.0.0.1:0")
    serve_in_background(app, listener)

    def served(path):
        return read(tmp_path, predictions={"url": f"http://127.0.0.1:{listener.getsockname()[1]}{path}"}).predictions

    assert [served(path).output.rows for path in rows] == [500] * 3
    assert all("unpacks to more than the limit" in served(path).message for path in ("/endless", "/twice"))
    tracemalloc.start()
    moved, peak = served("/moved"), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (moved.output.rows, peak < 20_000_000) == (500, True)


@responses.activate
def test_an_address_serves_a_saved_baseline_or_rows(tmp_path, content, monkeypatch):
    monkeypatch.setattr(cache, "SETTLING_SECONDS", 0)
    responses.get(URL, body=BASELINE.to_json())
    responses.get(URL, status=500)
    responses.get(URL, body=content(40))
    models = {"m": model_of(tmp_path, baseline={"url": URL})}
    with closing(cache.BaselineCache(tmp_path)) as baselines:
        first, failed, last = (baselines.load(models)["m"][0].baseline for _ in range(3))
    assert first == BASELINE
    assert "answered 500" in failed.message
    assert last.scores.counts.rows == 40


def test_only_http_and_s3_are_addresses(tmp_path):
    with pytest.raises(ConfigError, match="a path under file"):
        model_of(tmp_path, predictions={"url": "file:///log.csv"})


@pytest.fixture
def s3(tmp_path, monkeypatch):
    """A client of a local S3 server that has the bucket `logs`, and the settings that reach it."""
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "testing")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    port = free_port()
    endpoint = f"http://127.0.0.1:{port}"
    with running([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port], tmp_path / "s3.log", endpoint):
        client = boto3.session.Session().client("s3", endpoint_url=endpoint, region_name="us-east-1")
        client.create_bucket(Bucket="logs")
        yield client, {"s3": {"endpoint": endpoint, "region": "us-east-1"}}


def test_init_looks_at_s3(tmp_path, content, s3, monkeypatch):
    client, access = s3
    client.put_object(Bucket="logs", Key="churn/a.parquet", Body=content(2000, "parquet"))
    monkeypatch.setenv("AWS_ENDPOINT_URL", access["s3"]["endpoint"])
    assert main(["init", "s3://logs/churn/", "-c", str(tmp_path / "driftkeel.yml")]) == 0
    assert (
        load_config(tmp_path / "driftkeel.yml").models["churn"].predictions.url.get_secret_value() == "s3://logs/churn/"
    )


def test_old_objects_in_s3_are_not_downloaded(tmp_path, s3, monkeypatch):
    (client, access), saved, save = s3, [], s3_files.save
    for number in range(15):
        client.put_object(Bucket="logs", Key=f"{number}.csv", Body=b"time,score\n2020-01-01,0.5\n")
    monkeypatch.setattr(s3_files, "save", lambda *given: saved.append(given[1]) or save(*given))
    summary = read(tmp_path, now=time.time() + 60 * 86400, predictions={"url": "s3://logs/"} | access).predictions
    assert (len(saved), summary.coverage) == (9, 1)


def test_objects_in_s3_come_and_go(tmp_path, content, s3):
    client, access = s3

    def rows(url):
        summary = reader.read([ask(tmp_path, predictions={"url": url} | access)])[0].predictions
        return getattr(summary, "message", None) or summary.output.rows

    client.put_object(Bucket="logs", Key="churn/day=1/a.parquet", Body=content(10, "parquet"))
    client.put_object(Bucket="logs", Key="churn/_SUCCESS", Body=b"done")
    with closing(RowReader(tmp_path)) as reader:
        assert rows("s3://logs/churn/") == rows("s3://logs/churn/day=1/a.parquet") == 10
        assert rows("s3://logs/churn/day=*/") == rows("s3://logs/churn/day=?") == 10
        client.put_object(Bucket="logs", Key="churn/b.csv", Body=content(5))
        assert (rows("s3://logs/churn/"), rows("s3://logs/**/*.csv")) == (15, 5)
        client.delete_object(Bucket="logs", Key="churn/day=1/a.parquet")
        assert rows("s3://logs/churn/") == 5
        assert rows("s3://logs/other/*") == "s3://logs/other/*: no object matches"
        assert "NoSuchBucket" in rows("s3://gone/")


def test_tables_in_s3_are_read_as_on_disk(tmp_path, s3):
    client, access = s3
    write(tmp_path / "spark/version=v1/part.csv", scored(10))
    write(tmp_path / "spark/_temporary/0/part.csv", scored(10))
    write_delta(tmp_path / "delta")
    write(tmp_path / "iceberg/data/1.parquet", scored(5))
    write(tmp_path / "iceberg/metadata/v1.metadata.json", [{"a": 1}])
    for file in tmp_path.glob("*/**/*.*"):
        client.put_object(Bucket="logs", Key=str(file.relative_to(tmp_path)), Body=file.read_bytes())

    def rows(url, **settings):
        summary = read(tmp_path, predictions={"url": f"s3://logs/{url}"} | access | settings).predictions
        return getattr(summary, "message", None) or summary.output.rows

    assert rows("spark/", where={"version": "v1"}) == rows("spark/**/*.csv") == 10
    assert (rows("delta/"), rows("delta/**/*.parquet"), rows("delta/day=2/")) == (30, 30, 15)
    assert all("an Iceberg table" in rows(url) for url in ("iceberg/", "iceberg/data/"))
