"""A bad deploy in time-lapse. Verdicts follow the real clock, so an hour passes by moving the deploy an hour back."""

import math
from pathlib import Path

from driftkeel.demo.moderation import write_log
from driftkeel.summaries.window import HOUR

SECONDS_AN_HOUR = 3
_BAD_HOURS = 2
# An incident ends after three whole normal hours, or a few more where they are quiet.
_HOURS_AFTER = 6


class BadDeploy:
    def __init__(self, log: Path, at: float) -> None:
        self.at = at
        self.rolled_back_at: float | None = None
        self._log = log
        self._written: object = None

    def live(self, now: float, is_paged: bool = False) -> None:
        """Bring the log up to date. The rollback waits for the page, however long the alert's timers are."""
        if is_paged and self.rolled_back_at is None and _hours_since(self.at, now, _BAD_HOURS) == _BAD_HOURS:
            self.rolled_back_at = now
        broken = self._broken(now)
        if self._written != (broken, now // 60):
            self._written = broken, now // 60
            write_log(self._log, now, broken)

    def _broken(self, now: float) -> tuple[float, float]:
        if now < self.at:
            return 0, 0
        # On the hour, so that the onset is as sharp at any minute.
        start = (self.at // HOUR - _hours_since(self.at, now, _BAD_HOURS)) * HOUR
        if self.rolled_back_at is None:
            return start, math.inf
        passed = _hours_since(self.rolled_back_at, now, _HOURS_AFTER) * HOUR
        return start - passed, self.rolled_back_at - passed


def _hours_since(moment: float, now: float, most: int) -> float:
    return min((now - moment) // SECONDS_AN_HOUR, most)
