"""Spells of worse outcomes in the weeks up to now: whether each is over, and whether they keep coming back."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from driftkeel.signals.outcome.change_search import Change, ChangeSearch, has_ended
from driftkeel.stats.changepoint import heaviest_run
from driftkeel.stats.periods import Periods
from driftkeel.stats.recurrence import recurs_from
from driftkeel.stats.stretches import SURE
from driftkeel.summaries.arrays import Floats, sum_by
from driftkeel.summaries.readings import OutcomeSummary
from driftkeel.summaries.tally import Counts

# While labels still come, a spell gains evidence after its end, and stretches that hold its calm too see that end late.
_SURE_WHILE_LABELS_COME = 3 * SURE


class Spell(NamedTuple):
    buckets: range
    is_over: bool
    # Whether it is over, and would have paged had its labels come at once.
    has_passed: bool
    # Whether they came in time for that, and whether they were held up until just now.
    is_told: bool
    is_news: bool


def spells_in(search: ChangeSearch, own: Periods, summary: OutcomeSummary, mature: int) -> Iterator[Spell]:
    """Each spell of worse outcomes in a summary's `own` periods, which are mature before the bucket `mature`."""
    (buckets, gains), (kept, worse) = _gains(search, own), search.question.sound_and_worse(search.held_out)
    barrier, unseen = -np.abs(gains).sum(), np.ones(len(buckets), bool)

    def heaviest(value: int) -> slice:
        return heaviest_run(np.where(unseen, gains[:, value], barrier))

    while worse:
        probe = max(worse, key=lambda one: gains[heaviest(one), one].sum())
        value = int(gains[heaviest(probe)].sum(axis=0).argmax())
        run, shown = heaviest(value), gains[:, value]
        limit = float(search.limit(max(run.stop - run.start, 1)))
        if (value - kept) * (probe - kept) <= 0 or shown[run].sum() < limit:
            return
        unseen[max(run.start - 1, 0) : run.stop + 1], spell = False, buckets[run]
        # It is over once a calm has followed it, whatever came after that.
        calm = int(shown[run.stop :].cumsum().argmin()) + 1 if run.stop < len(buckets) else 0
        sure = _SURE_WHILE_LABELS_COME if spell.stop > mature else SURE
        is_over = has_ended(shown[run.start : run.stop + calm], search.window.day, sure)
        stop = min(own.first_buckets[own.first_buckets >= spell.stop], default=buckets.stop)
        # After its first week, it may pass for a rhythm.
        moments = stop, *range(spell.start + search.window.day, stop, search.window.day)[:7]
        has_passed = is_over and any(_until(search, own, at).run().bucket is not None for at in moments)
        is_told = has_passed and _most_seen(shown[run.start :], spell, summary.predictions) >= limit
        is_news = has_passed and shown[run][~np.isin(spell, summary.caught_up)].sum() < limit
        yield Spell(range(spell.start - 1, stop + 1), is_over, has_passed, is_told, is_news)


def comes_back(search: ChangeSearch, own: Periods) -> Change:
    """A change that has begun to come each night, or each week, is no swing, and lasts while it does."""
    (buckets, gains), (_, worse) = _gains(search, own), search.question.sound_and_worse(search.held_out)
    week = gains[-7 * search.window.day :]
    if not worse:
        return Change()
    value = max(worse, key=lambda one: week[heaviest_run(week[:, one]), one].sum())
    first = recurs_from(gains[:, value], search.window.day)
    return Change() if first is None else Change(1.0, max(buckets[first], search.window.buckets.start))


def _gains(search: ChangeSearch, own: Periods) -> tuple[range, Floats]:
    """By bucket and value: the log likelihood ratio against a sound model's value."""
    buckets = range(own.first_buckets[0], own.losses.buckets[-1] + 1)
    likelihoods = own.by_bucket(search.question.likelihood.of(own) / search.burstiness, buckets)
    return buckets, likelihoods - likelihoods[:, [search.question.sound_and_worse(search.held_out)[0]]]


def _until(search: ChangeSearch, own: Periods, stop: int) -> ChangeSearch:
    """The same search, in the window that ended before this bucket."""
    periods = replace(own, losses=own.losses.within(range(stop - len(search.window.buckets), stop)))
    past = replace(search.past, losses=search.past.losses.within(range(stop)))
    return replace(search, question=replace(search.question, periods=periods), past=past)


def _most_seen(shown: Floats, spell: range, predictions: Counts) -> float:
    """The most evidence that a spell had before later labels ended it. `shown` begins with the spell.

    Some time ago, a bucket had the share of its labels that a bucket so much younger has now.
    """
    recent = predictions.within(range(spell.start, spell.start + shown.size))
    rows, labeled = (sum_by(recent.buckets - spell.start, recent.counts * one) for one in (1, recent.cells > 0))
    if not labeled.any():
        return float(shown[: len(spell)].sum())
    ages = np.arange(2 * shown.size)
    shares = np.interp(ages, np.flatnonzero(rows), labeled[rows > 0] / rows[rows > 0], right=0)
    then = sliding_window_view(shares, shown.size)
    seen = shown * np.minimum(then / np.maximum(then[0], 1e-9), 1)
    during, after = seen[:, : len(spell)].sum(axis=1), seen[:, len(spell) :].sum(axis=1)
    return float(during[after >= -_SURE_WHILE_LABELS_COME].max())
