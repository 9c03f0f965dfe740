"""The shipped routes and templates, through a real Alertmanager into local receivers."""

import email
import email.policy
import html
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from urllib.parse import unquote

import pytest
import requests
import yaml
from aiosmtpd.controller import Controller

import driftkeel
from driftkeel.bundle.local import write_local_stack
from driftkeel.bundle.shipped import as_yaml, shipped
from driftkeel.signals.registry import DETECTORS
from tests.support.services.alerting import Inbox, alertmanager, silence
from tests.support.services.servers import free_port, wait_for
from tests.support.simulated.traffic import Traffic, at, configure

pytestmark = pytest.mark.xdist_group("pages")

TEXT = {
    "description": "PSI 0.41, limit 0.20, 18.2k predictions.",
    "retrain": "Retrain held: this looks like broken input.",
    "dashboard_url": "http://grafana/d/driftkeel-model?var-model=churn",
    "runbook_url": "http://grafana/d/driftkeel-runbooks?viewPanel=1",
}
INCIDENT = "ModelSuddenShift|ModelDataDrift|ModelOutcomeDrift|RetrainNotRequested"
ODD = 'a "b" <!channel> & c'


class Mailbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@dataclass
class Stack:
    url: str
    inbox: Inbox
    mail: Mailbox

    def send(self, *alerts):
        requests.post(f"{self.url}/api/v2/alerts", json=alerts, timeout=10).raise_for_status()

    def slack(self, start):
        def find():
            messages = [body["attachments"][0] for body in self.inbox.bodies("/slack")]
            return next((message for message in messages if message["title"].startswith(start)), None)

        return wait_for(find, what=f"a Slack message about {start}")

    def pagerduty(self, model, action="trigger"):
        def find():
            events = (event for event in self.inbox.bodies("/pagerduty") if event["event_action"] == action)
            return next((event for event in events if event["payload"].get("component") == model), None)

        return wait_for(find, what=f"a PagerDuty event about {model}")

    def email(self, start):
        return wait_for(lambda: next((mail for mail in self.mail if mail["Subject"].startswith(start)), None))

    def models(self, path):
        return {alert["labels"].get("model") for alert in self.inbox.alerts(path)}

    def muted(self, **labels):
        found = requests.get(f"{self.url}/api/v2/alerts", timeout=10).json()
        found = [alert for alert in found if labels.items() <= alert["labels"].items()]
        return {alert["labels"]["alertname"] for alert in found if alert["status"]["inhibitedBy"]}


def alert(name, model=None, ended=False, **labels):
    """An alert that began long enough ago to be sent without a wait."""
    now = datetime.now(UTC)
    own = {"model": model, "version": "v7", "retrain": "alertmanager"} if model else {}
    return {
        "labels": {"alertname": name, "job": "driftkeel", "severity": "critical"} | own | labels,
        "annotations": TEXT | {"summary": f"{model} v7: scores shifted."},
        "startsAt": (now - timedelta(minutes=5)).isoformat(),
        "endsAt": (now + timedelta(minutes=-1 if ended else 60)).isoformat(),
    }


def add_receivers(config_file, inbox, smtp_port):
    """Append each shipped receiver, as the docs say to, and point it at a local server."""
    config = yaml.safe_load(config_file.read_text() + "".join(shipped("alertmanager/receivers/*.yml").values()))
    secret = config_file.with_name("secret")
    secret.write_text(f"{inbox.url}/slack")
    page = config["receivers"][-1]
    page["slack_configs"][0]["api_url_file"] = str(secret)
    page["pagerduty_configs"][0] |= {"url": f"{inbox.url}/pagerduty", "routing_key_file": str(secret)}
    local = {"smarthost": f"127.0.0.1:{smtp_port}", "require_tls": False, "auth_password_file": str(secret)}
    page["email_configs"][0] |= local
    config["receivers"][0]["webhook_configs"] = [{"url": f"{inbox.url}/heartbeat"}]
    config["receivers"].append({"name": "growth", "webhook_configs": [{"url": f"{inbox.url}/growth"}]})
    config["route"]["routes"][-1]["routes"].append({"matchers": ['team="growth"'], "receiver": "growth"})
    config_file.write_text(as_yaml(config))


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder, mail, address = tmp_path_factory.mktemp("pages"), Mailbox(), f"127.0.0.1:{free_port()}"
    (folder / "token").write_text("the-token\n")
    smtp = Controller(mail, hostname="127.0.0.1", port=free_port(), ready_timeout=60)
    smtp.start()
    with Inbox() as inbox:
        files = write_local_stack(
            folder,
            exporter=inbox.address,
            alertmanager=address,
            prometheus="127.0.0.1:1",
            token_file=folder / "token",
            page_url=f"{inbox.url}/page",
            extra_targets={},
        )
        add_receivers(folder / "alertmanager" / "alertmanager.yml", inbox, smtp.port)
        with alertmanager(files, folder, address) as url:
            yield Stack(url, inbox, mail)
    smtp.stop()


