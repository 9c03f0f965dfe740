"""The Kubernetes bundle's rules and routes on real servers, merged into kube-prometheus-stack's default config."""

import contextlib
import json
import re
from dataclasses import dataclass
from urllib.parse import unquote

import pytest
import requests
import yaml

from tests.support.running.command import driftkeel
from tests.support.services.alerting import Inbox, alertmanager_on, silence
from tests.support.services.exporter import TOKEN, Site
from tests.support.services.kubernetes import chart_config, merged_by_the_operator, objects_in, of_kind
from tests.support.services.servers import free_port, prometheus, wait_for

pytestmark = pytest.mark.xdist_group("chart")

FAST = {"group_wait": "1s", "group_interval": "1s"}
MODELS = {"urgent": {}, "mild": {"severity": "warning"}, "abroad": {"namespace": "shop"}, "silenced": {}}


@dataclass
class Stack:
    site: Site
    inbox: Inbox
    prometheus: str
    alertmanager: str

    def paged(self):
        return {(one["labels"].get("model"), one["labels"]["alertname"]) for one in self.inbox.alerts("/page")}


@contextlib.contextmanager
def chart(folder, inbox, change):
    """The exporter, with Prometheus and Alertmanager set up as the Operator would. `change` is the user's part."""
    site, port, manager = Site(folder, f"{inbox.url}/retrain"), free_port(), free_port()
    (folder / "token").chmod(0o600)
    site.configure({name: site.model() | {"labels": labels} for name, labels in MODELS.items()}, interval="1s")
    assert site.command("bundle", "out", "--for", "kubernetes", "--namespace", "ml").returncode == 0
    objects = objects_in(folder / "out")
    (routes,), (rules,) = of_kind(objects, "AlertmanagerConfig"), of_kind(objects, "PrometheusRule")
    routes["spec"]["route"] |= {"groupWait": "1s", "groupInterval": "1s", "repeatInterval": "2s"}
    config = chart_config()
    config["route"] |= FAST
    change(config)
    config = merged_by_the_operator(config, routes, {"driftkeel-token": {"token": TOKEN}})
    (folder / "config_out").mkdir()
    (folder / "config_out/a.yml").write_text(json.dumps(config).replace("driftkeel.ml.svc:9794", f"127.0.0.1:{port}"))
    (folder / "rules.yml").write_text(re.sub(r'"for": "2m"', '"for": "1s"', json.dumps(rules["spec"])))
    target = {"targets": [f"127.0.0.1:{port}"], "labels": {"namespace": "ml", "pod": "a", "service": "driftkeel"}}
    scraping = {
        "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
        "rule_files": [str(folder / "rules.yml")],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": [f"127.0.0.1:{manager}"]}]}]},
        "scrape_configs": [{"job_name": "driftkeel", "honor_labels": True, "static_configs": [target]}],
    }
    with alertmanager_on(folder / "config_out/a.yml", manager), site.serve(port=port):
        silence(f"http://127.0.0.1:{manager}", alertname="ModelDataDrift", model="silenced")
        with prometheus(folder / "p", json.dumps(scraping), flags=["--rules.alert.resend-delay=1s"]) as url:
            yield Stack(site, inbox, url, f"http://127.0.0.1:{manager}")


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    def with_a_default_receiver(config):
        config["route"]["receiver"] = "on-call"
        config["receivers"].append({"name": "on-call", "webhook_configs": [{"url": f"{inbox.url}/page"}]})

    with Inbox() as inbox, chart(tmp_path_factory.mktemp("chart"), inbox, with_a_default_receiver) as stack:
        wait_for(lambda: len(stack.paged()) >= 3 and len(inbox.bodies("/retrain")) >= 3, what="pages and retrains")
        yield stack


