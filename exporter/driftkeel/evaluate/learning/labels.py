"""A learned baseline's outcomes, which may be ready long after its predictions. Until then it keeps lent ones."""

import math
from dataclasses import replace
from functools import partial

from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.period import LabelOrigin, Origin, Period
from driftkeel.config.model import Model
from driftkeel.errors import DataError
from driftkeel.evaluate.learning.lessons import Learning
from driftkeel.evaluate.learning.past import LONGEST_RAMP, with_outcomes_of
from driftkeel.evaluate.learning.periods import Periods
from driftkeel.signals.signal import State
from driftkeel.stats.noise import FEWEST_PREDICTIONS
from driftkeel.summaries.readings import Lookback, SourceRole
from driftkeel.verdict.verdict import Verdict

# A version's counted labels are judged once their share of all labels is this much of its share of the predictions.
_WHOLE_SHARE = 0.9


def with_lent_labels(baseline: Baseline, lender: Baseline, model: Model) -> Baseline:
    """Where the lender's labels are not mature yet, they are awaited."""
    period, theirs = baseline.period, lender.period
    assert period is not None
    if theirs and theirs.labels is LabelOrigin.DRAFT and lender.task == baseline.task:
        own = None if theirs.is_lent else (theirs.start, min(theirs.end, period.start))
        awaited = period.awaited_labels or theirs.awaited_labels or own
        return replace(baseline, period=replace(period, awaited_labels=awaited)) if awaited else baseline
    if lender.outcomes is None or lender.task != baseline.task:
        return baseline
    is_handed_on = theirs is not None and theirs.labels is LabelOrigin.LENT
    since = None if model.counted_outcomes and not model.delay else period.start
    if theirs and is_handed_on and lender.version == baseline.version:
        since = theirs.labels_from
    if theirs and is_handed_on:
        period = replace(period, retraining=period.retraining or theirs.retraining)
    period = replace(period, labels=LabelOrigin.LENT, labels_end=None, labels_from=since)
    return replace(with_outcomes_of(lender, baseline), period=replace(period, awaited_labels=None))


def with_newer_labels(
    periods: Periods, learning: Learning, baseline: Baseline, period: Period, verdict: Verdict
) -> Baseline | None:
    """None if there is nothing new to know of them."""
    is_due = partial(learning.is_due, periods.now, baseline.identity)
    # Ever more seldom, since labels that come at once show that in the first hours.
    pause = min((periods.now - period.start) / 2, periods.day)
    may_flow = period.pools_labels and is_due("flow", pause)
    if may_flow and (flowing := _once_labels_flow(periods, baseline, period, verdict)):
        return flowing
    if period.awaited_labels:
        # The first of them are taken in too, since the time that labels take is only measured against some.
        is_mature = _mature_until(verdict) >= period.awaited_labels[1]
        is_wanted = verdict.outcome and (is_mature or not baseline.outcomes)
        is_time = is_wanted and is_due("mature" if is_mature else "first", periods.day)
        return _with_awaited_labels(periods, baseline, period, verdict) if is_time else None
    if not period.is_whole:
        return None
    if period.labels is LabelOrigin.LENT and (marked := _after_judging_labels(baseline, period, verdict)):
        return marked
    if not _is_worth_reading(period, verdict):
        return None
    if period.labels_end is None and not is_due("labels", periods.day):
        return None
    return _with_own_labels(periods, baseline, period, verdict)