def silence_filter(url):
    return unquote(url.partition("/#/silences/new?filter=")[2])


def test_a_page_reads_the_same_in_slack_pagerduty_and_email(stack):
    stack.send(alert("ModelDataDrift", "churn"))
    sentences = f"churn v7: scores shifted. {TEXT['description']} {TEXT['retrain']}"

    message = stack.slack("churn")
    body, links = message["text"].split("\n")
    assert (message["title"], message["color"]) == ("churn v7: scores shifted.", "danger")
    assert body == f"{TEXT['description']} *{TEXT['retrain']}*"
    targets = {name: url for url, name in re.findall(r"<(.+?)\|(\w+)>", links)}
    assert (targets["Dashboard"], targets["Runbook"]) == (TEXT["dashboard_url"], TEXT["runbook_url"])
    assert targets["Silence"].startswith(stack.url)
    expected = f'{{alertname=~"{INCIDENT}",model="churn",version="v7"}}'
    assert silence_filter(targets["Silence"]) == expected

    event = stack.pagerduty("churn")
    assert (event["payload"]["summary"], event["payload"]["severity"]) == (message["title"], "critical")
    assert event["payload"]["custom_details"]["firing"].strip() == sentences
    assert {link["text"]: link["href"] for link in event["links"]} == targets

    mail = stack.email("churn")
    assert mail["Subject"] == message["title"]
    assert mail.get_body(["plain"]).get_content().startswith(sentences)
    anchors = re.findall(r'<a href="(.+?)">(\w+)</a>', mail.get_body(["html"]).get_content())
    assert {name: html.unescape(url) for url, name in anchors} == targets


def test_users_text_stays_text(stack):
    stack.send(alert("ModelDataDrift", ODD))
    message = stack.slack('a "b"')
    assert "<!channel>" not in message["title"] + message["text"] + message["fallback"]
    assert "&lt;!channel&gt; &amp; c" in message["title"]
    link = re.search(r"<([^<]+)\|Silence>", message["text"])[1]
    assert r'model="a \"b\" <!channel> & c"' in silence_filter(link)
    assert "<!channel>" not in stack.email('a "b"').get_body(["html"]).get_content()


def test_an_ended_alert_claims_no_recovery(stack):
    stack.send(alert("ModelOutcomeDrift", "ending"))
    opened = stack.pagerduty("ending")
    stack.slack("ending")
    stack.send(alert("ModelOutcomeDrift", "ending", ended=True))
    message = stack.slack("Ended: ending")
    assert message["text"].startswith("The alert no longer fires.")
    assert message["color"] != "good"
    assert stack.pagerduty("ending", "resolve")["dedup_key"] == opened["dedup_key"]


def signal_alert(name, model, **more):
    """With a summary and a runbook that tell it from the model's other alerts."""
    own = TEXT | {"summary": f"{model}: {name}.", "runbook_url": f"http://grafana/runbooks?viewPanel={name}"}
    if name == "ModelSuddenShift":
        del own["retrain"]
    return alert(name, model, **more) | {"annotations": own}


