"""`driftkeel bundle` for a stack that exists already."""

import contextlib
import subprocess
from pathlib import Path

import pytest
import yaml

from driftkeel.bundle.inline_secrets import refuse_inline_secrets
from driftkeel.errors import ConfigError
from tests.support.running.command import driftkeel
from tests.support.services.servers import debian_program

ROOT = Path(__file__).parents[2]


def test_writes_the_shipped_files_unchanged(tmp_path):
    assert driftkeel("bundle", "out", cwd=tmp_path).returncode == 0
    patterns = ("prometheus/rules/*", "alertmanager/*/*", "grafana/dashboards/*")
    for path in (path for pattern in patterns for path in ROOT.glob(pattern)):
        assert (tmp_path / "out" / path.relative_to(ROOT)).read_bytes() == path.read_bytes()
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_shards_get_their_label_and_any_receiver_can_be_appended(tmp_path):
    assert driftkeel("bundle", ".", "--exporter", "a:1", "--exporter", "[::1]:2", cwd=tmp_path).returncode == 0
    scraping = tmp_path / "prometheus/prometheus.yml"
    assert yaml.safe_load(scraping.read_text())["scrape_configs"][0]["static_configs"] == [
        {"targets": ["a:1"], "labels": {"shard": "0"}},
        {"targets": ["[::1]:2"], "labels": {"shard": "1"}},
    ]
    subprocess.run([debian_program("promtool", package="prometheus"), "check", "config", scraping], check=True)
    routing = tmp_path / "alertmanager/alertmanager.yml"
    assert "routes: &teams []" in routing.read_text()
    with routing.open("a") as file:
        file.writelines(path.read_text() for path in tmp_path.glob("alertmanager/receivers/*"))
    subprocess.run([debian_program("amtool", package="prometheus-alertmanager"), "check-config", routing], check=True)
    page = yaml.safe_load(routing.read_text())["receivers"][-1]
    assert page.keys() == {"name", "slack_configs", "pagerduty_configs", "email_configs"}


@pytest.mark.parametrize(
    ("shards", "expected"),
    [([], [["a:1", "b:1", "c:1", "d:1"]]), (["--shards", "2"], [["a:1", "c:1"], ["b:1", "d:1"]])],
)
def test_with_a_store_exporters_are_replicas(tmp_path, shards, expected):
    model = {"baseline": {"learn": "7d"}, "predictions": {"file": "log.csv"}}
    (tmp_path / "driftkeel.yml").write_text(yaml.safe_dump({"store": "postgresql://db/d", "models": {"m": model}}))
    exporters = [word for host in "abcd" for word in ("--exporter", f"{host}:1")]
    result = driftkeel("bundle", "out", *exporters, *shards, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    job = yaml.safe_load((tmp_path / "out/prometheus/prometheus.yml").read_text())["scrape_configs"][0]
    assert [one["targets"] for one in job["static_configs"]] == expected
    receivers = yaml.safe_load((tmp_path / "out/alertmanager/alertmanager.yml").read_text())["receivers"]
    retrain = [one["webhook_configs"] for one in receivers if one["name"].startswith("driftkeel-retrain")]
    assert [[hook["url"].split("/")[2] for hook in hooks] for hooks in retrain] == expected


@pytest.mark.parametrize(
    ("line", "is_refused"),
    [
        ("url: https://f.example.com/api/retrain?code=abc", True),
        ("url: https://f.example.com/hook?a=1&auth=abc", True),
        ("url: https://f.example.com/hook?zipcode=1", False),
        ("# store: postgresql://u:hunter2@db/d", True),
        ("url: x  # was https://f.example.com/?token=abc", True),
        ("# store: postgresql://u:${PASSWORD}@db/d", False),
    ],
)
def test_a_secret_in_a_query_or_a_comment_stays_out_of_a_bundle(line, is_refused):
    with pytest.raises(ConfigError, match="holds a secret") if is_refused else contextlib.nullcontext():
        refuse_inline_secrets(f"interval: 1m\n{line}\n".encode())


def test_keeps_a_file_that_the_user_has_changed(tmp_path):
    assert [driftkeel("bundle", ".", cwd=tmp_path).returncode for _ in range(2)] == [0, 0]
    routing = tmp_path / "alertmanager/alertmanager.yml"
    routing.write_text("mine")
    refused = driftkeel("bundle", ".", "--for", "compose", cwd=tmp_path)
    assert (refused.returncode, routing.read_text()) == (2, "mine")
    assert "alertmanager/alertmanager.yml" in refused.stderr
    assert not (tmp_path / "docker-compose.yml").exists()
    assert driftkeel("bundle", ".", "--force", cwd=tmp_path).returncode == 0
    assert routing.read_text() != "mine"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["out", "--shards", "0"], "from 1 to 99"),
        (["out", "--shards", "3", "--exporter", "a:1"], "once for each of the 3 shards"),
        (["out", "--exporter", "http://a:1"], "exporter.internal:9794"),
        (["out", "--exporter", "a:1", "--for", "compose"], "use --shards"),
        (["out", "--grafana-url", "http://g/{{ .Value }}"], "https://grafana.example.com"),
        (["out", "-c", "typo.yml"], "no such file"),
        (["a-file"], "Not a directory"),
    ],
)
def test_a_bad_call_writes_nothing(tmp_path, words, message):
    (tmp_path / "a-file").touch()
    result = driftkeel("bundle", *words, cwd=tmp_path)
    assert result.returncode == 2
    assert message in result.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("own", [[], [{"matchers": ['severity="critical"'], "receiver": "urgent"}]])
def test_merged_as_its_first_lines_say_pages_reach_the_users_receivers(tmp_path, own):
    assert driftkeel("bundle", ".", cwd=tmp_path).returncode == 0
    config = yaml.safe_load((tmp_path / "alertmanager/alertmanager.yml").read_text())
    routes = config["route"]["routes"]
    first, last = [one for one in routes if "receiver" in one], [one for one in routes if "receiver" not in one]
    config["route"] = {"receiver": "theirs", "routes": first + own + last}
    config["receivers"][-1:] = [{"name": "theirs"}, {"name": "urgent"}]
    (tmp_path / "merged.yml").write_text(yaml.safe_dump(config))

    def receivers(name):
        amtool = debian_program("amtool", package="prometheus-alertmanager")
        words = f"config routes test --config.file=merged.yml alertname={name} job=driftkeel severity=critical"
        return subprocess.check_output([amtool, *words.split()], cwd=tmp_path, text=True).strip()

    pager = "urgent" if own else "theirs"
    assert (receivers("DriftkeelDown"), receivers("ModelDataDrift")) == (pager, f"driftkeel-retrain,{pager}")


def test_alertmanager_can_have_a_copy_of_the_token(tmp_path):
    config = "api: {token_file: token}\nmodels: {m: {baseline: {learn: 7d}, predictions: {file: p.csv}}}"
    (tmp_path / "driftkeel.yml").write_text(config)
    steps = driftkeel("bundle", "out", "--secrets-dir", "/etc/keel", cwd=tmp_path).stdout
    assert f"-m 400 {tmp_path}/token /etc/keel/token" in steps
    assert "credentials_file: /etc/keel/token" in (tmp_path / "out/alertmanager/alertmanager.yml").read_text()
