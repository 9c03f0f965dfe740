"""From an app's counters and rows to pages, retrains and dashboards, with the shipped rules and routes."""

import csv
import re
import time

import pytest
import requests

from tests.support.project.dashboards import DASHBOARDS, data_panels, filled_in, queries_of
from tests.support.services.chain import ROUTERS, SCORERS, whole_chain
from tests.support.services.servers import wait_for

pytestmark = pytest.mark.xdist_group("chain")

PATIENCE = 180


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    with whole_chain(tmp_path_factory.mktemp("chain")) as chain:
        stable = 'driftkeel_signal_state{signal="psi", state="stable"} == 1'
        wait_for(lambda: {one["metric"]["model"] for one in chain.query(stable)} >= {*ROUTERS, *SCORERS}, PATIENCE)
        wait_for(lambda: chain.query(stable.replace("psi", "shift")), PATIENCE, "a verdict on the last hours")
        assert chain.query('ALERTS{alertname=~".*(Drift|Shift)"}') == []
        chain.app.change()
        yield chain


def after_repeats(chain, model):
    """Return once Alertmanager has told the exporter of the drift several more times."""

    def repeats():
        return chain.scrape().value("driftkeel_alerts_received_total", result="duplicate") or 0

    wait_for(lambda: chain.requests_for(model), PATIENCE, f"a request for {model}")
    before = repeats()
    wait_for(lambda: repeats() >= before + 4, PATIENCE, "repeated notifications")


def test_shifted_counters_page_and_start_one_retrain(chain):
    page = wait_for(lambda: chain.page("router"), PATIENCE, "the page")
    assert (page["labels"]["alertname"], page["labels"]["team"]) == ("ModelDataDrift", "growth")
    assert page["annotations"]["summary"].startswith("router v1 (growth): predictions shifted since ")
    assert "Class SUMMARIZE went from 40% to " in page["annotations"]["description"]
    assert chain.query('max_over_time(psi_score{model="router"}[1h]) > 0.2')
    after_repeats(chain, "router")
    (request,) = chain.requests_for("router")
    assert (request["reason"], request["signals"]) == ("drift", ["psi"])
    assert request["psi_score"] > 0.2


def blocked_percent_since(chain, onset):
    with (chain.app.folder / "moderation.csv").open() as log:
        decisions = [row["class"] for row in csv.DictReader(log) if float(row["time"]) > onset]
    return 100 * decisions.count("BLOCK") / len(decisions)


