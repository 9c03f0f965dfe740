"""What a new version is held against until it has passed: the last sound reference."""

from dataclasses import dataclass, replace

from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.period import LabelOrigin, Origin, Period, Span
from driftkeel.config.model import Model
from driftkeel.errors import DataError
from driftkeel.evaluate.learning.labels import with_lent_labels
from driftkeel.evaluate.learning.past import with_outcomes_of
from driftkeel.evaluate.learning.periods import Periods
from driftkeel.rhythm.changes.incidents import Incident
from driftkeel.signals.signal import State
from driftkeel.summaries.window import DAY, HOUR
from driftkeel.verdict.learning import FIRST_HOURS, shifted_later
from driftkeel.verdict.verdict import Verdict

# A retraining has helped if it wins back this much of the quality that was lost.
_WON_BACK = 0.25
# Two versions that began within this many label delays were hardly judged by their outcomes.
_LABEL_DELAYS = 2.5
# With less of a period's predictions, a version was a canary on some of its days.
_MOST_TRAFFIC = 0.7


@dataclass(frozen=True)
class Predecessor:
    """The version that served before a new one, and the last verdict on it."""

    baseline: Baseline
    verdict: Verdict | None
    replaced_at: float

    @property
    def incidents(self) -> list[Incident]:
        """Those that lasted until it was replaced, which ends them too."""
        found = self.verdict.incidents if self.verdict else ()
        return [one for one in found if one.end is None or one.end + HOUR >= self.replaced_at]

    @property
    def has_moved(self) -> bool:
        return bool(self.incidents) or self._is_past_threshold

    @property
    def _is_past_threshold(self) -> bool:
        """A version that has just handed its traffic over has no state of PSI any more."""
        if self.verdict is None:
            return False
        psi = self.verdict.psi
        # The handover may have ended an incident, whose hours only the estimate still has.
        return ((None if self.incidents else psi.adjusted) or psi.estimate or 0) > max(
            psi.threshold, psi.noise_floor or 0
        )

    @property
    def has_drifted(self) -> bool:
        return self.has_moved or bool(self.verdict and self.verdict.drifting)

    @property
    def needed_retraining(self) -> bool:
        """Whether it was sound, and then drifted for good, or was a retraining that failed.

        Its mix says nothing of its successor's then.
        """
        period, verdict = self.baseline.period, self.verdict
        if verdict is None or not self.has_drifted:
            return False
        if period and period.retraining and period.labels is LabelOrigin.LENT and "outcome" in verdict.drifting:
            return not period.pools_labels
        if period and (period.is_draft or (period.is_lent and not shifted_later(self.incidents, period))):
            return False
        if not self.has_moved:
            return period is None or period.labels is LabelOrigin.OWN
        if verdict.psi.in_batches:
            return (verdict.psi.newest or 0) <= self.replaced_at - DAY
        # A sudden shift alone asks for no retrain, so the next deploy is most likely a routine one.
        return all(one.has_lasted for one in self.incidents) and (self._is_past_threshold or self.was_harmed)

    @property
    def was_harmed(self) -> bool:
        """Whether its labels show that a sudden shift from a sound mix has hurt, which a true answer must mend."""
        period, is_worse = self.baseline.period, self.verdict is not None and "outcome" in self.verdict.drifting
        return bool(is_worse and self.incidents and (period is None or period.is_whole or period.is_on_probation))

    @property
    def shifted_at(self) -> float | None:
        """Of a successor's period."""
        period = self.baseline.period
        handed_on = period.shifted_at if period and period.labels is not LabelOrigin.OWN else None
        return handed_on or min((one.start for one in self.incidents if one.has_lasted), default=None)

    @property
    def unmended_ratio(self) -> float:
        """Of a retrained successor's outcomes."""
        period, outcome = self.baseline.period, self.verdict.outcome if self.verdict else None
        if period and period.retraining and period.labels is LabelOrigin.LENT:
            return period.retraining.unmended_ratio
        if outcome is None or outcome.state is not State.DRIFT or (period and period.labels is not LabelOrigin.OWN):
            return 1.0
        return 1 + (1 - _WON_BACK) * max((outcome.ratio_since_onset or outcome.ratio or 1) - 1, 0)

    @property
    def last_sound(self) -> str | None:
        """None where it drifted by itself, since no rollback mends that."""
        period = self.baseline.period
        if not self.has_drifted:
            return self.baseline.version
        if period is None or self.verdict is None:
            return None
        at_once = any(one.start <= period.start + FIRST_HOURS * period.length for one in self.incidents)
        return period.last_sound if at_once or self.verdict.differs_from_lender else None


