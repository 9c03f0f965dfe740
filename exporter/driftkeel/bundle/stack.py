"""The rules, routes and dashboards that every kind of bundle holds."""

import re
from collections.abc import Sequence

from driftkeel.bundle.configs import alertmanager_config, prometheus_config
from driftkeel.bundle.shipped import GRAFANA_URL, Files, as_yaml, shipped

_ROUTES_HEADER = """\
# Pages go nowhere until driftkeel-page has a destination: append a file from receivers/ to this one.
# In another config, keep the retrain route ahead of any route that takes the same alerts.
# Routes by a model's own labels go in the list named teams.
"""


def rule_files(grafana_url: str) -> Files:
    return {name: text.replace(GRAFANA_URL, grafana_url) for name, text in shipped("prometheus/rules/*.yml").items()}


def scrape_files(exporters: Sequence[str], alertmanager: str) -> Files:
    config = prometheus_config(exporters, alertmanager, {"alertmanager": alertmanager})
    return {"prometheus/prometheus.yml": as_yaml(config)}


def route_files(exporters: Sequence[str], token_file: str) -> Files:
    # Loading YAML forgets the name of its one anchor.
    text = re.sub(r"(?<=routes: [&*])id001", "teams", as_yaml(alertmanager_config(exporters, token_file)))
    routes = {"alertmanager/alertmanager.yml": _ROUTES_HEADER + text}
    return routes | shipped("alertmanager/templates/*.tmpl", "alertmanager/receivers/*.yml")


def dashboard_files() -> Files:
    return shipped("grafana/dashboards/*.json")
