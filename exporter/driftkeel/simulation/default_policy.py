"""The default policy: the exporter's verdict, its retrain gate and the trainer, with rows in place of a clock."""

from dataclasses import replace

import numpy as np

from driftkeel.baselines.baseline import Baseline
from driftkeel.config.retrain import Retrain
from driftkeel.retrain import lifecycle
from driftkeel.retrain.gate import Situation
from driftkeel.signals.detector import Evidence
from driftkeel.signals.outcome.detector import OutcomeDetector
from driftkeel.signals.psi.detector import PsiDetector
from driftkeel.simulation.policies import Policy
from driftkeel.store.request import Hold, Request, Retrains, Stage
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.distribution import count_numbers
from driftkeel.summaries.outcomes import Graded
from driftkeel.summaries.readings import OutcomeSummary, PredictionSummary, Reading
from driftkeel.summaries.tally import Counts, Losses
from driftkeel.summaries.window import Window
from driftkeel.training.candidate import Current, Rejection, train
from driftkeel.training.cross_fit import CrossFit
from driftkeel.training.estimator import Labeled
from driftkeel.verdict.judge import judge
from driftkeel.verdict.settings import VerdictSettings
from driftkeel.verdict.verdict import Verdict

# Each bucket of rows plays a day, and the window holds as many buckets as the exporter's does.
_DAY = 86400.0
_WINDOW = 168 * _DAY
_SETTINGS = VerdictSettings((PsiDetector(window=_WINDOW), OutcomeDetector(window=_WINDOW)))
# Nothing is sent. The default cooldown of a day is at most a batch, as it is on a table of 100 days or more.
_RETRAIN = Retrain.model_validate({"url": "http://localhost", "trigger": "direct"})
_BUCKETS_PER_BATCH = 8
_FEWEST_BUCKET_ROWS = 25


class DefaultPolicy(Policy):
    """Alarms once per incident, and trains on each request that the exporter would send.

    It also plays the operator whom a `loop` hold pages, and who resumes retraining at once.
    """

    refines = True
    _drifting: bool

    def begin(self) -> None:
        self._bucket_rows = max(self.batch_rows // _BUCKETS_PER_BATCH, _FEWEST_BUCKET_ROWS)
        self._retrains = Retrains()
        self._reset(self.reference, CrossFit.of(self.factory, self.reference).scores_like(self.estimator))

    def observe(self, seen: Labeled, scores: Floats, first: int) -> None:
        verdict = self._judge(seen[first:], scores[first:], first)
        if verdict.drifting and not self._drifting:
            self.alarms.append(len(seen))
        self._drifting = bool(verdict.drifting)
        request = self._advance(verdict)
        if request and request.hold is Hold.LOOP:
            self.resumes.append(len(seen))
            self._retrains = lifecycle.resume(self._retrains)
            request = self._advance(verdict)
        if request and request.state is Stage.SENDING:
            delivered = lifecycle.answered(request, lifecycle.Answer(True, ""), verdict.at)
            self._retrains = self._retrains.with_request(self._train(delivered, seen, scores))

    def _advance(self, verdict: Verdict) -> Request | None:
        """Show the gate a verdict, and return the latest request for its baseline."""
        in_force = frozenset({verdict.baseline_id})
        situation = Situation(now=verdict.at, policy=_RETRAIN, in_force=in_force, verdicts=(verdict,))
        self._retrains = lifecycle.advance(self._retrains, situation)
        return self._retrains.latest(verdict.baseline_id)

    def _train(self, request: Request, seen: Labeled, scores: Floats) -> Request:
        """As the trainer does, it reports a rejection, and answers a promotion with a new baseline alone."""
        assert request.train_window is not None
        onset = round(request.train_window.start / _DAY * self._bucket_rows)
        own = np.where(np.arange(len(seen)) < max(self.promotions, default=0), np.nan, scores)
        result = train(self.factory, seen, Current(own, self.estimator, seen.X), onset, request.reason == "refine")
        if isinstance(result, Rejection):
            return lifecycle.reported(request, Stage.REJECTED, result.detail, self._time(len(seen)))
        self.promote(result.estimator, seen)
        self._reset(seen, result.scores, result.provisional and self.refines)
        return request

    def _reset(self, seen: Labeled, scores: Floats, provisional: bool = False) -> None:
        self._baseline = Baseline.from_predictions(scores, seen.y[-scores.size :], provisional=provisional)
        self._since = self._time(len(seen))
        self._counts, self._losses = Counts.empty(), Losses.empty()
        self._drifting = False

    def _judge(self, batch: Labeled, scores: Floats, first: int) -> Verdict:
        assert self._baseline.outcomes is not None
        grid, now = self._baseline.outcomes.grid, self._time(first + len(batch))
        window = Window.ending(now, _WINDOW, self._since)
        buckets = np.arange(first, first + len(batch)) // self._bucket_rows
        graded = Graded.binary(scores, batch.y.astype(np.float64))
        self._counts = (self._counts + count_numbers(scores, grid, buckets)).within(window.buckets)
        self._losses = (self._losses + graded.tally(grid, buckets)).within(window.buckets)
        reading = Reading(
            predictions=PredictionSummary(window, self._counts, newest=now),
            outcomes=OutcomeSummary(window, self._losses),
        )
        verdict = judge("simulation", Evidence(self._baseline, reading, now), _SETTINGS, insight=False)
        # The exporter trains from an hour after the onset. Here a bucket is a day, and an hour about one row.
        return replace(verdict, onset_precision=0.0)

    def _time(self, rows: int) -> float:
        return rows / self._bucket_rows * _DAY
