"""The shipped compose project, with the user's own models in place of the demo."""

import os
from pathlib import Path

import yaml

from driftkeel.bundle.deployment import Deployment
from driftkeel.bundle.shipped import Files, as_yaml, shipped, shipped_yaml
from driftkeel.bundle.stack import stack_files
from driftkeel.pages import render_page

_ONLY_FOR_THE_DEMO = ("build", "depends_on", "command", "ports", "volumes")


def compose_files(deployment: Deployment) -> Files:
    services, access = shipped_yaml("docker-compose.yml")["services"], deployment.access(Path("/secrets"))
    facts = {"deployment": deployment, "user": f"{os.getuid()}:{os.getgid()}", "elsewhere": _elsewhere(deployment)}
    changes = yaml.safe_load(render_page("compose.yml", **facts))
    kept = {key: value for key, value in services["exporter"].items() if key not in _ONLY_FOR_THE_DEMO}
    if deployment.has_tls:
        kept["healthcheck"]["test"][-1] = "import socket; socket.create_connection(('127.0.0.1', 9794))"
    exporters = {name: own | kept for name, own in changes["exporters"].items()}
    stack = {name: services[name] for name in ("prometheus", "alertmanager", "grafana", "secrets")}
    stack["secrets"]["volumes"] += changes["given"]
    stack["prometheus"]["depends_on"] = stack["alertmanager"]["depends_on"]
    if access.http_config(access.reads_need_token):
        stack["prometheus"]["volumes"].append("token:/secrets:ro")
    volumes = dict.fromkeys(("prometheus", "alertmanager", "grafana", "token"))
    # Another name than the demo's, whose volumes hold made-up history.
    project = {"name": "driftkeel-monitor", "services": exporters | stack, "volumes": volumes}
    return (
        {"docker-compose.yml": as_yaml(project), ".gitignore": ".env\nstate/\n"}
        | stack_files([[f"{name}:9794"] for name in exporters], access, deployment.grafana_url, "alertmanager:9093")
        | shipped("alertmanager/*.sh", "grafana/provisioning/*/*.yml")
    )


def _elsewhere(deployment: Deployment) -> list[Path]:
    """The secrets and baselines that lie outside the config's folder."""
    named = [file.path for file in (*deployment.secrets, *(file for file in deployment.rows if file.is_baseline))]
    paths = dict.fromkeys([*named, *filter(None, [deployment.web_file])])
    outside = [path for path in paths if not path.is_relative_to(deployment.config_file.parent)]
    return [path for path in outside if path.exists() or path == deployment.token_file]
