"""The shipped Prometheus and Alertmanager configs, with one deployment's addresses."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from driftkeel.bundle.shipped import shipped_yaml

RETRAIN = "driftkeel-retrain"
PAGE = "driftkeel-page"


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
