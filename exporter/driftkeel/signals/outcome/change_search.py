"""The one test that each question is put to: is there evidence of a change, is it large, and is it no swing?"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from driftkeel.signals.outcome.questions import LossQuestion, Question
from driftkeel.stats.changepoint import heaviest_run
from driftkeel.stats.periods import Periods
from driftkeel.stats.stretches import SURE, Stretches, burstiness, evidence, from_each
from driftkeel.stats.swings import Swings
from driftkeel.summaries.arrays import Floats, Ints, floats
from driftkeel.summaries.window import DAY, Window

_YEAR = 365 * DAY
# From so many days on, a change has outlasted a storm.
_LASTING_DAYS = 3


@dataclass(frozen=True)
class Change:
    # The strongest stretch's evidence over its limit. It stays below 1 for a change that is small, usual or over.
    evidence: float = 0.0
    # The first bucket of the change, from an evidence of 1 on.
    bucket: int | None = None
    # Whether there is a change that the stream's own swings still explain, or one that is over.
    may_pass: bool = False
    is_over: bool = False

    @property
    def rank(self) -> tuple[bool, bool, bool, float]:
        return self.bucket is not None, self.may_pass, self.is_over, self.evidence


@dataclass(frozen=True, eq=False)
class ChangeSearch:
    question: Question
    baseline: Periods
    # The labels of all versions, in the window and before it.
    past: Periods
    window: Window

    @cached_property
    def candidates(self) -> list[int]:
        """The stretches that have the evidence and the size, the strongest first."""
        passed = np.flatnonzero(self._strengths >= 1)
        return [int(at) for at in passed[np.argsort(-self._stretches.evidence[passed])]]

    def run(self) -> Change:
        best = Change(float(self._strengths[self._strengths < 1].max(initial=0)))
        ended: list[int] = []
        for at in self.candidates:
            buckets, shown = self._shown(at)
            # A spell that is over makes no change of a longer stretch that holds it.
            if ended and shown[~np.isin(buckets, ended)].sum() < SURE:
                continue
            if (best := max(best, self._tried(at), key=lambda change: change.rank)).bucket is not None:
                break
            if self._is_over(at):
                ended += buckets[heaviest_run(shown)]
        return best

    def at_threshold(self, own: Periods) -> Change:
        """However the loss swings, a window at the threshold is drift, until for a day it is no worse at all."""
        question, length, day = self.question, len(self.window.buckets), self.window.day
        assert isinstance(question, LossQuestion)
        buckets = range(min(own.first_buckets[0], own.losses.buckets[-1] + 1 - length) - 1, own.losses.buckets[-1] + 1)

        def by_window(by_period: Floats) -> Floats:
            running = own.by_bucket(by_period, buckets).cumsum(axis=0)
            return floats(running[length:] - running[:-length])

        rows, loss, _ = by_window(question.loss_sums(own).T).T
        ratios = loss / np.maximum(rows, 1e-9) / question.usual.divisor
        since = np.flatnonzero(sliding_window_view(np.append(np.zeros(day), ratios), day).max(axis=1) <= 1)[-1]
        if not (high := since + np.flatnonzero(ratios[since:] >= question.threshold)).size:
            return Change()
        windows = by_window(question.likelihood.of(own) / self.burstiness)[high]
        strengths = evidence(windows, self.held_out) / self.limit(length)
        change = np.ptp(question.likelihood.values[[windows[strengths.argmax()].argmax(), self.held_out.argmax()]])
        # Without such swings, the stretches see it begin and end.
        if strengths.max() < 1 or self._swings.before(self.window.buckets.stop).is_dwarfed_by(change):
            return Change()
        lasting = [at for at in self.candidates if not self._is_over(at)]
        onset = self._onset(lasting[0]) if lasting else int(question.periods.first_buckets[0])
        return Change(float(strengths.max()), onset)

    def goes_on(self, onset: int) -> Change:
        """A change that has been found goes on while it has half the size, so that one near the limit does not flap."""
        if onset > self.question.periods.losses.buckets[-1]:
            return Change()
        stretches = self._stretches
        apart = np.abs(self.question.periods.first_buckets[stretches.starts] - onset)
        at = int(np.where(stretches.compared == 0, apart, np.inf).argmin())
        buckets, shown = self._shown(at)
        # Among swings, a calm must last as a change must.
        patience = 0 if self._swings.before(onset).is_dwarfed_by(self._changes[at]) else _LASTING_DAYS * self.window.day
        is_over = self._is_over(at) and len(buckets) - heaviest_run(shown).stop >= patience
        # The labels that showed it may have been withdrawn.
        is_shown = self._sizes[at] >= 0.5 and stretches.evidence[at] >= SURE / 2
        return Change(1.0, onset) if is_shown and not is_over else Change()

    def traced_back(self, onset: int, earlier: Periods) -> int:
        """The first bucket of a change that the window begins with, given the periods before the window."""
        before, after = self.held_out.argmax(), self._likelihoods.sum(axis=0).argmax()
        likelihoods = self.question.likelihood.of(earlier)
        gains = from_each(likelihoods[:, after] - likelihoods[:, before])
        return int(earlier.first_buckets[gains.argmax()]) if gains.max() > 0 else onset

    def _tried(self, at: int) -> Change:
        buckets, shown = self._shown(at)
        share = min(self._unusual_shares(at, buckets, buckets.start))
        # Evidence goes with the square of a change.
        if share < 0.5 or (strength := float(self._strengths[at]) * share**2) < 1:
            return Change()
        swings = self._swings.before(buckets.start)
        is_plain = swings.is_dwarfed_by(self._changes[at] * share)
        if self._is_over(at):
            return Change(is_over=is_plain)
        if not is_plain:
            share = self._lasting_share(at, buckets[heaviest_run(shown)], buckets.start)
        if share < 0.5 or self._changes[at] * share < self.question.spreads * swings.spread:
            return Change(may_pass=True)
        return Change(strength, self._onset(at))

    def _is_over(self, at: int) -> bool:
        """A night that is always better can look like an end, so the calm must be one for its hours."""
        buckets, shown = self._shown(at)
        spell, day = heaviest_run(shown), self.window.day
        calm, seems_over = buckets[spell.stop :], has_ended(shown, day)
        if not (calm and shown.any()) or (seems_over and len(calm) >= day):
            return seems_over
        # A stretch that holds the calm too takes the spell for a smaller change, which is refuted much later.
        by_value = self.question.periods.by_bucket(self._likelihoods / self.burstiness, buckets)
        own = by_value[:, by_value[spell].sum(axis=0).argmax()] - by_value[:, self._stretches.before[at]]
        return (seems_over or has_ended(own, day)) and max(self._unusual_shares(at, calm, buckets.start)) < 0.5

    def _lasting_share(self, at: int, spell: range, onset: int) -> float:
        """How much of a change has held for three days in a row: in every 24 hours of them, wherever those begin."""
        # A window of months has too few labels in a day.
        day = max(self.window.day, len(spell) // 7)
        if len(spell) < _LASTING_DAYS * day:
            return 0.0
        step = max(day // 4, 1)
        firsts = range(spell.stop - day, spell.start - 1, -step)
        shares = [min(self._unusual_shares(at, range(first, first + day), onset)) for first in firsts]
        return float(sliding_window_view(shares, (_LASTING_DAYS - 1) * day // step + 1).min(axis=1).max())

    def _weights(self, at: int) -> Floats:
        """For each period: the log likelihood ratio of a stretch's value against the one before it."""
        before, after = (self._likelihoods[:, value[at]] for value in (self._stretches.before, self._stretches.after))
        return floats((after - before) / self.burstiness)

    def _shown(self, at: int) -> tuple[range, Floats]:
        """A stretch's buckets, and those weights by bucket."""
        periods = self.question.periods
        buckets = range(periods.first_buckets[self._stretches.starts[at]], periods.losses.buckets[-1] + 1)
        return buckets, periods.by_bucket(self._weights(at), buckets)

    def _onset(self, at: int) -> int:
        """It may lie between the stretch's start and that of the next longer one."""
        starts = self._stretches.starts
        longer = max(starts[starts < starts[at]], default=0)
        return int(self.question.periods.first_buckets[longer + heaviest_run(self._weights(at)[longer:]).start])

    def _unusual_shares(self, at: int, buckets: range, onset: int) -> list[float]:
        """How much of a stretch's change shows in some buckets: as it is, and less what their hours usually bring."""
        firsts, values = self.question.periods.first_buckets, self.question.likelihood.values
        own = self._likelihoods[slice(*np.searchsorted(firsts, [buckets.start, buckets.stop]))].sum(axis=0)
        before, after = values[[self._stretches.before[at], self._stretches.after[at]]]
        value = values[own.argmax()] if own.any() else after
        usuals = [0, *self._swings.rhythm(buckets, onset)]
        return [float((value - usual - before) / (after - before)) for usual in usuals]

    def limit(self, buckets: ArrayLike) -> Floats:
        """It allows for how many such stretches a year holds."""
        folds = np.log(np.maximum(np.divide(_YEAR / self.window.width, buckets), 1))
        return floats(self.question.least_evidence + folds)

    @cached_property
    def _strengths(self) -> Floats:
        sizes = self._sizes
        return np.minimum(self._stretches.evidence / self.limit(self._lengths), np.where(sizes < 1, sizes, np.inf))

    @cached_property
    def _lengths(self) -> Ints:
        periods = self.question.periods
        lengths: Ints = periods.losses.buckets[-1] + 1 - periods.first_buckets[self._stretches.starts]
        return lengths

    @cached_property
    def _sizes(self) -> Floats:
        return self.question.sizes(self._stretches, self._lengths / self.window.day)

    @cached_property
    def _changes(self) -> Floats:
        return self.question.changes(self._stretches)

    @cached_property
    def _stretches(self) -> Stretches:
        return Stretches.of(self.held_out, self._likelihoods / self.burstiness)

    @cached_property
    def _likelihoods(self) -> Floats:
        return self.question.likelihood.of(self.question.periods)

    @cached_property
    def burstiness(self) -> float:
        return burstiness(self._likelihoods)

    @cached_property
    def held_out(self) -> Floats:
        return floats(self.question.likelihood.of(self.baseline)[0])

    @cached_property
    def _swings(self) -> Swings:
        return Swings(self.question.likelihood, self.past, self.burstiness, self.window.day)


def has_ended(shown: Floats, day: int, sure: float = SURE) -> bool:
    """By each bucket's evidence of a change. Hours that lacked it a day or a week before say nothing of its end."""
    spell, day_before = heaviest_run(shown), np.arange(shown.size) - day
    was_normal = (day_before >= spell.start) & (day_before < spell.stop) & (shown[np.maximum(day_before, 0)] < 0)
    if (first := spell.stop - 7 * day) >= spell.start:
        week_before = shown[first : min(spell.stop, shown.size - 7 * day)]
        if week_before[calm := heaviest_run(-week_before)].sum() < -SURE:
            # Chance moves its ends by some hours.
            was_normal[spell.stop :][max(calm.start - day // 4, 0) : calm.stop + day // 4] = True
    return bool((shown * ~was_normal)[spell.stop :].sum() < -sure)
