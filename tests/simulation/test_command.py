import json

import numpy as np
import pandas as pd
import pytest

from driftkeel import simulate
from driftkeel.simulation.scenarios import concept_drift
from driftkeel.stats.odds import sigmoid
from tests.support.running.command import driftkeel

STREAM = concept_drift(1)


@pytest.fixture
def rows(tmp_path):
    frame = pd.DataFrame(STREAM.X, columns=["tenure", "usage", "tickets", "tier", "rise"])
    frame["customer"] = [f"c-{row}" for row in range(3000)]
    frame["Time"] = pd.date_range("2026-01-01", periods=3000, freq="h")
    frame["churned"], frame["stayed"] = np.where(STREAM.y, "Yes", "No"), 1 - STREAM.y
    unlabeled = frame[:5].assign(churned=None)
    pd.concat([frame, unlabeled]).sample(frac=1, random_state=0).to_csv(tmp_path / "rows.csv", index=False)
    return tmp_path / "rows.csv"


def test_a_shuffled_file_gives_what_the_function_gives(rows):
    sizes = "--reference-rows", 400, "--batch-rows", 200
    result = driftkeel("simulate", rows, "--label", "churned", *sizes, "--format", "json")
    policies, expected = (
        json.loads(result.stdout)["policies"],
        simulate(STREAM.X, STREAM.y, reference_rows=400, batch_rows=200),
    )
    assert list(policies) == ["default", "fixed-threshold", "psi-only", "static"]
    assert policies["default"]["log_loss"] == pytest.approx(expected.log_loss())
    assert policies["default"]["promotions"] == expected.promotions
    assert "Features: tenure, usage, tickets, tier and rise." in result.stderr
    assert "the label by another name: stayed" in result.stderr
    assert "5 rows without a label" in result.stderr


def test_a_scenario_is_tabled_and_drawn(tmp_path):
    result = driftkeel("simulate", "--scenario", "concept-drift", "--seed", 1, "--plot", tmp_path / "plot.html")
    after = result.stdout.partition("After the change at row 1,500")[2].splitlines()
    assert "precision at k  base rate" in after[1]
    assert after[3].startswith("default")
    assert after[3].endswith("row 1,600")
    assert (tmp_path / "plot.html").read_text().count("<svg") == 8
    assert "operator" not in result.stdout


def test_the_need_for_an_operator_is_reported(tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(size=3000)
    label = random.random(3000) < sigmoid(3 * x * np.repeat([1, -1, 1, -1], [1000, 200, 200, 1600]))
    pd.DataFrame({"x": x, "label": label}).to_csv(tmp_path / "rows.csv", index=False)
    words = "simulate", tmp_path / "rows.csv", "--reference-rows", 400, "--batch-rows", 200
    policies = json.loads(driftkeel(*words, "--format", "json").stdout)["policies"]
    assert [figures["resumes"] for figures in policies.values()] == [[1600], [], [], []]
    assert driftkeel(*words).stdout.splitlines()[-1].startswith("The default policy needed an operator 1 time to")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((), "there is no column label; give --label one of tenure"),
        (("--label", "tier"), "tier must hold 1 and 0"),
        (("--label", "churned", "--time", "customer"), "customer holds neither times nor numbers"),
        (("--label", "churned", "--feature", "customer"), "no column is left"),
        (("--label", "churned", "--estimator", "nowhere:model"), "nowhere:model cannot be loaded"),
    ],
)
def test_a_wrong_call_says_why(rows, words, message):
    result = driftkeel("simulate", rows, *words)
    assert result.returncode == 2
    assert message in result.stderr
