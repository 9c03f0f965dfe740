"""A learned baseline's outcomes, which may be ready long after its predictions. Until then it keeps lent ones."""

import math
from dataclasses import replace

from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.period import Labels, Period
from driftkeel.config.model import Model
from driftkeel.evaluate.learning.past import LONGEST_RAMP, Past, with_outcomes_of
from driftkeel.signals.signal import State
from driftkeel.stats.noise import FEWEST_PREDICTIONS
from driftkeel.verdict.verdict import Verdict

# Counted labels are judged once a window has this much of the usual number.
_WHOLE_SHARE = 0.9


def with_lent_labels(baseline: Baseline, lender: Baseline, model: Model) -> Baseline:
    """As it is, where the lender has no outcomes to judge by."""
    period, theirs = baseline.period, lender.period
    assert period is not None
    if lender.outcomes is None or lender.task != baseline.task or (theirs and theirs.labels is Labels.DRAFT):
        return baseline
    is_handed_on = theirs is not None and theirs.labels is Labels.LENT
    share = theirs.label_share if theirs and is_handed_on else lender.outcomes.losses.rows / lender.output.counts.rows
    since = None if model.counted_outcomes and not model.delay else period.start
    if theirs and is_handed_on and lender.version == baseline.version:
        since = theirs.labels_from
    period = replace(period, labels=Labels.LENT, labels_end=None, label_share=share, labels_from=since)
    return replace(with_outcomes_of(lender, baseline), period=period)


def once_labels_flow(baseline: Baseline, period: Period, verdict: Verdict) -> Baseline | None:
    """With the time from which its lent outcomes can be held against its counted labels, if that is now known."""
    outcome = verdict.outcome
    if period.labels is not Labels.LENT or period.labels_from is not None or not (outcome and outcome.window):
        return None
    expected = _WHOLE_SHARE * period.label_share * (verdict.psi.samples or 0)
    if (outcome.samples or 0) < max(expected, FEWEST_PREDICTIONS):
        return None
    window = outcome.window
    # What is still missing is missing from the window's start.
    since = period.start if period.start >= window.start else window.start + (window.end - window.start) / 7
    return replace(baseline, period=replace(period, labels_from=since))


def is_worth_reading(period: Period, verdict: Verdict) -> bool:
    """Whether a whole period's own outcomes may now be ready to take over."""
    outcome = verdict.outcome
    if outcome is None or period.labels is Labels.OWN or outcome.state is State.DRIFT:
        return False
    if period.labels is Labels.LENT:
        return period.labels_from is not None or verdict.at > period.end + LONGEST_RAMP * period.length
    return period.labels_end is None or _mature_until(verdict) >= period.labels_end


def with_own_labels(past: Past, model: Model, baseline: Baseline, period: Period, verdict: Verdict) -> Baseline | None:
    """Lent outcomes stay until its own are final. A draft takes in what there is."""
    is_lent = period.labels is Labels.LENT
    if is_lent:
        first_end = max(period.end, (period.labels_from or 0) + period.length)
        if _mature_until(verdict) < first_end:
            return None
        baseline = replace(
            with_outcomes_of(replace(baseline, outcomes=None), baseline), period=replace(period, labels_end=first_end)
        )
    baseline = past.with_labels(verdict.model, model, baseline)
    read = baseline.period
    assert read is not None
    if baseline.outcomes is None or read.labels_end is None or _mature_until(verdict) < read.labels_end:
        return None if is_lent else baseline
    return replace(baseline, period=replace(read, labels=Labels.OWN, labels_from=read.labels_end - read.length))


def _mature_until(verdict: Verdict) -> float:
    delay = verdict.outcome.label_delay if verdict.outcome else None
    return -math.inf if delay is None else verdict.at - delay
