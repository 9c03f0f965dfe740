"""Each figure names the rows that it is of, and the news comes first."""

import re
from dataclasses import replace

import numpy as np
import pytest

import driftkeel
from driftkeel.cli.main import main
from driftkeel.insight.metrics import FEATURE_MOVED, FEATURE_PSI, FEATURE_SINCE_ONSET, insight_entries
from driftkeel.verdict.as_html import VerdictView
from driftkeel.wording import moment
from tests.support.files.incidents import scored
from tests.support.files.logs import write_config, write_csv
from tests.support.simulated.traffic import CLASSES, DAY, HOUR, Traffic, at, configure, hour_of, verdict, write_parquet

NOW = at(16, 15)


def shifted(folder, onset, end=NOW, features=("feature_0", "feature_5", "hour")):
    """Its scores and `feature_0` change at the onset. `hour` never changes, but no few hours are like a whole day."""
    times = np.arange(at(0), end, 45.0) + 1
    write_parquet(folder / "log.parquet", scored(times, times > onset) | {"hour": hour_of(times)})
    write_parquet(folder / "held.parquet", scored(times[:5760], seed=2) | {"hour": hour_of(times[:5760])})
    model = {"baseline": {"file": "held.parquet"}, "predictions": {"file": "log.parquet"}}
    return verdict(write_config(folder, {"m": model | {"features": list(features)}}), NOW)


def test_a_sudden_shift_names_the_features_that_moved_since_it_began(tmp_path):
    found = shifted(tmp_path, NOW - 4 * HOUR)
    said = re.findall(
        r"Features that moved: feature_0 \(PSI [\d.]+, mean ([\d.]+) to ([\d.]+)\), (.*?UTC)", found.explanation
    )
    ((before, now, span),) = said
    assert (round(float(before)), round(float(now)), span) == (10, 13, "since Wed 19 Feb 11:00 UTC")
    assert f"Features {span}, against the baseline" in found._repr_html_()
    gauges = {(metric, *labels): value for metric, value, *labels in insight_entries(found.insight)}
    assert (gauges[FEATURE_PSI, "feature_0"] < 0.05, gauges[FEATURE_SINCE_ONSET, "feature_0"] > 1.5) == (True, True)
    assert (gauges[FEATURE_MOVED, "feature_0"], gauges[FEATURE_MOVED, "hour"]) == (1, None)


def test_a_sudden_shift_leads_with_what_to_do(tmp_path):
    assert VerdictView(shifted(tmp_path, NOW - 4 * HOUR, features=())).lead.startswith("Look at what was deployed")


@pytest.mark.parametrize(("days", "span"), [(9, "in the last 7 days"), (6.875, "since Wed 12 Feb 18:00 UTC")])
def test_a_lasting_change_has_one_onset_and_its_figures_their_own_span(tmp_path, days, span):
    view = VerdictView(found := shifted(tmp_path, onset := NOW - days * DAY, features=()))
    said = re.findall(r"shifted (?:suddenly )?since (.*?): ", found.explanation)
    assert (said, view.cells["shift"].span, view.shares.title) == ([moment(onset, NOW)] * 2, span, f"Scores {span}")
    assert ("usual since then" in view.lead) == (days < 7)
    assert found.train_window.start == max(onset, found.psi.window.start) + HOUR


def test_inverted_labels_lead_with_what_to_do_and_are_set_beside_the_baseline(tmp_path):
    times = np.arange(at(0), NOW, 120.0)
    rows, held = scored(times), scored(times[:8000], seed=2)
    labels = np.where(times > NOW - 2 * DAY, 1 - rows["label"], rows["label"])
    write_parquet(tmp_path / "log.parquet", rows | {"label": labels})
    write_parquet(tmp_path / "held.parquet", held)
    model = {"baseline": {"file": "held.parquet"}, "predictions": {"file": "log.parquet"}}
    view = VerdictView(verdict(write_config(tmp_path, {"m": model}), NOW))
    assert (view.lead.startswith("Check that the labels"), view.verdict.retrain_signals) == (True, ("outcome",))
    before, flagged = view.qualities["baseline"], held["score"] > 0.5
    expected = held["label"][flagged].mean(), flagged[held["label"] == 1].mean()
    assert (before.precision, before.recall) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(("hours", "end"), [(48, "Mon 17 Feb 15:00 UTC"), (8, "Wed 19 Feb 07:00 UTC")])
