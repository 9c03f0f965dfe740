"""Counted labels are dated by their arrival, so those of an incident keep coming after it is over."""

from dataclasses import replace

import numpy as np

from driftkeel.baselines.parts import BaselineOutcomes
from driftkeel.rhythm.rhythm import Rhythm
from driftkeel.signals.outcome.judge import FEWEST_LABELS
from driftkeel.signals.outcome.labels import outcomes_in
from driftkeel.signals.outcome.questions import ratio_that_matters
from driftkeel.signals.outcome.signal import OutcomeSignal
from driftkeel.signals.signal import State
from driftkeel.stats.ratio import MeanLoss, ratio_interval
from driftkeel.summaries.readings import Reading
from driftkeel.summaries.tally import Losses

_DETAIL = "the labels of an incident that is over may still be arriving"


def unless_from_incidents(
    signal: OutcomeSignal, held_out: BaselineOutcomes, reading: Reading, rhythm: Rhythm
) -> OutcomeSignal:
    """Only `watch`, if it began with or soon after incidents that had enough predictions to account for it."""
    window, hours, matters = signal.window, rhythm.hours, ratio_that_matters(signal.threshold)
    if signal.state is not State.DRIFT or signal.onset is None or window is None:
        return signal
    spans = [span for span in rhythm.ended_spans if signal.onset < span[1] + (window.end - window.start) / 2]
    volume = hours.volume if rhythm.pools_labels else hours.own.sum(axis=1)
    faulty, made = (
        sum(volume[hours.row_at(start) : hours.row_at(end) + 1].sum() for start, end in own)
        for own in (spans, [(window.start, window.end)])
    )
    if not faulty:
        return signal
    since = outcomes_in(reading, replace(window, start=signal.onset)).losses
    usual = MeanLoss.of(held_out.losses, held_out.kind)
    # With a `delay`, quick labels are dated before their prediction.
    before = since.within(range(int((min(spans)[0] - hours.now + window.end) // window.width)))
    if before.rows >= FEWEST_LABELS and ratio_interval(usual, MeanLoss.of(before, held_out.kind))[0] > matters:
        return signal
    rest = _mean_loss_but_the_worst(since, (signal.samples or 0) * faulty / max(made - faulty, 1))
    if rest > matters * usual.divisor:
        return signal
    limits = tuple(replace(one, is_missed=False) for one in signal.limits)
    watched = replace(signal, state=State.WATCH, detail=_DETAIL, evidence=0.99, limits=limits)
    return replace(watched, onset=None, diagnosis=None, ratio_since_onset=None, is_over=False)


def _mean_loss_but_the_worst(losses: Losses, worst: float) -> float:
    if (kept := losses.rows - worst) <= 0:
        return 0.0
    order = np.argsort(losses.loss_sums / losses.counts)
    rows, loss = (np.append(0, one[order].cumsum()) for one in (losses.counts, losses.loss_sums))
    return float(np.interp(kept, rows, loss)) / kept
