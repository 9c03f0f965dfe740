"""What the verdict makes of any signal, and of a new one."""

import json
from dataclasses import dataclass

import numpy as np
import pytest

from driftkeel import Baseline, check
from driftkeel.cli.main import main
from driftkeel.metrics.metric import per_model
from driftkeel.signals.detector import Detector, Display
from driftkeel.signals.registry import DETECTORS
from driftkeel.signals.signal import Reason, Signal, State
from driftkeel.summaries.readings import Failure, Lookback, SourceRole
from tests.support.files.logs import write_config, write_csv
from tests.support.running.command import Exposition
from tests.support.simulated.summaries import HOUR, NOW, calibrated, spread_over

LAST_HOURS = per_model("driftkeel_last_hours_predictions", "Predictions in the last two hours.")


@dataclass(frozen=True)
class BusyDetector(Detector):
    name, alert, retrains = "busy", "ModelBusy", False
    display = Display(
        figure="samples", subject="The last hours", chart_title="Volume", headings=("busy", "lately", "all")
    )

    @classmethod
    def of(cls, model):
        return cls()

    @property
    def windows(self):
        return {"last_hours": Lookback(SourceRole.PREDICTIONS, 2 * HOUR)}

    def judge(self, evidence):
        summary = evidence.reading["last_hours"]
        if isinstance(summary, Failure):
            return self.failed(Reason.READ_FAILED, summary.message)
        state = State.DRIFT if summary.output.rows > 10 else State.STABLE
        return Signal(state=state, threshold=10, samples=summary.output.rows, onset=summary.window.start)

    def failed(self, reason, detail):
        return Signal(state=State.ERROR, threshold=10, reason=reason, detail=detail)

    @staticmethod
    def sentences(signal, insight, now):
        yield f"It made {signal.samples:.0f} predictions lately."

    @staticmethod
    def entries(signal):
        yield LAST_HOURS, signal.samples


@pytest.fixture
def log(tmp_path):
    scores, labels = calibrated(np.random.default_rng(0), 168 * 20)
    write_csv(tmp_path / "baseline.csv", score=scores, label=labels)
    write_csv(tmp_path / "predictions.csv", time=spread_over(scores.size), score=scores, label=labels)
    return tmp_path


def test_a_signal_needs_only_its_line_in_the_list(log, monkeypatch, capfd):
    def output(*words):
        main([*words, "-c", str(config)])
        return capfd.readouterr().out

    monkeypatch.setitem(DETECTORS, "busy", BusyDetector)
    config, at = write_config(log), str(int(NOW))
    (verdict,) = check(config, NOW)
    assert (verdict.drifting, verdict.retrain_signals, verdict.train_window) == (("busy",), (), None)
    assert verdict.explanation.startswith("It made 40 predictions lately.")
    metrics = Exposition(output("check", "--at", at, "--format", "prometheus"))
    assert (metrics.state("busy"), metrics.value(LAST_HOURS.name)) == ("drift", 40)
    assert json.loads(output("check", "--at", at, "--format", "json"))["models"][0]["busy"]["samples"] == 40
    assert "lately" in output("check", "--at", at).splitlines()[0]
    replay = output("backtest", "--from", at, "--to", at, "--format", "json", "--html", str(log / "report.html"))
    assert [(event["kind"], event["signals"]) for event in json.loads(replay)["models"][0]["events"]] == [
        ("page", ["busy"])
    ]
    assert "Volume" in (log / "report.html").read_text()
    (log / "predictions.csv").unlink()
    assert "The last hours cannot be judged: predictions.csv: no such file." in output("check")


@pytest.mark.parametrize(("settings", "state"), [({}, None), ({"outcomes": {"delay": "1d"}}, "error")])
def test_labels_with_a_baseline_that_has_none_are_pointed_out(log, settings, state):
    Baseline.from_predictions([0.1, 0.2]).save(log / "baseline.json")
    (verdict,) = check(write_config(log, {"m": {"baseline": {"file": "baseline.json"}} | settings}), NOW)
    assert (verdict.outcome and verdict.outcome.state) == state
    assert "the baseline has no labels" in " ".join([verdict.explanation, *verdict.notes])
