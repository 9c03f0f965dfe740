"""Each guide's own commands and configs, on files like those that it shows. tests/chain runs the one for Prometheus."""

import contextlib
import json
import re
import time

import numpy as np
import pandas as pd
import pytest
import requests
import yaml

from driftkeel import Baseline
from driftkeel.times import iso_time
from driftkeel.training.saved_model import load_model
from tests.support.files.churn import customers, write_churn
from tests.support.project.docs import GUIDES, ROOT, blocks, commands
from tests.support.running.command import DRIFTKEEL, Exposition, driftkeel
from tests.support.services.servers import free_port, running, wait_for

DAY = 86400


def write_as_shown(example, rows, path):
    """With just the columns of the guide's example."""
    path.parent.mkdir(exist_ok=True)
    rows[example.splitlines()[0].split(",")].to_csv(path, index=False)


@contextlib.contextmanager
def serving(words, folder, address=None):
    """Yield a function that scrapes it."""
    address = address or f"127.0.0.1:{free_port()}"
    command, log = [*DRIFTKEEL, *words, "--listen", address], folder / f"{words[0]}.log"
    with running(command, log, f"http://{address}/-/healthy", cwd=folder) as process:
        yield lambda: Exposition(requests.get(f"http://{address}/metrics", timeout=30).text)
    assert process.returncode == 0


def without_figures(text):
    return re.sub(r"\d[\d.,]*\d", "N", " ".join(text.split()))


def test_an_online_model_with_a_log(tmp_path):
    page = GUIDES / "online-log.md"
    (example,), (init, check, backtest, serve) = blocks(page, "csv"), commands(page)
    ages = 144 * np.arange(6000)[::-1]
    times = list(map(iso_time, time.time() - ages))

    def write_log(sign):
        rows = customers(ages.size, sign).astype({"label": int}).assign(time=times)
        write_as_shown(example, rows, tmp_path / "logs/may.csv")

    write_as_shown(
        example.removeprefix("time,"), customers(4000, 1, 1).astype({"label": int}), tmp_path / "holdout.csv"
    )
    write_log(1)
    assert driftkeel(*init, cwd=tmp_path).returncode == 0
    assert yaml.safe_load((tmp_path / "driftkeel.yml").read_text()) == yaml.safe_load(blocks(page, "yaml")[0])
    healthy, quoted = driftkeel(*check, cwd=tmp_path), " ".join(re.findall("^> (.*)", page.read_text(), re.MULTILINE))
    assert (healthy.returncode, without_figures(quoted) in without_figures(healthy.stdout)) == (0, True)

    write_log(np.where(ages < 2 * DAY, -1, 1))
    assert "1 page, 0 warnings and 1 retrain" in driftkeel(*backtest, cwd=tmp_path).stdout
    assert "got worse" in (tmp_path / "report.html").read_text()
    with serving(serve, tmp_path) as scrape:
        wait_for(lambda: scrape().state("outcome", model="churn") == "drift")


def test_the_readmes_commands_for_a_log(tmp_path):
    rows = customers(4000, 1).assign(time=list(map(iso_time, time.time() - 300 * np.arange(4000)[::-1])))
    rows.to_csv(tmp_path / "predictions.csv", index=False)
    init, check, backtest, serve = commands(ROOT / "README.md")[1:]
    assert [driftkeel(*words, cwd=tmp_path).returncode for words in (init, check, backtest)] == [0, 0, 0]
    with serving(serve, tmp_path) as scrape:
        wait_for(lambda: scrape().state("psi") == "stable")


@pytest.fixture
def batches(tmp_path):
    """Writes twelve weekly batches, of which the last is so many days old, and the cancellations up to some age."""
    page, now = GUIDES / "batch.md", time.time()
    scores, cancellations, held_out = blocks(page, "csv")
    (tmp_path / "driftkeel.yml").write_text(blocks(page, "yaml")[0])

    def named(rows):
        return rows.assign(p_churn=rows.score, churned=rows.label.astype(int))

    def write(age=1.0, sign=1, export_age=0.0):
        write_as_shown(held_out, named(customers(4000, 1, seed=99)), tmp_path / "holdout.csv")
        left = []
        for week in range(12):
            rows, scored_at = named(customers(1000, sign, seed=week)), now - (age + 7 * week) * DAY
            rows = rows.assign(customer_id=1000 * week + rows.index, scored_at=iso_time(scored_at))
            write_as_shown(scores, rows, tmp_path / f"scores/{week}.csv")
            left.append(rows.assign(at=scored_at + np.linspace(0.01, 29.9, 1000) * DAY)[rows.label])
        known = pd.concat(left).query(f"at < {now - export_age * DAY}")
        write_as_shown(
            cancellations, known.assign(cancelled_at=known["at"].map(iso_time)), tmp_path / "cancellations.csv"
        )

    return write, *commands(page)


@pytest.mark.parametrize(
    ("story", "code", "psi", "outcome"),
    [({}, 0, "stable", "stable"), ({"sign": -1}, 1, "stable", "drift"), ({"age": 10}, 3, "insufficient", "stable")],
    ids=["healthy", "wrong", "overdue"],
)
def test_a_batch_model_with_late_labels(tmp_path, batches, story, code, psi, outcome):
    write, check, _ = batches
    write(**story)
    result = driftkeel(*check, "--format", "json", cwd=tmp_path)
    (verdict,) = json.loads(result.stdout)["models"]
    assert (result.returncode, verdict["psi"]["state"], verdict["outcome"]["state"]) == (code, psi, outcome)
    assert verdict["outcome"]["samples"] == 1000


def test_a_batch_models_export_that_stops_is_told(tmp_path, batches):
    write, _, serve = batches
    write(export_age=10)
    with serving(serve, tmp_path) as scrape:
        wait_for(lambda: scrape().value("driftkeel_label_feed_stalled") == 1)
        assert scrape().state("outcome") != "drift"


def test_closing_the_loop(tmp_path, monkeypatch):
    page, (exporter, trainer) = GUIDES / "retraining.md", (f"127.0.0.1:{free_port()}" for _ in range(2))
    serve, train, listing, dry_run = commands(page)
    write_churn(tmp_path)
    (tmp_path / "driftkeel.yml").write_text(blocks(page, "yaml")[0].replace("127.0.0.1:9795", trainer))
    with serving(serve, tmp_path, exporter) as scrape:
        wait_for(lambda: scrape().state("outcome") == "drift")
        assert f"POST http://{trainer}" in driftkeel(*dry_run, cwd=tmp_path).stdout
        with serving([*train, "--exporter", f"http://{exporter}"], tmp_path, trainer):
            model = wait_for(lambda: load_model(tmp_path / "models", "churn"))
            wait_for(lambda: scrape().find("driftkeel_model_info", version=model.version))
            wait_for(lambda: driftkeel(*listing, cwd=tmp_path).stdout.count("promoted") == 1)
    monkeypatch.chdir(tmp_path)
    exec(blocks(page, "python")[0], names := {})
    # Low usage used to foretell a cancellation, and now does the opposite.
    assert names["scores"][0] < 0.2 < names["scores"][1]


def test_a_notebook_prints_what_its_comments_say(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    source = "\n".join(blocks(GUIDES / "notebook.md", "python"))
    exec(source, {})
    assert capsys.readouterr().out.splitlines() == re.findall("^print.*# (.*)", source, re.MULTILINE)
    assert Baseline.load("churn.json").version == "v1"
