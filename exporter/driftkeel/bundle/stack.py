"""The shipped rules, routes, dashboards and scrape config, with one deployment's addresses."""

import copy
import re
from collections.abc import Mapping, Sequence
from typing import Any

from driftkeel.bundle.shipped import GRAFANA_URL, Files, as_yaml, shipped, shipped_yaml

RETRAIN = "driftkeel-retrain"
PAGE = "driftkeel-page"

_ROUTES_HEADER = """\
# Pages go nowhere until driftkeel-page has a destination: append a file from receivers/ to this one.
# In another config, keep the retrain route ahead of any route that takes the same alerts.
# Routes by a model's own labels go in the list named teams.
"""


def stack_files(exporters: Sequence[str], token_file: str, grafana_url: str, alertmanager: str | None = None) -> Files:
    """What every kind of bundle holds. With the address of an `alertmanager`, also Prometheus's own config."""
    files = {name: text.replace(GRAFANA_URL, grafana_url) for name, text in shipped("prometheus/rules/*.yml").items()}
    # Loading YAML forgets the name of its one anchor.
    routes = re.sub(r"(?<=routes: [&*])id001", "teams", as_yaml(alertmanager_config(exporters, token_file)))
    files["alertmanager/alertmanager.yml"] = _ROUTES_HEADER + routes
    if alertmanager:
        scraping = prometheus_config(exporters, alertmanager, {"alertmanager": alertmanager})
        files["prometheus/prometheus.yml"] = as_yaml(scraping)
    return files | shipped("alertmanager/templates/*.tmpl", "alertmanager/receivers/*.yml", "grafana/dashboards/*.json")


def prometheus_config(exporters: Sequence[str], alertmanager: str, extra_targets: Mapping[str, str]) -> Any:
    """`exporters` holds one host:port for each shard, and `extra_targets` one for each further job."""
    config = shipped_yaml("prometheus/prometheus.yml")
    config["alerting"]["alertmanagers"][0]["static_configs"] = [{"targets": [alertmanager]}]
    own = next(job for job in config["scrape_configs"] if job["job_name"] == "driftkeel")
    own["static_configs"] = [
        {"targets": [address]} | ({"labels": {"shard": str(shard)}} if len(exporters) > 1 else {})
        for shard, address in enumerate(exporters)
    ]
    others = [{"job_name": job, "static_configs": [{"targets": [address]}]} for job, address in extra_targets.items()]
    config["scrape_configs"] = [own, *others]
    return config


def alertmanager_config(exporters: Sequence[str], token_file: str, page_url: str | None = None) -> Any:
    """Each shard gets its own models' alerts. Without `page_url`, pages go nowhere until a receiver is appended."""
    config = shipped_yaml("alertmanager/alertmanager.yml")
    receivers = {receiver["name"]: receiver for receiver in config["receivers"]}
    retrain, page = receivers.pop(RETRAIN), receivers.pop(PAGE)
    # Shard 0 keeps the plain name, and the parent route.
    names = [f"{RETRAIN}-{shard}" if shard else RETRAIN for shard in range(len(exporters))]
    for name, address in zip(names, exporters, strict=True):
        webhook = copy.deepcopy(retrain["webhook_configs"][0]) | {"url": f"http://{address}/api/v1/alerts"}
        webhook["http_config"]["authorization"]["credentials_file"] = token_file
        receivers[name] = {"name": name, "webhook_configs": [webhook]}
    if len(exporters) > 1:
        route = next(route for route in config["route"]["routes"] if route["receiver"] == RETRAIN)
        route["routes"] = [{"matchers": [f'shard="{shard}"'], "receiver": name} for shard, name in enumerate(names)]
    if page_url:
        page["webhook_configs"][0]["url"] = page_url
    else:
        del page["webhook_configs"]
    config["receivers"] = [*receivers.values(), page]
    return config
