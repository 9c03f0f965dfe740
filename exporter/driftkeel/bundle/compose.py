"""The shipped compose project, with the user's own models in place of the demo."""

import copy
import os
from pathlib import Path
from typing import Any

from driftkeel.bundle.deployment import Deployment
from driftkeel.bundle.shipped import Files, as_yaml, shipped, shipped_yaml
from driftkeel.bundle.stack import dashboard_files, route_files, rule_files, scrape_files

_TOKEN = "/secrets/token"


def compose_files(deployment: Deployment) -> Files:
    project = shipped_yaml("docker-compose.yml")
    shipped_services = project["services"]
    exporters = {
        deployment.name("exporter", shard): _exporter(shipped_services["exporter"], deployment, shard)
        for shard in range(deployment.shards)
    }
    stack = {name: shipped_services[name] for name in ("prometheus", "alertmanager", "grafana")}
    del stack["prometheus"]["depends_on"]
    mounts = [mount for mount in stack["alertmanager"]["volumes"] if not mount.startswith("token:")]
    # The file alone: its folder may hold other secrets.
    token = [_bind(deployment.token_file, _TOKEN, read_only=True)] if deployment.token_file else []
    stack["alertmanager"]["volumes"] = mounts + token
    # Another name than the demo's, whose volumes hold made-up history.
    own = {"name": "driftkeel-monitor", "services": exporters | stack, "volumes": dict.fromkeys(stack)}
    addresses = [f"{name}:9794" for name in exporters]
    return (
        {"docker-compose.yml": as_yaml(own), ".gitignore": ".env\n"}
        | scrape_files(addresses, "alertmanager:9093")
        | rule_files(deployment.grafana_url)
        | route_files(addresses, _TOKEN)
        | shipped("alertmanager/start.sh", "grafana/provisioning/*/*.yml")
        | dashboard_files()
    )


def _exporter(demo: dict[str, Any], deployment: Deployment, shard: int) -> dict[str, Any]:
    """It runs as this user and sees the config's folder at the same path, so the config works unchanged."""
    folder = deployment.config_file.parent
    mounts = [_bind(folder, folder, read_only=True), _bind(deployment.state_dir, deployment.state_dir, read_only=False)]
    if deployment.token_file and not deployment.token_file.is_relative_to(folder):
        mounts.append(_bind(deployment.token_file, deployment.token_file, read_only=True))
    if deployment.state_dir == folder:
        del mounts[0]
    kept = {key: value for key, value in copy.deepcopy(demo).items() if key not in ("build", "depends_on")}
    return (
        {"image": deployment.image}
        | kept
        | {
            "command": [_literal(word) for word in deployment.serve_words(deployment.config_file, shard)],
            "user": f"{os.getuid()}:{os.getgid()}",
            "environment": list(deployment.variables),
            "ports": [f"127.0.0.1:{9794 + shard}:9794"],
            "extra_hosts": ["host.docker.internal:host-gateway"],
            "volumes": mounts,
        }
    )


def _bind(source: Path, target: Path | str, read_only: bool) -> dict[str, Any]:
    return {"type": "bind", "source": _literal(source), "target": _literal(target), "read_only": read_only}


def _literal(text: Path | str) -> str:
    """Compose would read a dollar sign as the start of a variable."""
    return str(text).replace("$", "$$")
