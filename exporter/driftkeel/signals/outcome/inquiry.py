"""The questions in their order: ranking first, since only a new model mends it, and then the rate and the loss."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from driftkeel.baselines.parts import BaselineOutcomes
from driftkeel.signals.outcome.change_search import Change, ChangeSearch
from driftkeel.signals.outcome.diagnosis import has_no_skill
from driftkeel.signals.outcome.labels import Labels
from driftkeel.signals.outcome.questions import Cells, LossQuestion, Question, RankingQuestion, ratio_that_matters
from driftkeel.signals.outcome.signal import Cause, OutcomeSignal
from driftkeel.signals.outcome.spells import Spell, comes_back, spells_in
from driftkeel.stats.likelihoods import Likelihood, LossSize, Rate, Slope
from driftkeel.stats.periods import Periods
from driftkeel.stats.ratio import MeanLoss
from driftkeel.summaries.arrays import sum_by
from driftkeel.summaries.readings import OutcomeSummary
from driftkeel.summaries.tally import Losses


@dataclass(frozen=True, eq=False)
class Inquiry:
    baseline: BaselineOutcomes
    labels: Labels
    threshold: float
    # Whether enough labels are mature to ask about the rate and the loss.
    has_mature: bool
    # The last verdict, if that was drift.
    earlier: OutcomeSignal | None
    misses_limit: bool

    @cached_property
    def ranking(self) -> Change:
        if self._ranking_search is None:
            return Change()
        change = self._ranking_search.run()
        if change.bucket is not None:
            return change
        lasting = [spell.buckets.start + 1 for spell in self._spells if not spell.is_over]
        goes_on = (self._was_of_ranking or self._has_no_skill) if lasting else self._has_no_skill and not self._mended
        if goes_on:
            change = Change(1.0, max(self.labels.labeled.window.buckets.start, min(lasting, default=0)))
        return self._or_going_on(change, self._ranking_search) if self._was_of_ranking or change.may_pass else change

    @cached_property
    def loss(self) -> Change:
        changes = [Change(is_over=bool(self._mended)), *(search.run() for search in self._loss_searches)]
        if self._loss_searches and self._has_a_bad_day and all(change.bucket is None for change in changes):
            changes.append(self._loss_searches[-1].at_threshold(self._mature(self.labels.own_past)))
        change = max(changes, key=lambda one: one.rank)
        return self._or_going_on(change, self._loss_searches[-1]) if self._loss_searches else change

    @cached_property
    def early(self) -> Change:
        """Where there is no ranking to ask about, immature labels may be enough to show a higher loss."""
        best = None if self._ranking_search else self.labels.at_best(self.baseline.losses, self.threshold)
        if best is None:
            return Change()
        cells, periods, past = self._cells, self._periods(best), self._mature(self.labels.whole_past)
        question = LossQuestion(LossSize.of_losses(cells.losses, cells.rows), periods, self.threshold, cells)
        change, window = self._search(question, past if past.losses.rows else periods).run(), self.labels.mature.window
        onset = int(self.earlier.onset // window.width) if self.earlier and self.earlier.onset else 0
        # Once found, it goes on until a day of it is mature.
        return Change(max(change.evidence, 1), onset) if onset > window.buckets.stop - window.day else change

    @cached_property
    def passed(self) -> list[Spell]:
        """The window's spells of either kind that were large enough to page, and are over."""
        first = self.labels.labeled.window.buckets.start
        return [one for one in (*self._spells, *self._loss_spells) if one.has_passed and one.buckets.stop > first]

    @property
    def news(self) -> Change | None:
        """A spell that came and went while its labels were held up."""
        first = min((one.buckets.start + 1 for one in self.passed if one.is_news), default=None)
        return None if first is None else Change(1.0, first)

    def onset(self, bucket: int, of_ranking: bool) -> int:
        """A window of one batch cannot date a change, so the batches before it are searched."""
        first = int(self.labels.labeled.losses.buckets[0])
        earlier = self.labels.own_past.losses.within(range(first))
        searches = [self._ranking_search] if of_ranking and self._ranking_search else self._loss_searches
        if not (self.labels.in_batches and bucket <= first and earlier.rows and searches):
            return bucket
        return max(searches, key=lambda search: search.run().rank).traced_back(first, self._periods(earlier))

    def is_over(self, bucket: int, is_mature: bool) -> bool:
        """Whether a change from this bucket on is a spell that was over before it could page.

        Its labels were held up or, if only `is_mature` ones showed it, later ones have ended it.
        """
        last_day = self.labels.mature.window.buckets.stop - self.labels.summary.window.day
        if is_mature and any(
            one.is_over and bucket in one.buckets and last_day < one.buckets.stop for one in self._spells
        ):
            return True
        was_over = self.earlier is not None and self.earlier.is_over
        goes_on = not all(one.is_over for one in (*self._spells, *self._loss_spells))
        return not goes_on and any(bucket < one.buckets.stop and (one.is_news or was_over) for one in self.passed)

    @property
    def _was_of_ranking(self) -> bool:
        return bool(self.earlier and self.earlier.diagnosis and self.earlier.diagnosis.cause is Cause.RANKING)

    def _or_going_on(self, change: Change, search: ChangeSearch) -> Change:
        onset = self.earlier.onset if self.earlier and self.earlier.diagnosis else None
        if change.bucket is None and onset:
            change = max(change, search.goes_on(int(onset // search.window.width)), key=lambda one: one.rank)
        if change.bucket is None and (onset or change.may_pass):
            own = self.labels.own_past
            periods = self._all(own) if search is self._ranking_search else self._mature(own)
            change = max(change, comes_back(search, periods), key=lambda one: one.rank)
        return change

    @property
    def needs_past(self) -> bool:
        """Only then do the weeks before the window bear on the answers."""
        searches = [self._ranking_search, *self._loss_searches]
        is_suspect = self.earlier is not None or self._has_a_bad_day or self._has_no_skill or self.misses_limit
        is_suspect |= self.early.bucket is not None
        return is_suspect or bool(self.passed) or any(search and search.candidates for search in searches)

    @cached_property
    def _ranking_search(self) -> ChangeSearch | None:
        if self.baseline.calibration is None:
            return None
        labeled = self.labels.labeled
        has_immature = labeled.losses.rows > self.labels.mature.losses.rows
        question = RankingQuestion(Slope(self._cells.strata), self._labeled, self.threshold, self._cells, has_immature)
        return self._search(question, self._all(self.labels.whole_past))

    @cached_property
    def _loss_searches(self) -> list[ChangeSearch]:
        if not (self.has_mature and (mature := self._mature(self.labels.mature)).losses.rows):
            return []
        cells, past = self._cells, self._mature(self.labels.whole_past)
        likelihoods: list[Likelihood] = [Rate(cells.strata)] if self._ranking_search else []
        likelihoods.append(LossSize.of_losses(cells.losses, cells.rows))
        return [self._search(LossQuestion(one, mature, self.threshold, cells), past) for one in likelihoods]

    def _search(self, question: Question, past: Periods) -> ChangeSearch:
        return ChangeSearch(question, self._cells.held_out, past, self.labels.summary.window)

    def _all(self, summary: OutcomeSummary) -> Periods:
        return self._labeled if summary is self.labels.labeled else self._periods(summary.losses)

    def _mature(self, summary: OutcomeSummary) -> Periods:
        """Without the hours of a lost ranking that has paged and is over."""
        stop = self.labels.mature.window.buckets.stop
        if not self._mended and summary.window.buckets.stop <= stop:
            return self._all(summary)
        losses = summary.losses.within(range(stop))
        return self._periods(losses.where(~np.isin(losses.buckets, self._mended)))

    def _periods(self, losses: Losses) -> Periods:
        has_scores = self.baseline.calibration is not None
        return Periods(_without_bursts(losses) if has_scores else losses, self.labels.labeled.independent_share)

    @cached_property
    def _labeled(self) -> Periods:
        return self._periods(self.labels.labeled.losses)

    @cached_property
    def _spells(self) -> list[Spell]:
        search, own = self._ranking_search, self.labels.own_past
        is_suspect = self._has_a_bad_day or self._has_no_skill or self._was_of_ranking or self.misses_limit
        if not (search and (is_suspect or own.caught_up)):
            return []
        return list(spells_in(search, self._all(own), own, self.labels.mature.window.buckets.stop))

    @cached_property
    def _loss_spells(self) -> list[Spell]:
        own = self.labels.own_past
        if not (self._loss_searches and (self.misses_limit or self.earlier or (own.caught_up and self._has_a_bad_day))):
            return []
        return list(spells_in(self._loss_searches[-1], self._mature(own), own, self.labels.mature.window.buckets.stop))

    @cached_property
    def _mended(self) -> list[int]:
        return [bucket for spell in self._spells if spell.is_told for bucket in spell.buckets]

    @cached_property
    def _cells(self) -> Cells:
        labeled = self.labels.labeled
        return Cells(self.baseline, labeled.losses, self.labels.foretold, labeled.by_label)

    @cached_property
    def _has_no_skill(self) -> bool:
        return has_no_skill(self.baseline, self.labels.labeled.losses, self.labels.labeled.independent_share)

    @cached_property
    def _has_a_bad_day(self) -> bool:
        """Whether the window may hold the rest of a change that began before it."""
        summary, usual = self.labels.labeled, MeanLoss.of(self.baseline.losses, self.baseline.kind)
        losses, window = summary.losses, summary.window
        days = (window.buckets.stop - 1 - losses.buckets) // window.day
        rows, loss = (sum_by(days, part * summary.independent_share) for part in (losses.counts, losses.loss_sums))
        by_chance = 3 * usual.error * np.sqrt(rows * (rows + self.baseline.losses.rows))
        rise = loss - usual.divisor * rows
        return bool(
            (rise > np.maximum(by_chance, (ratio_that_matters(self.threshold) - 1) * usual.divisor * rows)).any()
        )


def _without_bursts(losses: Losses) -> Losses:
    """A user who repeats a request fills one score's cell of one bucket. It keeps the rows that chance could bring."""
    if not losses.rows:
        return losses
    buckets, cells = losses.buckets - losses.buckets[0], losses.grid_cells
    usual = sum_by(buckets, losses.counts)[buckets] * sum_by(cells, losses.counts)[cells] / losses.rows
    return replace(losses, sums=losses.sums * np.minimum((usual + 3 * np.sqrt(usual) + 2) / losses.counts, 1))
