"""A real chain, as `bundle` writes it, with TLS and passwords. Each link is broken in turn, and must be named."""

import argparse
import contextlib
import io
import json
import re
import shutil
from dataclasses import dataclass

import pytest
import requests
import yaml

from driftkeel.cli.commands import doctor as command
from driftkeel.doctor.chain import _check_delivery
from driftkeel.doctor.prometheus import Prometheus
from driftkeel.doctor.server import Server
from tests.support.running.command import DRIFTKEEL, driftkeel
from tests.support.services.alerting import Inbox, alertmanager_on, silence
from tests.support.services.certificates import issue, write_web_config
from tests.support.services.exporter import Site
from tests.support.services.servers import free_port, prometheus, running, wait_for

pytestmark = pytest.mark.xdist_group("doctor")

ROUTES, SCRAPING = "out/alertmanager/alertmanager.yml", "p/prometheus.yml"


@dataclass
class Chain:
    site: Site
    inbox: Inbox
    exporter: str
    prometheus: str
    alertmanager: str

    def doctor(self, *words, cwd=None, wait="30s"):
        """Its exit status and its findings."""
        parser, printed = argparse.ArgumentParser(), io.StringIO()
        command.add_arguments(parser)
        addresses = ["--prometheus", self.prometheus, "--alertmanager", self.alertmanager]
        config = ["-c", str((cwd or self.site.folder) / "driftkeel.yml")]
        with contextlib.redirect_stdout(printed):
            code = command.run(parser.parse_args([*config, *addresses, "--wait", wait, "--format", "json", *words]))
        assert "hunter2" not in printed.getvalue()
        return code, json.loads(printed.getvalue())["findings"]

    def names(self, link, text, mend, *words, status="broken", also=(), **options):
        """That link is named with its mend, and no other is blamed, apart from those in `also`."""
        code, findings = self.doctor(*words, **options)
        faults = [one for one in findings if one["status"] == status and one["link"] == link]
        assert [one for one in faults if text in one["text"] and mend in one["mend"]], findings
        assert {one["link"] for one in findings if one["status"] == "broken"} <= {link, *also}, findings
        assert code == {"broken": 1, "unchecked": 3}[status]

    @contextlib.contextmanager
    def edited(self, name):
        """Yields a file's document. `apply` saves it, and afterwards the file is as it was."""
        path = self.site.folder / name
        before, server = path.read_text(), {ROUTES: self.alertmanager, SCRAPING: self.prometheus}.get(name)
        document = yaml.safe_load(before)

        def apply(text=None):
            path.write_text(text or json.dumps(document))
            if server:
                requests.post(f"{server}/-/reload", timeout=30).raise_for_status()

        try:
            yield document, apply
        finally:
            apply(before)

    def api(self, path, **parameters):
        return requests.get(f"{self.prometheus}/api/v1/{path}", parameters, timeout=10).json()["data"]

    def has(self, query):
        return bool(self.api("query", query=query)["result"])

    def health(self):
        return [one["health"] for one in self.api("targets")["activeTargets"] if one["labels"]["job"] == "driftkeel"]

    def is_sound(self):
        facts = (
            'count(driftkeel_signal_state{signal="psi", state="drift"} == 1) == 2',
            "count(model:driftkeel_info:last_known) == 2",
            "driftkeel_config_last_reload_successful == 1",
        )
        return self.health() == ["up"] and all(map(self.has, facts)) and self.alerts_somewhere()

    def alerts_somewhere(self):
        """After a reload, it takes a few seconds to."""
        return bool(self.api("alertmanagers")["activeAlertmanagers"])


