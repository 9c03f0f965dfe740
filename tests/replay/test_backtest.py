import json

import numpy as np
import pytest

import driftkeel as library
from driftkeel.config.loading import load_config
from driftkeel.replay.backtest import schedule
from driftkeel.times import iso_time
from tests.support.files.logs import write_config, write_csv, write_held_out
from tests.support.running.command import driftkeel
from tests.support.services.browser import page_text
from tests.support.simulated.summaries import DAY, NOW, calibrated
from tests.support.simulated.traffic import SPAM, Traffic, at, configure, write_parquet

TIMES = np.linspace(NOW - 60 * DAY, NOW, 24_001)[1:]
BAD_DAYS = (TIMES > NOW - 40 * DAY) & (TIMES <= NOW - 30 * DAY)


def log(folder, model=None, label_lag=0, broken=False, name="m"):
    """Sixty days, of which ten in the middle have reversed labels, or else no scores."""
    write_held_out(folder)
    scores, labels = calibrated(np.random.default_rng(1), TIMES.size)
    labels, scores = np.where(BAD_DAYS & (not broken), 1 - labels, labels), np.where(BAD_DAYS & broken, np.nan, scores)
    ids = np.arange(TIMES.size)
    write_csv(folder / "predictions.csv", time=TIMES, id=ids, score=scores)
    write_csv(folder / "labels.csv", id=ids, label=labels, label_time=[iso_time(at + label_lag) for at in TIMES])
    return write_config(folder, {name: {"outcomes": {"file": "labels.csv"}, **(model or {})}})


def backtest(folder, *words):
    (track,) = json.loads(driftkeel("backtest", "--format", "json", *words, cwd=folder).stdout)["models"]
    return track


def test_one_incident_gives_one_page_and_one_retrain_on_rows_from_after_the_change(tmp_path):
    log(tmp_path)
    page, retrain, resolved = backtest(tmp_path)["events"]
    assert (page["kind"], page["at"], page["signals"]) == ("page", iso_time(NOW - 39 * DAY), ["outcome"])
    assert "lost ranking skill" in page["explanation"]
    assert "ranks backwards" in page["explanation"]
    assert iso_time(NOW - 40 * DAY) <= retrain["train_window"]["start"] < iso_time(NOW - 39.8 * DAY)
    assert resolved["kind"] == "resolved"


def test_each_step_knows_only_the_labels_of_its_time_as_check_does(tmp_path):
    config = log(tmp_path, label_lag=3 * DAY)
    track = backtest(tmp_path)
    assert track["events"][0]["at"] == iso_time(NOW - 36 * DAY)
    for step in track["steps"][::9]:
        (verdict,) = library.check(config, step["at"])
        assert (step["psi"]["score"], step["outcome"]["ratio"]) == pytest.approx(
            (verdict.psi.score, verdict.outcome.ratio)
        )


def test_broken_input_pages_and_starts_no_retrain(tmp_path):
    log(tmp_path, broken=True)
    track = backtest(tmp_path)
    assert (track["pages"], track["retrains"]) == (1, 0)
    assert "broken input" in track["events"][2]["explanation"]


def test_the_report_stands_alone_and_shows_names_as_text(tmp_path):
    log(tmp_path, name="<b>m</b>")
    result = driftkeel("backtest", "--html", "report.html", "--json", "report.json", cwd=tmp_path)
    assert "1 page, 0 warnings and 1 retrain in 53 steps" in result.stdout
    assert json.loads((tmp_path / "report.json").read_text())["models"][0]["pages"] == 1
    html = (tmp_path / "report.html").read_text()
    assert (html.count("<svg"), "http:" in html, "https:" in html) == (6, False, False)
    assert "<b>m</b>" in page_text((tmp_path / "report.html").as_uri(), tmp_path)


def test_a_replay_that_saw_nothing_does_not_pass_for_a_quiet_one(tmp_path):
    log(tmp_path)
    result = driftkeel("backtest", "--from", "2020-01-01", "--to", "2020-01-05", cwd=tmp_path)
    assert result.returncode == 3
    assert "psi could not be judged at 5 steps" in result.stdout


@pytest.mark.parametrize("first", [NOW - 30 * DAY, NOW + 60])
def test_no_step_lies_in_the_future(tmp_path, first):
    now = NOW + 3600
    write_csv(tmp_path / "predictions.csv", time=[first, now], score=[0.1, 0.2])
    assert schedule(load_config(write_config(tmp_path)), None, None, None, now).times[-1] == now