def test_each_drift_pages_the_users_own_receiver_and_mutes_no_other_models(stack):
    assert stack.paged() == {
        ("urgent", "ModelDataDrift"),
        ("abroad", "ModelDataDrift"),
        ("mild", "ModelDataDriftWarning"),
    }
    assert {alert["labels"]["severity"] for alert in stack.inbox.alerts("/page")} == {"critical", "warning"}
    alerts = requests.get(f"{stack.alertmanager}/api/v2/alerts", timeout=10).json()
    assert [alert["labels"] for alert in alerts if alert["status"]["inhibitedBy"]] == []


def test_each_drift_starts_one_retrain_unless_its_page_is_silenced(stack):
    assert sorted(body["model"] for body in stack.inbox.bodies("/retrain")) == ["abroad", "mild", "urgent"]


def test_doctor_follows_these_routes_and_finds_only_the_silence(stack):
    words = ("--prometheus", stack.prometheus, "--alertmanager", stack.alertmanager, "--format", "json")
    findings = json.loads(stack.site.command("doctor", *words).stdout)["findings"]
    (fault,) = (finding["text"] for finding in findings if finding["status"] != "ok")
    assert fault.startswith("A silence holds silenced ")
    assert [finding["status"] for finding in findings if finding["link"] == "retrain"] == ["ok"]
    assert len(stack.paged()) == 3


def test_a_dead_exporter_pages_the_same_receiver_and_mutes_its_models(stack):
    groups = requests.get(f"{stack.prometheus}/api/v1/rules", timeout=10).json()["data"]["groups"]
    (labels,) = (rule["labels"] for group in groups for rule in group["rules"] if rule["name"] == "DriftkeelDown")
    assert labels["namespace"] == '{{ or $labels.namespace "ml" }}'
    down = {"labels": labels | {"alertname": "DriftkeelDown", "namespace": "ml"}}
    requests.post(f"{stack.alertmanager}/api/v2/alerts", json=[down], timeout=10).raise_for_status()
    wait_for(lambda: (None, "DriftkeelDown") in stack.paged())
    alerts = requests.get(f"{stack.alertmanager}/api/v2/alerts", timeout=10).json()
    assert {"urgent", "mild"} <= {alert["labels"].get("model") for alert in alerts if alert["status"]["inhibitedBy"]}


def test_slack_gets_its_text_from_where_the_chart_puts_templates_and_secrets(tmp_path):
    def with_our_layout(config):
        bundle = tmp_path / "out/alertmanager"
        own = (bundle / "alertmanager.yml").read_text() + (bundle / "receivers/slack.yml").read_text()
        own = yaml.safe_load(own.replace("/etc/alertmanager/", f"{tmp_path}/"))
        values = yaml.safe_load((bundle / "helm-values.yml").read_text())["alertmanager"]
        files = {f"config/{name}": text for name, text in values["templateFiles"].items()}
        for name, text in (files | {"secrets/driftkeel-pages/slack-webhook-url": f"{inbox.url}/slack"}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        config["route"]["routes"][:0] = [route | FAST for route in own["route"]["routes"]]
        config |= {"templates": own["templates"], "receivers": config["receivers"] + own["receivers"]}

    with Inbox() as inbox, chart(tmp_path, inbox, with_our_layout):
        wait_for(lambda: len(inbox.bodies("/slack")) == 3 and len(inbox.bodies("/retrain")) == 3)
    messages = {body["attachments"][0]["title"].split()[0]: body["attachments"][0] for body in inbox.bodies("/slack")}
    assert messages.keys() == {"urgent", "mild", "abroad"}
    assert all(message["text"].startswith("PSI ") for message in messages.values())
    silenced = re.search(r'alertname=~"(.+?)"', unquote(messages["mild"]["text"]))[1]
    assert re.fullmatch(silenced, "ModelOutcomeDriftWarning")


def test_the_bundle_names_no_path_that_the_operator_moves(tmp_path):
    assert driftkeel("bundle", ".", "--for", "kubernetes", cwd=tmp_path).returncode == 0
    text = "".join(path.read_text() for path in tmp_path.glob("alertmanager/receivers/*"))
    folders = re.findall(r"_file: (.+)/", text)
    assert folders == ["/etc/alertmanager/secrets/driftkeel-pages"] * 3
