"""The committed dashboards against their generator, the metric catalog and the links in pages."""

import json
import re

import pytest
import yaml

from driftkeel.bundle.shipped import shipped
from driftkeel.signals.outcome.signal import Cause
from driftkeel.signals.signal import Reason
from driftkeel.store.request import Hold, Stage
from grafana.generator import vocabulary
from grafana.generator.files import dashboard_files
from tests.support.project.catalog import CATALOG
from tests.support.project.dashboards import DASHBOARDS, data_panels

RULES = [
    rule
    for text in shipped("prometheus/rules/*.yml").values()
    for group in yaml.safe_load(text)["groups"]
    for rule in group["rules"]
]
ALERTS = {rule["alert"]: rule["annotations"] for rule in RULES if "alert" in rule}
PANELS = [panel for dashboard in DASHBOARDS.values() for panel in data_panels(dashboard)]


def test_the_json_is_what_the_generator_writes():
    assert shipped("grafana/dashboards/*") == dashboard_files(), "run `make dashboards`"


def test_queries_use_only_declared_metrics():
    names = set(
        re.findall(
            r"[\w:]*(?:driftkeel_|psi_score|outcome_logloss)[\w:]*",
            json.dumps([PANELS, *(board["annotations"] for board in DASHBOARDS.values())]),
        )
    )
    assert len(names) > 50
    assert names <= CATALOG.keys() | {rule["record"] for rule in RULES if "record" in rule}


def test_each_panel_is_described_and_reads_the_chosen_data_source():
    for panel in PANELS:
        assert panel["description"]
        assert panel["fieldConfig"]["defaults"]["unit"]
        assert panel["datasource"]["uid"] == "${datasource}"
        assert len({target["refId"] for target in panel["targets"]}) == len(panel["targets"])


def test_an_empty_tile_is_grey():
    tiles = [panel for panel in PANELS if panel["type"] == "stat"]
    assert {tile["fieldConfig"]["defaults"]["thresholds"]["steps"][0]["color"] for tile in tiles} == {
        vocabulary.DARK_GREY
    }


def test_every_reason_hold_and_cause_has_words():
    assert {vocabulary.VERDICTS[reason][1] for reason in Reason} == {vocabulary.GREY, vocabulary.DARK_GREY}
    assert {*Hold, *Stage} - {Hold.LOOP} <= vocabulary.RETRAINS.keys()
    assert {*Cause, "broken_input", "multiclass", "regression"} == vocabulary.CAUSES.keys()


@pytest.mark.parametrize("alert", ALERTS)
def test_a_pages_links_lead_to_a_dashboard_and_to_its_own_runbook(alert):
    assert re.search(r"/d/([\w-]+)", ALERTS[alert]["dashboard_url"])[1] in DASHBOARDS
    uid, number = re.search(r"/d/([\w-]+)\?viewPanel=(\d+)$", ALERTS[alert]["runbook_url"]).groups()
    (runbook,) = (panel for panel in DASHBOARDS[uid]["panels"] if panel["id"] == int(number))
    assert runbook["title"] == alert
    parts = re.findall(r"^\*\*([\w ]+)", runbook["options"]["content"], flags=re.MULTILINE)
    assert parts == ["Meaning", "Impact", "First query", "Remedy", "Do not retrain"]


def test_controls_are_in_no_menu_and_the_data_source_is_the_default_one():
    assert "inControlsMenu" not in json.dumps(DASHBOARDS)
    variables = [one for board in DASHBOARDS.values() for one in board["templating"].get("list", ())]
    assert {one["current"]["value"] for one in variables if one["type"] == "datasource"} == {"default"}


def test_no_chart_has_a_line_for_each_version():
    charts = [panel for panel in PANELS if panel["type"] == "timeseries"]
    assert not [one["title"] for one in charts for target in one["targets"] if "version" in target["legendFormat"]]
