"""A page, the dashboard and the status page give the same figures: a real Prometheus scrapes real verdicts."""

import re
from datetime import UTC, datetime

import numpy as np
import pytest
import requests
import yaml

from tests.alerts.test_rules import RULES
from tests.support.files.incidents import NOW, scored, troubled_models
from tests.support.files.logs import write_config, write_csv
from tests.support.project.dashboards import DASHBOARDS, data_panels, filled_in, queries_of
from tests.support.running.owner import Owner
from tests.support.services.alerting import Inbox
from tests.support.services.servers import prometheus, wait_for
from tests.support.simulated.traffic import DAY, HOUR, Traffic, write_parquet

pytestmark = pytest.mark.xdist_group("agreement")

MODEL = DASHBOARDS["driftkeel-model"]


def more_models(folder, usual):
    times = (every := Traffic.of(23, per_hour=90).times)[every <= NOW]
    rows, is_late = scored(times, 1.5 * (times > NOW - 2.2 * DAY)), times > NOW - 2.2 * DAY
    write_parquet(folder / "late.parquet", rows | {"feature_0": np.where(is_late, np.nan, rows["feature_0"])})
    rows, ids = scored(times), np.arange(times.size)
    write_parquet(folder / "ids.parquet", {"time": times, "score": rows["score"], "id": ids})
    write_parquet(folder / "nulls.parquet", rows | {"feature_0": np.where(is_late, np.nan, rows["feature_0"])})
    models = {name: usual | {"predictions": {"file": f"{name}.parquet"}} for name in ("late", "nulls")}
    write_parquet(folder / "slow.parquet", scored(times, np.clip((times - NOW + 20 * DAY) / (25 * DAY), 0, 1)))
    models["slow"] = usual | {"predictions": {"file": "slow.parquet"}}
    kept = times < NOW - 4 * DAY - 5 * HOUR
    for name, spelling in (("dated", "%Y-%m-%d"), ("timed", "%Y-%m-%dT%H:%M:%SZ")):
        written = [datetime.fromtimestamp(time, UTC).strftime(spelling) for time in times[kept]]
        write_csv(folder / f"{name}.csv", id=ids[kept], label=rows["label"][kept], label_time=written)
        own = {"predictions": {"file": "ids.parquet"}, "outcomes": {"file": f"{name}.csv"}}
        models[name] = own | {"baseline": usual["baseline"], "timezone": "Asia/Tokyo"}
    return models


def panel_of(dashboard, title):
    return next(one for one in data_panels(dashboard) if one["title"].startswith(title))


class Screens:
    def __init__(self, url, verdicts):
        self.url, self.verdicts = url, {name: own[0] for name, own in verdicts.items()}

    def page(self, model, name):
        def find():
            alerts = requests.get(f"{self.url}/api/v1/alerts", timeout=10).json()["data"]["alerts"]
            return [one for one in alerts if (one["labels"].get("model"), one["labels"]["alertname"]) == (model, name)]

        return wait_for(find, 60, name)[0]["annotations"]["description"]

    def query(self, expression, model):
        asked = {"query": filled_in(expression, model=model, version=self.verdicts[model].version)}
        return requests.post(f"{self.url}/api/v1/query", asked, timeout=10).json()["data"]["result"]

    def table(self, title, model, key):
        """Its title as it is shown, and each query's values by the key."""
        panel = panel_of(MODEL, title)
        (span,) = (one for one in MODEL["templating"]["list"] if panel["title"].endswith("$" + one["name"]))
        (words,) = self.query(span["query"].removeprefix("query_result"), model)
        columns = (self.query(query, model) for query, _ in queries_of(panel))
        return words["metric"]["span"], *({one["metric"][key]: float(one["value"][1]) for one in c} for c in columns)


@pytest.fixture(scope="module")
def screens(tmp_path_factory):
    folder = tmp_path_factory.mktemp("agreement")
    models = troubled_models(folder)
    models |= more_models(folder, models["drifted"])
    models["steady"] = models["drifted"] | {"predictions": models["steady"]["predictions"]}
    owner = Owner(write_config(folder, {name: one for name, one in models.items() if name != "new"}), NOW)
    owner.settle()
    owner.close()
    snapshot = owner.exporter.snapshot
    with Inbox(snapshot.exposition.decode) as exporter:
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": list(map(str, RULES)),
            "scrape_configs": [{"job_name": "driftkeel", "static_configs": [{"targets": [exporter.address]}]}],
        }
        with prometheus(folder / "prometheus", yaml.safe_dump(config)) as url:
            found = Screens(url, snapshot.verdicts)
            found.page("drifted", "ModelDataDrift")
            yield found