def test_one_incident_is_one_page_from_its_first_signal_to_its_last(stack):
    def events():
        return [event for event in stack.inbox.bodies("/pagerduty") if event["payload"].get("component") == "deploy"]

    def after(title, *names, ended=False):
        stack.send(*(signal_alert(name, "deploy", ended=ended) for name in names))
        wait_for(lambda: events() and events()[-1]["payload"]["summary"] == title, what=title)
        return events()[-1]

    after("deploy: ModelSuddenShift.", "ModelSuddenShift")
    assert "deploy" not in stack.models("/api/v1/alerts")

    title = "deploy: ModelSuddenShift. Also firing: ModelDataDrift, ModelOutcomeDrift."
    event = after(title, "ModelDataDrift", "ModelOutcomeDrift")
    links = {link["text"]: link["href"] for link in event["links"]}
    assert event["payload"]["class"] == links["Runbook"].partition("=")[2] == "ModelSuddenShift"
    assert silence_filter(links["Silence"]) == f'{{alertname=~"{INCIDENT}",model="deploy",version="v7"}}'
    mail = stack.email(title)
    texts = [mail.get_body([kind]).get_content() for kind in ("plain", "html")]
    for text in (event["payload"]["custom_details"]["firing"], stack.slack(title)["text"], *texts):
        assert (text.count(TEXT["description"]), text.count(TEXT["retrain"])) == (3, 1)

    def sent_for_retrain():
        labels = (alert["labels"] for alert in stack.inbox.alerts("/api/v1/alerts"))
        return {one["alertname"] for one in labels if one["model"] == "deploy"}

    wait_for(lambda: sent_for_retrain() == {"ModelDataDrift", "ModelOutcomeDrift"})

    event = after("deploy: ModelDataDrift.", "ModelSuddenShift", "ModelOutcomeDrift", ended=True)
    assert event["payload"]["class"] == "ModelDataDrift"
    after("Ended: deploy: ModelDataDrift.", "ModelDataDrift", ended=True)
    assert [event["event_action"] for event in events()] == ["trigger"] * (len(events()) - 1) + ["resolve"]
    assert len({event["dedup_key"] for event in events()}) == 1


def test_a_backtest_counts_the_incidents_that_pagerduty_gets(stack, tmp_path):
    log = Traffic.of(28, per_hour=100)
    log = log.spoiled(log.between(at(15, 9), at(15, 15)) | log.between(at(22, 9)), share=0.8)
    (track,) = driftkeel.backtest(configure(tmp_path, log), at(15), at(27), "12h").tracks
    changes = [event for event in track.events if event.kind in ("page", "resolved")]

    def actions():
        events = stack.inbox.bodies("/pagerduty")
        return [event["event_action"] for event in events if event["payload"].get("component") == "replayed"]

    for sent, event in enumerate(changes, 1):
        names = [DETECTORS[name].alert for name in event.signals]
        stack.send(*(alert(name, "replayed", ended=event.kind == "resolved") for name in names))
        wait_for(lambda sent=sent: len(actions()) >= sent, what=f"PagerDuty's event {sent}")
    opened = list(pairwise(["resolve", *actions()])).count(("resolve", "trigger"))
    assert [event.label for event in changes] == ["page", "resolved", "page", "same page"]
    assert track.count("page") == opened == 2


def test_pagerdutys_details_are_no_yaml_and_keep_each_line(stack):
    stack.send(*(signal_alert(name, "twice") for name in ("ModelSuddenShift", "ModelDataDrift")))

    def whole():
        events = (event["payload"] for event in stack.inbox.bodies("/pagerduty"))
        return next((event for event in events if event["summary"].startswith("twice: ModelSuddenShift. Also")), None)

    text = wait_for(whole)["custom_details"]["firing"]
    assert [line.split()[:2] for line in text.splitlines()] == [
        ["twice:", "ModelDataDrift."],
        ["twice:", "ModelSuddenShift."],
    ]
    # Only newer Alertmanagers try to parse it.
    with pytest.raises(yaml.YAMLError):
        yaml.safe_load(text)


def test_signals_that_end_together_make_one_message_with_escaped_text(stack):
    names = ("ModelSuddenShift", "ModelDataDrift")
    stack.send(*(signal_alert(name, "<both>") for name in names))
    stack.slack("&lt;both&gt;: ModelSuddenShift. Also firing: ModelDataDrift.")
    stack.send(*(signal_alert(name, "<both>", ended=True) for name in names))
    assert stack.slack("Ended: &lt;both")["title"] == "Ended: &lt;both&gt;: ModelSuddenShift."


