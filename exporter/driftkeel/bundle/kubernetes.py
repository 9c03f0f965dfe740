"""Objects for a cluster that runs the Prometheus Operator, and a Grafana that loads dashboards from ConfigMaps."""

from collections import defaultdict
from pathlib import Path

import yaml

from driftkeel.bundle.deployment import Deployment
from driftkeel.bundle.shipped import Files, as_yaml
from driftkeel.bundle.stack import stack_files
from driftkeel.errors import ConfigError
from driftkeel.pages import render_page

_TOKEN_IN_ALERTMANAGER = "/etc/alertmanager/secrets/driftkeel-token/token"
_CONFIG_FOLDER = Path("/etc/driftkeel")
# By kind. The others are the exporter's own.
_FILE_NAMES = {"ServiceMonitor": "servicemonitor", "PrometheusRule": "prometheusrule", "ConfigMap": "dashboards"}


def kubernetes_files(deployment: Deployment) -> Files:
    names = [deployment.name("driftkeel", shard) for shard in range(deployment.shards)]
    addresses = [f"{name}.{deployment.namespace}.svc:9794" for name in names]
    files = stack_files(addresses, _TOKEN_IN_ALERTMANAGER, deployment.grafana_url)
    manifests = defaultdict(list)
    for part in yaml.safe_load_all(_objects(deployment, files)):
        labels = {"app.kubernetes.io/name": "driftkeel", **deployment.labels, **part["metadata"].get("labels", {})}
        part["metadata"] |= {"namespace": deployment.namespace, "labels": labels}
        manifests[_FILE_NAMES.get(part["kind"], "exporter")].append(part)
    return {f"kubernetes/{name}.yml": as_yaml(*parts) for name, parts in manifests.items()} | files


def _objects(deployment: Deployment, files: Files) -> str:
    folder, state_dir = deployment.config_file.parent, deployment.state_dir
    if not deployment.expected_token_file.is_relative_to(folder):
        raise ConfigError("api.token_file: the pod gets it beside the config; use a path such as secrets/token")
    if state_dir == folder:
        raise ConfigError("state_dir: the config's folder is read-only in the pod; use a path such as state")
    # Such clusters have a watchdog alert of their own.
    rules = [text for name, text in files.items() if "/rules/" in name and not name.endswith("heartbeat.yml")]
    return render_page(
        "kubernetes.yml",
        deployment=deployment,
        config_folder=_CONFIG_FOLDER,
        state_dir=_CONFIG_FOLDER / state_dir.relative_to(folder) if state_dir.is_relative_to(folder) else state_dir,
        token_file=deployment.expected_token_file.relative_to(folder),
        rule_groups=[group for text in rules for group in yaml.safe_load(text)["groups"]],
        dashboards={Path(name): text for name, text in files.items() if "/dashboards/" in name},
    )
