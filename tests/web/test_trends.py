"""The status page's charts hold the figures that the verdicts had."""

import numpy as np
import pytest

import driftkeel
from driftkeel.web.status.trends import trends
from tests.support.incidents import NOW, troubled_models
from tests.support.logs import write_config
from tests.support.owner import Owner
from tests.support.services.exporter import Site
from tests.support.traffic import DAY, HOUR, Traffic, at, configure, verdict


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


def test_an_incident_shows_in_recent_psi_and_leaves_the_windows(tmp_path):
    log = Traffic.of(20, per_hour=150)
    config = configure(tmp_path, log.spoiled(log.between(at(16, 9), at(16, 19)), share=0.9))
    charts = drawn(config, "m", at(19, 12))
    times, recent, _ = charts["recent PSI"]
    assert recent[(times > at(16, 11)) & (times <= at(16, 19))].min() > 1
    assert np.nanmax(recent[(times <= at(16, 9)) | (times > at(17, 12))]) < 0.2
    assert charts["PSI"][1][-1] == pytest.approx(verdict(config, at(19, 12)).psi.score, abs=0.005)


def test_loss_and_auc_show_the_day_that_went_wrong(models):
    charts = drawn(models("reversed"), "reversed", NOW)
    (times, loss, _), (_, auc, _) = charts["loss"], charts["AUC"]
    before, after = times < NOW - DAY, times > NOW - 12 * HOUR
    assert (np.nanmax(loss[before]) < 1.4, np.nanmin(loss[after]) > 2) == (True, True)
    assert (np.nanmin(auc[before]) > 0.6, np.nanmax(auc[after]) < 0.35) == (True, True)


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