def test_each_version_has_its_own_incident(stack):
    stack.send(*(alert("ModelSuddenShift", "pair", version=version) for version in ("v7", "v8")))

    def incidents():
        events = stack.inbox.bodies("/pagerduty")
        return {event["dedup_key"] for event in events if event["payload"].get("component") == "pair"}

    wait_for(lambda: len(incidents()) == 2)


def test_many_blind_models_make_one_short_message(stack):
    stack.send(*(alert("ModelInputBroken", f"fleet-{number}", severity="warning") for number in range(50)))
    message = stack.slack("ModelInputBroken: 50 firing")
    assert (message["text"].count("fleet-"), message["color"]) == (20, "warning")
    assert silence_filter(re.search(r"<([^<]+)\|Silence>", message["text"])[1]).startswith(
        '{alertname=~"ModelInputBroken"'
    )


def test_a_severity_that_pagerduty_lacks_still_pages(stack):
    stack.send(alert("ModelDataDrift", "urgent", severity="p1"))
    assert stack.pagerduty("urgent")["payload"]["severity"] == "critical"


def test_drift_reaches_the_exporter_again_and_again_with_the_token(stack):
    silence(stack.url, model="silenced")
    stack.send(
        alert("ModelDataDrift", "silenced"),
        alert("ModelDataDrift", "direct", retrain="direct"),
        alert("RetrainLoopStopped", "looping"),
        alert("ModelOutcomeDrift", "wanted"),
    )
    path = "/api/v1/alerts"
    wait_for(lambda: [alert["labels"]["model"] for alert in stack.inbox.alerts(path)].count("wanted") >= 2)
    assert {post.headers["Authorization"] for post in stack.inbox.posts if post.path == path} == {"Bearer the-token"}
    assert not {"silenced", "direct", "looping"} & stack.models(path)
    wait_for(lambda: {"direct", "looping", "wanted"} <= stack.models("/page"))
    assert "silenced" not in stack.models("/page")


def test_a_teams_route_takes_its_pages_and_leaves_the_retrain(stack):
    stack.send(alert("ModelDataDrift", "theirs", team="growth"), alert("ModelLabelsStalled", "also", team="growth"))
    wait_for(lambda: stack.models("/growth") == {"theirs", "also"} and "theirs" in stack.models("/api/v1/alerts"))
    assert not {"theirs", "also"} & stack.models("/page")


def test_the_heartbeat_pages_nobody(stack):
    stack.send(alert("DriftkeelHeartbeat", severity="none"))
    wait_for(lambda: stack.inbox.alerts("/heartbeat"))
    assert "DriftkeelHeartbeat" not in {alert["labels"]["alertname"] for alert in stack.inbox.alerts("/page")}


def test_a_dead_shard_mutes_only_its_own_models(stack):
    names = {"ModelDataDrift", "RetrainNotRequested"}
    stack.send(alert("DriftkeelDown", shard="1"))
    stack.send(*(alert(name, f"on-{shard}", shard=shard) for name in names for shard in "01"))
    wait_for(lambda: stack.muted(shard="1") == names)
    assert stack.muted(shard="0") == set()


def test_a_cause_mutes_its_consequences_and_never_drift(stack):
    names = ("ModelEvaluationStale", "ModelMonitorBlind", "ModelDataInsufficient", "ModelDataDrift")
    stack.send(*(alert(name, "stuck") for name in names))
    wait_for(lambda: stack.muted(model="stuck") == {"ModelMonitorBlind", "ModelDataInsufficient"})


def test_stopped_predictions_mute_the_lack_of_data_and_labels(stack):
    names = ("ModelPredictionsStopped", "ModelDataInsufficient", "ModelLabelsStalled", "ModelSuddenShift")
    stack.send(*(alert(name, "halted") for name in names))
    wait_for(lambda: stack.muted(model="halted") == {"ModelDataInsufficient", "ModelLabelsStalled"})
