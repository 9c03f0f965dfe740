"""The compose projects, as far as they can be checked without a Docker engine."""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest
import requests
import yaml

from tests.support.running.command import driftkeel
from tests.support.services.alerting import Inbox
from tests.support.services.servers import debian_program, free_port, program, running, wait_for

pytestmark = pytest.mark.xdist_group("compose")

ROOT = Path(__file__).parents[2]
CONFIG = """
api: {token_file: secrets/token}
prometheus: {url: "${COUNTS_URL}"}
models:
  router: {baseline: {distribution: {a: 1, b: 1}}, predictions: {counter: calls_total, by: intent}}
  churn: {baseline: {learn: 7d}, predictions: {url: "s3://logs/churn/"}}
"""
ENVIRONMENT = {"COUNTS_URL": "http://user:hunter2@counts:9090"}


def resolved(folder, **variables):
    compose = program("docker-compose", install="micromamba install -c conda-forge docker-compose")
    command, env = [compose, "config", "--format=json"], os.environ | variables
    result = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout.replace("$$", "$"))["services"]


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """A two-shard project, for a config in a folder with an awkward name."""
    home = tmp_path_factory.mktemp("compose") / "my $models: 1"
    home.mkdir()
    (home / "driftkeel.yml").write_text(CONFIG)
    result = driftkeel("bundle", "stack", "--for", "compose", "--shards", 2, cwd=home, env=ENVIRONMENT, umask=0o027)
    assert result.returncode == 0, result.stderr
    return home / "stack"


@pytest.fixture(params=["demo", "own"])
def folder(request):
    return ROOT if request.param == "demo" else request.getfixturevalue("own")


def test_every_mounted_path_exists(folder):
    mounts = [mount for service in resolved(folder).values() for mount in service["volumes"]]
    sources = [Path(mount["source"]) for mount in mounts if mount["type"] == "bind"]
    assert len(sources) >= 5
    assert [source for source in sources if not source.exists()] == []


def test_servers_are_pinned_checked_and_on_loopback(folder):
    for service in resolved(folder).values():
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+", service["image"])
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        assert ("healthcheck" in service) == ("ports" in service)


def test_every_address_names_a_service(folder):
    configs = ("prometheus/prometheus.yml", "alertmanager/alertmanager.yml", "grafana/provisioning/datasources/*.yml")
    text = "".join(path.read_text() for pattern in configs for path in folder.glob(pattern))
    assert set(re.findall(r"([\w-]+):\d{4}\b", text)) == resolved(folder).keys() - {
        "grafana",
        "history",
        "backfill",
        "secrets",
    }


def test_both_servers_accept_their_configs(folder):
    promtool = debian_program("promtool", package="prometheus")
    amtool = debian_program("amtool", package="prometheus-alertmanager")
    subprocess.run([promtool, "check", "config", folder / "prometheus/prometheus.yml"], check=True)
    subprocess.run([amtool, "check-config", folder / "alertmanager/alertmanager.yml"], check=True)


def test_the_exporters_commands_parse(folder):
    for name, service in resolved(folder).items():
        if name.startswith("exporter"):
            usage = driftkeel(service["command"][0], "--help").stdout
            assert all(word.partition("=")[0] in usage for word in service["command"])


def test_own_project_runs_the_users_config_and_holds_no_secret(own):
    services, home = resolved(own), own.parent
    assert services["exporter-1"]["command"] == [
        *("serve", f"--config={home}/driftkeel.yml", "--listen=0.0.0.0:9794", "--shard=1/2")
    ]
    assert (
        "COUNTS_URL"
        in yaml.safe_load((own / "docker-compose.yml").read_text())["services"]["exporter-0"]["environment"]
    )
    mounts = {mount["target"]: mount["source"] for mount in services["secrets"]["volumes"]}
    assert mounts["/given/token"] == str(home / "secrets/token")
    text = "".join(path.read_text() for path in own.rglob("*") if path.is_file())
    for unwanted in ("hunter2", (home / "secrets/token").read_text().strip(), "demo-app", ":9795/page"):
        assert unwanted not in text


def test_the_image_is_built_from_files_that_exist_and_runs_unprivileged():
    kept = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), flags=re.MULTILINE)
    assert [name for name in kept if not (ROOT / name).exists()] == []
    assert re.search(r"^USER [1-9]", (ROOT / "Dockerfile").read_text(), flags=re.MULTILINE)


