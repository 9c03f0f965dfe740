"""The product as users install it: in a new environment, and run outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile

import numpy as np
import pytest
import requests

from tests.support.files.logs import write_config, write_csv, write_held_out
from tests.support.project.docs import ROOT
from tests.support.services.servers import free_port, program, running, wait_for
from tests.support.simulated.summaries import calibrated, spread_over

pytestmark = pytest.mark.xdist_group("install")
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


def run(*command, cwd=None):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-2000:]
    return result.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a commit, beside a token that must never be shipped."""
    git, copy = program("git", install="apt-get install git"), tmp_path_factory.mktemp("repository")
    shipped = ("exporter", "grafana", "prometheus", "alertmanager")
    for name in shipped:
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "docker-compose.yml", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for words in (["init"], ["add", "."], [*identity, "commit", "--message=Test"]):
        run(git, *words, cwd=copy)
    (copy / "alertmanager" / "secrets").mkdir(exist_ok=True)
    (copy / "alertmanager" / "secrets" / "token").write_text("hunter2")
    return copy


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", folder, repository)
    return next(folder.glob("*.whl"))


def lowest_versions():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    return [requirement.replace(">=", "==") for requirement in declared]


def test_the_wheel_holds_the_stack_and_nothing_private(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    templates = ("templates/pages/status.html", "templates/kubernetes.yml", "templates/next_steps.txt")
    for pattern in ("grafana/.*json", "prometheus/rules/", "alertmanager/templates/", *templates):
        assert any(re.search(pattern, name) for name in names), pattern
    assert not [name for name in names if "secrets/" in name or "generator" in name]


@pytest.mark.parametrize("origin", ["git, pinned versions", "wheel, lowest versions"])
def test_check_bundle_and_demo_work_from_a_base_install(tmp_path, repository, wheel, origin):
    if origin.startswith("git"):
        wanted = [f"git+{repository.as_uri()}", "--constraint", ROOT / "constraints.txt"]
    elif sys.version_info[:2] == (3, 11):
        wanted = [wheel, *lowest_versions()]
    else:
        pytest.skip("the lowest versions are built for the lowest Python")
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    run(*PIP, "--python", tmp_path / "venv/bin/python", "install", *wanted)
    assert sum(path.lstat().st_size for path in (tmp_path / "venv").rglob("*")) < 250e6

    driftkeel = tmp_path / "venv/bin/driftkeel"
    write_held_out(tmp_path)
    scores, labels = calibrated(np.random.default_rng(1), 2000)
    write_csv(tmp_path / "predictions.csv", time=spread_over(2000), score=scores, label=labels)
    write_config(tmp_path)
    assert "Outcomes hold" in run(driftkeel, "check", "--at", "2026-10-28", cwd=tmp_path)
    run(driftkeel, "bundle", "stack", "--for", "compose", cwd=tmp_path)
    assert len(list(tmp_path.glob("stack/**/dashboards/*.json"))) == len(list(ROOT.glob("grafana/dashboards/*.json")))

    address = f"127.0.0.1:{free_port()}"
    demo = [driftkeel, "demo", "--files-only", "--listen", address]
    with running(
        demo, tmp_path / "log", f"http://{address}/-/ready", cwd=tmp_path, env=os.environ | {"PYTHONPATH": ""}
    ):
        wait_for(lambda: "fraud v3: Scores are steady" in (tmp_path / "log").read_text(), what="a verdict")
        assert "churn" in requests.get(f"http://{address}/", timeout=10).text