def _with_awaited_labels(periods: Periods, baseline: Baseline, period: Period, verdict: Verdict) -> Baseline | None:
    """With the outcomes of the traffic that it is held against, which are lent once they are mature."""
    assert period.awaited_labels is not None
    start, end = period.awaited_labels
    no_longer_waiting = replace(baseline, period=replace(period, awaited_labels=None))
    # A model's first counted labels are the quick ones, and it takes a whole period to see whether they have settled.
    theirs = Period(Origin.LEARNED, "", start, start + period.length if periods.model.counted_outcomes else end, 0)
    version = baseline.version if period.origin is Origin.ACCEPTED else None
    try:
        lender = periods.past.with_labels(periods.name, periods.model, periods.baseline(version, theirs))
    except DataError:
        is_gone = not periods.traffic.rows(None, start, end)
        if is_gone or verdict.at > period.end + LONGEST_RAMP * period.length:
            return no_longer_waiting
        return None
    assert lender.period is not None
    if lender.outcomes is None:
        return None
    if _mature_until(verdict) < (lender.period.labels_end or math.inf):
        return None if baseline.outcomes else with_outcomes_of(lender, baseline)
    return with_lent_labels(no_longer_waiting, replace(lender, period=None), periods.model)


def _after_judging_labels(baseline: Baseline, period: Period, verdict: Verdict) -> Baseline | None:
    """Outcomes that failed against lent ones are not learned: its own count from its recovery on."""
    outcome = verdict.outcome
    if outcome is None or not outcome.known or period.has_failed == (outcome.state is State.DRIFT):
        return None
    if not period.has_failed:
        return replace(baseline, period=replace(period, has_failed=True))
    recovered = max(_mature_until(verdict) - period.length / 7, period.labels_from or period.start)
    return replace(baseline, period=replace(period, has_failed=False, labels_from=recovered))


def _once_labels_flow(periods: Periods, baseline: Baseline, period: Period, verdict: Verdict) -> Baseline | None:
    """With the time from which its own labels can be judged, if that has come."""
    if periods.model.delay or not periods.model.counted_outcomes:
        has_a_day = _mature_until(verdict) >= period.start + periods.day
        return replace(baseline, period=replace(period, labels_from=period.start)) if has_a_day else None
    span = min(periods.day, (verdict.at - period.start) / 2)
    lookback = Lookback(SourceRole.OUTCOMES, span)
    own, every = (
        periods.past.labels(periods.name, periods.model, baseline, one, verdict.at)
        for one in (lookback, lookback._replace(of_all_versions=True))
    )
    if own is None or every is None or own.losses.rows < FEWEST_PREDICTIONS:
        return None
    made, all_made = (periods.traffic.rows(one, verdict.at - span, verdict.at) for one in (baseline.version, None))
    has_its_share = own.losses.rows * all_made >= _WHOLE_SHARE * every.losses.rows * made
    return replace(baseline, period=replace(period, labels_from=own.window.start)) if has_its_share else None


def _is_worth_reading(period: Period, verdict: Verdict) -> bool:
    """Whether a whole period's own outcomes may now be ready to take over."""
    outcome = verdict.outcome
    if outcome is None or period.labels is LabelOrigin.OWN or outcome.state is State.DRIFT:
        return False
    if period.labels is LabelOrigin.LENT:
        if period.has_failed or outcome.state is State.ERROR:
            return False
        return period.labels_from is not None or verdict.at > period.end + LONGEST_RAMP * period.length
    return period.labels_end is None or _mature_until(verdict) >= period.labels_end


def _with_own_labels(periods: Periods, baseline: Baseline, period: Period, verdict: Verdict) -> Baseline | None:
    """Lent outcomes stay until its own are final. A draft takes in what there is."""
    is_lent = period.labels is LabelOrigin.LENT
    if is_lent:
        first_end = max(period.end, (period.labels_from or 0) + period.length)
        if _mature_until(verdict) < first_end:
            return None
        baseline = replace(
            with_outcomes_of(replace(baseline, outcomes=None), baseline), period=replace(period, labels_end=first_end)
        )
    baseline = periods.past.with_labels(periods.name, periods.model, baseline)
    read = baseline.period
    assert read is not None
    if baseline.outcomes is None or read.labels_end is None or _mature_until(verdict) < read.labels_end:
        return None if is_lent else baseline
    return replace(baseline, period=replace(read, labels=LabelOrigin.OWN, labels_from=read.labels_end - read.length))


def _mature_until(verdict: Verdict) -> float:
    delay = verdict.outcome.label_delay if verdict.outcome else None
    return -math.inf if delay is None else verdict.at - delay
