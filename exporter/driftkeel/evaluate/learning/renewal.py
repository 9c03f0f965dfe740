"""When a draft or a borrowed baseline gives way to one of the version's own predictions."""

import logging
from contextlib import suppress
from dataclasses import replace

from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.period import LabelOrigin, Origin, Period
from driftkeel.evaluate.learning.labels import with_lent_labels
from driftkeel.evaluate.learning.past import Unsound
from driftkeel.evaluate.learning.periods import Periods
from driftkeel.evaluate.learning.reference import References, after_retraining, lent
from driftkeel.rhythm.changes.recovery import MENDED_HOURS
from driftkeel.signals.signal import Reason, State
from driftkeel.summaries.window import HOUR, bucket_width
from driftkeel.verdict.verdict import Verdict

log = logging.getLogger(__name__)

# The most that the loss may be, over the lent one, at the upper end of its interval.
_AS_GOOD = 1.05


def renewed(
    periods: Periods, baseline: Baseline, period: Period, verdict: Verdict, serves_alone: bool
) -> Baseline | None:
    """None if it stays as it is."""
    if verdict.outgrew_baseline:
        start = periods.first_start(baseline.version, period.end)
        anew = Period(period.origin, period.key, start, start + period.length, periods.now)
        return periods.first_sound(baseline.version, anew)
    if verdict.mended_at:
        is_sure = periods.now >= verdict.mended_at + MENDED_HOURS * HOUR
        return References(periods).after_mend(baseline, period, verdict.mended_at + HOUR) if is_sure else None
    if period.is_on_probation and _is_retrained(verdict, period):
        with suppress(Unsound):
            own = replace(period, origin=Origin.LEARNED, follows_drift=False, has_failed=False)
            return after_retraining(periods, baseline.version, own, baseline)
    outlives_deploys = period.follows_drift and period.origin is Origin.INHERITED and verdict.drifting
    if outlives_deploys and baseline.version and serves_alone and not period.is_on_probation:
        # A drift that outlives deploys is the model's. Judged as a whole, it is one alert, and not one for each.
        return replace(baseline, version=None, period=replace(period, key=f"{period.key} since {period.start}"))
    return None if period.is_whole else _with_predictions(periods, baseline, period, verdict)


def _with_predictions(periods: Periods, baseline: Baseline, period: Period, verdict: Verdict) -> Baseline | None:
    """A version's own take the place of borrowed ones only if it has been judged against those, and passed."""
    delivered = periods.now - periods.model.delivery_delay
    if period.is_lent and not _is_judged(verdict):
        return None
    if period.is_lent and period.short_reference and delivered >= period.short_reference[0] + period.length:
        return References(periods).grown(baseline, period, verdict)
    # An accepted change is judged from its first hours on, so its baseline grows each time that they have doubled.
    has_doubled = delivered - period.read_at >= max(period.read_at - period.start, bucket_width(period.length))
    if not (delivered >= period.end or (period.origin is Origin.ACCEPTED and has_doubled)):
        return None
    is_as_good = period.is_lent and _is_as_good(verdict, period)
    # A draft cannot tell which side of a shift is the sound one. Its period's other days can.
    if verdict.drifting and not (period.is_draft or is_as_good):
        is_news = period.is_lent and not period.has_failed
        return replace(baseline, period=replace(period, has_failed=True)) if is_news else None
    if period.has_failed and not is_as_good:
        return _on_trial_again(periods, baseline, period, verdict)
    own = _read_anew(periods, baseline.version, period, verdict)
    assert own.period is not None
    if own.period.is_whole:
        log.info("%r: the baseline of %r is learned, and stays as it is", periods.name, own.label)
    elif period.is_lent:
        # A version that has to begin its period anew goes on borrowing.
        return lent(baseline, baseline.version, replace(own.period, origin=period.origin), periods.model)
    return own if period.labels is LabelOrigin.DRAFT else with_lent_labels(own, baseline, periods.model)


def _on_trial_again(periods: Periods, baseline: Baseline, period: Period, verdict: Verdict) -> Baseline | None:
    """A version that has recovered begins its period anew, so that the days on which it failed are not learned."""
    start = periods.traffic.first_period(baseline.version, periods.last_day([verdict]), periods.now)
    if start is None or not verdict.psi.known:
        return None
    anew = replace(period, origin=Origin.INHERITED, has_failed=False, follows_drift=False, last_sound=None)
    return replace(baseline, period=anew.starting(start))


def _read_anew(periods: Periods, version: str | None, period: Period, verdict: Verdict) -> Baseline:
    origin = Origin.LEARNED if period.is_lent else period.origin
    period = replace(period, origin=origin, left_out=verdict.ended_spans, follows_drift=False, has_failed=False)
    if origin is not Origin.LEARNED or not periods.model.baseline[0].learn:
        return periods.baseline(version, period)
    return periods.first_sound(version, period.starting(periods.first_start(version, period.start)))


def _is_retrained(verdict: Verdict, period: Period) -> bool:
    """Whether the mix that it came with is not the shift's, or else its labels show that it has helped."""
    incident, outcome = next((one for one in verdict.incidents if one.came_with_version), None), verdict.outcome
    if incident is None or period.retraining is None:
        return False
    has_helped = outcome and outcome.interval and outcome.interval[1] < max(period.retraining.unmended_ratio, _AS_GOOD)
    return bool(has_helped) or not incident.is_inherited


def _is_as_good(verdict: Verdict, period: Period) -> bool:
    """Whether its own labels show that a version with another mix, and no broken input, is no worse for it."""
    outcome = verdict.outcome
    if outcome is None or outcome.state is not State.STABLE or period.pools_labels or not verdict.differs_from_lender:
        return False
    return outcome.interval is not None and outcome.interval[1] < _AS_GOOD and verdict.broken_input is None


def _is_judged(verdict: Verdict) -> bool:
    psi = verdict.psi
    return not (verdict.awaits_past or psi.state is State.ERROR or psi.reason is Reason.PREDICTIONS_STOPPED)
