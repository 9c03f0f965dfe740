"""Decides, after each evaluation, which of a model's baselines to make from its traffic, or to read again."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from driftkeel import limits
from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.period import Labels, Making, Period, Span
from driftkeel.config.model import Model
from driftkeel.errors import DataError, describe
from driftkeel.evaluate.learning.labels import is_worth_reading, once_labels_flow, with_lent_labels, with_own_labels
from driftkeel.evaluate.learning.lessons import Learning, Lesson
from driftkeel.evaluate.learning.past import Past, Unsound
from driftkeel.evaluate.learning.traffic import Traffic
from driftkeel.signals.signal import Reason, State
from driftkeel.stats.noise import FEWEST_PREDICTIONS
from driftkeel.summaries.names import NO_VERSION, class_name
from driftkeel.summaries.window import HOUR, bucket_width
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
            lessons.extend(self._new())
            lessons.extend(self._read_again())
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
        moments = self._traffic.turning_points(self.now, self._delay)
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
        judged = {verdict.version: verdict for verdict in self.verdicts}
        pooled = known[None].period if None in known else None
        if pooled and self._stays_pooled(pooled):
            new = []
        # A version that was judged before they were pooled needs a baseline of a new identity.
        key = pooled.key if pooled else self.model.baseline[0].recipe or ""
        for index, version in enumerate(new[: max(limits.VERSIONS - len(self.verdicts), 0)]):
            start = self._first_period(version, 0)
            period = Period(Making.LEARNED, key, start, start + self._length, self.now)
            if version and period.end > self.now:
                if index:
                    # What it borrows depends on the verdict on those before it.
                    return
                if lent := self._borrowed(known, judged, version, period):
                    yield lent
                    continue
            yield self._first_sound(version, period)
        self.learning.surveyed_at, self.learning.passed_over = self.now, dict(self.unmatched)

    def _stays_pooled(self, period: Period) -> bool:
        """While their common drift lasts or, once it is accepted, until that baseline has seen a whole period."""
        if period.making is Making.ACCEPTED:
            return not period.is_whole
        return period.follows_drift and any(one.drifting or not one.psi.known for one in self.verdicts)

    def _borrowed(
        self, known: Mapping[str | None, Baseline], judged: Mapping[str, Verdict], version: str, period: Period
    ) -> Baseline | None:
        """The baseline of the version that served before it, or else one from all traffic of the period before."""
        rows, before = self._traffic.rows, (period.start - _LOOK_AGAIN * period.length, period.start)
        last = max(known, key=lambda one: (one is not None, rows(one, *before)), default=None)
        lender = known.get(last)
        if lender is None or (lender.period and lender.period.is_draft):
            return self._from_all_traffic(version, period)
        was_lent = lender.period is not None and lender.period.is_lent
        had_changed = lender.label in judged and _has_changed(judged[lender.label], period.start)
        # A deploy after a drift is the answer to it, so the old baseline says nothing of what to expect.
        if had_changed and not was_lent:
            # Outcomes that had held up through the drift still do.
            outcome, draft = judged[lender.label].outcome, self._first_sound(version, period)
            is_sound = outcome is not None and outcome.known and outcome.state is not State.DRIFT
            return with_lent_labels(draft, lender, self.model) if is_sound else draft
        making = Making.INHERITED if was_lent else Making.BORROWED
        return _lent(lender, version, replace(period, making=making, follows_drift=had_changed), self.model)

    def _from_all_traffic(self, version: str, period: Period) -> Baseline | None:
        traffic, earlier = self._traffic, replace(period, start=period.start - period.length, end=period.start)
        first = traffic.first_period(None, 0, self.now)
        if first is None or first > earlier.start:
            return None
        try:
            lender = self.past.baseline(self.name, self.model, None, earlier)
        except DataError:
            return None
        assert lender.period is not None
        if sum(end - start for start, end in lender.period.left_out) > _LOOK_AGAIN * period.length:
            return None
        # Where no version lasts for a period, each is judged in full by this baseline.
        before = period.start - _LOOK_AGAIN * period.length, period.start
        lasted = any(traffic.rows(one, 0, earlier.start + 1) and traffic.rows(one, *before) for one in traffic.versions)
        lender = replace(lender, period=replace(lender.period, labels=Labels.OWN))
        return _lent(
            lender, version, replace(period, making=Making.BORROWED if lasted else Making.INHERITED), self.model
        )

    def _read_again(self) -> Iterator[Lesson]:
        judged = {verdict.baseline_id: verdict for verdict in self.verdicts}
        for slot, baseline in enumerate(self.baselines):
            verdict = baseline and judged.get(baseline.identity)
            if (
                baseline
                and baseline.period
                and verdict
                and (again := self._renewed(baseline, baseline.period, verdict))
            ):
                yield Lesson(slot if slot < len(self.model.baseline) else 0, again)

    def _renewed(self, baseline: Baseline, period: Period, verdict: Verdict) -> Baseline | None:
        if verdict.outgrew_baseline:
            start = self._first_period(baseline.version, period.end)
            anew = Period(period.making, period.key, start, start + period.length, self.now)
            return self._first_sound(baseline.version, anew)
        if period.follows_drift and baseline.version and verdict.drifting and len(self.verdicts) == 1:
            # A drift that outlives deploys is the model's. Judged as a whole, it is one alert, and not one for each.
            return replace(baseline, version=None, period=replace(period, key=f"{period.key} since {period.start}"))
        # Ever more seldom, since labels that come at once show that in the first hours.
        pause = min((self.now - period.start) / 2, _LOOK_AGAIN * period.length)
        may_flow = period.pools_labels and self._is_due("flow", baseline, pause)
        if may_flow and (flowing := once_labels_flow(self.past, self.model, baseline, period, verdict)):
            return flowing
        if period.is_whole:
            return self._with_labels(baseline, period, verdict)
        delivered = self.now - self._delay
        # An accepted change is judged from its first hours on, so its baseline grows each time that they have doubled.
        has_doubled = delivered - period.read_at >= max(period.read_at - period.start, bucket_width(period.length))
        if not (delivered >= period.end or (period.making is Making.ACCEPTED and has_doubled)):
            return None
        # A draft cannot tell which side of a shift is the sound one. Its period's other days can.
        if verdict.drifting and not period.is_draft:
            # A shift is taken for the rhythm in the end, and then only PSI can go on paging.
            in_full = replace(baseline, period=replace(period, making=Making.INHERITED))
            return in_full if period.making is Making.BORROWED else None
        renewed = self._read_anew(baseline.version, period, verdict)
        assert renewed.period is not None
        if renewed.period.is_whole:
            log.info("%r: the baseline of %r is learned, and stays as it is", self.name, renewed.label)
        elif period.is_lent:
            # A version that has to begin its period anew goes on borrowing.
            return _lent(baseline, baseline.version, replace(renewed.period, making=period.making), self.model)
        return with_lent_labels(renewed, baseline, self.model)

    def _read_anew(self, version: str | None, period: Period, verdict: Verdict) -> Baseline:
        incidents: list[Span] = [one.left_out for one in verdict.incidents if one.left_out]
        making = Making.LEARNED if period.is_lent else period.making
        period = replace(period, making=making, left_out=tuple(incidents), follows_drift=False)
        if making is not Making.LEARNED or not self.model.baseline[0].learn:
            return self.past.baseline(self.name, self.model, version, period)
        start = self._first_period(version, period.start)
        return self._first_sound(version, replace(period, start=start, end=start + period.length))

    def _with_labels(self, baseline: Baseline, period: Period, verdict: Verdict) -> Baseline | None:
        if not is_worth_reading(period, verdict):
            return None
        if period.labels_end is None and not self._is_due("labels", baseline, _LOOK_AGAIN * period.length):
            return None
        return with_own_labels(self.past, self.model, baseline, period, verdict)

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
    def _delay(self) -> float:
        return getattr(self.model.predictions, "delay", 0.0)

    @property
    def _length(self) -> float:
        return period_length(self.model)


def period_length(model: Model) -> float:
    return model.baseline[0].learn or model.window


def _lent(lender: Baseline, version: str | None, period: Period, model: Model) -> Baseline:
    period = replace(period, left_out=(), labels=Labels.DRAFT, labels_end=None, labels_from=None)
    borrowed = replace(lender, version=version, effective_from=None, provisional=False, period=period)
    return with_lent_labels(borrowed, lender, model)


def _has_changed(verdict: Verdict, until: float) -> bool:
    """A version that has just handed its traffic over has no state of PSI any more, and its incident ends there."""
    psi = verdict.psi
    has_moved = (psi.adjusted or psi.estimate or 0) > max(psi.threshold, psi.noise_floor or 0)
    has_shifted = any(incident.end is None or incident.end + HOUR >= until for incident in verdict.incidents)
    return bool(verdict.drifting or has_moved or has_shifted)
