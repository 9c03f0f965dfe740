"""The end of a change whose beginning was not seen, as after a broken go-live. The rhythm has taken it for usual."""

import numpy as np

from driftkeel.rhythm.changes.usual_mix import mix_of
from driftkeel.rhythm.hours import DAY_HOURS, WEEK_HOURS
from driftkeel.rhythm.volume.trials import STEADY_HOURS
from driftkeel.stats.psi import psi_terms
from driftkeel.summaries.arrays import Floats

# Of the change: what must have gone, against each earlier day, and by how many standard errors.
_GONE, _SURE = 0.6, 3.0
# In thresholds: a window that is nearer to the baseline is stable as it is.
_HARMLESS = 0.4
_EMPTY = 1e-3


def ended_change(own: Floats, expected: Floats, threshold: float, window: int) -> range | None:
    """The hours of a change that the same hours of each of its last days showed, and those since then do not.

    It is looked for while it moves the PSI of the last `window` hours.
    """
    if _psi(own[-window:], expected) <= _HARMLESS * threshold:
        return None
    # The window holds normal hours too, so the change is measured again on the hours that it points to.
    changed = _likeliest_stretch(own, own[-window:], expected)
    changed = _likeliest_stretch(own, own[changed][-WEEK_HOURS:], expected) if changed else changed
    during, after = own[changed][-WEEK_HOURS:], own[changed.stop :]
    rows = after.sum(axis=1)
    if len(changed) < DAY_HOURS or np.count_nonzero(rows) < STEADY_HOURS or _psi(during, expected) <= threshold:
        return None
    # By day, hour of the day and group. Each is weighted as the hours since the change are.
    days = during[len(during) % DAY_HOURS :].reshape(-1, DAY_HOURS, own.shape[1])
    weights = np.bincount(np.arange(rows.size) % DAY_HOURS, rows, DAY_HOURS) * days.any(axis=2)
    alike = np.einsum("dh,dhg->dg", weights / np.maximum(days.sum(axis=2), 1), days)[weights.any(axis=1)]
    if not alike.size or _psi(after, expected) >= _psi(alike, expected):
        return None
    direction, now = _direction(during, expected), mix_of(after)
    gone = (alike / alike.sum(axis=1, keepdims=True) - now) @ direction
    noise = np.sqrt(now @ (direction - now @ direction) ** 2 / rows.sum())
    return changed if gone.min() > _GONE * _psi(during, expected) + _SURE * noise else None


def _likeliest_stretch(own: Floats, sample: Floats, expected: Floats) -> range:
    """The run of hours that most favours the sample's mix over the baseline's."""
    gain = np.append(0, (own @ _direction(sample, expected)).cumsum())
    stop = int((gain - np.minimum.accumulate(gain)).argmax())
    return range(stop - int(gain[stop::-1].argmin()), stop)


def _direction(counts: Floats, expected: Floats) -> Floats:
    direction: Floats = np.log(np.maximum(mix_of(counts), _EMPTY) / np.maximum(expected, _EMPTY))
    return direction


def _psi(counts: Floats, expected: Floats) -> float:
    return float(psi_terms(expected, mix_of(counts), _EMPTY).sum()) if counts.any() else 0.0
