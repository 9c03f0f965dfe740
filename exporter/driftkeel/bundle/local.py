"""The shipped stack for a Prometheus and an Alertmanager on this machine. Only addresses and timers change."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import yaml

from driftkeel.bundle.shipped import as_yaml, shipped, write_files
from driftkeel.bundle.stack import RETRAIN, Access, alertmanager_config, prometheus_config
from driftkeel.config.values import parse_duration

_RETRAIN_TIMERS = {"group_wait": "1s", "group_interval": "2s", "repeat_interval": "3s"}
_PAGE_TIMERS = {"group_wait": "8s", "group_interval": "2s"}


@dataclass(frozen=True)
class LocalStack:
    prometheus_flags: list[str]
    alertmanager_flags: list[str]


def write_local_stack(
    folder: Path,
    *,
    exporter: str,
    alertmanager: str,
    prometheus: str,
    token_file: Path,
    page_url: str,
    extra_targets: Mapping[str, str],
) -> LocalStack:
    """Write both servers' files, and return their flags. Addresses are host:port. Minutes become seconds."""
    folder = folder.resolve()
    access = Access({"token": str(token_file.resolve())})
    scraping = prometheus_config([[exporter]], access, alertmanager, extra_targets)
    routing = alertmanager_config([[exporter]], access, page_url)
    scraping["global"] = {"scrape_interval": "2s", "evaluation_interval": "1s"}
    rules = {name: _with_fast_rules(text) for name, text in shipped("prometheus/rules/*.yml").items()}
    for route in routing["route"]["routes"]:
        route |= _RETRAIN_TIMERS if route.get("receiver") == RETRAIN else _PAGE_TIMERS
    configs = {"prometheus/prometheus.yml": as_yaml(scraping), "alertmanager/alertmanager.yml": as_yaml(routing)}
    write_files(folder, configs | rules | shipped("alertmanager/templates/*.tmpl"))
    return LocalStack(
        prometheus_flags=[
            f"--config.file={folder}/prometheus/prometheus.yml",
            f"--storage.tsdb.path={folder}/prometheus/data",
            f"--web.listen-address={prometheus}",
            f"--web.external-url=http://{prometheus}",
            "--rules.alert.resend-delay=3s",
        ],
        alertmanager_flags=[
            f"--config.file={folder}/alertmanager/alertmanager.yml",
            f"--storage.path={folder}/alertmanager/data",
            f"--web.listen-address={alertmanager}",
            f"--web.external-url=http://{alertmanager}",
            "--cluster.listen-address=",
        ],
    )


def _with_fast_rules(text: str) -> str:
    document = yaml.safe_load(text)
    for rule in (rule for group in document["groups"] for rule in group["rules"]):
        if "for" in rule:
            rule["for"] = f"{parse_duration(rule['for']) / 60:.0f}s"
        if "keep_firing_for" in rule:
            # Longer than a page waits, so that a drift that is mended at once is still paged.
            rule["keep_firing_for"] = "12s"
    return as_yaml(document)