def write_stack(site, inbox, exporter, manager):
    """Two models that drift, and whose alerts never get past pending: any page or retrain is the doctor's doing."""
    folder, mild = site.folder, {"labels": {"severity": "warning"}}
    (folder / "token").chmod(0o600)
    (folder / "ci").write_text("the pipeline's token")
    issue(folder)
    write_web_config(folder)
    api = {"token_file": "token", "tls": {"ca_file": "ca.crt"}}
    site.configure({"m": site.model(bearer_token_file="ci"), "mild": site.model() | mild}, interval="500ms", api=api)
    addresses = ("--exporter", exporter, "--alertmanager", manager)
    assert site.command("bundle", "out", *addresses, "--web-config", "web.yml").returncode == 0
    (folder / "out/prometheus/rules/heartbeat.yml").unlink()
    for path in folder.glob("out/prometheus/rules/*"):
        path.write_text(path.read_text().replace(" for: ", " for: 1d"))
    with (folder / ROUTES).open("a") as routes:
        routes.write(f"  webhook_configs: [{{url: '{inbox.url}/page'}}]\n")
    scraping = yaml.safe_load((folder / "out/prometheus/prometheus.yml").read_text())
    timers = {"scrape_interval": "500ms", "evaluation_interval": "500ms", "external_labels": {"cluster": "eu"}}
    return json.dumps(scraping | {"global": timers, "rule_files": ["../out/prometheus/rules/*.yml"]})


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    folder, exporter, port = tmp_path_factory.mktemp("doctor"), f"127.0.0.1:{free_port()}", free_port()
    with Inbox() as inbox:
        site = Site(folder, f"{inbox.url}/retrain")
        scraping = write_stack(site, inbox, exporter, f"127.0.0.1:{port}")
        serve = [*DRIFTKEEL, "serve", "--listen", exporter, "--web-config", "web.yml"]
        with (
            running(serve, folder / "serve.log", cwd=folder),
            alertmanager_on(folder / ROUTES, port),
            prometheus(folder / "p", scraping, flags=["--web.enable-lifecycle"]) as url,
        ):
            yield Chain(site, inbox, f"https://{exporter}", url, f"http://127.0.0.1:{port}")


@pytest.fixture
def chain(started):
    wait_for(started.is_sound, what="a sound chain")
    yield started
    assert started.inbox.posts == []


@pytest.fixture
def copy(chain, tmp_path):
    """The config and its files, to break without the exporter noticing."""
    for name in ("driftkeel.yml", "token", "ci", "ca.crt", "baseline.json", "drifted.csv"):
        shutil.copy(chain.site.folder / name, tmp_path)
    return tmp_path


def test_a_sound_chain_passes_and_is_neither_paged_nor_retrained(chain):
    code, findings = chain.doctor("--exporter", chain.exporter)
    links = ["secrets", "sources", "pipeline", "exporter", "scrape", "rules", "alerting", "page", "retrain"]
    assert (code, [(one["link"], one["status"]) for one in findings]) == (0, [(link, "ok") for link in links])
    assert not chain.has("driftkeel_retrain_state")


def test_it_needs_no_config_and_finds_alertmanager_by_itself(chain, tmp_path):
    result = driftkeel("doctor", "--prometheus", chain.prometheus, cwd=tmp_path)
    assert result.returncode == 0
    assert result.stdout.splitlines()[-1].split()[:4] == ["ok", "retrain", "Alertmanager", "reaches"]


def test_with_page_one_page_goes_out(chain):
    code, findings = chain.doctor("--page")
    assert (code, findings[-1]["link"]) == (0, "test page")
    assert [alert["labels"]["alertname"].partition("_")[0] for alert in chain.inbox.alerts("/page")] == [
        "DriftkeelTestPage"
    ]
    hold_test_pages(chain)


def hold_test_pages(chain):
    """They last for ten minutes, and would show in later tests."""
    for alert in requests.get(f"{chain.alertmanager}/api/v2/alerts", timeout=10).json():
        if alert["labels"]["alertname"].startswith("DriftkeelTestPage"):
            silence(chain.alertmanager, alertname=alert["labels"]["alertname"])
    chain.inbox.posts.clear()


def replaced(path, old, new):
    path.write_text(path.read_text().replace(old, new))


