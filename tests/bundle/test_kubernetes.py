"""The Kubernetes bundle, against the API's schemas and the Prometheus Operator's."""

import json
import subprocess

import kubernetes_validate
import pytest
import yaml
from cloudcoil.models.prometheus_operator import v1, v1alpha1

from driftkeel.config.loading import document_for_server
from tests.support.running.command import driftkeel
from tests.support.services.certificates import write_web_config
from tests.support.services.kubernetes import objects_in, of_kind
from tests.support.services.servers import debian_program

pytestmark = pytest.mark.xdist_group("kubernetes")

OPTIONS = ("--for", "kubernetes", "--namespace", "ml", "--label", "release=metrics", "--web-config", "web.yml")
DISCOVERED = "discover: true\ndefaults: {recorder: true, baseline: {learn: 7d}"
CONFIG = f"""
api: {{token_file: token, tls: {{ca_file: ca.crt, cert_file: client.crt, key_file: client.key}}}}
prometheus: {{url: "http://p"}}
{DISCOVERED}}}
"""


@pytest.fixture(scope="module", params=[1, 3])
def shards(request):
    return request.param


@pytest.fixture(scope="module")
def folder(tmp_path_factory, shards):
    folder = tmp_path_factory.mktemp("kubernetes")
    (folder / "driftkeel.yml").write_text(CONFIG)
    write_web_config(folder, clients=True)
    result = driftkeel("bundle", ".", *OPTIONS, "--shards", shards, "--grafana-url", "https://g.example/", cwd=folder)
    assert result.returncode == 0, result.stderr
    return folder


@pytest.fixture(scope="module")
def objects(folder):
    return objects_in(folder)


def test_every_object_fits_its_schema(objects):
    for part in objects:
        if part["apiVersion"].startswith("monitoring.coreos.com"):
            # These models drop an unknown key, so the way back shows one.
            parsed = getattr(v1alpha1 if "alpha" in part["apiVersion"] else v1, part["kind"]).model_validate(part)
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


def test_the_rules_survive_the_wrapping(objects, tmp_path):
    (rule,) = of_kind(objects, "PrometheusRule")
    (tmp_path / "rules.yml").write_text(json.dumps(rule["spec"], ensure_ascii=False))
    subprocess.run(
        [debian_program("promtool", package="prometheus"), "check", "rules", tmp_path / "rules.yml"], check=True
    )
    assert "https://g.example/d/driftkeel-runbooks" in json.dumps(rule)
    assert "localhost" not in json.dumps(rule)


def test_dashboards_are_small_enough_for_kubectl_apply(objects):
    maps = [part for part in of_kind(objects, "ConfigMap") if "grafana_dashboard" in part["metadata"]["labels"]]
    assert len(maps) == 4
    for part in maps:
        ((name, text),) = part["data"].items()
        assert name == json.loads(text)["uid"] + ".json"
        # It keeps a copy of each object in an annotation of at most 256 KiB.
        assert len(json.dumps(part)) < 200_000


def test_only_the_monitoring_stack_and_labeled_clients_get_in_and_a_node_can_be_drained(objects, shards):
    pods = [part["spec"]["template"]["metadata"]["labels"] for part in of_kind(objects, "Deployment")]
    (policy,) = (part["spec"] for part in of_kind(objects, "NetworkPolicy"))
    assert all(policy["podSelector"]["matchLabels"].items() <= labels.items() for labels in pods)
    assert policy["policyTypes"] == ["Ingress"]
    assert all(peer["podSelector"] for peer in policy["ingress"][0]["from"])
    budgets = [part["spec"] for part in of_kind(objects, "PodDisruptionBudget")]
    assert budgets == [{"maxUnavailable": 1, "selector": {"matchLabels": labels}} for labels in pods]


def test_each_shard_has_its_own_retrain_route(objects, shards):
    (spec,) = (part["spec"] for part in of_kind(objects, "AlertmanagerConfig"))
    urls = {receiver["name"]: receiver["webhookConfigs"][0]["url"] for receiver in spec["receivers"]}
    routes = {route["matchers"][0]["value"]: urls[route["receiver"]] for route in spec["route"].get("routes", ())}
    if shards > 1:
        assert routes == {str(n): f"https://driftkeel-{n}.ml.svc:9794/api/v1/alerts" for n in range(shards)}
    else:
        assert urls[spec["route"]["receiver"]] == "https://driftkeel.ml.svc:9794/api/v1/alerts"


def test_a_pod_that_wants_client_certificates_is_probed_and_scraped_accordingly(objects):
    container = of_kind(objects, "Deployment")[0]["spec"]["template"]["spec"]["containers"][0]
    assert "tcpSocket" in container["livenessProbe"]
    (endpoint,) = of_kind(objects, "ServiceMonitor")[0]["spec"]["endpoints"]
    assert (endpoint["scheme"], endpoint["authorization"]["credentials"]["name"]) == ("https", "driftkeel-token")
    assert endpoint["tlsConfig"]["keySecret"] == {"name": "driftkeel-files", "key": "client.key"}


def bundle(folder, config, *words, **options):
    if config:
        (folder / "driftkeel.yml").write_text(config)
    return driftkeel("bundle", "out", "--for", "kubernetes", *words, cwd=folder, **options)


