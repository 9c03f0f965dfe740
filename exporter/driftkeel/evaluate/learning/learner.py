"""Decides, after each evaluation, which of a model's baselines to make from its traffic, or to read again."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from driftkeel import limits
from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.period import Making, Period, Span
from driftkeel.config.model import Model
from driftkeel.errors import DataError, describe
from driftkeel.evaluate.learning.lessons import Learning, Lesson
from driftkeel.evaluate.learning.past import Past, Unsound
from driftkeel.evaluate.learning.traffic import Traffic
from driftkeel.signals.signal import Reason
from driftkeel.stats.noise import FEWEST_PREDICTIONS
from driftkeel.summaries.names import NO_VERSION, class_name
from driftkeel.summaries.window import bucket_width
from driftkeel.verdict.verdict import Verdict
from driftkeel.wording import moment

log = logging.getLogger(__name__)

# In parts of a period: how soon a read that failed is tried again, and how often labels and versions are looked for.
_RETRY, _LOOK_AGAIN = 1 / 2016, 1 / 7
_MOST_STARTS = 20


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
            yield from (Lesson(0, baseline) for baseline in self._of_new_versions())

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
            raise NoTraffic("it has too few predictions as yet")
        for version in new[: max(limits.VERSIONS - len(self.verdicts), 0)]:
            start = self._first_period(version, 0)
            period = Period(Making.LEARNED, self.model.baseline[0].recipe or "", start, start + self._length, self.now)
            lender = self._lender(known, period) if version and period.end > self.now else None
            known[version] = _lent(lender, version, period) if lender else self._first_sound(version, period)
            yield known[version]
        self.learning.surveyed_at, self.learning.passed_over = self.now, dict(self.unmatched)

    def _lender(self, known: Mapping[str | None, Baseline], period: Period) -> Baseline | None:
        """The baseline of the version that served before, or else one from all traffic of the period before."""
        ready = [version for version, one in known.items() if not (one.period and one.period.is_draft)]
        before = period.start - _LOOK_AGAIN * period.length, period.start
        if ready:
            return known[max(ready, key=lambda version: (version is not None, self._traffic.rows(version, *before)))]
        earlier = replace(period, start=period.start - period.length, end=period.start)
        first = self._traffic.first_period(None, 0, self.now)
        if first is None or first > earlier.start or self._traffic.rows(None, earlier.start, earlier.end) == 0:
            return None
        try:
            lender = self.past.baseline(self.name, self.model, None, earlier)
        except DataError:
            return None
        assert lender.period is not None
        # Where no version lasts for a period, each is judged by this one for as long as it serves.
        rows, versions = self._traffic.rows, self._traffic.versions
        lasted = any(rows(one, 0, earlier.start + 1) and rows(one, *before) for one in versions)
        making = Making.LEARNED if lasted else Making.BORROWED
        return replace(lender, period=replace(lender.period, making=making, labels_are_mature=bool(lender.outcomes)))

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
        if period.is_whole:
            return self._with_labels(baseline, period, verdict)
        delivered = self.now - getattr(self.model.predictions, "delay", 0.0)
        # An accepted change is judged from its first hours on, so its baseline grows each time that they have doubled.
        has_doubled = delivered - period.read_at >= max(period.read_at - period.start, bucket_width(period.length))
        if verdict.drifting or not (delivered >= period.end or (period.making is Making.ACCEPTED and has_doubled)):
            return None
        incidents: list[Span] = [one.left_out for one in verdict.incidents if one.left_out]
        making = Making.LEARNED if period.is_lent else period.making
        period = replace(period, making=making, left_out=tuple(incidents))
        if making is Making.LEARNED and self.model.baseline[0].learn:
            start = self._first_period(baseline.version, period.start)
            renewed = self._first_sound(baseline.version, replace(period, start=start, end=start + period.length))
        else:
            renewed = self.past.baseline(self.name, self.model, baseline.version, period)
        assert renewed.period is not None
        if renewed.period.is_whole:
            log.info("%r: the baseline of %r is learned, and stays as it is", self.name, renewed.label)
        # A version that has to begin its period anew goes on borrowing.
        was_lent = baseline.period and baseline.period.is_lent and not renewed.period.is_whole
        return _lent(baseline, baseline.version, renewed.period) if was_lent else renewed

    def _with_labels(self, baseline: Baseline, period: Period, verdict: Verdict) -> Baseline | None:
        outcome, sought_at = verdict.outcome, self.learning.labels_sought_at
        if outcome is None or period.labels_are_mature:
            return None
        if period.labels_end is None:
            if self.now - sought_at.get(baseline.identity, 0) < _LOOK_AGAIN * period.length:
                return None
            sought_at[baseline.identity] = self.now
            return self.past.with_labels(self.name, self.model, baseline)
        mature_until = -math.inf if outcome.label_delay is None else self.now - outcome.label_delay
        if mature_until < period.labels_end:
            return None
        baseline = self.past.with_labels(self.name, self.model, baseline)
        assert baseline.period is not None
        are_mature = mature_until >= (baseline.period.labels_end or 0)
        return replace(baseline, period=replace(baseline.period, labels_are_mature=are_mature))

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
            raise NoTraffic("it has too few predictions as yet")
        return start

    @cached_property
    def _traffic(self) -> Traffic:
        return self.past.traffic(self.name, self.model, self._length)

    @property
    def _length(self) -> float:
        return period_length(self.model)


def period_length(model: Model) -> float:
    return model.baseline[0].learn or model.window


def _lent(lender: Baseline, version: str | None, period: Period) -> Baseline:
    theirs = lender.period
    making = Making.INHERITED if theirs and theirs.is_lent else Making.BORROWED
    has_labels = lender.outcomes is not None and (theirs is None or theirs.labels_are_mature)
    period = replace(period, making=making, left_out=(), labels_are_mature=has_labels)
    return replace(lender, version=version, effective_from=None, provisional=False, period=period)
