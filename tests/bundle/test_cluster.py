"""The printed steps, run against a real API server that enforces the restricted Pod Security level."""

import base64
import copy
import json

import pytest

from driftkeel.config.loading import load_config
from driftkeel.config.named_files import secret_files
from tests.support.running.command import driftkeel
from tests.support.services.certificates import issue, write_web_config
from tests.support.services.exporter import USUAL, baseline_of
from tests.support.services.kubernetes import OPERATOR_KINDS, api_server

pytestmark = pytest.mark.xdist_group("cluster")

CONFIG = """\
# Größe: 1 \r
api: {token_file: secrets/token, tls: {ca_file: ca.crt}}
prometheus: {url: "${COUNTS_URL}", basic_auth: {username: a, password_file: ../shared/pass word}}
discover: true
defaults:
  columns: {model: app}
  baseline: {file: baselines/usual.json}
  predictions: {counter: calls_total, by: intent}
  retrain: {url: "http://ci/", bearer_token_file: secrets/ci, signing_secret_file: secrets.ci}
models:
  churn: {baseline: {file: held out.csv}, predictions: {url: "s3://logs/churn/"}}
"""
SECRETS = {
    "secrets/token": "hunter1\r\n",
    "secrets/ci": "hunter2",
    "secrets.ci": "hunter3",
    "../shared/pass word": "hunter4",
}
VARIABLES = {"COUNTS_URL": "http://a:hunter5@counts/ $x", "AWS_SECRET_ACCESS_KEY": "hunter6"}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with api_server(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


def install(cluster, home, namespace, *words):
    """Run each printed step that is a command for kubectl, and return the pod."""
    options = ("--for", "kubernetes", "--namespace", namespace, "--image", "registry.example/driftkeel:1", *words)
    result = driftkeel("bundle", "out", *options, cwd=home, env=VARIABLES)
    assert result.returncode == 0, result.stderr
    cluster.add_restricted_namespace(namespace)
    for step in (line.partition(". ")[2] for line in result.stdout.splitlines()[1:]):
        if step.startswith(("kubectl", "tr ")):
            done = cluster.shell(step, home, VARIABLES)
            assert (done.returncode, done.stderr) == (0, ""), step
    return cluster.get(namespace, "deployment")[0]["spec"]["template"]["spec"]


def write_site(home, rows):
    for name, secret in SECRETS.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes(secret.encode())
    (home / "driftkeel.yml").write_bytes(CONFIG.encode())
    (home / "held out.csv").write_bytes(("class\r\n" + "é\r\nb\r\n" * rows).encode("cp1252"))
    baseline_of(USUAL, "v1").save(home / "baselines/usual.json")
    issue(home)
    write_web_config(home)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("site") / "my models"
    write_site(home, rows=100)
    return home


@pytest.fixture(scope="module")
def pod(cluster, home):
    return install(cluster, home, "ml", "--shards", 2, "--web-config", "web.yml")


def test_one_apply_makes_every_object(cluster, pod):
    kinds = ["Deployment", "Service", "PersistentVolumeClaim", "PodDisruptionBudget", "NetworkPolicy", *OPERATOR_KINDS]
    found = [part["kind"] for part in cluster.get("ml", ",".join(kinds))]
    assert [found.count(kind) for kind in kinds] == [2, 2, 2, 2, 1, 1, 1, 1]


def test_the_restricted_level_admits_the_pod_and_no_laxer_one(cluster, pod):
    def admitted(spec):
        part = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "namespace": "ml"}, "spec": spec}
        return cluster.create(part, flags="--dry-run=server")

    assert admitted(pod).returncode == 0
    lax = copy.deepcopy(pod)
    del lax["containers"][0]["securityContext"]["capabilities"]
    assert "violates PodSecurity" in admitted(lax).stderr


def test_the_pod_has_each_file_and_variable_that_the_config_names(cluster, pod, home, tmp_path):
    cluster.lay_out_files("ml", pod, tmp_path)
    folder = tmp_path / "etc/driftkeel"
    for name in ("driftkeel.yml", "held out.csv", "baselines/usual.json", "ca.crt", *list(SECRETS)[1:]):
        assert (folder / name).read_bytes() == (home / name).read_bytes()
    assert (folder / "secrets/token").read_text() == "hunter1"
    assert all(file.path.exists() for file in secret_files(load_config(folder / "driftkeel.yml", VARIABLES)))
    web = tmp_path / pod["containers"][0]["args"][-1].removeprefix("--web-config=/")
    assert web.with_name("server.key").read_bytes() == (home / "server.key").read_bytes()
    (stored,) = (one["data"] for one in cluster.get("ml", "secret") if one["metadata"]["name"] == "driftkeel-env")
    assert VARIABLES.items() <= {name: base64.b64decode(value).decode() for name, value in stored.items()}.items()
    assert [variable["name"] for variable in pod["containers"][0]["env"]] == ["COUNTS_URL"]


def test_the_bundle_holds_no_secret(cluster, pod, home):
    text = "".join(path.read_text() for path in (home / "out").rglob("*") if path.is_file())
    assert [
        word for word in ("hunter", "PRIVATE KEY", "$2y$") if word in text + json.dumps(cluster.get("ml", "cm"))
    ] == []


def test_a_baseline_that_is_large_for_a_config_map_arrives_too(cluster, tmp_path):
    write_site(tmp_path / "home", rows=100_000)
    cluster.lay_out_files("large", install(cluster, tmp_path / "home", "large"), tmp_path)
    assert (tmp_path / "etc/driftkeel/held out.csv").read_bytes() == (tmp_path / "home/held out.csv").read_bytes()
