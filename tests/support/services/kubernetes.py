"""A real Kubernetes API server on loopback, and what the kubelet and the Prometheus Operator would make of a bundle."""

import base64
import contextlib
import json
import os
import re
import shlex
import subprocess

import requests
import trustme
import yaml

from tests.support.services.servers import free_port, program, running, wait_for

INSTALL = "micromamba install -c conda-forge kubernetes-server kubernetes-client etcd"
OPERATOR_KINDS = {"ServiceMonitor": "v1", "PrometheusRule": "v1", "AlertmanagerConfig": "v1alpha1"}


class Cluster:
    def __init__(self, folder, url):
        """Its `kubectl`, which is first on the PATH of `shell`, can reach only this server."""
        own = [program("kubectl", install=INSTALL), f"--server={url}", "--token=test", f"--cache-dir={folder}/cache"]
        own += [f"--certificate-authority={folder}/ca.crt", f"--kubeconfig={os.devnull}"]
        (folder / "kubectl").write_text(f'#!/bin/sh\nexec {shlex.join(own)} "$@"\n')
        (folder / "kubectl").chmod(0o755)
        self.folder = folder

    def shell(self, line, cwd=None, env=None, given=None):
        env = os.environ | (env or {}) | {"PATH": f"{self.folder}:{os.environ['PATH']}"}
        return subprocess.run(["sh", "-c", line], cwd=cwd, env=env, input=given, capture_output=True, text=True)

    def create(self, *objects, flags=""):
        return self.shell(f"kubectl create {flags} -f -", given="\n".join(map(json.dumps, objects)))

    def get(self, namespace, kinds):
        return json.loads(self.shell(f"kubectl -n {namespace} get {kinds} -o json").stdout)["items"]

    def add_restricted_namespace(self, name):
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}
        account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": name}}
        assert self.create(namespace, account).returncode == 0

    def lay_out_files(self, namespace, pod, root):
        """Write the files that the pod would see, under `root`. A missing object or key fails, as it would there."""
        found = {(one["kind"].lower(), one["metadata"]["name"]): one for one in self.get(namespace, "cm,secret")}
        files = {}
        for source in next(volume for volume in pod["volumes"] if "projected" in volume)["projected"]["sources"]:
            ((kind, reference),) = source.items()
            part = found[kind.lower(), reference["name"]]
            for item in reference["items"]:
                content = (part.get("data", {}) | part.get("binaryData", {}))[item["key"]]
                is_text = kind == "configMap" and item["key"] in part.get("data", ())
                files[item["path"]] = content.encode() if is_text else base64.b64decode(content)
        for mount in (mount for mount in pod["containers"][0]["volumeMounts"] if mount["name"] == "config"):
            target = root / mount["mountPath"].lstrip("/")
            own = {"": files[mount["subPath"]]} if "subPath" in mount else files
            for name, content in own.items():
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                (target / name).write_bytes(content)


@contextlib.contextmanager
def api_server(folder):
    """With the Operator's kinds, of any shape. It runs no pods."""
    authority, etcd, peer, port = trustme.CA(), *(f"http://127.0.0.1:{free_port()}" for _ in range(2)), free_port()
    authority.cert_pem.write_to_path(folder / "ca.crt")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "key.pem")
    (folder / "tokens.csv").write_text("test,test,test,system:masters\n")
    storage = [program("etcd", install=INSTALL), "--unsafe-no-fsync", f"--initial-cluster=default={peer}"]
    storage += [f"--{flag}-client-urls={etcd}" for flag in ("listen", "advertise")]
    storage += [f"--{flag}-peer-urls={peer}" for flag in ("listen", "initial-advertise")]
    server = [program("kube-apiserver", install=INSTALL), f"--etcd-servers={etcd}", f"--secure-port={port}"]
    server += ["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"]
    server += [
        "--token-auth-file=tokens.csv",
        "--service-account-issuer=test",
        "--service-cluster-ip-range=10.0.0.0/24",
    ]
    keys = ("tls-cert", "tls-private-key", "service-account-key", "service-account-signing-key")
    server += [f"--{flag}-file=key.pem" for flag in keys]
    url, access = (
        f"https://127.0.0.1:{port}",
        {"verify": folder / "ca.crt", "headers": {"Authorization": "Bearer test"}},
    )
    with (
        running(storage, folder / "etcd.log", f"{etcd}/health", cwd=folder),
        running(server, folder / "server.log", cwd=folder) as process,
    ):
        wait_for(lambda: requests.get(f"{url}/readyz", timeout=5, **access).ok, 120, "the API server")
        cluster = Cluster(folder, url)
        assert cluster.create(*(_definition(*kind) for kind in OPERATOR_KINDS.items())).returncode == 0
        assert cluster.shell("kubectl wait --for=condition=Established crd --all").returncode == 0
        try:
            yield cluster
        finally:
            process.kill()


def _definition(kind, version):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.monitoring.coreos.com"},
        "spec": {
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


def objects_in(folder):
    return [part for path in sorted(folder.glob("kubernetes/*")) for part in yaml.safe_load_all(path.read_text())]


def of_kind(objects, kind):
    return [part for part in objects if part["kind"] == kind]


def chart_config():
    """What kube-prometheus-stack gives Alertmanager by default."""

    def rule(source, target, *equal):
        return {"source_matchers": [source], "target_matchers": [target], "equal": ["namespace", *equal]}

    timers = {"group_wait": "30s", "group_interval": "5m", "repeat_interval": "12h"}
    watchdog = {"receiver": "null", "matchers": ['alertname = "Watchdog"']}
    return {
        "inhibit_rules": [
            rule("severity = critical", "severity =~ warning|info", "alertname"),
            rule("severity = warning", "severity = info", "alertname"),
            rule("alertname = InfoInhibitor", "severity = info"),
            {"target_matchers": ["alertname = InfoInhibitor"]},
        ],
        "route": {"group_by": ["namespace"], **timers, "receiver": "null", "routes": [watchdog]},
        "receivers": [{"name": "null"}],
        "templates": ["/etc/alertmanager/config/*.tmpl"],
    }


def merged_by_the_operator(config, resource, secrets):
    """Its route goes first and continues, its matchers get its namespace, and its receivers a prefix."""
    namespace, spec = resource["metadata"]["namespace"], resource["spec"]
    prefix, own = f"{namespace}/{resource['metadata']['name']}/", [f'namespace="{namespace}"']

    def converted(value):
        if isinstance(value, list):
            return list(map(converted, value))
        if not isinstance(value, dict):
            return value
        if "matchType" in value:
            return f"{value['name']}{value['matchType']}{json.dumps(value['value'])}"
        if value.keys() == {"name", "key"}:
            return secrets[value["name"]][value["key"]]
        return {
            re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", re.sub("Match$", "Matchers", key)): (
                prefix + part if key in ("name", "receiver") else converted(part)
            )
            for key, part in value.items()
        }

    spec = converted(spec)
    assert "receiver" in spec["route"], "the Operator refuses a first route without one"
    first = spec["route"] | {"matchers": spec["route"]["matchers"] + own, "continue": True}
    sides = ("source_matchers", "target_matchers")
    rules = [rule | {side: rule[side] + own for side in sides} for rule in spec["inhibit_rules"]]
    return config | {
        "route": config["route"] | {"routes": [first, *config["route"]["routes"]]},
        "inhibit_rules": config["inhibit_rules"] + rules,
        "receivers": config["receivers"] + spec["receivers"],
    }
