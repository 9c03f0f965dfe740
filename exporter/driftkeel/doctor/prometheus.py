"""Whether Prometheus scrapes the exporter and has the rules, and which alerts it would send."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import yaml

from driftkeel.bundle.matchers import RETRAIN_ONLY
from driftkeel.bundle.stack import required_rule_groups
from driftkeel.doctor.finding import Finding, broken, ok, or_else
from driftkeel.doctor.routes import Labels
from driftkeel.doctor.server import Server, Unanswered
from driftkeel.http_client import host_of
from driftkeel.signals.registry import DETECTORS
from driftkeel.signals.signal import WARNING_ENDING
from driftkeel.wording import listed

_SELECTED = "On Kubernetes, give `driftkeel bundle` the --label that your Prometheus has under"
_NOTIFICATIONS = {f"prometheus_notifications_{kind}_total": kind for kind in ("sent", "errors")}
_STATUS_PAGE = "Its status page and its log name the cause."
# What the exporter reports of itself: a query, what a result means, and the mend.
_COMPLAINTS = (
    ("driftkeel_config_last_reload_successful == 0", "The exporter refused its changed config", _STATUS_PAGE),
    ("driftkeel_store_healthy == 0", "The exporter cannot use its store", _STATUS_PAGE),
    ("driftkeel_discovery_successful == 0", "The exporter's discovery fails, or finds no model", _STATUS_PAGE),
    (
        'driftkeel_signal_state{state="error"} == 1',
        "The exporter cannot read a source or a baseline",
        "Give it the files, secrets and network that the config names. Its status page names the cause.",
    ),
    (
        'driftkeel_model_info{exported_model!=""} or driftkeel_model_info{exported_version!=""}',
        "The target's labels displace the models' own",
        "Set honor_labels: true in the scrape job.",
    ),
    (
        'up{job="driftkeel"} == 1 unless on (job, instance) driftkeel_models',
        "The target answers, but has none of driftkeel's metrics",
        "Point the job at the exporter's port, and drop none of its metrics.",
    ),
    (
        "count(group by (shard) (driftkeel_shards)) < max(driftkeel_shards)",
        "A shard is not scraped",
        "Start it, and give it a target.",
    ),
)


class Prometheus:
    def __init__(self, server: Server) -> None:
        self._server = server

    def query(self, expression: str) -> list[tuple[Labels, float]]:
        found = self._server.get("/api/v1/query", "data", "result", query=expression)
        return [(one["metric"], float(one["value"][1])) for one in found]

    def check_scraping(self) -> Iterator[Finding]:
        active = self._server.get("/api/v1/targets", "data", "activeTargets", state="active")
        targets = [target for target in active if target["labels"].get("job") == "driftkeel"]
        if not targets:
            mend = f"Add the job from the bundle's prometheus.yml, by that name. {_SELECTED} serviceMonitorSelector."
            yield broken("scrape", "Prometheus has no target in a job called driftkeel.", mend)
        for target in targets:
            instance, cause = target["labels"].get("instance"), target["lastError"] or "it has not tried yet"
            if target["health"] == "up":
                yield ok("scrape", f"Prometheus scrapes {instance}.")
            else:
                yield broken("scrape", f"Prometheus cannot scrape {instance}: {cause}", _scrape_mend(cause))
        for expression, meaning, mend in _COMPLAINTS if targets else ():
            if found := self.query(expression):
                models = sorted({labels["model"] for labels, _ in found if "model" in labels})
                yield broken("exporter", f"{meaning}: {listed(models)}." if models else f"{meaning}.", mend)

    def check_rules(self) -> Iterator[Finding]:
        rules = [rule for group in required_rule_groups() for rule in group["rules"]]
        names = {rule.get("alert") or rule["record"] for rule in rules}
        faults = [
            broken("rules", f"{rule['name']} fails: {rule.get('lastError')}", "Load the shipped rules, and only once.")
            for rule in self._rules
            if rule["name"].removesuffix(WARNING_ENDING) in names and rule["health"] == "err"
        ]
        if missing := sorted(names - {rule["name"] for rule in self._rules}):
            mend = f"Add the bundle's prometheus/rules/*.yml to rule_files. {_SELECTED} ruleSelector."
            faults.append(broken("rules", f"Prometheus lacks {listed(missing)}.", mend))
        return or_else(faults, ok("rules", "Prometheus has every rule."))

    def alertmanagers(self) -> list[str]:
        found = self._server.get("/api/v1/alertmanagers", "data", "activeAlertmanagers")
        return [re.sub(r"/api/v\d/alerts$", "", one["url"]) for one in found]

    def notifications(self, alertmanager: str) -> Counter[str]:
        """Its own counts of `sent` and `errors`, which few setups scrape."""
        counts = Counter[str]()
        # A proxy may pass on only the API.
        with suppress(Unanswered):
            for one in self._server.samples(*_NOTIFICATIONS):
                if host_of(one.labels.get("alertmanager", "")) == host_of(alertmanager):
                    counts[_NOTIFICATIONS[one.name]] += int(one.value)
        return counts

    def alerts(self) -> list[Labels]:
        """The labels of the alert for a dead exporter, and of each model's drift alerts and one of its warnings."""
        config = yaml.safe_load(self._server.get("/api/v1/status/config", "data", "yaml"))
        external = config["global"].get("external_labels", {})
        alerts = [_raised(rule, {}) for rule in self._rules if rule["name"] == "DriftkeelDown"]
        names = {rule["name"] for rule in self._rules}
        for model, _ in self.query("model:driftkeel_info:last_known"):
            for detector in DETECTORS.values():
                as_warning = f"{detector.alert}{WARNING_ENDING}"
                name = as_warning if model.get("severity") == "warning" and as_warning in names else detector.alert
                alerts += [_raised(rule, model) for rule in self._rules if rule["name"] == name]
            # It stands for the warnings that a model is not being watched.
            alerts += [_raised(rule, model) for rule in self._rules if rule["name"] == "ModelPredictionsStopped"]
        is_raised = [one.get("retrain") == "alertmanager" or not RETRAIN_ONLY.items() <= one.items() for one in alerts]
        return [external | alert for alert, raised in zip(alerts, is_raised, strict=True) if raised]

    @cached_property
    def _rules(self) -> list[Any]:
        return [rule for group in self._server.get("/api/v1/rules", "data", "groups") for rule in group["rules"]]


def _raised(rule: Any, series: Labels) -> Labels:
    """The only template in the shipped rules' labels gives a label a default."""
    own = {
        name: re.sub(r'\{\{ or \$labels\.(\w+) "(.*)" \}\}', lambda found: series.get(found[1], found[2]), value)
        for name, value in rule.get("labels", {}).items()
    }
    return {name: value for name, value in series.items() if name != "__name__"} | own | {"alertname": rule["name"]}


def _scrape_mend(cause: str) -> str:
    if "HTTP status 401" in cause:
        return "Give the job a user's password, or the token."
    if re.search("x509|tls:|HTTPS client", cause):
        return "Mend the job's scheme and tls_config. `driftkeel bundle --web-config` writes them."
    return "Start the exporter, and check the job's address and scheme. In a container it needs --listen 0.0.0.0:9794."
