"""The objects, and the kustomization that applies them."""

import base64
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import yaml

from driftkeel.bundle.deployment import Deployment
from driftkeel.bundle.inline_secrets import refuse_inline_secrets
from driftkeel.bundle.kubernetes import alerting
from driftkeel.bundle.kubernetes.pod_files import CONFIG_FILE, WEB_FILE, PodFile, PodFiles
from driftkeel.bundle.shipped import Files, as_yaml, shipped
from driftkeel.bundle.stack import retrain_receivers
from driftkeel.pages import render_page

# `kubectl apply` keeps a copy of each object in an annotation of at most 256 KiB.
_CLIENT_SIDE_BYTES = 240_000


def kubernetes_files(deployment: Deployment, pod: PodFiles) -> Files:
    refuse_inline_secrets(deployment.config_bytes)
    config_maps = [_config_map(number, files) for number, files in enumerate(pod.config_maps)]
    manifests: defaultdict[str, list[Any]] = defaultdict(list)
    for part in [*yaml.safe_load_all(_objects(deployment, pod)), *config_maps]:
        labels = {"app.kubernetes.io/name": "driftkeel", **deployment.labels, **part["metadata"].get("labels", {})}
        part["metadata"] |= {"namespace": deployment.namespace, "labels": labels}
        manifests[f"kubernetes/{_file_name(part)}.yml"].append(part)
    kustomization = {
        "apiVersion": "kustomize.config.k8s.io/v1beta1",
        "kind": "Kustomization",
        "resources": [*manifests],
    }
    objects = {name: as_yaml(*parts) for name, parts in manifests.items()}
    return {"kustomization.yaml": as_yaml(kustomization)} | objects | alerting.page_files()


def needs_server_side_apply(pod: PodFiles) -> bool:
    return any(len(json.dumps(_config_map(0, files))) > _CLIENT_SIDE_BYTES for files in pod.config_maps)


def _file_name(part: Any) -> str:
    if part["kind"] == "ConfigMap":
        return "dashboards" if "grafana_dashboard" in part["metadata"]["labels"] else "config"
    return part["kind"].lower() if part["apiVersion"].startswith("monitoring.") else "exporter"


def _config_map_name(number: int) -> str:
    return f"driftkeel-config-{number}" if number else "driftkeel-config"


def _config_map(number: int, files: dict[PodFile, bytes]) -> dict[str, Any]:
    """Plain text stays readable, and anything else arrives byte for byte."""
    part: dict[str, Any] = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": _config_map_name(number)}}
    for file, content in files.items():
        text = content.decode(errors="surrogateescape")
        if text.replace("\n", "").isprintable():
            part.setdefault("data", {})[file.key] = text
        else:
            part.setdefault("binaryData", {})[file.key] = base64.b64encode(content).decode()
    return part


def _objects(deployment: Deployment, pod: PodFiles) -> str:
    keys = {file.local: {"name": "driftkeel-files", "key": file.key} for file in pod.secrets}
    client = {name: keys.get(path) for name, path in deployment.client_files.items()}
    tls = {name: {"secret": client.get(file)} for name, file in (("ca", "ca.crt"), ("cert", "client.crt"))}
    tls = {name: value for name, value in tls.items() if value["secret"]}
    return render_page(
        "kubernetes.yml",
        deployment=deployment,
        pod=pod,
        config_file=CONFIG_FILE,
        web_file=WEB_FILE,
        config_maps={_config_map_name(number): list(files) for number, files in enumerate(pod.config_maps)},
        access=deployment.access(),
        client_tls=tls | ({"keySecret": client["client.key"]} if "cert" in tls else {}),
        rule_groups=alerting.rule_groups(deployment.grafana_url, deployment.namespace, retrains=bool(pod.token)),
        route=alerting.operator_route(deployment.shards),
        receivers=retrain_receivers(deployment.shards),
        inhibit_rules=alerting.operator_inhibit_rules(),
        dashboards={Path(name): text for name, text in shipped("grafana/dashboards/*.json").items()},
    )
