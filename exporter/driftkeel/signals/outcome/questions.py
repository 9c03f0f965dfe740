"""What is asked of the labels: does the model still rank, and are the rate and the losses what they were?"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from driftkeel.baselines.parts import BaselineOutcomes
from driftkeel.stats.labels.foretold_loss import ForetoldLoss
from driftkeel.stats.likelihoods import Likelihood, Slope, Strata
from driftkeel.stats.odds import sigmoid
from driftkeel.stats.periods import Periods
from driftkeel.stats.quality import auc, weighted_quantiles
from driftkeel.stats.ratio import MeanLoss
from driftkeel.stats.stretches import Stretches, from_each
from driftkeel.summaries.arrays import Floats, Ints, floats, sum_by
from driftkeel.summaries.outcomes import LossKind, log_loss
from driftkeel.summaries.tally import Counts, Losses

# A rise that goes on for days matters from this share of the way to the threshold.
_LEAST_RISE = 0.3
# So many of the largest losses are pulled in to the next one, and can then carry no verdict.
_WILD_ROWS = 4


@dataclass(frozen=True, eq=False)
class Cells:
    """What each cell of the tallies stands for, by the baseline's rows and the window's."""

    baseline: BaselineOutcomes
    labeled: Losses
    # Where there is no calibration: what the outputs foretell, and the labeled rows as `by_label` has them.
    foretold: ForetoldLoss | None
    by_label: Counts

    @cached_property
    def held_out(self) -> Periods:
        return Periods(self.baseline.losses)

    @cached_property
    def rows(self) -> Floats:
        return self._total(0)

    @cached_property
    def largest_loss(self) -> float:
        level = 1 - np.array([_WILD_ROWS + 0.5]) / self.rows.sum()
        return float(weighted_quantiles(self._total(1) / np.maximum(self.rows, 1e-300), self.rows, level)[0])

    @cached_property
    def losses(self) -> Floats:
        return np.minimum(self._total(1) / np.maximum(self.rows, 1e-300), self.largest_loss)

    @cached_property
    def strata(self) -> Strata:
        return Strata.of(self._log_odds, self.rows.reshape(-1, 2))

    def promised(self, losses: Losses) -> Floats:
        """For each entry: what its scores would have cost at training time."""
        return self.foretold.sums(losses) if self.foretold else losses.counts * self._promised_losses[losses.cells]

    def inflation(self, firsts: Ints, last: int) -> Floats | float:
        """How much of that is a regression's own error, from each of these buckets to the last."""
        if not (self.foretold and self.baseline.kind is LossKind.REGRESSION):
            return 0.0
        errors = self.by_label.within(range(last + 1))
        return self.foretold.inflation(
            from_each(np.append(errors.value_sums, 0))[np.searchsorted(errors.buckets, firsts)]
        )

    @cached_property
    def _promised_losses(self) -> Floats:
        """By cell, on average over both labels."""
        if self.baseline.calibration is None:
            return np.zeros(self.rows.size)
        chance = sigmoid(self._log_odds)
        return np.repeat(chance * log_loss(self._scores) + (1 - chance) * log_loss(1 - self._scores), 2)

    @cached_property
    def _scores(self) -> Floats:
        sums, rows = (part.reshape(-1, 2).sum(axis=1) for part in (self._total(2), self.rows))
        scores: Floats = sums / np.maximum(rows, 1e-300)
        return scores

    @cached_property
    def _log_odds(self) -> Floats:
        assert self.baseline.calibration is not None
        return self.baseline.calibration.log_odds(self._scores)

    def _total(self, measure: int) -> Floats:
        size = 2 * self.baseline.grid.size
        held_out, labeled = (sum_by(one.cells, one.sums[measure], size) for one in (self.baseline.losses, self.labeled))
        return held_out + labeled


