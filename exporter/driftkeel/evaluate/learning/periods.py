"""The periods of one model's past that a baseline can be made from."""

from collections.abc import Sequence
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
        """From this period or, if most of it is broken, from the first after that which is not."""
        for _ in range(_MOST_STARTS):
            try:
                return self.baseline(version, period)
            except Unsound as error:
                failure, start = error, self.traffic.first_period(version, error.until + self.traffic.width, self.now)
                if start is None:
                    break
                period = period.starting(start)
        raise failure

    def first_start(self, version: str | None, not_before: float) -> float:
        start = self.traffic.first_period(version, not_before, self.now)
        if start is None:
            raise NoTraffic(TOO_FEW)
        return start

    def last_day(self, verdicts: Sequence[Verdict]) -> float:
        """When the last day with predictions began."""
        return max((one.psi.last_row or self.now for one in verdicts), default=self.now) - self.day