def test_a_stop_comes_before_a_drift_whose_figures_say_where_they_end(tmp_path, hours, end):
    view = VerdictView(shifted(tmp_path, NOW - 4 * DAY, end=NOW - hours * HOUR))
    assert (view.status, view.verdict.drifting) == ("stopped", ("shift",))
    assert view.lead.startswith(f"Predictions stopped by {end}")
    assert view.verdict.explanation.startswith(view.lead)
    span = f"from Sat 15 Feb 15:00 UTC to {end}"
    assert (view.cells["shift"].span, view.shares.title) == (span, f"Scores {span}")
    assert (f"from then to {end}" in view.sentences[2], f"), {span}." in view.verdict.explanation) == (True, True)


@pytest.mark.parametrize("hours", [3, 15, 88])
def test_a_batch_is_not_stretched_to_the_present(tmp_path, hours):
    config = configure(tmp_path, Traffic.batches(range(0, 71, 5), hour=2))
    view = VerdictView(verdict(config, at(70, 2 + hours)))
    assert view.cells["shift"].span == "in the hour up to Mon 14 Apr 02:00 UTC"
    weekly = verdict(configure(tmp_path, Traffic.batches(range(0, 71, 7), hour=2)), at(70, 2 + hours))
    assert weekly.psi.span(weekly.at) == view.cells["shift"].span


def test_check_gives_the_higher_limit_of_a_few_rows(tmp_path, capfd):
    config, now = configure(tmp_path, Traffic.of(21, per_hour=70)), at(20, 20.4)
    main(["check", "-c", str(config), "--at", str(int(now))])
    shift = verdict(config, now).shift
    assert f"{shift.recent_psi:.3f} (limit {shift.threshold:.2f})" in capfd.readouterr().out


def test_labels_that_have_only_dates_are_given_no_time(tmp_path):
    rows = scored(np.arange(at(0), NOW, 300.0))
    ids, is_labeled = np.arange(rows["time"].size), rows["time"] < at(6)
    write_csv(tmp_path / "baseline.csv", score=rows["score"], label=rows["label"])
    write_csv(tmp_path / "predictions.csv", id=ids, time=rows["time"], score=rows["score"])
    days = rows["time"].astype("datetime64[s]").astype("datetime64[D]").astype(str)
    write_csv(tmp_path / "labels.csv", id=ids[is_labeled], label=rows["label"][is_labeled], label_time=days[is_labeled])
    model = {"outcomes": {"file": "labels.csv"}, "timezone": "Europe/Berlin"}
    (found,) = driftkeel.check(write_config(tmp_path, {"m": model}), NOW)
    assert "the label feed looks stalled since Sat 8 Feb." in found.explanation


@pytest.mark.parametrize("now", [at(16, 15), at(19, 15)], ids=["a Wednesday", "a Saturday"])
@pytest.mark.parametrize("hours", [4, 30])
def test_features_that_follow_the_calendar_are_not_blamed(tmp_path, now, hours):
    times = np.arange(at(0), now, 45.0) + 1
    weekday = (times - at(0)) // DAY % 7
    calendar = {"weekday": np.array(list("abcdefg"))[weekday.astype(int)], "weekend": 1.0 * (weekday > 4)}
    write_parquet(tmp_path / "log.parquet", scored(times, times > now - hours * HOUR) | calendar)
    held_out = scored(times, seed=2) | calendar
    write_parquet(tmp_path / "held.parquet", {name: column[at(7) > times] for name, column in held_out.items()})
    model = {"baseline": {"file": "held.parquet"}, "predictions": {"file": "log.parquet"}}
    found = verdict(write_config(tmp_path, {"m": model | {"features": ["feature_0", *calendar]}}), now)
    assert [one.name for one in found.insight.since_onset.features if one.moved] == ["feature_0"]


def test_a_class_that_has_fallen_is_named_and_not_one_that_took_its_share(tmp_path):
    log = Traffic.of(17)
    falls = log.between(NOW - 5 * HOUR) & (log.answers == 0) & log.some(0.85)
    answers = np.where(falls, np.resize(log.answers[log.answers > 0], falls.size), log.answers)
    assert (
        f"Class {CLASSES[0]} went from" in verdict(configure(tmp_path, replace(log, answers=answers)), NOW).explanation
    )
