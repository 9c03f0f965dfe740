import json
import re
from datetime import timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import driftkeel
from driftkeel.cli.main import main
from driftkeel.errors import ConfigError
from tests.support.files.logs import write_config, write_csv, write_held_out
from tests.support.project.docs import ROOT, blocks
from tests.support.running.command import driftkeel as command
from tests.support.services.browser import page_text
from tests.support.simulated.summaries import DAY, NOW, calibrated

ROWS = 6000
BERLIN = ZoneInfo("Europe/Berlin")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Twenty days, of which the last five have shifted."""
    folder, random = tmp_path_factory.mktemp("log"), np.random.default_rng(1)
    write_held_out(folder)
    scores, labels = np.hstack([calibrated(random, 4500), calibrated(random, 1500, 1.5)])
    times = NOW - 20 * DAY / ROWS * np.arange(ROWS)[::-1]
    write_csv(folder / "predictions.csv", id=2**62 + np.arange(ROWS), time=times, score=scores, label=labels)
    write_config(folder)
    return folder


@pytest.fixture(scope="module")
def log(folder):
    return pd.read_csv(folder / "predictions.csv", parse_dates=["time"])


def config(folder, log, **keys):
    return {"models": {"m": {"baseline": {"file": folder / "baseline.csv"}, "predictions": {"frame": log}, **keys}}}


def figures(report):
    (verdict,) = report
    return verdict.psi.samples, verdict.psi.score, verdict.psi.onset, round(verdict.outcome.ratio, 9), verdict.notes


def zoned(log):
    return log.assign(time=log.time.dt.tz_convert("Asia/Kolkata").dt.as_unit("ns"))


TIMES = {
    "zoned": zoned,
    "seconds": lambda log: log.assign(time=log.time.dt.as_unit("s")),
    "local": lambda log: log.assign(time=log.time.dt.tz_convert("Asia/Tokyo").dt.tz_localize(None)),
    "periods": lambda log: log.assign(time=log.time.dt.tz_convert("Asia/Tokyo").dt.tz_localize(None).dt.to_period("s")),
    "mixed zones": lambda log: log.assign(time=[t.tz_convert(BERLIN) if t.minute % 2 else t for t in log.time]),
    "categorical": lambda log: zoned(log).astype({"time": "category"}),
    "index": lambda log: zoned(log).set_index("time"),
    "unnamed index": lambda log: zoned(log).set_index("time").rename_axis(None),
    "index and column": lambda log: log.set_index("time", drop=False),
    "two levels": lambda log: zoned(log).set_index(["id", "time"]),
    "polars": lambda log: pl.from_pandas(zoned(log)),
    "arrow": lambda log: pa.Table.from_pandas(zoned(log).set_index("time").rename_axis(None)),
}


@pytest.mark.parametrize("convert", TIMES.values(), ids=TIMES)
def test_a_frame_gives_the_verdict_of_its_file_however_it_holds_times(folder, log, convert):
    report = driftkeel.check(config(folder, convert(log), timezone=ZoneInfo("Asia/Tokyo")), at=log.time.max())
    assert figures(report) == figures(driftkeel.check(folder / "driftkeel.yml", NOW))


def test_frames_of_three_libraries_join_on_long_ids(folder, log):
    model = {
        "baseline": pa.Table.from_pandas(pd.read_csv(folder / "baseline.csv")),
        "predictions": {"frame": log.drop(columns="label")},
        "outcomes": {"frame": pl.from_pandas(log).lazy().select("id", y="label").reverse(), "columns": {"label": "y"}},
        "window": timedelta(days=7),
    }
    assert figures(driftkeel.check({"models": {"m": model}}, NOW)) == figures(
        driftkeel.check(folder / "driftkeel.yml", NOW)
    )


def test_models_share_a_default_frame_and_one_names_its_own(folder, log, monkeypatch):
    monkeypatch.chdir(folder)
    shared = log.assign(name=np.where(log.index % 4, "a", "b"))
    defaults = {"baseline": {"file": "baseline.csv"}, "predictions": {"frame": shared, "columns": {"model": "name"}}}
    models = {
        "a": {},
        "b": None,
        "c": {"predictions": {"frame": log[-50:].assign(name="c")}},
        "d": {"predictions": log},
    }
    a, b, c, d = driftkeel.check({"defaults": defaults, "models": models}, NOW)
    assert (a.psi.samples, b.psi.samples, c.psi.samples) == (1575, 525, 50)
    assert d.psi.detail.startswith("the predictions frame has no column name")


def test_models_are_discovered_in_a_frame_and_learn_from_it(log):
    shared = pl.from_pandas(log.assign(model=np.where(log.index % 2, "a", "b")))
    defaults = {"predictions": {"frame": shared}, "baseline": {"learn": "7d"}, "columns": {"model": "model"}}
    config = {"discover": True, "defaults": defaults}
    assert [(verdict.model, verdict.psi.state) for verdict in driftkeel.check(config, NOW)] == [
        ("a", "drift"),
        ("b", "drift"),
    ]
    assert [track.model for track in driftkeel.backtest(config, end=NOW, step="6d")] == ["a", "b"]


def test_a_path_leads_into_cells_that_hold_arrays_and_dicts(folder, log):
    nested = log.drop(columns="score").assign(out=[{"p": np.array([1 - p, p])} for p in log.score])
    expected = figures(driftkeel.check(folder / "driftkeel.yml", NOW))
    for frame in (nested, pa.Table.from_pandas(nested), pl.from_arrow(pa.Table.from_pandas(nested))):
        assert figures(driftkeel.check(config(folder, frame, columns={"score": "out.p[1]"}), NOW)) == expected


@pytest.mark.parametrize(
    ("source", "message"),
    [({"frame": [1]}, "models.m.predictions.frame: expected a pandas"), ({"frame": 1, "file": "a"}, "either")],
)
def test_a_wrong_source_is_named(folder, source, message):
    with pytest.raises(ConfigError, match=message):
        driftkeel.check(config(folder, None, predictions=source))


def test_a_backtest_is_that_of_the_command(folder, log):
    result = driftkeel.backtest(config(folder, log), step=timedelta(days=2))
    printed = command("backtest", "-c", folder / "driftkeel.yml", "--step", "2d", "--format", "json").stdout
    assert json.loads(json.dumps(result.to_dict())) == json.loads(printed)
    assert result.events[0].kind == "page"
    assert repr(result).startswith(f"m {result[0].version}: ")
    with pytest.raises(ConfigError, match=r"step: .* try 2d"):
        driftkeel.backtest(config(folder, log), step="2 days")


def test_results_draw_themselves_with_users_text_as_text(folder, log, tmp_path):
    name = "<img src=x>"
    before, now = (pd.DataFrame({"class": [name] * rows + ["b"] * (900 - rows)}) for rows in (450, 720))
    models = {"models": {"<b>m": config(folder, log)["models"]["m"]}}
    results = driftkeel.compare(before, now), driftkeel.check(models, NOW), driftkeel.backtest(models, step="4d")
    cells = [result._repr_html_() for result in results]
    (tmp_path / "notebook.html").write_text("".join(cells))
    text = page_text((tmp_path / "notebook.html").as_uri(), tmp_path)
    assert f"{name} went from 50% to 80%" in text
    assert text.count("<b>m") == 2
    for cell in cells:
        assert ("<svg" in cell, "<body" in cell) == (True, False)
        rules = cell.partition("*/")[2].partition("</style>")[0]
        selectors = re.findall(r"([^{}]+)\{[^{}]*\}", rules)
        assert {part.split()[0] for selector in selectors for part in selector.split(",")} == {"div.driftkeel"}


def test_the_manuals_examples_run(folder, log):
    extra = {"p_churn": log.score, "churned": log.label, "tenure": 3, "plan": "pro"}
    log = log[["time"]].assign(**extra)
    names = {"holdout": log[:3000], "last_week": log[-2100:], "log": log}
    for example in blocks(ROOT / "docs/python.md", "python"):
        exec(example, names)
    assert names["verdict"].psi.state == "drift"
    assert names["report"].exit_code == 1
    assert names["history"].events


@pytest.mark.parametrize("form", [pd.Timestamp, pd.Timestamp.to_pydatetime, pd.Timestamp.to_datetime64, pa.scalar])
def test_a_time_without_a_zone_is_in_that_of_the_models(folder, form):
    file, naive = {"file": folder / "predictions.csv"}, form(pd.Timestamp(NOW, unit="s"))
    model = {"baseline": file, "predictions": file}
    berlin = model | {"timezone": "Europe/Berlin"}
    assert driftkeel.check({"models": {"m": model}}, at=naive).at == NOW
    assert driftkeel.check({"models": {"m": berlin}}, at=naive).at == NOW - 3600
    mixed = {"models": {"m": model, "n": berlin}}
    assert driftkeel.check(mixed, at=pd.Timestamp(NOW, unit="s", tz="UTC").astimezone(BERLIN)).at == NOW
    with pytest.raises(ConfigError, match="has no zone, and the models are in Europe/Berlin and UTC"):
        driftkeel.backtest(mixed, end=naive)


def test_the_command_reads_a_time_in_the_zone_of_the_chosen_model(folder, tmp_path, capsys):
    model = {key: {"file": str(folder / "predictions.csv")} for key in ("baseline", "predictions")}
    (config := tmp_path / "driftkeel.yml").write_text(
        json.dumps({"models": {"m": model, "n": model | {"timezone": "Asia/Tokyo"}}})
    )
    main(["check", "-c", str(config), "--model", "n", "--at", "2026-10-28", "--format", "json"])
    assert json.loads(capsys.readouterr().out)["at"] == "2026-10-27T15:00:00Z"
