import csv
import json
import shlex

import pytest
import yaml

from driftkeel.cli.main import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PROMETHEUS_URL", raising=False)
    return tmp_path


@pytest.fixture
def save(folder):
    def save(name="log.csv", **columns):
        with (folder / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])

    return save


@pytest.fixture
def init(folder, capsys):
    """Returns the model's keys and its verdict."""

    def init(*words, config="driftkeel.yml", exits=0):
        assert main(["init", *words, "-c", config]) == 0, capsys.readouterr().err
        suggested = shlex.split(capsys.readouterr().out.rpartition("Next: driftkeel")[2])
        status = main([*suggested, "--format", "json"])
        (verdict,) = json.loads(capsys.readouterr().out)["models"]
        assert status == exits, verdict["explanation"]
        (keys,) = yaml.safe_load((folder / config).read_text())["models"].values()
        return keys, verdict

    return init
