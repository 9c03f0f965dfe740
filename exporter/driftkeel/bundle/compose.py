"""The shipped compose project, with the user's own models in place of the demo."""

import copy
import os

import yaml

from driftkeel.bundle.deployment import Deployment
from driftkeel.bundle.shipped import Files, as_yaml, shipped, shipped_yaml
from driftkeel.bundle.stack import stack_files
from driftkeel.pages import render_page

_TOKEN = "/secrets/token"
_ONLY_FOR_THE_DEMO = ("build", "depends_on", "command", "ports", "volumes")


def compose_files(deployment: Deployment) -> Files:
    services, user = shipped_yaml("docker-compose.yml")["services"], f"{os.getuid()}:{os.getgid()}"
    changes = yaml.safe_load(render_page("compose.yml", deployment=deployment, user=user, token=_TOKEN))
    kept = {key: value for key, value in services["exporter"].items() if key not in _ONLY_FOR_THE_DEMO}
    exporters = {name: own | copy.deepcopy(kept) for name, own in changes["exporters"].items()}
    stack = {name: services[name] for name in ("prometheus", "alertmanager", "grafana")}
    del stack["prometheus"]["depends_on"]
    mounts = [mount for mount in stack["alertmanager"]["volumes"] if not mount.startswith("token:")]
    stack["alertmanager"]["volumes"] = mounts + changes["token_mounts"]
    # Another name than the demo's, whose volumes hold made-up history.
    project = {"name": "driftkeel-monitor", "services": exporters | stack, "volumes": dict.fromkeys(stack)}
    return (
        {"docker-compose.yml": as_yaml(project), ".gitignore": ".env\n"}
        | stack_files([f"{name}:9794" for name in exporters], _TOKEN, deployment.grafana_url, "alertmanager:9093")
        | shipped("alertmanager/start.sh", "grafana/provisioning/*/*.yml")
    )
