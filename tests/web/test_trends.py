"""The status page's charts hold the figures that the verdicts had."""

import re

import numpy as np
import pytest

import driftkeel
from driftkeel.baselines.history import BaselineHistory
from driftkeel.charts import Line, line_chart
from driftkeel.web.status.trends import trend_charts, trends
from tests.support.files.incidents import NOW, scored, troubled_models
from tests.support.files.logs import write_config
from tests.support.running.owner import Owner
from tests.support.services.exporter import Site
from tests.support.simulated.traffic import DAY, HOUR, VERSIONS, Traffic, at, configure, verdict, write_parquet


def drawn(config, model, now):
    """By the name of the last line: its times, its values and those of the line under it. As after a restart."""
    owner = Owner(config, now)
    owner.settle()
    owner.close()
    snapshot = owner.exporter.snapshot
    found = trends(snapshot.verdicts[model][0], snapshot.config.models[model])
    return {one.lines[-1].name: (one.times, *(np.array(x.values, float) for x in one.lines[::-1])) for one in found}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("troubled")
    own = troubled_models(folder)
    return lambda name: write_config(folder, {name: own[name]})


def test_psi_is_what_a_check_said_at_the_time(models):
    times, psi, _ = drawn(models("drifted"), "drifted", NOW)["PSI"]
    assert times[-1] - times[0] > 13 * DAY
    for point in (-1, -30, -200):
        (then,) = driftkeel.check(models("drifted"), times[point])
        assert psi[point] == pytest.approx(then.psi.score, abs=0.005)


def new_version(log):
    return log.served_by_v2(log.between(at(19))), {"baseline": VERSIONS}


def first_version(log):
    return log.where(log.between(at(19))), {}


def broken_version(log):
    return new_version(log.spoiled(log.between(at(19)), share=0.8))


def backfilled(log):
    burst = Traffic.of(19, per_hour=12_000, first_day=18, seed=1)
    return log + burst.where(burst.between(at(18, 11), at(18, 13))).spoiled(True, share=0.9), {}


def few_rows(log):
    return log.where(log.some(0.004)), {}


@pytest.mark.parametrize("story", [new_version, first_version, broken_version, backfilled, few_rows])
def test_psi_is_over_its_limit_only_where_a_check_said_drift(tmp_path, story):
    """The new versions go live on a Saturday, which is unlike the week as a whole."""
    log, model = story(Traffic.of(24, per_hour=150))
    config = configure(tmp_path, log, **model)
    times, psi, limit = drawn(config, "m", at(23, 9.5))["PSI"]
    assert (psi > limit).any() == (story is broken_version)
    for moment in (at(19, 14), at(20, 20), at(22, 6)):
        (then,) = (one.psi for one in driftkeel.check(config, moment) if one.version != "v1")
        if then.known or story is first_version:
            assert psi[times == moment] == pytest.approx([then.score or np.nan], abs=0.01, rel=0.02, nan_ok=True)


def test_the_chart_drops_a_mended_go_live_as_the_verdict_does(tmp_path):
    log = Traffic.of(6, per_hour=150)
    config = configure(tmp_path, log.spoiled(log.between(at(0), at(3, 9))))
    times, psi, limit = drawn(config, "m", at(4, 16))["PSI"]
    assert [(psi > limit)[times == moment].item() for moment in (at(3, 9), at(4, 9))] == [True, False]


def test_an_incident_shows_in_recent_psi_and_leaves_the_windows(tmp_path):
    log = Traffic.of(20, per_hour=150)
    config = configure(tmp_path, log.spoiled(log.between(at(16, 9), at(16, 19)), share=0.9))
    charts = drawn(config, "m", at(19, 12))
    times, recent, limit = charts["recent PSI"]
    assert recent[(times > at(16, 11)) & (times <= at(16, 19))].min() > 1
    assert np.nanmax((recent / limit)[(times <= at(16, 9)) | (times > at(16, 21))]) < 1
    assert charts["PSI"][1][-1] == pytest.approx(verdict(config, at(19, 12)).psi.score, abs=0.005)


def test_loss_and_auc_show_the_day_that_went_wrong(models):
    charts = drawn(models("reversed"), "reversed", NOW)
    (times, loss, _), (_, auc, _) = charts["loss"], charts["AUC"]
    before, after = times < NOW - DAY, times > NOW - 12 * HOUR
    assert (np.nanmax(loss[before]) < 1.4, np.nanmin(loss[after]) > 2) == (True, True)
    assert (np.nanmin(auc[before]) > 0.6, np.nanmax(auc[after]) < 0.35) == (True, True)


def test_a_sound_model_with_rare_positives_is_never_drawn_as_blind(tmp_path):
    random, times = np.random.default_rng(0), Traffic.of(8, per_hour=1500).times
    scores = 1 / (1 + np.exp(-random.normal(-4.2, 0.9, times.size)))
    labels = (random.random(times.size) < scores).astype(int)
    write_parquet(tmp_path / "log.parquet", {"time": times, "score": scores, "label": labels})
    model = {"baseline": {"file": "log.parquet"}, "predictions": {"file": "log.parquet"}}
    config = write_config(tmp_path, {"m": model})
    _, auc, _ = drawn(config, "m", at(8))["AUC"]
    # Its few high scores would each be a point of their own, at 0 or 1.
    assert max(abs(one.observed - one.predicted) for one in verdict(config, at(8)).insight.calibration) < 0.15
    assert (auc.size > 10, np.nanmin(auc) > 0.55) == (True, True)


