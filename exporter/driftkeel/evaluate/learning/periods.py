"""The periods of one model's past that a baseline can be made from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.period import Period
from driftkeel.config.model import Model
from driftkeel.errors import DataError
from driftkeel.evaluate.learning.past import Past, Unsound
from driftkeel.evaluate.learning.traffic import Traffic
from driftkeel.stats.noise import FEWEST_PREDICTIONS
from driftkeel.verdict.verdict import Verdict

_MOST_STARTS = 20
TOO_FEW = f"it has not served through a whole period with {FEWEST_PREDICTIONS} predictions or more"


class NoTraffic(DataError):
    """There is nothing to learn from yet."""


@dataclass(frozen=True)
class Periods:
    name: str
    model: Model
    past: Past
    now: float
    # The verdicts that the present baselines give at an earlier moment.
    judged_at: Callable[[float], Sequence[Verdict]] = lambda _: ()

    @property
    def length(self) -> float:
        return self.model.baseline[0].learn or self.model.window

    @property
    def day(self) -> float:
        """A short period has short days."""
        return self.length / 7

    @cached_property
    def traffic(self) -> Traffic:
        return self.past.traffic(self.name, self.model, self.length)

    def baseline(self, version: str | None, period: Period) -> Baseline:
        return self.past.baseline(self.name, self.model, version, period)

    def first_sound(self, version: str | None, period: Period) -> Baseline:
        """From this period or, if much of it is broken, from the first after that which is not."""
        found: Baseline | Unsound
        for _ in range(_MOST_STARTS):
            try:
                found = self.baseline(version, period)
                until = self._end_of_doubt(found)
            except Unsound as error:
                found, until = error, error.until
            start = until and self.traffic.first_period(version, until + self.traffic.width, self.now)
            if not start:
                break
            period = period.starting(start)
        if isinstance(found, Unsound):
            raise found
        return found

    def _end_of_doubt(self, baseline: Baseline) -> float | None:
        """Where a quarter of a period is left out, the rest may hold some of the same. None if that still goes on."""
        period = baseline.period
        if not (period and period.is_whole) or sum(end - start for start, end in period.left_out) < period.length / 4:
            return None
        start, end = period.left_out[-1]
        return None if end >= period.end and end - start > self.day / 2 else end

    def first_start(self, version: str | None, not_before: float) -> float:
        start = self.traffic.first_period(version, not_before, self.now)
        if start is None:
            raise NoTraffic(TOO_FEW)
        return start

    def last_day(self, verdicts: Sequence[Verdict]) -> float:
        """When the last day with predictions began."""
        return max((one.psi.last_row or self.now for one in verdicts), default=self.now) - self.day