LOCAL_FAULTS = {
    "a missing secret": (lambda at: (at / "ci").unlink(), "secrets", "retrain.bearer_token_file", "put it there"),
    "a public token": (lambda at: (at / "token").chmod(0o644), "secrets", "Every local user", "chmod 600"),
    "no token": (
        lambda at: replaced(at / "driftkeel.yml", '"token_file": "token", ', ""),
        "secrets",
        "Without a token",
        "token_file",
    ),
    "a missing log": (lambda at: (at / "drifted.csv").unlink(), "sources", "m and mild: ", "driftkeel check"),
    "a bad baseline": (
        lambda at: (at / "baseline.json").write_text("{"),
        "sources",
        "baseline.json",
        "driftkeel check",
    ),
    "another token": (lambda at: (at / "token").write_text("other"), "exporter", "answered 401", "same api.token_file"),
    "another authority": (issue, "exporter", "TLS handshake", "api.tls"),
}


@pytest.mark.parametrize("fault", LOCAL_FAULTS)
def test_a_fault_in_the_configs_files(chain, copy, fault):
    cause, *finding = LOCAL_FAULTS[fault]
    cause(copy)
    chain.names(*finding, "--exporter", chain.exporter, cwd=copy)


def test_discovered_models_have_their_secrets_and_sources_checked(chain, tmp_path):
    retrain = {"url": chain.inbox.url, "trigger": "direct", "signing_secret_file": "absent"}
    defaults = {"recorder": True, "baseline": {"learn": "7d"}, "retrain": retrain}
    config = {"prometheus": {"url": chain.prometheus}, "discover": True, "defaults": defaults}
    (tmp_path / "driftkeel.yml").write_text(json.dumps(config))
    chain.names("secrets", "defaults.retrain.signing_secret_file", "put it there", also=["sources"], cwd=tmp_path)
    chain.names("sources", "No model has been discovered", "driftkeel check", also=["secrets"], cwd=tmp_path)


def test_a_store_that_is_down_is_not_blamed_on_the_sources(chain, copy):
    store = f"store: postgresql://ana:hunter2@127.0.0.1:{free_port()}/state\n"
    config = yaml.safe_load((copy / "driftkeel.yml").read_text()) | yaml.safe_load(store)
    (copy / "driftkeel.yml").write_text(yaml.safe_dump(config))
    chain.names("store", "", "Start its database", cwd=copy)


def test_without_prometheus_the_rest_is_unchecked(chain, copy):
    result = driftkeel("doctor", cwd=copy)
    assert (result.returncode, result.stdout.split()[-3:]) == (3, ["Pass", "--prometheus", "URL."])


def test_a_pipeline_that_is_down(chain, copy):
    replaced(copy / "driftkeel.yml", chain.inbox.address, f"127.0.0.1:{free_port()}")
    chain.names("pipeline", "refused", "retrain.url", cwd=copy)


@pytest.mark.parametrize("server", ["prometheus", "alertmanager", "exporter"])
def test_a_server_that_is_down(chain, server):
    chain.names(
        server, "the connection failed", f"--{server}", f"--{server}", f"http://ana:hunter2@127.0.0.1:{free_port()}"
    )


def test_another_program_at_prometheus_address(chain):
    chain.names("prometheus", "another program's answer", "--prometheus", "--prometheus", chain.inbox.url)


def test_a_log_that_only_the_exporter_lacks(chain, copy):
    log = chain.site.folder / "drifted.csv"
    log.unlink()
    try:
        wait_for(lambda: chain.has('count(driftkeel_signal_state{signal="psi", state="error"} == 1) == 2'))
        chain.names("exporter", "cannot read a source or a baseline: m and mild", "files, secrets", cwd=copy)
    finally:
        shutil.copy(copy / "drifted.csv", log)


