"""Other versions' predictions, made to stand in for the past that a new version lacks."""

from dataclasses import replace

import numpy as np

from driftkeel.baselines.period import Origin, Period
from driftkeel.rhythm.changes.incidents import find_episodes, outside_of
from driftkeel.rhythm.changes.search import ChangeSearch
from driftkeel.rhythm.changes.usual_mix import mix_of, relevelled
from driftkeel.rhythm.hours import DAY_HOURS, WEEK_HOURS
from driftkeel.summaries.arrays import Floats


def with_lent_past(search: ChangeSearch, period: Period | None) -> ChangeSearch:
    """Their incidents are taken out, and their rhythm is moved around this version's baseline."""
    others = np.maximum(search.past - search.own, 0)
    if not others.any():
        return search
    level = mix_of(others[others.any(axis=1).argmax() :][:WEEK_HOURS])
    episodes, _, cleaned = find_episodes(replace(search, own=others, past=others, expected=level), len(others))
    lent = cleaned.past.copy()
    search = replace(search, lent_incidents=tuple(range(one.first, one.last + 1) for one in episodes if one.over))
    lasting = episodes[-1] if episodes and episodes[-1].over is None else None
    if lasting:
        since = np.arange(lasting.first, len(others))
        lent[since] = _scaled(others[since] * np.exp(-lasting.evidence.along(since).direction), others[since])
    # A model's first days are no level to move from: they may all be a weekend's.
    if period and np.ptp(np.flatnonzero(others.any(axis=1))) < WEEK_HOURS - DAY_HOURS:
        return replace(search, past=search.own + lent)
    moved = relevelled(lent + 1e-9, mix_of(lent), search.expected)
    search = replace(search, past=search.own + _scaled(moved, lent))
    # Another version may be more restless than its lender. After an accept, it is the same one.
    if period and period.origin is Origin.ACCEPTED:
        sound = replace(cleaned, past=outside_of(episodes, cleaned.past))
        return replace(search, lent_variation=sound.variation_before(len(others) - 1))
    return search


def _scaled(mixes: Floats, like: Floats) -> Floats:
    """With as many rows in each hour as `like` has."""
    counts: Floats = mixes * (like.sum(axis=1) / np.maximum(mixes.sum(axis=1), 1e-12))[:, None]
    return counts