@dataclass(frozen=True)
class References:
    """Of one model."""

    periods: Periods

    def lent_to(self, version: str, period: Period, before: Predecessor | None) -> Baseline | None:
        """None if the model has shown too little as yet."""
        if before is None:
            return self._of_traffic(version, replace(period, origin=Origin.BORROWED), 0)
        lender = self._learned_early(before) or before.baseline
        theirs = lender.period
        origin = Origin.INHERITED if theirs and (theirs.is_lent or self._come_often(before)) else Origin.BORROWED
        period = replace(period, origin=origin, follows_drift=before.has_drifted, last_sound=before.last_sound)
        if theirs is None or theirs.is_whole or (theirs.is_lent and (before.has_drifted or not theirs.short_reference)):
            short = theirs.short_reference if theirs and theirs.is_lent else None
            return lent(lender, version, replace(period, short_reference=short), self.periods.model)
        faults = tuple((one.start - HOUR, period.start) for one in before.incidents)
        if theirs.origin is Origin.ACCEPTED:
            shown = self._read(lender.version, (theirs.start, period.start), (*theirs.left_out, *faults)) or lender
            borrowed = lent(shown, version, _short_of(period, theirs.start), self.periods.model)
            return with_lent_labels(borrowed, lender, self.periods.model)
        since = theirs.short_reference[0] if theirs.short_reference else 0
        found = self._of_traffic(version, replace(period, left_out=faults), since)
        return (
            with_lent_labels(found, lender, self.periods.model)
            if found and theirs.labels is LabelOrigin.LENT
            else found
        )

    def with_labels_pooled(self, borrowed: Baseline, before: Predecessor) -> Baseline:
        """Where versions are gone before their labels are mature, those of all versions are judged together."""
        period, outcome = borrowed.period, before.verdict.outcome if before.verdict else None
        assert period is not None
        since = period.start - _LABEL_DELAYS * ((outcome and outcome.label_delay) or 0)
        if len(self.periods.traffic.begun_in(since, period.start)) < 2:
            return borrowed
        return replace(borrowed, period=replace(period, labels_from=None, last_sound=None))

    def grown(self, baseline: Baseline, period: Period, verdict: Verdict) -> Baseline:
        """Once a whole period has passed since a short reference began. A version that drifts adds nothing to it."""
        assert period.short_reference is not None
        span = period.short_reference[0], period.short_reference[0] + period.length
        whole = None if verdict.drifting else self._read(None, span, verdict.ended_spans)
        period = replace(period, short_reference=None)
        if whole is None:
            return replace(baseline, period=period)
        return with_lent_labels(lent(whole, baseline.version, period, self.periods.model), baseline, self.periods.model)

    def after_mend(self, baseline: Baseline, period: Period, start: float) -> Baseline:
        """Its period begins again, against the traffic before the shift. What it made until then is not judged."""
        assert period.shifted_at is not None
        anew = Period(Origin.BORROWED, period.key, start, start + period.length, self.periods.now, is_mended=True)
        sound = self._of_traffic(baseline.version, anew.starting(period.shifted_at - HOUR), 0)
        if sound and sound.period:
            anew = replace(anew, short_reference=sound.period.short_reference and (start, start))
            mended = lent(sound, baseline.version, anew, self.periods.model)
        else:
            mended = self.periods.first_sound(baseline.version, replace(anew, origin=Origin.LEARNED))
        if period.labels is not LabelOrigin.LENT:
            return mended
        return with_lent_labels(mended, replace(baseline, period=None), self.periods.model)

    def _come_often(self, before: Predecessor) -> bool:
        """Whether versions follow each other so soon that most of their time would be spent warming up."""
        theirs = before.baseline.period
        if theirs is None or not theirs.is_whole or before.has_drifted:
            return False
        is_first = not self.periods.traffic.rows(None, 0, theirs.start)
        return not is_first and before.replaced_at < theirs.end + theirs.length

    def _learned_early(self, before: Predecessor) -> Baseline | None:
        """With its own mix, if it was passing when its last day was cut short, as by a weekly retrain that is early."""
        lender, theirs, traffic = before.baseline, before.baseline.period, self.periods.traffic
        if not (theirs and theirs.is_lent and before.verdict and before.verdict.psi.estimate is not None):
            return None
        span = max(theirs.start, before.replaced_at - theirs.length), before.replaced_at
        has_lasted = span[1] >= theirs.end - self.periods.day
        has_served = traffic.rows(lender.version, *span) > _MOST_TRAFFIC * traffic.rows(None, *span)
        if not (has_lasted and has_served) or theirs.has_failed or before.has_drifted:
            return None
        own = self._read(lender.version, span, before.verdict.ended_spans)
        return own and replace(with_outcomes_of(lender, own), period=replace(theirs, short_reference=None))

    def _of_traffic(self, version: str | None, period: Period, since: float) -> Baseline | None:
        """All versions' traffic of up to a period before this one's. Less than a day says nothing of a model."""
        first = self.periods.traffic.first_period(None, since, period.read_at)
        if first is None or period.start - first < self.periods.day:
            return None
        start = max(first, period.start - period.length)
        shown = self._read(None, (start, period.start), period.left_out)
        return shown and lent(shown, version, _short_of(period, start), self.periods.model)

    def _read(self, version: str | None, span: Span, left_out: tuple[Span, ...]) -> Baseline | None:
        try:
            return self.periods.baseline(version, Period(Origin.LEARNED, "", *span, 0, left_out))
        except DataError:
            return None


def lent(lender: Baseline, version: str | None, period: Period, model: Model) -> Baseline:
    period = replace(period, left_out=(), labels=LabelOrigin.DRAFT, labels_end=None, labels_from=None)
    borrowed = replace(lender, version=version, effective_from=None, provisional=False, period=period)
    return with_lent_labels(borrowed, lender, model)


def after_retraining(periods: Periods, version: str | None, period: Period, lender: Baseline) -> Baseline:
    """Its mix begins afresh. Its outcomes need not be as good as they once were, if the world has got harder."""
    period = replace(period, short_reference=(period.start, period.start))
    return with_lent_labels(periods.first_sound(version, period), lender, periods.model)


def _short_of(period: Period, start: float) -> Period:
    return replace(period, short_reference=(start, period.start)) if period.start - start < period.length else period