def test_a_config_that_the_exporter_refused(chain, copy):
    with chain.edited("driftkeel.yml") as (_, apply):
        apply("models: 1")
        wait_for(lambda: chain.has("driftkeel_config_last_reload_successful == 0"))
        chain.names("exporter", "refused its changed config", "status page", cwd=copy)


def retrain_route(config):
    return config["route"]["routes"][1]


def webhook(config):
    return config["receivers"][1]["webhook_configs"][0]


MUTING = {"source_match": {"severity": "critical"}, "target_match_re": {"severity": "warn.*"}, "equal": ["alertname"]}
SLACK = {"slack_configs": [{"api_url": "http://127.0.0.1:1", "text": '{{ template "driftkeel.slack.text" . }}'}]}
ROUTE_FAULTS = {
    "no destination": (
        lambda config: config["receivers"][-1].pop("webhook_configs"),
        *("page", 'DriftkeelDown, m and mild go to "driftkeel-page"', "a destination"),
    ),
    "a route to nowhere, by an external label": (
        lambda config: config["route"]["routes"].insert(
            2, {"matchers": ["cluster = eu", "severity != critical"], "receiver": "driftkeel-heartbeat"}
        ),
        *("page", 'Pages for m and mild go to "driftkeel-heartbeat"', "a destination"),
    ),
    "a retrain route that swallows": (
        lambda config: retrain_route(config).pop("continue"),
        *("page", "reach only the exporter", "continue: true"),
    ),
    "one model mutes another": (
        lambda config: config["inhibit_rules"].append(MUTING),
        *("page", "mute mild.", "Add model"),
    ),
    "one model's drift mutes another's other warnings": (
        lambda config: config["inhibit_rules"].append(
            {"source_match": {"severity": "critical"}, "target_match": {"alertname": "ModelPredictionsStopped"}}
        ),
        *("page", "mute mild.", "Add model"),
    ),
    "no templates": (
        lambda config: (config.pop("templates"), config["receivers"][-1].update(SLACK)),
        *("page", "templates, which are not loaded", "driftkeel.tmpl"),
    ),
    "no retrain route": (
        lambda config: config["route"]["routes"].pop(1),
        *("retrain", "No route leads the drift of m and mild", "driftkeel-retrain"),
    ),
    "a wrong token": (
        lambda config: webhook(config)["http_config"].update(authorization={"credentials": "other"}),
        *("retrain", "did not reach the exporter", "token"),
    ),
    "a wrong address": (
        lambda config: webhook(config).update(url=f"https://127.0.0.1:{free_port()}/api/v1/alerts"),
        *("retrain", "did not reach the exporter", "address"),
    ),
}


@pytest.mark.parametrize("fault", ROUTE_FAULTS)
def test_a_fault_in_alertmanagers_config(chain, fault):
    cause, link, text, mend = ROUTE_FAULTS[fault]
    with chain.edited(ROUTES) as (config, apply):
        cause(config)
        apply()
        chain.names(link, text, mend, wait="2s" if link == "retrain" else "30s")


def test_a_probe_that_would_page_is_not_sent(chain):
    with chain.edited(ROUTES) as (config, apply):
        config["route"]["routes"].append({"receiver": "driftkeel-page"})
        apply()
        chain.names("retrain", "would also reach driftkeel-page", "--page", status="unchecked")


def test_a_silence(chain):
    identity = silence(chain.alertmanager, model="mild")
    try:
        chain.names("page", "A silence holds mild until", f"amtool silence expire {identity}")
    finally:
        requests.delete(f"{chain.alertmanager}/api/v2/silence/{identity}", timeout=10).raise_for_status()


def test_a_pager_that_fails(chain):
    with chain.edited(ROUTES) as (config, apply):
        config["receivers"][-1]["webhook_configs"][0]["url"] = f"http://127.0.0.1:{free_port()}"
        apply()
        chain.names("test page", "failed to send it by webhook", "driftkeel-page", "--page")
        hold_test_pages(chain)