def test_a_model_whose_file_is_missing_is_reported_and_the_others_are_replayed(tmp_path):
    log(tmp_path)
    write_config(tmp_path, {"m": {"outcomes": {"file": "labels.csv"}}, "gone": {"predictions": {"file": "gone.csv"}}})
    result = driftkeel("backtest", "--format", "json", cwd=tmp_path)
    tracks = {track["model"]: track for track in json.loads(result.stdout)["models"]}
    warning = tracks["gone"]["events"][0]
    assert (tracks["m"]["pages"], warning["alerts"], result.returncode) == (1, ["ModelMonitorBlind"], 3)
    assert "gone.csv" in warning["explanation"]


@pytest.mark.parametrize("outcomes", [None, {"delay": "2d"}])
def test_the_end_of_the_log_is_no_stop(tmp_path, outcomes):
    log = Traffic.of(16)
    config = configure(tmp_path, log.where(log.times < at(15, 11)), **{"outcomes": outcomes} if outcomes else {})
    (track,) = json.loads(driftkeel("backtest", "-c", config, "--format", "json").stdout)["models"]
    assert [event for event in track["events"] if "psi" in event["signals"]] == []


def fleet(folder, logs, **settings):
    configure(folder, Traffic.of(1))
    for name, one in logs.items():
        write_parquet(folder / f"{name}.parquet", one.columns())
    own = {name: {"predictions": {"file": f"{name}.parquet"}} | settings.get(name, {}) for name in logs}
    return write_config(folder, {name: one | {"baseline": {"file": "baseline.parquet"}} for name, one in own.items()})


@pytest.mark.parametrize(("start", "first_step"), [(None, at(19)), (at(8), at(12))])
def test_a_model_is_not_judged_before_its_own_log_begins(tmp_path, start, first_step):
    config = fleet(tmp_path, {"young": Traffic.of(22, 60, first_day=12), "old": Traffic.of(22, 60)})
    young, old = library.backtest(config, start).tracks
    assert (young.model, young.events, old.events) == ("young", [], [])
    assert first_step <= young.verdicts[0].at <= first_step + DAY


def test_one_models_slow_labels_stop_no_other_and_a_real_stop_is_still_told(tmp_path):
    logs = {"slow": Traffic.of(16, 60), "quick": Traffic.of(16, 60), "dead": Traffic.of(12, 60)}
    slow, quick, dead = library.backtest(fleet(tmp_path, logs, slow={"outcomes": {"delay": "9d"}})).tracks
    assert (quick.events, [one.alerts for one in dead.events]) == ([], [("ModelPredictionsStopped",)])
    assert (slow.verdicts[-1].at, quick.verdicts[-1].at) == (at(25), at(16))


def test_stopped_predictions_mute_stalled_labels_as_in_alertmanager(tmp_path):
    config, labels = log(tmp_path), tmp_path / "labels.csv"
    labels.write_text("".join(labels.read_text().splitlines(keepends=True)[:-1200]))
    (track,) = library.backtest(config, NOW + DAY, NOW + 3 * DAY).tracks
    assert any(verdict.outcome.feed_stalled for verdict in track.verdicts)
    assert [event.alerts for event in track.events] == [("ModelPredictionsStopped",)]


@pytest.mark.parametrize("days", [[-9000], [-365, -30], [-9000] * 120, [25], [-400, 4000]])
def test_a_few_misdated_rows_do_not_stretch_the_replay(tmp_path, days):
    log = Traffic.of(21, 80)
    clean, odd = (
        schedule(load_config(configure(tmp_path, one)), None, None, None, at(22))
        for one in (log, log + Traffic.batches(days, rows=1))
    )
    assert odd == clean


def test_a_batch_long_before_the_next_is_replayed(tmp_path):
    config = load_config(configure(tmp_path, Traffic.batches([0, 90, 120], rows=50)))
    assert schedule(config, None, None, None, at(130)).times[0] == at(7, 3)


def test_a_psi_that_keeps_crossing_its_threshold_gives_one_page_and_one_retrain(tmp_path):
    def with_spam(weekly_shares):
        shares = np.repeat(weekly_shares, 7 * 24 * 200)
        is_spam = np.diff(np.floor(shares.cumsum()), prepend=0) > 0
        return Traffic(at(0) + 18.0 * np.arange(1, shares.size + 1), np.where(is_spam, SPAM, 0))

    config = configure(tmp_path, with_spam([0.24, 0.275, 0.262, 0.275, 0.262, 0.275, 0.24]), with_spam([0.1]))
    (track,) = library.backtest(config, at(7), at(49), "1d").tracks
    weekly = track.verdicts[::7]
    assert [one.psi.state for one in weekly] == ["watch", "drift", "watch", "drift", "watch", "drift", "watch"]
    assert [event.kind for event in track.events] == ["page", "retrain", "resolved"]
    assert track.events[-1].at > at(42)
    assert ["lasts until PSI is down to 0.18" in one.explain(("psi",)) for one in weekly[:3]] == [False, False, True]
