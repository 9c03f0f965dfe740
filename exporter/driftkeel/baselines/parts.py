"""The summaries that a baseline is made of."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from driftkeel.baselines.decisions import may_be_decisions
from driftkeel.baselines.period import Period
from driftkeel.stats.calibration import Calibration
from driftkeel.stats.labels.foretold_loss import ForetoldLoss, tilted_to
from driftkeel.stats.labels.order import selection_weights
from driftkeel.stats.quality import Quality, Ranking, quality_of
from driftkeel.summaries.cells import LossCells
from driftkeel.summaries.distribution import Distribution
from driftkeel.summaries.grid import Grid
from driftkeel.summaries.outcomes import LossKind, Task
from driftkeel.summaries.readings import OutcomeSummary
from driftkeel.summaries.tally import Counts, Losses


@dataclass(frozen=True, eq=False)
class BaselineOutcomes:
    """How the model fared on held-out rows. For `binary`, the grid is that of the scores."""

    kind: LossKind
    grid: Grid
    losses: Losses

    @cached_property
    def cells(self) -> LossCells:
        return LossCells(self.kind, self.grid, float(self.losses.counts @ self.losses.hits) / self.losses.rows)

    def as_seen_by(self, summary: OutcomeSummary) -> "BaselineOutcomes":
        """Counters and histograms see less of a row, and are compared with as little of these."""
        held_out = summary.held_out
        if summary.kind is None or held_out is None or held_out.same_as(self.losses):
            return self
        return BaselineOutcomes(summary.kind, self.grid, held_out)

    def as_labeled_as(self, mature: OutcomeSummary, baseline: "BaselineParts") -> "BaselineOutcomes":
        """Where only some scores get a label, as with loans that were granted, they are compared with the same ones."""
        losses, weights = self.losses, None
        if self.kind is LossKind.BINARY and baseline.scores:
            weights = selection_weights(mature.losses, mature.unlabeled, losses, baseline.scores.counts)
        elif (line := baseline.foretold_loss) and (ratio := line.selection(mature.losses, mature.unlabeled)):
            weights = tilted_to(losses, ratio)
        if weights is None or not weights.any():
            return self
        # The rows count as so many as they are worth.
        weights = weights * (losses.counts @ weights) / max(float(losses.counts @ weights**2), 1e-300)
        return BaselineOutcomes(self.kind, self.grid, replace(losses, sums=losses.sums * weights).where(weights > 0))

    @property
    def positive_rate(self) -> float | None:
        return self.cells.hit_rate if self.kind is LossKind.BINARY else None

    @cached_property
    def quality(self) -> Quality:
        return quality_of(self.kind, self.losses)

    def quality_at(self, cutoff: float) -> Quality:
        return self.ranking.at_cutoff(self.quality, cutoff) if self.kind is LossKind.BINARY else self.quality

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking.of(self.losses)

    @cached_property
    def fault(self) -> str | None:
        """Against a baseline that ranks backwards, a model that breaks would look better."""
        if self.kind is not LossKind.BINARY or self.ranking.direction >= 0:
            return None
        return (
            f"the baseline ranks backwards (its AUC is {self.ranking.auc:.2f}), "
            "so its score may be the other label's probability; check columns.score and positive"
        )

    @cached_property
    def may_be_decisions(self) -> bool:
        return may_be_decisions(self.kind, self.losses)

    @cached_property
    def calibration(self) -> Calibration | None:
        return Calibration.fit(self.ranking) if self.kind is LossKind.BINARY else None


@dataclass(frozen=True, eq=False)
class Segment:
    """The part of a baseline that has one value in a segment's column, on the cells of the whole."""

    output: Counts
    losses: Losses


@dataclass(frozen=True, eq=False)
class BaselineParts:
    task: Task
    scores: Distribution | None = None
    classes: Distribution | None = None
    outcomes: BaselineOutcomes | None = None
    features: Mapping[str, Distribution] = field(default_factory=dict)
    segments: Mapping[str, Mapping[str, Segment]] = field(default_factory=dict)
    # The scores' standard deviation.
    score_spread: float = 0.0
    version: str | None = None
    effective_from: float | None = None
    provisional: bool = False
    # For one that is made from the model's own traffic.
    period: Period | None = None
    # Where labels are words of the user's own: the one that counted as 0.
    negative_label: str | None = None
    # Why there are no outcomes, although the rows had labels. Such a baseline is never saved.
    label_fault: str | None = None

    @cached_property
    def foretold_loss(self) -> ForetoldLoss | None:
        outcomes = self.outcomes
        return ForetoldLoss.of(outcomes.kind, outcomes.losses, self.score_spread) if outcomes else None
