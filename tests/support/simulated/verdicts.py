"""Verdicts made by hand, and one model's retrain requests stepped through them, with no I/O."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from driftkeel.config.loading import parse_settings
from driftkeel.config.retrain import Retrain
from driftkeel.retrain import lifecycle
from driftkeel.retrain.gate import Situation
from driftkeel.retrain.lifecycle import Answer
from driftkeel.signals.input.broken_input import BrokenCause, BrokenInput
from driftkeel.signals.outcome.signal import OutcomeSignal
from driftkeel.signals.psi.signal import PsiSignal
from driftkeel.signals.signal import Reason, State
from driftkeel.store.request import Retrains, Stage
from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.window import Window
from driftkeel.verdict.verdict import MatureLabels, Verdict

HOUR, DAY = 3600.0, 86400.0
START = 1_793_145_600.0


def policy(folder=Path(), **settings):
    return parse_settings(Retrain, {"url": "http://127.0.0.1:9/retrain"} | settings, folder)


def broken(now, ongoing, drift_remains):
    return BrokenInput(BrokenCause.MISSING_VALUES, "it is null", now - 5 * HOUR, now - 3 * HOUR, ongoing, drift_remains)


def verdict_at(
    now, baseline="b1", psi="drift", outcome="stable", *, onset=START - DAY, rows=1000, delay=0.0, score=0.5, **more
):
    """With `rows` mature labels after the onset. `outcome=None` makes a model that has only counters."""

    def signal(make, state, end, **fields):
        window, state = Window.ending(end, 7 * DAY), State(state)
        reason = {State.INSUFFICIENT: Reason.TOO_FEW, State.ERROR: Reason.READ_FAILED}.get(state)
        since = max(onset, window.start) if state is State.DRIFT else None
        return make(state=state, reason=reason, window=window, samples=rows, onset=since, **fields)

    labels = MatureLabels(now - delay, np.array([now - delay - 1]), np.array([rows]))
    figures = {"threshold": 1.3, "kind": LossKind.BINARY, "ratio": 1.5, "interval": (1.4, 1.6)}
    return Verdict(
        **{"model": "m", "version": f"v-{baseline}", "baseline_id": baseline, "at": now} | more,
        signals={"psi": signal(PsiSignal, psi, now, threshold=0.2, estimate=score, noise_floor=0.01)}
        | ({"outcome": signal(OutcomeSignal, outcome, now - delay, **figures)} if outcome else {}),
        mature_labels=outcome and labels,
    )


class Story:
    """What is seen stays so until `see` says otherwise, and each step is followed by an evaluation."""

    def __init__(self, **settings):
        self.policy = policy(**settings)
        self.retrains = Retrains()
        self.now = START
        self.seen = {}
        self.fleet = {}

    @property
    def verdict(self):
        return verdict_at(self.now, **self.seen)

    @property
    def situation(self):
        verdict = self.verdict
        in_force = frozenset([verdict.baseline_id])
        return Situation(now=self.now, policy=self.policy, in_force=in_force, verdicts=(verdict,), **self.fleet)

    @property
    def latest(self):
        return self.retrains.requests[-1]

    def see(self, after=0.0, **facts):
        self.now += after
        self.seen |= facts
        self.retrains = lifecycle.advance(self.retrains, self.situation)

    def alert(self):
        self.retrains, result = lifecycle.notify(self.retrains, self.verdict, self.situation)
        return result

    def pause(self):
        self.retrains = replace(self.retrains, paused=True)

    def answer(self, accepted=True, **more):
        self.retrains = self.retrains.with_request(
            lifecycle.answered(self.latest, Answer(accepted, "", **more), self.now)
        )

    def report(self, state=Stage.REJECTED):
        self.retrains = self.retrains.with_request(lifecycle.reported(self.latest, state, "", self.now))

    def retrain(self):
        assert self.alert() == "accepted"
        self.answer()
