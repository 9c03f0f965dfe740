"""Objects for a cluster that runs the Prometheus Operator, and a Grafana that loads dashboards from ConfigMaps."""

import json
from pathlib import Path
from string import Template
from typing import Any

import yaml

from driftkeel.bundle.deployment import Deployment
from driftkeel.bundle.shipped import Files, as_yaml
from driftkeel.bundle.stack import dashboard_files, route_files, rule_files
from driftkeel.errors import ConfigError

TOKEN_IN_ALERTMANAGER = "/etc/alertmanager/secrets/driftkeel-token/token"

_APP = {"app.kubernetes.io/name": "driftkeel"}
_CONFIG_FOLDER = Path("/etc/driftkeel")


def kubernetes_files(deployment: Deployment) -> Files:
    shards = range(deployment.shards)
    manifests = {
        "exporter": [part for shard in shards for part in _exporter(deployment, shard)],
        "servicemonitor": [_service_monitor()],
        "prometheusrule": [_prometheus_rule(deployment.grafana_url)],
        "dashboards": [_dashboard(Path(name), text) for name, text in dashboard_files().items()],
    }
    for part in (part for parts in manifests.values() for part in parts):
        labels = _APP | dict(deployment.labels) | part["metadata"].get("labels", {})
        part["metadata"] |= {"namespace": deployment.namespace, "labels": labels}
    addresses = [f"{deployment.name('driftkeel', shard)}.{deployment.namespace}.svc:9794" for shard in shards]
    return (
        {f"kubernetes/{name}.yml": as_yaml(*parts) for name, parts in manifests.items()}
        | route_files(addresses, TOKEN_IN_ALERTMANAGER)
        | rule_files(deployment.grafana_url)
        | dashboard_files()
    )


def _exporter(deployment: Deployment, shard: int) -> list[Any]:
    folder = deployment.config_file.parent
    token_file, state_dir = deployment.token_file or folder / "secrets" / "token", deployment.state_dir
    if not token_file.is_relative_to(folder):
        raise ConfigError("api.token_file: the pod gets it beside the config; use a path such as secrets/token")
    if state_dir == folder:
        raise ConfigError("state_dir: the config's folder is read-only in the pod; use a path such as state")
    name = deployment.name("driftkeel", shard)
    values = {
        "name": name,
        "selector": _APP
        | {"app.kubernetes.io/instance": name}
        | ({"shard": str(shard)} if deployment.shards > 1 else {}),
        "image": deployment.image,
        "args": deployment.serve_words(_CONFIG_FOLDER / "driftkeel.yml", shard),
        "config_folder": str(_CONFIG_FOLDER),
        "state_dir": str(
            _CONFIG_FOLDER / state_dir.relative_to(folder) if state_dir.is_relative_to(folder) else state_dir
        ),
        "token_file": str(token_file.relative_to(folder)),
    }
    template = Template(Path(__file__).with_name("exporter.yml").read_text(encoding="utf-8"))
    return list(yaml.safe_load_all(template.substitute({key: json.dumps(value) for key, value in values.items()})))


def _operated(kind: str, spec: dict[str, Any]) -> dict[str, Any]:
    return {"apiVersion": "monitoring.coreos.com/v1", "kind": kind, "metadata": {"name": "driftkeel"}, "spec": spec}


def _service_monitor() -> dict[str, Any]:
    spec = {
        "selector": {"matchLabels": dict(_APP)},
        "jobLabel": "app.kubernetes.io/name",
        "targetLabels": ["shard"],
        "endpoints": [{"port": "http", "interval": "15s", "honorLabels": True}],
    }
    return _operated("ServiceMonitor", spec)


def _prometheus_rule(grafana_url: str) -> dict[str, Any]:
    # Such clusters have a watchdog alert of their own.
    texts = [text for name, text in rule_files(grafana_url).items() if not name.endswith("heartbeat.yml")]
    return _operated(
        "PrometheusRule", {"groups": [group for text in texts for group in yaml.safe_load(text)["groups"]]}
    )


def _dashboard(path: Path, text: str) -> dict[str, Any]:
    metadata = {"name": path.stem, "labels": {"grafana_dashboard": "1"}}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {path.name: text}}
