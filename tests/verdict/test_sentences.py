"""A verdict leads with what caused its state, and says what each figure covers."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import driftkeel
from driftkeel.cli.verdict_table import print_verdicts
from driftkeel.insight.insight import Direction
from driftkeel.signals.outcome.signal import Limit
from driftkeel.signals.signal import Reason
from driftkeel.verdict.as_html import VerdictView
from driftkeel.wording import moment
from tests.support.files.logs import write_config, write_csv
from tests.support.simulated.summaries import NOW, calibrated
from tests.support.simulated.verdicts import DAY, START, broken, verdict_at


def view_of(state, **figures):
    verdict = verdict_at(START, psi="stable", outcome=state)
    outcome = replace(verdict.outcome, **{"ratio": 1.0, "interval": (0.97, 1.03)} | figures)
    return VerdictView(replace(verdict, signals={"psi": verdict.psi, "outcome": outcome}))


@pytest.mark.parametrize(
    ("state", "figures", "figure"),
    [
        ("watch", {"evidence": 0.91, "detail": "outcomes seem to have got worse lately"}, "91% of the evidence"),
        ("watch", {"limits": (Limit("recall", 0.6, 0.58),), "detail": "recall may be under its limit"}, "0.58"),
        ("watch", {"ratio": 1.41, "interval": (0.9, 2.0), "detail": "noise could explain it"}, "1.41"),
        ("drift", {"limits": (Limit("auc", 0.7, 0.61, True),)}, "0.61"),
        ("drift", {"ratio_since_onset": 1.8, "ratio": 1.07}, "1.80"),
    ],
)
def test_the_first_sentence_and_the_cell_have_the_figure_that_caused_the_state(state, figures, figure):
    view = view_of(state, **figures)
    assert (figure in view.sentences[0], figure in view.cells["outcome"].figure) == (True, True)
    assert "1.00" not in view.sentences[0] + view.cells["outcome"].figure


def test_a_stalled_label_feed_is_not_stable():
    view = view_of("stable", feed_stalled=True)
    assert (view.status, view.sentences[0].startswith("The label feed looks stalled")) == ("labels stalled", True)


def test_a_version_that_is_warming_up_says_so_first():
    view = view_of("insufficient", reason=Reason.WARMING_UP, detail="warming up")
    assert (view.status, view.lead) == ("warming up", "Outcomes cannot be judged: warming up.")


def test_broken_input_leads_unless_it_is_over_and_nothing_comes_of_it():
    lasting, over = (verdict_at(START, psi="stable", broken_input=broken(START, now, False)) for now in (True, False))
    assert (VerdictView(lasting).status, lasting.sentences[0][:22]) == ("broken input", "The input looks broken")
    assert (VerdictView(over).status, over.sentences[-1][:23]) == ("stable", "The input looked broken")


def test_a_window_of_slow_labels_says_when_it_ended():
    psi, outcome = verdict_at(START, psi="stable", delay=30 * DAY).sentences
    assert ("in the last 7 days" in psi, "in the 7 days up to Mon 28 Sep 00:00 UTC" in outcome) == (True, True)


@pytest.mark.parametrize(("hours", "span"), [(5, "5 hours"), (48, "2 days"), (400, "7 days")])
def test_a_young_versions_figures_name_the_time_since_its_first_row(tmp_path, capsys, hours, span):
    scores, labels = calibrated(np.random.default_rng(0), 4000)
    times = NOW - np.linspace(hours * 3600 - 1, 0, 4000)
    write_csv(tmp_path / "baseline.csv", score=scores, label=labels)
    write_csv(tmp_path / "predictions.csv", time=times, score=scores, label=labels)
    (verdict,) = report = driftkeel.check(write_config(tmp_path), NOW)
    view = VerdictView(verdict)
    assert {view.cells[name].span for name in ("psi", "outcome")} == {f"in the last {span}"}
    assert set(re.findall(r"in the last (\d+ \w+)", verdict.explanation + report._repr_html_())) == {span}
    print_verdicts(report)
    assert f"predictions from {moment(max(times[0], NOW - 7 * DAY), NOW)}" in " ".join(capsys.readouterr().out.split())


def test_what_to_do_comes_before_why():
    verdict = replace(verdict_at(START, psi="drift"), sound_version="v6")
    advice = "Roll back to version v6, which is sound on the same traffic. "
    assert VerdictView(verdict).lead == advice + verdict.sentences[0]
    assert verdict.explanation.startswith(advice + verdict.sentences[0])


def test_features_have_a_direction_that_names_no_new_category():
    def table(age, plans, shops):
        ages = np.where(np.arange(1000) % 5, age + np.arange(1000) % 2, np.nan)
        return pd.DataFrame({"score": np.linspace(0, 1, 1000), "age": ages, "plan": plans * 250, "shop": shops * 500})

    before, now = (
        table(30, ["free", "free", "free", "pro"], ["a", "b"]),
        table(20, ["free", *["pro"] * 3], ["a", "id7"]),
    )
    verdict = driftkeel.compare(before, now, features={"age": "numeric", "plan": None, "shop": None})
    assert {one.name: one.direction for one in verdict.insight.features} == {
        "age": Direction(None, pytest.approx(30.5), pytest.approx(20.5)),
        "plan": Direction("pro", 0.25, 0.75),
        "shop": Direction("(other)", 0, 0.5),
    }
    assert "PSI 0.00 in all rows" in verdict.explanation


def test_whole_tables_have_no_times_to_tell():
    verdict = driftkeel.compare(pd.DataFrame({"score": np.linspace(0, 1, 999)}), pd.DataFrame({"score": [0.5] * 999}))
    assert (verdict.sentences[0], "UTC" in verdict.explanation) == (
        "The input looks broken: the output is stuck at 0.5.",
        False,
    )


def test_the_terminals_table_has_the_figure_that_caused_a_drift(capsys):
    print_verdicts([view_of("drift", limits=(Limit("auc", 0.7, 0.61, True),)).verdict])
    assert re.search(r"drift +AUC 0.61", capsys.readouterr().out)
