"""The PSI of the window that ended with a past hour, as a verdict would have had it."""

from driftkeel.config.model import Model
from driftkeel.rhythm.hours import DAY_HOURS
from driftkeel.rhythm.partial_window import HeldHours, psi_of_some_hours
from driftkeel.rhythm.rhythm import Rhythm
from driftkeel.signals.psi.signal import PsiSignal
from driftkeel.stats.noise import FEWEST_PREDICTIONS, noise_floor
from driftkeel.stats.psi import psi_terms
from driftkeel.summaries.window import HOUR


def window_psi(rhythm: Rhythm, last: int, model: Model, present: PsiSignal) -> float | None:
    """None once predictions have stopped, and where chance or the time of day may explain a PSI over the limit."""
    hours, threshold, epsilon = rhythm.hours, model.thresholds.psi, model.epsilon
    window = slice(max(last + 1 - max(1, round(model.window / HOUR)), 0), last + 1)
    starts, counts = hours.starts[window], hours.own[window]
    # An incident leaves the window only once it is over.
    lasting = {one.left_out for one in rhythm.incidents if (one.over or 0) > starts[-1] + HOUR}
    for start, end in rhythm.left_out.keys() - lasting:
        counts = counts * ((starts < start) | (starts >= end))[:, None]
    rows, has_ended = counts.sum(), not hours.own[min(last, len(hours.own) - DAY_HOURS) :].any()
    if rows < FEWEST_PREDICTIONS or has_ended:
        return None
    actual, usual, needed = counts.sum(axis=0) / rows, [hours.expected], threshold
    ended = [one for one in rhythm.ended_spans if one not in lasting]
    held = HeldHours.in_rows(hours, window, model.window, ended)
    if not rhythm.batch_patience and (partial := held.as_partial(threshold, None)):
        needed = partial.needed
        if partial.tilt is not None:
            usual.append(hours.expected * partial.tilt / (hours.expected @ partial.tilt))
    expected = min(usual, key=lambda shares: psi_terms(shares, actual, epsilon).sum())
    psi = float(psi_terms(expected, actual, epsilon).sum())
    if psi <= threshold:
        return psi
    if needed > threshold and psi_of_some_hours(expected, actual, epsilon) <= needed:
        return None
    baseline, independent = hours.comparison, (present.effective_samples or 1) / (present.samples or 1)
    sides = expected * baseline.expected.sum(), actual * rows * independent
    return psi if psi > noise_floor(*sides, exact=baseline.exact, epsilon=epsilon) else None