def pod_in(folder):
    return of_kind(objects_in(folder / "out"), "Deployment")[0]["spec"]["template"]["spec"]


def test_the_steps_name_the_charts_label_and_the_push(tmp_path):
    steps = bundle(tmp_path, None, "--image", "registry.example/keel:1").stdout
    assert "docker push registry.example/keel:1" in steps
    assert "release=kube-prometheus-stack" in steps
    assert {part["metadata"]["labels"]["release"] for part in objects_in(tmp_path / "out")} == {"kube-prometheus-stack"}


def test_with_only_prometheus_nothing_has_to_be_made_first(tmp_path):
    steps = bundle(tmp_path, None, "--prometheus", "http://prometheus-operated:9090").stdout
    assert "create secret" not in steps
    objects = objects_in(tmp_path / "out")
    config = of_kind(objects, "ConfigMap")[0]["data"]["driftkeel.yml"]
    assert yaml.safe_load(config) == document_for_server("http://prometheus-operated:9090")
    assert "route" not in of_kind(objects, "AlertmanagerConfig")[0]["spec"]
    assert "retrain_only" not in json.dumps(of_kind(objects, "PrometheusRule"))


@pytest.mark.parametrize(
    ("source", "mount"),
    [
        ("{file: logs/*.csv}", "/etc/driftkeel/logs"),
        ("{file: /data/day=*/p.parquet}", "/data"),
        ("{sql: {url: 'sqlite:///db/log.db', table: t}}", "/etc/driftkeel/db"),
        ("{file: p.csv}", None),
    ],
)
def test_logs_get_a_volume_or_are_said_to_be_missing(tmp_path, source, mount):
    config = f"state_dir: /var/keel\nmodels: {{m: {{baseline: {{learn: 7d}}, predictions: {source}}}}}"
    steps = bundle(tmp_path, config).stdout
    mounts = {one["name"]: one["mountPath"] for one in pod_in(tmp_path)["containers"][0]["volumeMounts"]}
    assert (mounts["state"], mounts.get("data")) == ("/var/keel", mount)
    assert ("claim driftkeel-data" if mount else "The pod lacks /etc/driftkeel/p.csv") in steps


def test_the_pods_own_service_account_token_is_no_secret_to_create(tmp_path):
    token = "/var/run/secrets/kubernetes.io/serviceaccount/token"
    config = f"prometheus: {{url: 'http://p', bearer_token_file: {token}}}\n{DISCOVERED}}}"
    assert "create secret" not in bundle(tmp_path, config).stdout
    assert pod_in(tmp_path)["automountServiceAccountToken"] is True


@pytest.mark.parametrize(
    ("retrain", "refused"),
    [
        ("url: 'http://ana:hunter2@ci/'", "defaults.retrain.url"),
        ("url: 'https://hunter2@ci/'", "defaults.retrain.url"),
        ("url: 'http://ci/?ref=main&private_token=hunter2'", "defaults.retrain.url"),
        ("url: 'http://ci/', headers: {Authorization: Bearer hunter2}", "defaults.retrain.headers.Authorization"),
        ("url: 'http://ci/', headers: {X-Api-Key: hunter2}", "defaults.retrain.headers.X-Api-Key"),
        ("url: 'http://ci/', body: {token: hunter2}", "defaults.retrain.body.token"),
        ("url: 'http://ci/', bearer_token_file: ~/token", "defaults.retrain.bearer_token_file"),
        ("url: 'http://ana:${PASS}@ci/?token=${PASS}&key={{ id }}', headers: {Authorization: 'Bearer ${PASS}'}", None),
        ("url: 'http://ci:80/a@b', headers: {Accept: a/b, Idempotency-Key: '{{ id }}'}, body: {monkey: b}", None),
    ],
)
def test_no_secret_is_copied_with_the_config(tmp_path, retrain, refused):
    config = f"prometheus: {{url: 'http://p'}}\n{DISCOVERED}, retrain: {{{retrain}}}}}"
    result = bundle(tmp_path, config, env={"PASS": "hunter2"})
    assert result.returncode == (2 if refused else 0)
    assert result.stderr.startswith(f"driftkeel: {refused}: " if refused else "")
    written = "".join(path.read_text() for path in tmp_path.glob("out/**/*.y*ml"))
    assert "hunter2" not in written + result.stdout + result.stderr


def test_with_a_database_two_replicas_roll_and_need_no_volume(tmp_path):
    config = f"prometheus: {{url: 'http://p'}}\n{DISCOVERED}}}\nstore: postgresql://me:%s@db/state"
    assert bundle(tmp_path, config % "hunter2").stderr.startswith("driftkeel: store: ")
    assert bundle(tmp_path, config % "${PASS}", env={"PASS": "hunter2"}).returncode == 0
    objects = objects_in(tmp_path / "out")
    (deployment,) = of_kind(objects, "Deployment")
    kubernetes_validate.validate(deployment, kubernetes_validate.latest_version(), strict=True)
    assert (deployment["spec"]["replicas"], of_kind(objects, "PersistentVolumeClaim")) == (2, [])
