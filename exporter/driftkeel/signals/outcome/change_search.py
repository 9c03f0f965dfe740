"""Whether a model has lastingly got worse since some moment in the window, and since when."""

from dataclasses import dataclass

import numpy as np

from driftkeel.stats.loss_history import LossHistory
from driftkeel.stats.ratio import MeanLoss
from driftkeel.stats.sequential import StratifiedCounts
from driftkeel.summaries.arrays import Bools, Floats, Ints
from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.window import Window

_DAY = 86400.0
_YEAR = 365 * _DAY
# A stretch needs this evidence, and more for each e-fold of how many such stretches a year holds.
# Both are set by simulation, for at most 1% of stable models paging in a year of checks every minute.
_LEAST_EVIDENCE = 10.2
_EVIDENCE_PER_FOLD = 0.75
# Where the loss swings anyway, as with the weather, a change must dwarf the swings,
# or matter in the window as a whole, even without its worst parts.
_SWINGS_TO_EXCEED = 15
_PARTS, _WORST_PARTS = 7, 3
# Stretches this many periods long are tried. Lengths in between add almost no evidence.
_LENGTHS = np.unique(np.round(1.25 ** np.arange(60))).astype(np.int64)


def ratio_that_matters(threshold: float) -> float:
    """The least ratio at which a lasting change is drift: 1.09 for a threshold of 1.3."""
    return 1 + 0.3 * (threshold - 1)


@dataclass(frozen=True)
class Change:
    # The strongest evidence over its limit. It stays below 1 for a change that is too small to matter, or over.
    evidence: float
    # Set from an evidence of 1 on.
    bucket: int | None = None
    mean_loss_since: float | None = None


@dataclass(frozen=True, eq=False)
class ChangeSearch:
    history: LossHistory
    kind: LossKind
    baseline: MeanLoss
    current: MeanLoss
    window: Window
    threshold: float

    def run(self) -> Change:
        periods = self.history.buckets.size
        starts = np.concatenate([[1], periods + 1 - _LENGTHS[periods > _LENGTHS][::-1]])
        tables = self._tables()
        strengths = [self._strength(table, size, starts) for table, size in tables]
        evidence = max(strengths)
        if evidence < 1:
            return Change(evidence)
        start = self._onset([entry for entry, strength in zip(tables, strengths, strict=True) if strength >= 1])
        return Change(evidence, int(self.history.buckets[start[0] - 1]), float(self.history.mean_loss_from(start)[0]))

    def _tables(self) -> list[tuple[StratifiedCounts, float]]:
        """Each table, with the ratio that a change in it must reach."""
        matters = ratio_that_matters(self.threshold)
        if self.kind is not LossKind.BINARY:
            return [(self.history.by_loss(), matters)]
        # Scores that move to where outcomes are less certain raise the loss of a model that is as right as ever.
        return [(self.history.by_score(), matters), (self.history.by_loss(), self.threshold)]

    def _strength(self, table: StratifiedCounts, size: float, starts: Ints) -> float:
        evidence = table.evidence(starts) / self._limits(starts)
        sequential = (evidence / table.dispersion(starts, self.history.buckets * self.window.width / _DAY)).max(axis=0)
        progress = self._progress(table, size, starts) * self._lasting(size, starts)
        strength = float(np.minimum(sequential, np.where(progress < 1, progress, np.inf)).max())
        # At the threshold, the window as a whole counts however its losses are spread in time.
        at_threshold = self.current.mean >= self.threshold * self.baseline.divisor
        if at_threshold and self._progress(table, size, starts[:1])[0] >= 1:
            return max(strength, float(evidence[:, 0].max()))
        return strength

    def _limits(self, starts: Ints) -> Floats:
        buckets = self.history.buckets
        seconds = (buckets[-1] + 1 - buckets[starts - 1]) * self.window.width
        limits: Floats = _LEAST_EVIDENCE + _EVIDENCE_PER_FOLD * np.log(np.maximum(_YEAR / seconds, 1))
        return limits

    def _progress(self, table: StratifiedCounts, size: float, starts: Ints) -> Floats:
        """How much of the needed size each stretch has. Half of it must come from the change that the table sees."""
        ratio = self.history.mean_loss_from(starts) / self._reference(starts)
        progress: Floats = np.maximum(np.minimum(ratio - 1, 2 * (table.loss_rise(starts) - 1)) / (size - 1), 0)
        return progress

    def _reference(self, starts: Ints) -> Floats:
        """The baseline's loss. Where earlier rows show that it was high by chance, they correct it within its noise."""
        earlier = self.history.loss_before[starts] / self.history.rows_before[starts]
        usual = self.baseline.divisor
        return np.clip(earlier, usual * np.exp(-2 * self.baseline.relative_error), usual)

    def _lasting(self, size: float, starts: Ints) -> Bools:
        """Not where a stretch's later half is clearly back below the size, nor where it is one of the usual swings."""
        history, needed = self.history, size * self._reference(starts)
        error = self.current.error * np.sqrt(2 * history.rows_from(starts[:1]) / history.rows_from(starts))
        lasting: Bools = history.mean_loss_of_parts(starts, 2)[-1] + 2 * error >= needed
        if swing := history.swing(self.current.error):
            exceeds_variation = history.mean_loss_from(starts) - needed > _SWINGS_TO_EXCEED * swing
            ordinary_parts = np.sort(history.mean_loss_of_parts(starts[:1], _PARTS)[:, 0])[:-_WORST_PARTS]
            lasting &= exceeds_variation | (ordinary_parts.mean() >= size * self.baseline.divisor)
        return lasting

    def _onset(self, tables: list[tuple[StratifiedCounts, float]]) -> Ints:
        """The start that best splits the rows, among those that begin a rise that matters."""
        starts = np.arange(1, self.history.buckets.size + 1)
        evidence = [
            table.evidence(starts).max(axis=0) * (self._progress(table, size, starts) >= 1) for table, size in tables
        ]
        return starts[[np.max(evidence, axis=0).argmax()]]