@dataclass(frozen=True, eq=False)
class RankingQuestion:
    """All labels count, since their order of arrival does not bias it."""

    # Its part of the limit, which shares out the budget for false pages.
    least_evidence: ClassVar[float] = 8.0
    # A change that has lasted for days needs so many times their usual spread. Ranking wanders for weeks.
    spreads: ClassVar[float] = 6.0

    likelihood: Slope
    periods: Periods
    threshold: float
    cells: Cells
    has_immature: bool = False

    def sizes(self, stretches: Stretches, _days: Floats) -> Floats:
        """How much of the fall that matters each stretch has."""
        return self.changes(stretches) / (1 - 1 / self.threshold)

    def sound_and_worse(self, _held_out: Floats) -> tuple[int, list[int]]:
        """The place of a sound model's value on the grid, and those with which to look for a spell."""
        sound, half = (int(np.abs(Slope.values - slope).argmin()) for slope in (1, 0.5))
        return sound, [half]

    def changes(self, stretches: Stretches) -> Floats:
        """The share that each stretch has lost of the slope or of the AUC above a half, whichever is less."""
        strata, slope = self.likelihood.strata, np.minimum(Slope.values[stretches.before], 1)
        rows, positives = (from_each(part)[stretches.starts] for part in strata.count(self.periods))
        # A narrower mix of cases lowers AUC too, as the scores foretell.
        due = rows * sigmoid(strata.log_odds)
        skill = np.minimum(auc(rows, due), auc(*strata.count(self.cells.held_out))) - 0.5
        if self.has_immature:
            # Positives that are still due may count as negatives so far, and two positives are in no order.
            lacking, negatives = ((part - positives).sum(axis=1) for part in (due, rows))
            skill *= 1 - np.clip(lacking / np.maximum(negatives, 1), 0, 1)
        before, after = np.array([[slope, skill], [Slope.values[stretches.after], auc(rows, positives) - 0.5]])
        lost: Floats = np.where(before > 0, 1 - after / np.maximum(before, 1e-9), 0).min(axis=0)
        return lost


@dataclass(frozen=True, eq=False)
class LossQuestion:
    """Whether a change, in the rate or in the losses themselves, has raised the loss. Only mature labels count."""

    # More than for ranking, since a daily wave moves the loss before enough days have shown it to be one.
    least_evidence: ClassVar[float] = 10.5
    spreads: ClassVar[float] = 3.0

    likelihood: Likelihood
    periods: Periods
    threshold: float
    cells: Cells

    def sizes(self, stretches: Stretches, days: Floats) -> Floats:
        """How much of the rise that matters each stretch has. The shorter it is, the more it needs."""
        held_out = self.cells.baseline.losses
        sums = from_each(self.loss_sums(self.periods).T).T
        rows, loss, promised = sums[:, stretches.starts]
        earlier_rows, earlier_loss, _ = sums[:, :1] - sums[:, stretches.compared]
        earlier = (held_out.loss_sums.sum() + earlier_loss) / (held_out.rows + earlier_rows)
        firsts, last = self.periods.first_buckets[stretches.starts], int(self.periods.losses.buckets[-1])
        promised = promised - self.periods.weight * self.cells.inflation(firsts, last)
        # No PSI sees probabilities of classes go flat, so a line excuses only so much.
        most = self.threshold if self.cells.foretold else None
        harder = np.clip(promised / rows / self._promised_at_training, 1, most)
        ratio = loss / rows / self.usual.divisor * (loss / rows > earlier)
        worse = (ratio / harder - 1) * np.clip(days, 1, 1 / _LEAST_RISE)
        merely_harder = (ratio - 1) * np.minimum(days * _LEAST_RISE, 1)
        sizes: Floats = np.maximum(worse, merely_harder) / (self.threshold - 1)
        return sizes

    def changes(self, stretches: Stretches) -> Floats:
        return floats(np.abs(self.likelihood.values[stretches.after] - self.likelihood.values[stretches.before]))

    def sound_and_worse(self, held_out: Floats) -> tuple[int, list[int]]:
        sound = int(held_out.argmax())
        return sound, list(range(sound + 1, held_out.size))

    @cached_property
    def usual(self) -> MeanLoss:
        return MeanLoss.of(self.cells.baseline.losses, self.cells.baseline.kind)

    def loss_sums(self, periods: Periods) -> Floats:
        """By period: the rows, their loss with wild ones pulled in, and the loss that their scores promised."""
        losses = periods.losses
        pulled_in = np.minimum(losses.loss_sums, self.cells.largest_loss * losses.counts)
        entries = losses.counts, pulled_in, self.cells.promised(losses)
        return np.array([periods.sums(part) for part in entries])

    @property
    def _promised_at_training(self) -> float:
        held_out = self.cells.baseline.losses
        promised = held_out.loss_sums if self.cells.foretold else self.cells.promised(held_out)
        return float(promised.sum()) / held_out.rows or 1.0


Question = RankingQuestion | LossQuestion


def ratio_that_matters(threshold: float) -> float:
    """The least ratio at which a lasting change is drift: 1.09 for a threshold of 1.3."""
    return 1 + _LEAST_RISE * (threshold - 1)