def test_a_dead_feed_falls_away_from_the_usual_volume_and_has_no_psi(models):
    charts = drawn(models("dead"), "dead", NOW)
    _, volume, usual = charts["predictions"]
    assert (volume[-48:].sum(), usual[-48:].sum() > 1000) == (0, True)
    assert np.isnan(charts["PSI"][1][-48:]).all()


def test_a_model_that_is_learning_has_only_its_volume(models):
    assert list(drawn(models("new"), "new", NOW)) == ["predictions"]


def test_a_model_in_its_first_hour_is_drawn_by_the_minute(tmp_path):
    site = Site(tmp_path, "http://127.0.0.1/unused")
    site.configure()
    times, psi = drawn(site.config, "m", None)["PSI"]
    assert (times.size > 50, psi[-1]) == (True, pytest.approx(1.08, abs=0.1))


@pytest.mark.parametrize(("days", "spoiled_from"), [(4, 99), (6.5, 99), (20, 99), (20, 19.3)])
def test_recent_psi_agrees_with_each_check_from_the_second_day(tmp_path, days, spoiled_from):
    log = Traffic.of(21, per_hour=150)
    config = configure(tmp_path, log.spoiled(log.between(at(spoiled_from)), share=0.9))
    times, psi, limit = drawn(config, "m", at(days, 9.5))["recent PSI"]
    assert days > 14 or times[np.isfinite(psi)][0] <= at(1, 12)
    for point in (-1, -5, -30):
        shift = verdict(config, times[point]).shift
        assert (psi[point] > limit[point]) == (shift.state == "drift")
        if point == -1 or shift.state == "drift":
            assert (psi[point], limit[point]) == pytest.approx((shift.recent_psi, shift.threshold), rel=0.01)
    assert not (psi > limit)[times <= at(spoiled_from, -1)].any()


def test_a_new_version_is_not_drawn_against_the_old_ones_mix(tmp_path):
    log = Traffic.of(21, per_hour=400)
    is_new = log.between(at(20, 9))
    log = log.spoiled(~is_new, share=0.3).served_by_v2(is_new)
    held_out = Traffic.of(7).spoiled(True, share=0.3)
    write_parquet(tmp_path / "old.parquet", held_out.columns())
    config = configure(tmp_path, log, baseline=[VERSIONS[1], {"file": "old.parquet", "version": "v1"}])
    owner = Owner(config, at(20, 14.5))
    owner.settle()
    owner.close()
    snapshot = owner.exporter.snapshot
    (new,) = (one for one in snapshot.verdicts["m"] if one.version == "v2")
    (limit, psi), *_ = (one.lines for one in trends(new, snapshot.config.models["m"]) if "last hours" in one.title)
    assert (new.shift.state, psi.values[-1]) == ("stable", new.shift.recent_psi)
    assert not np.greater(psi.values, limit.values).any()


@pytest.mark.parametrize("bad", [1, 3])
def test_each_batch_is_a_dot_beside_the_earlier_ones_and_the_onset(tmp_path, bad):
    times = np.repeat([at(7 * week, 2) for week in range(12)], 1000)
    rows = scored(times)
    write_parquet(
        tmp_path / "log.parquet", rows | {"label": np.where(times > at(56 - 7 * bad), 1 - rows["label"], rows["label"])}
    )
    write_parquet(tmp_path / "held.parquet", scored(times[:5000], seed=2))
    model = {"baseline": {"file": "held.parquet"}, "predictions": {"file": "log.parquet"}, "outcomes": {"delay": "30d"}}
    owner = Owner(write_config(tmp_path, {"m": model}), at(80, 17))
    owner.settle()
    owner.close()
    (found,), model = owner.exporter.snapshot.verdicts["m"], owner.exporter.snapshot.config.models["m"]
    auc = trends(found, model)[-1]
    assert (auc.title, auc.times.tolist()) == ("AUC, per batch", [at(day, 2) for day in (21, 28, 35, 42, 49)])
    assert [value > 0.6 for value in auc.lines[-1].values] == [True] * (5 - bad) + [False] * bad
    assert found.outcome.onset == at(56 - 7 * bad, 1)
    chart = trend_charts(found, model, BaselineHistory(), [])[-1]
    assert (re.search(r'class="dots".*?d="(.*?)"', chart)[1].count("M"), "change began" in chart) == (5, True)


@pytest.mark.parametrize(("xs", "limit", "psi"), [([5], [0.6], [0.02]), ([4, 5], [None, 0.6], [None, 0.02])])
def test_a_single_point_and_its_limit_can_be_seen(xs, limit, psi):
    chart = line_chart("PSI", xs, [Line("limit", limit, style="dashed"), Line("PSI", psi)])
    assert re.search(r'class="dashed" stroke="\S+" d="M0 (\S+)h0L[^"]*L100 \1"', chart)
    assert 'class="dots"' in chart
