"""The Kubernetes bundle, against the API's schemas and the Prometheus Operator's."""

import json
import subprocess

import kubernetes_validate
import pytest
import yaml
from cloudcoil.models.prometheus_operator import v1 as operator

from tests.support.command import driftkeel
from tests.support.services.servers import debian_program

pytestmark = pytest.mark.xdist_group("kubernetes")

OPTIONS = ("--for", "kubernetes", "--namespace", "ml", "--label", "release=metrics")


@pytest.fixture(scope="module", params=[1, 3])
def shards(request):
    return request.param


@pytest.fixture(scope="module")
def folder(tmp_path_factory, shards):
    folder = tmp_path_factory.mktemp("kubernetes")
    result = driftkeel("bundle", ".", *OPTIONS, "--shards", shards, "--grafana-url", "https://g.example/", cwd=folder)
    assert result.returncode == 0, result.stderr
    return folder


@pytest.fixture(scope="module")
def objects(folder):
    return [part for path in sorted(folder.glob("kubernetes/*")) for part in yaml.safe_load_all(path.read_text())]


def of_kind(objects, kind):
    return [part for part in objects if part["kind"] == kind]


def test_every_object_fits_its_schema(objects):
    for part in objects:
        if part["apiVersion"].startswith("monitoring.coreos.com"):
            # These models drop an unknown key, so the way back shows one.
            parsed = getattr(operator, part["kind"]).model_validate(part)
            assert parsed.model_dump(mode="json", by_alias=True, exclude_unset=True) == part
        else:
            kubernetes_validate.validate(part, kubernetes_validate.latest_version(), strict=True)
        assert (part["metadata"]["namespace"], part["metadata"]["labels"]["release"]) == ("ml", "metrics")


def test_each_shard_has_one_pod_and_is_scraped_as_the_rules_expect(objects, shards):
    (monitor,) = (part["spec"] for part in of_kind(objects, "ServiceMonitor"))
    pods = [part["spec"]["template"] for part in of_kind(objects, "Deployment")]
    services = of_kind(objects, "Service")
    assert len(services) == shards
    for shard, service in enumerate(services):
        labels = service["metadata"]["labels"]
        assert monitor["selector"]["matchLabels"].items() <= labels.items()
        assert labels[monitor["jobLabel"]] == "driftkeel"
        assert monitor["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
        (pod,) = (pod for pod in pods if service["spec"]["selector"].items() <= pod["metadata"]["labels"].items())
        sharding = [word for word in pod["spec"]["containers"][0]["args"] if word.startswith("--shard")]
        assert (sharding, labels.get("shard")) == (([f"--shard={shard}/3"], str(shard)) if shards > 1 else ([], None))


def test_a_drift_alert_is_routed_to_its_shard_and_to_a_page(folder, shards):
    config = folder / "alertmanager/alertmanager.yml"
    receivers = {receiver["name"]: receiver for receiver in yaml.safe_load(config.read_text())["receivers"]}
    amtool = debian_program("amtool", package="prometheus-alertmanager")
    for shard in range(shards):
        labels = ["alertname=ModelDataDrift", "job=driftkeel", *[f"shard={shard}"] * (shards > 1)]
        routed = subprocess.check_output(
            [amtool, "config", "routes", "test", f"--config.file={config}", *labels], text=True
        )
        retrain, page = routed.strip().split(",")
        service = f"driftkeel-{shard}" if shards > 1 else "driftkeel"
        assert receivers[retrain]["webhook_configs"][0]["url"] == f"http://{service}.ml.svc:9794/api/v1/alerts"
        assert page == "driftkeel-page"


def test_the_rules_survive_the_wrapping(objects, folder, tmp_path):
    (rule,) = of_kind(objects, "PrometheusRule")
    (tmp_path / "rules.yml").write_text(json.dumps(rule["spec"], ensure_ascii=False))
    subprocess.run(
        [debian_program("promtool", package="prometheus"), "check", "rules", tmp_path / "rules.yml"], check=True
    )
    assert yaml.safe_load((folder / "prometheus/rules/drift.yml").read_text())["groups"][0] in rule["spec"]["groups"]
    assert "https://g.example/d/driftkeel-runbooks" in json.dumps(rule)
    assert "localhost" not in json.dumps(rule)


def test_dashboards_are_small_enough_for_kubectl_apply(objects):
    maps = of_kind(objects, "ConfigMap")
    assert len(maps) == 4
    for part in maps:
        ((name, text),) = part["data"].items()
        assert name == json.loads(text)["uid"] + ".json"
        # It keeps a copy of each object in an annotation of at most 256 KiB.
        assert len(json.dumps(part)) < 200_000


def test_the_pod_follows_the_configs_paths(tmp_path):
    model = "models: {m: {baseline: {distribution: {a: 1}}, predictions: {file: p.csv}}}\n"
    (tmp_path / "driftkeel.yml").write_text(model + "state_dir: /var/keel\napi: {token_file: key}")
    assert driftkeel("bundle", "out", *OPTIONS, cwd=tmp_path).returncode == 0
    pod = next(yaml.safe_load_all((tmp_path / "out/kubernetes/exporter.yml").read_text()))["spec"]["template"]["spec"]
    assert {"name": "state", "mountPath": "/var/keel"} in pod["containers"][0]["volumeMounts"]
    assert pod["volumes"][0]["projected"]["sources"][1]["secret"]["items"] == [{"key": "token", "path": "key"}]
