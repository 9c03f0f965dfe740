import re
from collections import defaultdict
from pathlib import Path

import jsonschema
import pytest
import yaml

import driftkeel
from driftkeel.cli.main import COMMANDS
from driftkeel.config.loading import load_config
from driftkeel.config.schema import config_schema
from driftkeel.recording import series
from tests.project import metric_reference
from tests.support.files.logs import write_config, write_csv
from tests.support.project.catalog import CATALOG
from tests.support.project.docs import PAGES, blocks
from tests.support.running.command import driftkeel as command
from tests.support.simulated.summaries import NOW, spread_over

CONFIGS = [
    pytest.param(block, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, block in enumerate(blocks(page, "yaml"))
    if re.search("^models:", block, re.MULTILINE)
]
MANUAL = "\n".join(page.read_text() for page in PAGES)


class AnyEnvironment(defaultdict):
    def __contains__(self, _name):
        return True


@pytest.mark.parametrize("text", CONFIGS)
def test_each_example_config_loads_and_suits_the_schema(tmp_path, text):
    environment = AnyEnvironment(lambda: "http://localhost:1")
    (tmp_path / "driftkeel.yml").write_text(text)
    assert load_config(tmp_path / "driftkeel.yml", environment).models
    jsonschema.validate(yaml.safe_load(text), config_schema())


def test_every_config_key_is_documented():
    schema = config_schema()
    keys = {key for section in (schema, *schema["$defs"].values()) for key in section.get("properties", ())}
    assert not {key for key in keys if not re.search(rf"[`. {{]{key}[`:.,}}]", MANUAL)}


def test_the_metric_reference_is_current():
    assert metric_reference.PAGE.read_text() == metric_reference.page()


def test_every_metric_that_the_manual_names_exists():
    recorded = {series.PREDICTIONS, series.OUTCOMES, series.LOSS}
    assert not set(re.findall(r"\bdriftkeel_[a-z_]+[a-z](?![\w*.])", MANUAL)) - set(CATALOG) - recorded


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            titles = re.findall("^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert heading in {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help_and_the_options_that_the_manual_gives_it(name):
    result = command(name, "--help")
    assert result.returncode == 0
    calls = re.findall(rf"driftkeel {name} ([^`\n|#]*)", MANUAL)
    assert all(option in result.stdout for call in calls for option in re.findall(r"--[a-z-]+", call))


def test_the_worked_example_is_what_driftkeel_publishes(tmp_path):
    (source,) = blocks(Path(metric_reference.PAGE).with_name("verdicts.md"), "python")
    example = {}
    exec(source, example)
    write_csv(tmp_path / "baseline.csv", score=example["held_out"], label=example["held_out_labels"])
    write_csv(tmp_path / "predictions.csv", time=spread_over(5000), score=example["live"], label=example["live_labels"])
    (verdict,) = driftkeel.check(write_config(tmp_path), NOW)
    published = verdict.psi.score, verdict.outcome.ratio
    assert published == pytest.approx((example["psi_score"], example["outcome_logloss_ratio"]))
    assert re.findall(r"# ([\d.]+)", source) == [f"{value:.3f}" for value in published]
