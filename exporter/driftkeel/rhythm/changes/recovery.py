"""The end of a change whose beginning was not seen, as after a broken go-live. The rhythm has taken it for usual."""

import numpy as np

from driftkeel.rhythm.changes.usual_mix import Variation, distances, mix_of, span_sums, usual_mixes
from driftkeel.rhythm.hours import DAY_HOURS, WEEK_HOURS, Hours
from driftkeel.rhythm.partial_window import caution
from driftkeel.rhythm.volume.silence import LONG_WEEKEND
from driftkeel.rhythm.volume.trials import STEADY_HOURS
from driftkeel.stats.noise import FEWEST_PREDICTIONS
from driftkeel.stats.psi import psi_terms
from driftkeel.summaries.arrays import Floats

# Of the change: what must have gone, against each earlier day, and by how many standard errors.
_GONE, _SURE = 0.6, 3.0
_EMPTY, _THIN_WEEK = 1e-3, 1000
# It takes so long to be sure of a mend.
MENDED_HOURS = 2


def ended_change(own: Floats, expected: Floats, threshold: float) -> range | None:
    """The hours of a change that the same hours of each of its last days showed, and those since then do not."""
    sample = _most_unlike_week(own, expected)
    if _psi(sample, expected) <= threshold:
        return None
    # The week may hold normal hours too, so the change is measured again on the hours that it points to.
    changed = _likeliest_stretch(own, sample, expected)
    changed = _likeliest_stretch(own, own[changed][-WEEK_HOURS:], expected) if changed else changed
    during, after = own[changed][-WEEK_HOURS:], own[changed.stop :][:WEEK_HOURS]
    rows = after.sum(axis=1)
    if len(changed) < DAY_HOURS or not rows[:LONG_WEEKEND].any():
        return None
    if _psi(during, expected) <= threshold * caution(len(during), WEEK_HOURS):
        return None
    # By earlier day, hour since the change and group.
    days = during[len(during) % DAY_HOURS :].reshape(-1, DAY_HOURS, own.shape[1])[:, np.arange(rows.size) % DAY_HOURS]
    weights, mixes = rows * days.any(axis=2), days / np.maximum(days.sum(axis=2, keepdims=True), 1)
    # Another fault in its place is no nearer to the baseline.
    since, alike = (
        _psi_by_row(one.cumsum(axis=0), expected) for one in (after, np.einsum("dh,dhg->hg", weights, mixes))
    )
    direction, now = _direction(during, expected), mix_of(after)
    gone = (weights * (mixes @ direction - after @ direction / np.maximum(rows, 1))).cumsum(axis=1)
    compared, variance = weights.cumsum(axis=1), now @ (direction - now @ direction) ** 2
    is_gone = gone >= _GONE * _psi(during, expected) * compared + _SURE * np.sqrt(variance * compared)
    # It is enough that this once held, so that a change which is over stays so.
    has_hours = ((weights > 0).cumsum(axis=1) >= STEADY_HOURS).any(axis=0)
    return changed if (is_gone.all(axis=0) & has_hours & (since < alike)).any() else None


def is_like_before(
    hours: Hours, shift: float, onset: float, psi: float, threshold: float, variation: Variation
) -> bool:
    """Whether the hours since an onset, which have moved by `psi`, are as they were before an earlier shift."""
    before = hours.all_versions * (hours.starts < shift)[:, None]
    first, now = hours.row_at(onset), len(before) - 1
    # The first hour is changed only in part, so it is enough for a while that it has come most of the way.
    is_early = now < first + MENDED_HOURS
    first += int(hours.own[first + 1 :].sum() >= FEWEST_PREDICTIONS)
    if not (before.any() and hours.own[first:].any()):
        return False
    mixes = usual_mixes(before, mix_of(before), days=len(before) // DAY_HOURS)[0]
    (left,) = distances(hours.own, mixes, np.array([first]), np.array([now]))
    return bool(left < psi / 2 and (is_early or left < np.hypot(threshold, variation.limit(hours.own[first:].sum()))))


def _most_unlike_week(own: Floats, expected: Floats) -> Floats:
    """Of those that end with a day. The first ones are shorter."""
    lasts = np.arange(len(own) - 1, -1, -DAY_HOURS)
    weeks = span_sums(own, np.maximum(lasts + 1 - WEEK_HOURS, 0), lasts)
    rows = weeks.sum(axis=1)
    # A few rows are unlike anything, so they count for less.
    last = lasts[(_psi_by_row(weeks, expected) * rows / (rows + _THIN_WEEK)).argmax()]
    return own[: last + 1][-WEEK_HOURS:]


def _likeliest_stretch(own: Floats, sample: Floats, expected: Floats) -> range:
    """The run of hours that most favours the sample's mix over the baseline's."""
    gain = np.append(0, (own @ _direction(sample, expected)).cumsum())
    stop = int((gain - np.minimum.accumulate(gain)).argmax())
    return range(stop - int(gain[stop::-1].argmin()), stop)


def _direction(counts: Floats, expected: Floats) -> Floats:
    direction: Floats = np.log(np.maximum(mix_of(counts), _EMPTY) / np.maximum(expected, _EMPTY))
    return direction


def _psi_by_row(counts: Floats, expected: Floats) -> Floats:
    psi: Floats = psi_terms(expected, counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), _EMPTY).sum(axis=1)
    return psi


def _psi(counts: Floats, expected: Floats) -> float:
    return float(psi_terms(expected, mix_of(counts), _EMPTY).sum()) if counts.any() else 0.0
