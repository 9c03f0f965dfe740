import json

import numpy as np
import pytest

import driftkeel as library
from driftkeel.cli.main import main
from driftkeel.config.loading import load_config
from tests.support.files.logs import write_config, write_csv, write_held_out
from tests.support.running.command import driftkeel
from tests.support.simulated.summaries import NOW, calibrated, spread_over


def test_the_saved_file_gives_the_same_verdict_as_the_rows(tmp_path):
    regions = np.tile(["EU", "US"], 1500)
    write_held_out(tmp_path, region=regions)
    scores, labels = calibrated(np.random.default_rng(1), 3000, 1)
    write_csv(tmp_path / "predictions.csv", time=spread_over(3000), score=scores, label=labels, region=regions)
    explained = {"features": ["region"], "segments": ["region"]}
    config = write_config(tmp_path, {"rows": explained, "saved": explained | {"baseline": {"file": "b.json"}}})
    assert driftkeel("baseline", "baseline.csv", "-o", "b.json", "--model", "rows", cwd=tmp_path).returncode == 0
    rows, saved = library.check(config, NOW)
    assert (saved.version, saved.explanation, saved.notes) == (rows.version, rows.explanation, ())


def test_it_takes_column_names_and_suggests_histogram_buckets(tmp_path):
    scores, labels = calibrated(np.random.default_rng(1), 3000, -3)
    write_csv(tmp_path / "rows.csv", p=scores, churned=labels)
    words = "baseline rows.csv -o b.json --score p --label churned --version 1.10 --effective-from 2026-10-28"
    result = driftkeel(*words.split(), cwd=tmp_path)
    saved = library.Baseline.load(tmp_path / "b.json")
    assert (saved.version, saved.effective_from, saved.outcomes.losses.rows) == ("1.10", NOW, 3000)
    buckets = json.loads(result.stdout.rpartition(": ")[2])
    assert np.bincount(np.searchsorted(buckets, scores)) == pytest.approx([300] * 10, rel=0.1)


@pytest.mark.parametrize(("words", "message"), [("-o baseline.csv", "must end in .json"), ("-o b.json --score p", "p")])
def test_a_mistake_writes_nothing(tmp_path, words, message):
    write_held_out(tmp_path)
    before = (tmp_path / "baseline.csv").read_bytes()
    result = driftkeel("baseline", "baseline.csv", *words.split(), cwd=tmp_path)
    assert (result.returncode, message in result.stderr) == (2, True)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_a_models_rows_are_read_as_the_exporter_reads_them(tmp_path):
    scores, labels = calibrated(np.random.default_rng(1), 3000)
    write_csv(tmp_path / "rows.csv", p=scores, label=np.where(labels, "1", ""))
    model = {"baseline": {"file": "rows.csv", "columns": {"score": "p"}}, "outcomes": {"file": "o.csv", "absent": 0}}
    write_config(tmp_path, {"m": model})
    driftkeel("baseline", "rows.csv", "-o", "b.json", "--model", "m", cwd=tmp_path)
    assert library.Baseline.load(tmp_path / "b.json").outcomes.losses.rows == 3000
    alone = driftkeel("baseline", "rows.csv", "-o", "c.json", "--score", "p", cwd=tmp_path)
    assert (alone.returncode, "outcomes.absent" in alone.stderr) == (2, True)


@pytest.mark.parametrize(("time", "hours"), [("2026-10-28", -9), ("2026-10-28T00:00Z", 0)])
def test_a_baselines_time_without_a_zone_is_in_the_models(tmp_path, monkeypatch, time, hours):
    monkeypatch.chdir(tmp_path)
    write_held_out(tmp_path)
    baselines = [{"file": "baseline.csv", "effective_from": time}, {"from": time, "to": "2026-10-29"}]
    config = write_config(tmp_path, {"m": {"timezone": "Asia/Tokyo", "baseline": baselines}})
    dated, period = load_config(config).models["m"].baseline
    assert main(["baseline", "baseline.csv", "-o", "b.json", "--model", "m", "--effective-from", time]) == 0
    assert dated.effective_from == library.Baseline.load("b.json").effective_from == NOW + hours * 3600
    assert period.period == (NOW + hours * 3600, NOW + 15 * 3600)


def test_the_rows_are_never_overwritten(tmp_path):
    rows = '{"score": 0.1}\n{"score": 0.2}\n'
    (tmp_path / "rows.json").write_text(rows)
    assert driftkeel("baseline", "rows.json", "-o", "./rows.json", cwd=tmp_path).returncode == 2
    assert (tmp_path / "rows.json").read_text() == rows
