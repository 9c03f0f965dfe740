"""Decides, after each evaluation, which of a model's baselines to make from its traffic, or to read again."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.period import Origin, Period
from driftkeel.errors import describe
from driftkeel.evaluate.learning.labels import with_newer_labels
from driftkeel.evaluate.learning.lessons import Learning, Lesson
from driftkeel.evaluate.learning.new_versions import next_first_baseline
from driftkeel.evaluate.learning.past import Unsound
from driftkeel.evaluate.learning.periods import NoTraffic, Periods
from driftkeel.evaluate.learning.renewal import renewed
from driftkeel.signals.signal import Reason
from driftkeel.stats.noise import FEWEST_PREDICTIONS
from driftkeel.summaries.names import NO_VERSION
from driftkeel.verdict.verdict import Verdict
from driftkeel.wording import moment

# In parts of a period: how soon a read that failed is tried again.
_RETRY = 1 / 2016


@dataclass(frozen=True)
class Learner:
    """One model in one cycle."""

    periods: Periods
    # What is in force for each entry of the config, and then what newer versions have replaced.
    baselines: Sequence[Baseline | None]
    verdicts: Sequence[Verdict]
    # Predictions in the window by version, of those without a baseline.
    unmatched: Mapping[str, float]
    learning: Learning
    # The baselines that evaluations at these earlier moments would have left, the newest last.
    replay: Callable[[Sequence[float]], list[Baseline]] | None = None

    def lessons(self) -> list[Lesson]:
        """Never raises. What has gone wrong is the `obstacle`."""
        learning, lessons = self.learning, list[Lesson]()
        if self.periods.now < learning.retry_at:
            return lessons
        try:
            # What a new version is held against depends on the verdict on the outcomes before it.
            lessons.extend(self._read_again(partial(with_newer_labels, self.periods, learning)))
            if not lessons:
                lessons.extend(self._new())
                lessons.extend(self._read_again(partial(renewed, self.periods, serves_alone=len(self.verdicts) == 1)))
            learning.obstacle = None
        except Exception as error:  # noqa: BLE001
            reason = Reason.BAD_BASELINE if isinstance(error, Unsound) else Reason.READ_FAILED
            reason = Reason.NO_DATA if isinstance(error, NoTraffic) else reason
            learning.obstacle = reason, f"no baseline can be learned: {describe(error)}"
            learning.retry_at = self.periods.now + _RETRY * self.periods.length
        return lessons

    def _new(self) -> Iterator[Lesson]:
        for slot, (source, known) in enumerate(zip(self.periods.model.baseline, self.baselines, strict=False)):
            if source.period and known is None:
                period = Period(Origin.LEARNED, source.recipe or "", *source.period, self.periods.now)
                if period.start >= self.periods.now:
                    raise NoTraffic(f"its period begins {moment(period.start, self.periods.now)}")
                yield Lesson(slot, self.periods.baseline(source.version, period))
        if self.periods.model.baseline[0].learn and self._may_have_new_version:
            yield from (Lesson(0, baseline) for baseline in self._caught_up() or self._of_new_versions())

    def _caught_up(self) -> list[Baseline]:
        """With nothing stored, the versions that came before decide what the present ones are held against."""
        if self.replay is None or any(self.baselines):
            return []
        moments = self.periods.traffic.turning_points(self.periods.now, self.periods.model.delivery_delay)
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
        if newest is None or (is_pooled and self.periods.now - learning.surveyed_at >= self.periods.day):
            return True
        gained = (rows - learning.passed_over.get(one, 0) for one, rows in self.unmatched.items() if one != NO_VERSION)
        return max(gained, default=0) >= FEWEST_PREDICTIONS

    def _of_new_versions(self) -> list[Baseline]:
        first, more_wait = next_first_baseline(self.periods, self.baselines, self.verdicts)
        if not more_wait:
            self.learning.surveyed_at, self.learning.passed_over = self.periods.now, dict(self.unmatched)
        return [first] if first else []

    def _read_again(self, anew: Callable[[Baseline, Period, Verdict], Baseline | None]) -> Iterator[Lesson]:
        judged = {verdict.baseline_id: verdict for verdict in self.verdicts}
        for slot, baseline in enumerate(self.baselines):
            verdict = baseline and judged.get(baseline.identity)
            if baseline and baseline.period and verdict and (again := anew(baseline, baseline.period, verdict)):
                yield Lesson(slot if slot < len(self.periods.model.baseline) else 0, again)
