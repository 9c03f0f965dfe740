"""Decides, after each evaluation, which of a model's baselines to make from its traffic, or to read again."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from driftkeel import limits
from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.period import Labels, Making, Period, Retraining, Span
from driftkeel.config.model import Model
from driftkeel.errors import DataError, describe
from driftkeel.evaluate.learning.labels import (
    after_judging_labels,
    is_worth_reading,
    mature_until,
    once_labels_flow,
    with_awaited_labels,
    with_lent_labels,
    with_own_labels,
)
from driftkeel.evaluate.learning.lessons import Learning, Lesson
from driftkeel.evaluate.learning.past import Past, Unsound
from driftkeel.evaluate.learning.reference import Predecessor, References, lent
from driftkeel.evaluate.learning.traffic import Traffic
from driftkeel.signals.signal import Reason, State
from driftkeel.stats.noise import FEWEST_PREDICTIONS
from driftkeel.summaries.names import NO_VERSION, class_name
from driftkeel.summaries.window import bucket_width
from driftkeel.verdict.verdict import Verdict
from driftkeel.wording import moment

log = logging.getLogger(__name__)

# In parts of a period: how soon a read that failed is tried again, and how often labels and versions are looked for.
_RETRY, _LOOK_AGAIN = 1 / 2016, 1 / 7
_MOST_STARTS = 20
_TOO_FEW = f"it has not served through a whole period with {FEWEST_PREDICTIONS} predictions or more"


class NoTraffic(DataError):
    """There is nothing to learn from yet."""


@dataclass(frozen=True)
class Learner:
    """One model in one cycle."""

    name: str
    model: Model
    # What is in force for each entry of the config, and then what newer versions have replaced.
    baselines: Sequence[Baseline | None]
    verdicts: Sequence[Verdict]
    # Predictions in the window by version, of those without a baseline.
    unmatched: Mapping[str, float]
    learning: Learning
    past: Past
    now: float
    # The baselines that evaluations at these earlier moments would have left, the newest last.
    replay: Callable[[Sequence[float]], list[Baseline]] | None = None

    def lessons(self) -> list[Lesson]:
        """Never raises. What has gone wrong is the `obstacle`."""
        learning, lessons = self.learning, list[Lesson]()
        if self.now < learning.retry_at:
            return lessons
        try:
            # What a new version is held against depends on the verdict on the outcomes before it.
            lessons.extend(self._read_again(self._with_labels))
            if not lessons:
                lessons.extend(self._new())
                lessons.extend(self._read_again(self._renewed))
            learning.obstacle = None
        except Exception as error:  # noqa: BLE001
            reason = Reason.BAD_BASELINE if isinstance(error, Unsound) else Reason.READ_FAILED
            reason = Reason.NO_DATA if isinstance(error, NoTraffic) else reason
            learning.obstacle = reason, f"no baseline can be learned: {describe(error)}"
            learning.retry_at = self.now + _RETRY * self._length
        return lessons

    def _new(self) -> Iterator[Lesson]:
        for slot, (source, known) in enumerate(zip(self.model.baseline, self.baselines, strict=False)):
            if source.period and known is None:
                period = Period(Making.LEARNED, source.recipe or "", *source.period, self.now)
                if period.start >= self.now:
                    raise NoTraffic(f"its period begins {moment(period.start, self.now)}")
                yield Lesson(slot, self.past.baseline(self.name, self.model, source.version, period))
        if self.model.baseline[0].learn and self._may_have_new_version:
            yield from (Lesson(0, baseline) for baseline in self._caught_up() or self._of_new_versions())

    def _caught_up(self) -> list[Baseline]:
        """With nothing stored, the versions that came before decide what the present ones are held against."""
        if self.replay is None or any(self.baselines):
            return []
        moments = self._traffic.turning_points(self.now, self.model.delivery_delay)
        return self.replay(moments) if moments else []

    @property
    def _may_have_new_version(self) -> bool:
        learning, newest = self.learning, self.baselines[0]
        learning.passed_over = {
            version: min(rows, self.unmatched[version])
            for version, rows in learning.passed_over.items()
            if version in self.unmatched
        }
        # A baseline without a version counts all traffic, and so would never show that versions have begun.
        is_pooled = newest and newest.period and newest.version is None
        if newest is None or (is_pooled and self.now - learning.surveyed_at >= _LOOK_AGAIN * self._length):
            return True
        gained = (rows - learning.passed_over.get(one, 0) for one, rows in self.unmatched.items() if one != NO_VERSION)
        return max(gained, default=0) >= FEWEST_PREDICTIONS

    def _of_new_versions(self) -> Iterator[Baseline]:
        known = {class_name(one.version) or None: one for one in self.baselines if one}
        new = [version for version in self._traffic.serving if version not in known and (version or not known)]
        if not (new or known):
            raise NoTraffic(_TOO_FEW)
        pooled = known[None].period if None in known else None
        if pooled and self._stays_pooled(pooled):
            new = []
        # A version that was judged before they were pooled needs a baseline of a new identity.
        key = pooled.key if pooled else self.model.baseline[0].recipe or ""
        for index, version in enumerate(new[: max(limits.VERSIONS - len(self.verdicts), 0)]):
            if index:
                # What it borrows depends on the verdict on those before it.
                return
            since = 0 if pooled is None else self._last_day(self.verdicts) if pooled.follows_drift else pooled.start
            start = self._first_period(version, since)
            period = Period(Making.LEARNED, key, start, start + self._length, self.now)
            yield self._first_of(version, period, self._predecessor(known, period))
        self.learning.surveyed_at, self.learning.passed_over = self.now, dict(self.unmatched)

    def _stays_pooled(self, period: Period) -> bool:
        """While their common drift lasts or, once it is accepted, until that baseline has seen a whole period."""
        if period.making is Making.ACCEPTED:
            return not period.is_whole
        return period.follows_drift and any(one.drifting or not one.psi.known for one in self.verdicts)

    def _predecessor(self, known: Mapping[str | None, Baseline], period: Period) -> Predecessor | None:
        before = period.start - _LOOK_AGAIN * period.length, period.start
        # A version that is back from long ago does not follow those that came after it.
        earlier = [
            name
            for name, one in known.items()
            if period.end > self.now or one.period is None or one.period.start <= period.start
        ]
        if not earlier:
            return None
        last = known[max(earlier, key=lambda one: (one is not None, self._traffic.rows(one, *before)))]
        return Predecessor(last, next((one for one in self.verdicts if one.version == last.label), None), period.start)

    def _first_of(self, version: str | None, period: Period, before: Predecessor | None) -> Baseline:
        """A version's first baseline, which is its own only if there is nothing to hold it against."""
        if before and before.needed_retraining:
            # One that is broken from the start is no answer to the drift.
            with suppress(Unsound):
                return self._after_retraining(version, period, before)
        if version and (borrowed := self._references.lent_to(version, period, before)):
            return self._references.with_labels_pooled(borrowed, before) if before else borrowed
        if before and (theirs := before.baseline.period) and theirs.is_draft:
            draft = self._first_sound(version, replace(period, short_reference=theirs.short_reference))
            return with_lent_labels(draft, before.baseline, self.model) if theirs.labels is Labels.LENT else draft
        return self._first_sound(version, period)

    def _after_retraining(self, version: str | None, period: Period, before: Predecessor) -> Baseline:
        """Its mix begins afresh. Its outcomes need not be as good as they once were, if the world has got harder."""
        retraining = Retraining(period.start, before.unmended_ratio)
        period = replace(period, short_reference=(period.start, period.start), retraining=retraining)
        return with_lent_labels(self._first_sound(version, period), before.baseline, self.model)

    def _read_again(self, renewed: Callable[[Baseline, Period, Verdict], Baseline | None]) -> Iterator[Lesson]:
        judged = {verdict.baseline_id: verdict for verdict in self.verdicts}
        for slot, baseline in enumerate(self.baselines):
            verdict = baseline and judged.get(baseline.identity)
            if baseline and baseline.period and verdict and (again := renewed(baseline, baseline.period, verdict)):
                yield Lesson(slot if slot < len(self.model.baseline) else 0, again)

    def _renewed(self, baseline: Baseline, period: Period, verdict: Verdict) -> Baseline | None:
        if verdict.outgrew_baseline:
            start = self._first_period(baseline.version, period.end)
            anew = Period(period.making, period.key, start, start + period.length, self.now)
            return self._first_sound(baseline.version, anew)
        outlives_deploys = period.follows_drift and period.making is Making.INHERITED and verdict.drifting
        if outlives_deploys and baseline.version and len(self.verdicts) == 1:
            # A drift that outlives deploys is the model's. Judged as a whole, it is one alert, and not one for each.
            return replace(baseline, version=None, period=replace(period, key=f"{period.key} since {period.start}"))
        return None if period.is_whole else self._with_predictions(baseline, period, verdict)

    def _with_predictions(self, baseline: Baseline, period: Period, verdict: Verdict) -> Baseline | None:
        """A version's own take the place of borrowed ones only if it has been judged against those, and passed."""
        delivered = self.now - self.model.delivery_delay
        if period.is_lent and not _is_judged(verdict):
            return None
        if period.is_lent and period.short_reference and delivered >= period.short_reference[0] + period.length:
            return self._references.grown(baseline, period, verdict)
        # An accepted change is judged from its first hours on, so its baseline grows each time that they have doubled.
        has_doubled = delivered - period.read_at >= max(period.read_at - period.start, bucket_width(period.length))
        if not (delivered >= period.end or (period.making is Making.ACCEPTED and has_doubled)):
            return None
        # A draft cannot tell which side of a shift is the sound one. Its period's other days can.
        if verdict.drifting and not period.is_draft:
            is_news = period.is_lent and not period.has_failed
            return replace(baseline, period=replace(period, has_failed=True)) if is_news else None
        if period.has_failed:
            return self._on_trial_again(baseline, period, verdict)
        renewed = self._read_anew(baseline.version, period, verdict)
        assert renewed.period is not None
        if renewed.period.is_whole:
            log.info("%r: the baseline of %r is learned, and stays as it is", self.name, renewed.label)
        elif period.is_lent:
            # A version that has to begin its period anew goes on borrowing.
            return lent(baseline, baseline.version, replace(renewed.period, making=period.making), self.model)
        return renewed if period.labels is Labels.DRAFT else with_lent_labels(renewed, baseline, self.model)

    def _on_trial_again(self, baseline: Baseline, period: Period, verdict: Verdict) -> Baseline | None:
        """A version that has recovered begins its period anew, so that the days on which it failed are not learned."""
        start = self._traffic.first_period(baseline.version, self._last_day([verdict]), self.now)
        if start is None or not verdict.psi.known:
            return None
        anew = replace(period, start=start, end=start + period.length, making=Making.INHERITED)
        return replace(baseline, period=replace(anew, has_failed=False, follows_drift=False, last_sound=None))

    def _last_day(self, verdicts: Sequence[Verdict]) -> float:
        """When the last day with predictions began."""
        return max((one.psi.last_row or self.now for one in verdicts), default=self.now) - _LOOK_AGAIN * self._length

    def _read_anew(self, version: str | None, period: Period, verdict: Verdict) -> Baseline:
        incidents: list[Span] = [one.left_out for one in verdict.incidents if one.left_out]
        making = Making.LEARNED if period.is_lent else period.making
        period = replace(period, making=making, left_out=tuple(incidents), follows_drift=False)
        if making is not Making.LEARNED or not self.model.baseline[0].learn:
            return self.past.baseline(self.name, self.model, version, period)
        start = self._first_period(version, period.start)
        return self._first_sound(version, replace(period, start=start, end=start + period.length))

    def _with_labels(self, baseline: Baseline, period: Period, verdict: Verdict) -> Baseline | None:
        # Ever more seldom, since labels that come at once show that in the first hours.
        pause = min((self.now - period.start) / 2, _LOOK_AGAIN * period.length)
        may_flow = period.pools_labels and self._is_due("flow", baseline, pause)
        if may_flow and (flowing := once_labels_flow(self.past, self.model, baseline, period, verdict)):
            return flowing
        if period.awaited_labels:
            return self._with_awaited_labels(baseline, period, verdict)
        if not period.is_whole:
            return None
        if period.labels is Labels.LENT and (marked := after_judging_labels(baseline, period, verdict)):
            return marked
        if not is_worth_reading(period, verdict):
            return None
        if period.labels_end is None and not self._is_due("labels", baseline, _LOOK_AGAIN * period.length):
            return None
        return with_own_labels(self.past, self.model, baseline, period, verdict)

    def _with_awaited_labels(self, baseline: Baseline, period: Period, verdict: Verdict) -> Baseline | None:
        """The first of them are taken in too, since the time that labels take is only measured against some."""
        assert period.awaited_labels is not None
        look = "mature" if mature_until(verdict) >= period.awaited_labels[1] else None if baseline.outcomes else "first"
        if verdict.outcome and look and self._is_due(look, baseline, _LOOK_AGAIN * period.length):
            return with_awaited_labels(self.past, self.model, baseline, period, verdict)
        return None

    def _is_due(self, look: str, baseline: Baseline, pause: float) -> bool:
        """If so, it counts as done."""
        looked_at, key = self.learning.looked_at, (look, baseline.identity)
        if is_due := self.now - looked_at.get(key, 0) >= pause:
            looked_at[key] = self.now
        return is_due

    def _first_sound(self, version: str | None, period: Period) -> Baseline:
        """From this period or, if most of it is broken, from the first after that which is not."""
        for _ in range(_MOST_STARTS):
            try:
                return self.past.baseline(self.name, self.model, version, period)
            except Unsound as error:
                failure, start = error, self._traffic.first_period(version, error.until + self._traffic.width, self.now)
                if start is None:
                    break
                period = replace(period, start=start, end=start + period.length)
        raise failure

    def _first_period(self, version: str | None, not_before: float) -> float:
        start = self._traffic.first_period(version, not_before, self.now)
        if start is None:
            raise NoTraffic(_TOO_FEW)
        return start

    @cached_property
    def _traffic(self) -> Traffic:
        return self.past.traffic(self.name, self.model, self._length)

    @property
    def _references(self) -> References:
        return References(self.name, self.model, self.past, self._traffic)

    @property
    def _length(self) -> float:
        return period_length(self.model)


def _is_judged(verdict: Verdict) -> bool:
    psi = verdict.psi
    return not (verdict.awaits_past or psi.state is State.ERROR or psi.reason is Reason.PREDICTIONS_STOPPED)


def period_length(model: Model) -> float:
    return model.baseline[0].learn or model.window
