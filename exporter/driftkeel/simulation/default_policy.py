"""The default policy: the exporter's verdict and the trainer, with rows in place of a clock."""

import numpy as np

from driftkeel.baselines.baseline import Baseline
from driftkeel.config.retrain import Retrain
from driftkeel.retrain.gate import MOST_REFINEMENTS, looks_broken
from driftkeel.signals.detector import Evidence
from driftkeel.signals.outcome.detector import OutcomeDetector
from driftkeel.signals.psi.detector import PsiDetector
from driftkeel.simulation.policies import Policy
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.distribution import count_numbers
from driftkeel.summaries.outcomes import Graded
from driftkeel.summaries.readings import OutcomeSummary, PredictionSummary, Reading
from driftkeel.summaries.tally import Counts, Losses
from driftkeel.summaries.window import Window
from driftkeel.training.candidate import Promotion, train
from driftkeel.training.cross_fit import CrossFit
from driftkeel.training.estimator import Labeled
from driftkeel.verdict.judge import judge
from driftkeel.verdict.settings import VerdictSettings
from driftkeel.verdict.verdict import Verdict

# Each bucket of rows plays a day, and the window holds as many buckets as the exporter's does.
_DAY = 86400.0
_WINDOW = 168 * _DAY
_SETTINGS = VerdictSettings((PsiDetector(window=_WINDOW), OutcomeDetector(window=_WINDOW)))
_BUCKETS_PER_BATCH = 8
_FEWEST_BUCKET_ROWS = 25


class DefaultPolicy(Policy):
    """Alarms once per incident, retrains from the onset, and refines a thin model each time its data has doubled."""

    fewest_labels: int = Retrain.model_fields["min_labels"].default
    most_refinements = MOST_REFINEMENTS

    def begin(self) -> None:
        self._bucket_rows = max(self.batch_rows // _BUCKETS_PER_BATCH, _FEWEST_BUCKET_ROWS)
        self._onset = self._tried_rows = self._refinements_left = 0
        self._drifting = False
        self._reset(self.reference, CrossFit.of(self.factory, self.reference).scores_like(self.estimator))

    def observe(self, seen: Labeled, scores: Floats, first: int) -> None:
        verdict = self._judge(seen[first:], scores[first:], first)
        if verdict.drifting and not self._drifting:
            self.alarms.append(len(seen))
        self._drifting = bool(verdict.drifting)
        if not self._drifting:
            self._tried_signals.clear()
        if (onset := self._retrain_from(verdict, len(seen))) is not None:
            self._tried_signals.update(verdict.drifting)
            self._onset, self._refinements_left = onset, 0
            self._attempt(seen, scores, self.most_refinements)
        elif self._refinements_left and not self._drifting and self._doubled(len(seen)):
            self._refinements_left -= 1
            self._attempt(seen, scores, self._refinements_left)

    def _retrain_from(self, verdict: Verdict, seen: int) -> int | None:
        """The onset's row, unless the retrain is held, or was rejected and nothing is new since."""
        window = verdict.train_window
        if window is None or (window.rows or 0) < self.fewest_labels or looks_broken(verdict):
            return None
        if self._tried_signals.issuperset(verdict.drifting) and not self._doubled(seen):
            return None
        return round(window.start / _DAY * self._bucket_rows)

    def _doubled(self, seen: int) -> bool:
        return seen - self._onset >= 2 * self._tried_rows

    def _attempt(self, seen: Labeled, scores: Floats, refinements: int) -> None:
        self._tried_rows = len(seen) - self._onset
        result = train(self.factory, seen, scores, self._onset)
        if isinstance(result, Promotion):
            self.promote(result.estimator, seen)
            self._refinements_left = refinements if result.provisional else 0
            self._reset(seen, result.scores)

    def _reset(self, seen: Labeled, held_out_scores: Floats) -> None:
        self._baseline = Baseline.from_predictions(held_out_scores, seen.y[-held_out_scores.size :])
        self._since = self._time(len(seen))
        self._counts, self._losses = Counts.empty(), Losses.empty()
        self._drifting = False
        self._tried_signals: set[str] = set()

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
            outcomes=OutcomeSummary(window, self._losses, self._losses.rows),
        )
        return judge("simulation", Evidence(self._baseline, reading, now), _SETTINGS, insight=False)

    def _time(self, rows: int) -> float:
        return rows / self._bucket_rows * _DAY