def test_a_bad_deploy_pages_and_ends_after_its_rollback_with_no_retrain(chain):
    page = wait_for(lambda: chain.page("moderation"), PATIENCE, "the page")
    assert page["labels"]["alertname"] == "ModelSuddenShift"
    assert page["annotations"]["summary"].startswith("moderation v1 (growth): sudden shift in predictions since ")
    onset = chain.scrape().value("driftkeel_drift_onset_timestamp_seconds", model="moderation", signal="shift")
    assert onset == pytest.approx((chain.app.changed_at // 3600 - 2) * 3600, abs=3600)
    shares = re.search(r"Class BLOCK went from the usual (\d+)% to (\d+)% in those", page["annotations"]["description"])
    assert shares, page
    assert int(shares[1]) < 25
    assert int(shares[2]) == pytest.approx(blocked_percent_since(chain, onset), abs=1)
    assert chain.page("moderation", "resolved") is None

    chain.app.log_bad_deploy(hours_ago=6)
    ended = wait_for(lambda: chain.page("moderation", "resolved"), PATIENCE, "the alert to end")
    assert ended["fingerprint"] == page["fingerprint"]
    metrics = chain.scrape()
    assert [metrics.state(signal, model="moderation") for signal in ("shift", "psi")] == ["stable", "stable"]
    notified = [body for body in chain.inbox.bodies("/page") if body["commonLabels"].get("model") == "moderation"]
    assert [body["status"] for body in notified] == ["firing", "resolved"]
    assert chain.requests_for("moderation") == []


def test_inverted_labels_page_and_start_one_retrain_while_psi_is_flat(chain):
    page = wait_for(lambda: chain.page("inverted"), PATIENCE, "the page")
    assert page["labels"]["alertname"] == "ModelOutcomeDrift"
    assert re.match(
        r"The model has lost ranking skill: AUC 0\.[0-4].*It ranks backwards", page["annotations"]["description"]
    )
    after_repeats(chain, "inverted")
    (request,) = chain.requests_for("inverted")
    assert request["signals"] == ["outcome"]
    assert chain.query('max_over_time(psi_score{model="inverted"}[1h]) < 0.1')


def test_a_stable_model_and_a_silenced_one_get_neither(chain):
    wait_for(lambda: chain.query('ALERTS{model="silenced", alertstate="firing"}'), PATIENCE, "the silenced alert")
    after_repeats(chain, "router")
    assert chain.query('count_over_time(ALERTS{model="steady", alertname=~".*Drift"}[1h])') == []
    for model in ("steady", "silenced"):
        assert (chain.page(model), chain.requests_for(model)) == (None, [])


def test_the_trainer_closes_the_loop(chain):
    assert wait_for(lambda: chain.page("churn"), PATIENCE, "the page")["labels"]["version"] == "v1"
    wait_for(lambda: chain.page("churn", "resolved"), PATIENCE, "the alert to end")
    recovered = 'driftkeel_signal_state{model="churn", version!="v1", signal="outcome", state="stable"} == 1'
    wait_for(lambda: chain.query(recovered), PATIENCE, "the new model to read stable")
    assert chain.query('count_over_time(ALERTS{model="churn", version!="v1", alertname=~".*Drift"}[1h])') == []
    headers = {"Authorization": "Bearer " + (chain.app.folder / "token").read_text().strip()}
    listed = requests.get(f"{chain.exporter}/api/v1/retrains", headers=headers, timeout=30).json()["retrains"]
    assert [one["state"] for one in listed if (one["model"], one["reason"]) == ("churn", "drift")] == ["promoted"]


def test_no_rule_or_template_failed(chain):
    wait_for(lambda: chain.page("inverted"), PATIENCE, "the page")
    groups = requests.get(f"{chain.prometheus}/api/v1/rules", timeout=30).json()["data"]["groups"]
    assert {rule["health"] for group in groups for rule in group["rules"]} == {"ok"}
    assert "expanding" not in (chain.app.folder / "prometheus.log").read_text().lower()


def charts_of(chain, model):
    (variable,) = (one for one in DASHBOARDS["driftkeel-model"]["templating"]["list"] if one["name"] == "chart")
    query = filled_in(variable["query"].removeprefix("query_result"), model=model)
    return {one["metric"]["chart"] for one in chain.query(query)}


def test_a_model_gets_the_quality_charts_of_its_task_and_none_is_empty(chain):
    wait_for(lambda: len(charts_of(chain, "inverted")) == 6, PATIENCE, "the charts for scores")
    assert charts_of(chain, "intents") == {"Accuracy", "Recall of the worst classes"}
    assert {title.split()[0] for title in charts_of(chain, "eta")} == {"Absolute", "Mean", "Outputs"}
    assert charts_of(chain, "router") == {"Quality"}
    (panel,) = (one for one in data_panels(DASHBOARDS["driftkeel-model"]) if one.get("repeat"))
    for model in ("inverted", "intents", "eta"):
        drawn = [
            {query for query, _ in queries_of(panel) if chain.query(filled_in(query, model=model, chart=title))}
            for title in charts_of(chain, model)
        ]
        assert all(drawn)
        assert sum(map(len, drawn)) == len(set().union(*drawn))


@pytest.mark.parametrize("uid", ["driftkeel-fleet", "driftkeel-model", "driftkeel-health"])
def test_every_query_of_every_panel_finds_data(chain, uid):
    wait_for(lambda: chain.page("churn", "resolved") and chain.requests_for("inverted"), PATIENCE, "the whole story")
    dashboard = DASHBOARDS[uid]
    models = [*SCORERS, "moderation", "eta", "sparse", "intents"] if uid == "driftkeel-model" else [".+"]

    def finds_data(expression, instant, model):
        # This Prometheus is a minute old.
        query = filled_in(expression, model=model, version="v1").replace("offset 1w", "offset 5s")
        span = None if instant else {"start": chain.app.started, "end": time.time(), "step": 2}
        copies = charts_of(chain, model) if "chart" in query else [""]
        return any(chain.query(filled_in(query, chart=title), span) for title in copies)

    owners = (*data_panels(dashboard), *dashboard["annotations"].get("list", ()))
    queries = [query for owner in owners for query in queries_of(owner)]
    assert len(queries) > 15
    assert [query for query in queries if not any(finds_data(*query, model) for model in models)] == []


def test_the_fleet_dashboard_counts_each_model_once(chain):
    wait_for(lambda: chain.page("inverted"), PATIENCE, "the page")
    assert len(chain.query("driftkeel_models")) == 2
    states = ("Drifting", "Cannot be judged", "To watch", "Stable")
    tiles = [panel for panel in data_panels(DASHBOARDS["driftkeel-fleet"]) if panel["title"] in states]
    total = " + ".join(f"({filled_in(queries_of(tile)[0][0], model='.+')})" for tile in tiles)
    assert float(chain.query(total)[0]["value"][1]) == chain.scrape().value("driftkeel_models")