@pytest.mark.parametrize(("model", "newest"), [("dated", r"Fri 21 Feb"), ("timed", r"Fri 21 Feb 10:\d\d UTC")])
def test_a_label_that_has_only_a_date_is_given_no_time(screens, model, newest):
    assert re.match(rf"The newest is from {newest}\. The outcome", screens.page(model, "ModelLabelsStalled"))
    assert re.search(rf"stalled since {newest}, so", screens.verdicts[model].explanation)


def test_features_and_segments_are_those_since_the_change(screens):
    insight, page = screens.verdicts["late"].insight, screens.page("late", "ModelDataDrift")
    features, segments = insight.since_onset.features, insight.since_onset.segments
    assert insight.features[0].current_missing < 0.5
    assert "Feature feature_0 is 100% null since the change, normally 0%." in page
    assert f"in region {segments[0].value} (PSI {segments[0].psi:.2f} since the change)." in page
    assert screens.page("late", "ModelSuddenShift").startswith("The input looks broken")
    span, psi, moved, missing, _ = screens.table("Features", "late", "feature")
    assert (span, psi) == ("since the change", pytest.approx({one.name: one.psi for one in features}))
    assert (moved, missing["feature_0"]) == ({one.name: one.moved for one in features}, pytest.approx(1, abs=0.005))
    assert screens.table("Segments", "late", "value")[1] == pytest.approx({one.value: one.psi for one in segments})


def test_without_a_change_they_are_the_windows(screens):
    span, psi, moved, *_ = screens.table("Features", "steady", "feature")
    assert psi == pytest.approx({one.name: one.psi for one in screens.verdicts["steady"].insight.features})
    assert (span, any(moved.values())) == ("in the window", False)


@pytest.mark.parametrize(
    ("model", "alert"), [("slow", "ModelDataDrift"), ("late", "ModelSuddenShift"), ("shifted", "ModelSuddenShift")]
)
def test_a_page_leads_with_its_psi_and_says_where_the_predictions_went(screens, model, alert):
    said, page = screens.verdicts[model].explanation, screens.page(model, alert)
    move = r"(?:Class|Scores)(?: of)? ([^:]+?) went from (?:the usual )?([\d.]+)% to ([\d.]+)%"
    (name, *shares), (paged_name, *paged) = (re.search(move, text).groups() for text in (said, page))
    assert (paged_name, list(map(float, paged))) == (name, pytest.approx(list(map(float, shares)), abs=0.5))
    assert re.search(r"\d[\d.]*", page)[0] == re.search(r"PSI ([\d.]+)", said)[1]


@pytest.mark.parametrize(
    ("model", "tile", "word"), [("dated", "Outcomes", "labels_stalled"), ("nulls", "Predictions", "broken_input")]
)
def test_a_window_that_reads_stable_on_a_broken_feed_is_not_green(screens, model, tile, word):
    assert screens.verdicts[model].state == "stable"
    (found,) = screens.query(queries_of(panel_of(MODEL, tile))[0][0], model)
    assert word in found["metric"].values()
    counts = (queries_of(panel_of(DASHBOARDS["driftkeel-fleet"], title))[0][0] for title in ("Stable", "Cannot be"))
    assert [screens.query(count, model)[0]["value"][1] for count in counts] == ["0", "1"]


def test_a_stopped_model_has_no_green_tile_and_says_since_when(screens):
    (outcomes,), (began,) = (screens.query(queries_of(panel_of(MODEL, t))[0][0], "dead") for t in ("Outc", "Change"))
    assert outcomes["metric"]["outcome"] == "predictions_stopped"
    assert float(began["value"][1]) / 1000 == screens.verdicts["dead"].psi.newest


def test_long_class_names_keep_both_ends(screens):
    query = queries_of(panel_of(MODEL, "Usual against now"))[0][0]
    names = {one["metric"]["name"] for one in screens.query(query, "shifted")}
    assert (len(names), "billing/di…present/duplicate" in names) == (5, True)


def test_lost_ranking_is_told_by_the_auc_since_the_change(screens):
    verdict = screens.verdicts["reversed"]
    auc = verdict.outcome.diagnosis.quality.auc
    assert auc < 0.3 < 0.6 < verdict.insight.quality.auc
    page = screens.page("reversed", "ModelOutcomeDrift")
    assert page.startswith(f"The model has lost ranking skill: AUC {auc:.2f} since the change, was 0.")
    assert (page.count("AUC"), f"AUC {auc:.2f} since then" in verdict.explanation) == (1, True)