def test_one_variable_turns_slack_on(folder, tmp_path):
    binary = debian_program("alertmanager", "prometheus-alertmanager", package="prometheus-alertmanager")
    (tmp_path / "alertmanager").symlink_to(binary)
    # A copy, since the demo's pager has an address that exists only inside compose.
    config = tmp_path / "config"
    subprocess.run(["cp", "-R", folder / "alertmanager", config], check=True)
    address = f"127.0.0.1:{free_port()}"
    flags = [f"--storage.path={tmp_path}/data", f"--web.listen-address={address}", "--cluster.listen-address="]
    alert = {"labels": {"alertname": "DriftkeelDown", "job": "driftkeel"}, "annotations": {"summary": "It is down."}}
    with Inbox() as inbox:
        routes = config / "alertmanager.yml"
        routes.write_text(routes.read_text().replace("exporter:9795", inbox.address))
        own = {
            "PATH": f"{tmp_path}:{os.environ['PATH']}",
            "TMPDIR": str(tmp_path),
            "SLACK_WEBHOOK_URL": f"{inbox.url}/slack",
        }
        with running(["sh", config / "start.sh", *flags], tmp_path / "log", f"http://{address}/-/ready", env=own):
            requests.post(
                f"http://{address}/api/v2/alerts", json=[alert | {"startsAt": "2020-01-01T00:00:00Z"}], timeout=10
            )
            (message,) = wait_for(lambda: inbox.bodies("/slack"))
    assert message["attachments"][0]["title"] == "It is down."


def test_other_users_can_read_the_servers_files_whatever_the_umask(own):
    for path in (path for name in ("prometheus", "alertmanager", "grafana") for path in own.glob(f"{name}/**/*")):
        assert (path.stat().st_mode & 0o006, path.parent.stat().st_mode & 0o007) == (0o004, 0o005), path
    assert (own.parent / "secrets/token").stat().st_mode & 0o777 == 0o600


def test_an_s3_source_gets_the_variables_of_aws(own):
    variables = resolved(own, AWS_SECRET_ACCESS_KEY="hunter2")["exporter-0"]["environment"]
    assert variables["AWS_SECRET_ACCESS_KEY"] == "hunter2"
    assert {"AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN", "AWS_REGION"} <= variables.keys()


def test_grafana_installs_nothing(folder):
    assert resolved(folder)["grafana"]["environment"]["GF_PLUGINS_PREINSTALL_DISABLED"] == "true"


def test_with_only_prometheus_the_project_brings_its_config(tmp_path):
    assert driftkeel("bundle", "out", "--for", "compose", "--prometheus", "http://p:9090", cwd=tmp_path).returncode == 0
    assert f"--config={tmp_path}/out/driftkeel.yml" in resolved(tmp_path / "out")["exporter"]["command"]
    assert "discover: true" in (tmp_path / "out/driftkeel.yml").read_text()
    test_every_mounted_path_exists(tmp_path / "out")


def test_a_checkout_for_windows_keeps_the_scripts_line_ends(tmp_path):
    (tmp_path / ".gitattributes").write_bytes((ROOT / ".gitattributes").read_bytes())
    (tmp_path / "start.sh").write_bytes((ROOT / "alertmanager/start.sh").read_bytes())
    for words in ("init -q", "add .", "checkout-index --all --prefix=windows/"):
        subprocess.run(["git", "-c", "core.autocrlf=true", *words.split()], cwd=tmp_path, check=True)
    assert b"\r" not in (tmp_path / "windows/start.sh").read_bytes()


@pytest.mark.skipif(os.getuid() != 0, reason="it acts as the containers' users")
@pytest.mark.parametrize("given", ["mine", None])
def test_the_token_is_shared_with_alertmanager_and_nobody_else(tmp_path, given):
    if given:
        (tmp_path / "given").mkdir()
        (tmp_path / "given/token").write_text(given)
    with tempfile.TemporaryDirectory() as volume:
        Path(volume).chmod(0o755)

        def share():
            subprocess.run(["sh", ROOT / "alertmanager/share-secrets.sh", tmp_path / "given", volume], check=True)

        def read_as(user):
            identity = {"user": user, "group": user, "extra_groups": []}
            return subprocess.run(["cat", f"{volume}/token"], capture_output=True, text=True, **identity).stdout

        share()
        token = read_as(65534)
        assert token == given or len(token) > 40
        share()
        assert (read_as(10001), read_as(1234)) == (token, "")