def test_rules_that_are_missing(chain):
    with chain.edited(SCRAPING) as (config, apply):
        config["rule_files"] = ["../out/prometheus/rules/[demh]*.yml"]
        apply()
        wait_for(chain.alerts_somewhere)
        chain.names("rules", "Prometheus lacks RetrainDeliveryFailing", "rule_files")


def test_a_scrape_without_the_password(chain):
    with chain.edited(SCRAPING) as (config, apply):
        del config["scrape_configs"][0]["authorization"]
        apply()
        wait_for(lambda: chain.health() == ["down"] and not chain.has("driftkeel_models") and chain.alerts_somewhere())
        chain.names("scrape", "401", "password, or the token")


def test_no_job_and_no_alertmanager(chain):
    with chain.edited(SCRAPING) as (config, apply):
        del config["scrape_configs"][0], config["alerting"]
        apply()
        wait_for(lambda: not chain.health() and not chain.alerts_somewhere())
        chain.names("scrape", "no target", "serviceMonitorSelector", also=["alerting", "retrain"], wait="1s")
        chain.names("alerting", "knows no Alertmanager", "under alerting", also=["scrape", "retrain"], wait="1s")


def test_an_alertmanager_that_prometheus_cannot_reach(chain):
    nowhere = f"127.0.0.1:{free_port()}"
    with chain.edited(SCRAPING) as (config, apply):
        config["alerting"]["alertmanagers"][0]["static_configs"] = [{"targets": [nowhere]}]
        apply()
        wait_for(lambda: nowhere in requests.get(f"{chain.prometheus}/api/v1/alertmanagers", timeout=10).text)
        found = _check_delivery(Prometheus(Server(chain.prometheus)), f"http://{nowhere}")
    assert found.status != "ok"
    assert nowhere in found.text


def test_labels_that_are_not_honored(chain):
    with chain.edited(SCRAPING) as (config, apply):
        job = config["scrape_configs"][0]
        job["honor_labels"], job["static_configs"][0]["labels"] = False, {"version": "1.4"}
        apply()
        wait_for(lambda: chain.has('driftkeel_model_info{version="1.4"}') and chain.health() == ["up"])
        wait_for(chain.alerts_somewhere)
        chain.names("exporter", "displace the models' own", "honor_labels: true", also=["rules", "retrain"], wait="1s")


def test_each_shard_is_probed_by_its_own_route(tmp_path):
    ports, manager = [free_port(), free_port()], free_port()
    with Inbox() as inbox, contextlib.ExitStack() as stack:
        site = Site(tmp_path, inbox.url)
        (tmp_path / "token").chmod(0o600)
        site.configure({name: site.model("steady.csv") for name in "abcdef"}, interval="1s")
        exporters = [f"--exporter=127.0.0.1:{port}" for port in ports]
        assert site.command("bundle", "out", *exporters, f"--alertmanager=127.0.0.1:{manager}").returncode == 0
        replaced(tmp_path / ROUTES, f":{ports[1]}/", f":{ports[0]}/")
        scraping = yaml.safe_load((tmp_path / "out/prometheus/prometheus.yml").read_text())
        scraping["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
        stack.enter_context(alertmanager_on(tmp_path / ROUTES, manager))
        url = stack.enter_context(prometheus(tmp_path / "out/prometheus", json.dumps(scraping)))
        for shard, port in enumerate(ports):
            stack.enter_context(site.serve(f"--shard={shard}/2", port=port))
        chain = Chain(site, inbox, "", url, f"http://127.0.0.1:{manager}")
        wait_for(lambda: chain.has("count(model:driftkeel_info:last_known) == 6") and chain.alerts_somewhere())
        findings = [one for one in chain.doctor(wait="5s")[1] if one["link"] == "retrain"]
    assert {one["status"]: re.search(r"shard \d", one["text"])[0] for one in findings} == {
        "ok": "shard 0",
        "broken": "shard 1",
    }
