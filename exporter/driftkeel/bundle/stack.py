"""The shipped rules, routes, dashboards and scrape config, with one deployment's addresses."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from driftkeel.bundle.shipped import GRAFANA_URL, Files, as_yaml, shipped, shipped_yaml

RETRAIN = "driftkeel-retrain"
PAGE = "driftkeel-page"

# For each shard, the host:port of each replica.
Shards = Sequence[list[str]]

_TLS_KEYS = {"ca.crt": "ca_file", "client.crt": "cert_file", "client.key": "key_file"}
_ROUTES_HEADER = """\
# In a config of your own, put the routes that name a receiver first, and the others last. Pages then reach your
# receivers, and you need neither the root route nor driftkeel-page.
# By itself, this pages nobody until you append a file from receivers/.
# Routes by a model's own labels go in the list named teams.
"""


@dataclass(frozen=True)
class Access:
    """How Prometheus and Alertmanager call the exporter."""

    # Where they find `token` and, for TLS, any of `ca.crt`, `client.crt` and `client.key`.
    files: Mapping[str, str]
    has_tls: bool = False
    reads_need_token: bool = False

    @property
    def scheme(self) -> str:
        return "https" if self.has_tls else "http"

    def http_config(self, with_token: bool) -> dict[str, Any]:
        tls = {key: self.files[name] for name, key in _TLS_KEYS.items() if name in self.files}
        token = {"authorization": {"credentials_file": self.files["token"]}}
        return (token if with_token else {}) | ({"tls_config": tls} if tls else {})


def stack_files(shards: Shards, access: Access, grafana_url: str, alertmanager: str) -> Files:
    # Loading YAML forgets the name of its one anchor.
    routes = re.sub(r"(?<=routes: [&*])id001", "teams", as_yaml(alertmanager_config(shards, access)))
    scraping = prometheus_config(shards, access, alertmanager, {"alertmanager": alertmanager})
    return (
        rule_files(grafana_url)
        | {"alertmanager/alertmanager.yml": _ROUTES_HEADER + routes, "prometheus/prometheus.yml": as_yaml(scraping)}
        | shipped("alertmanager/templates/*.tmpl", "alertmanager/receivers/*.yml", "grafana/dashboards/*.json")
    )


def rule_files(grafana_url: str = GRAFANA_URL) -> Files:
    return {name: text.replace(GRAFANA_URL, grafana_url) for name, text in shipped("prometheus/rules/*.yml").items()}


def required_rule_groups(grafana_url: str = GRAFANA_URL) -> list[Any]:
    """All but the heartbeat, since many stacks have a watchdog alert of their own."""
    texts = [text for name, text in rule_files(grafana_url).items() if not name.endswith("heartbeat.yml")]
    return [group for text in texts for group in yaml.safe_load(text)["groups"]]


def prometheus_config(shards: Shards, access: Access, alertmanager: str, extra_targets: Mapping[str, str]) -> Any:
    """`extra_targets` holds one host:port for each further job."""
    config = shipped_yaml("prometheus/prometheus.yml")
    config["alerting"]["alertmanagers"][0]["static_configs"] = [{"targets": [alertmanager]}]
    own = next(job for job in config["scrape_configs"] if job["job_name"] == "driftkeel")
    own["static_configs"] = [
        {"targets": replicas} | ({"labels": {"shard": str(shard)}} if len(shards) > 1 else {})
        for shard, replicas in enumerate(shards)
    ]
    own |= ({"scheme": "https"} if access.has_tls else {}) | access.http_config(access.reads_need_token)
    others = [{"job_name": job, "static_configs": [{"targets": [address]}]} for job, address in extra_targets.items()]
    config["scrape_configs"] = [own, *others]
    return config


def retrain_receivers(shards: int) -> list[str]:
    """Shard 0 keeps the plain name, and the parent route."""
    return [f"{RETRAIN}-{shard}" if shard else RETRAIN for shard in range(shards)]


def retrain_route(shards: int) -> Any:
    """Each shard gets its own models' alerts."""
    routes = shipped_yaml("alertmanager/alertmanager.yml")["route"]["routes"]
    own = [{"matchers": [f'shard="{shard}"'], "receiver": name} for shard, name in enumerate(retrain_receivers(shards))]
    return next(route for route in routes if route.get("receiver") == RETRAIN) | ({"routes": own} if shards > 1 else {})


def alertmanager_config(shards: Shards, access: Access, page_url: str | None = None) -> Any:
    """Without `page_url`, pages go nowhere until a receiver is appended."""
    config = shipped_yaml("alertmanager/alertmanager.yml")
    receivers = {receiver["name"]: receiver for receiver in config["receivers"]}
    retrain, page = receivers.pop(RETRAIN), receivers.pop(PAGE)
    for name, replicas in zip(retrain_receivers(len(shards)), shards, strict=True):
        webhooks = [
            retrain["webhook_configs"][0]
            | {"url": f"{access.scheme}://{address}/api/v1/alerts", "http_config": access.http_config(with_token=True)}
            for address in replicas
        ]
        receivers[name] = {"name": name, "webhook_configs": webhooks}
    config["route"]["routes"] = [
        retrain_route(len(shards)) if route.get("receiver") == RETRAIN else route for route in config["route"]["routes"]
    ]
    if page_url:
        page["webhook_configs"][0]["url"] = page_url
    else:
        del page["webhook_configs"]
    config["receivers"] = [*receivers.values(), page]
    return config
