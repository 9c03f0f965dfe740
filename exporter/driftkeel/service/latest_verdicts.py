"""Each model's latest verdicts, for as long as they can be trusted."""

import logging
from collections.abc import Iterator, Mapping, Sequence

from driftkeel.config.model import Model
from driftkeel.metrics.metric import Sample
from driftkeel.service.metrics import DURATION, LAST_EVALUATION, LAST_SUCCESS
from driftkeel.service.threads import Clock
from driftkeel.signals.signal import Reason, State
from driftkeel.verdict.judge import unjudged, withdrawn
from driftkeel.verdict.settings import VerdictSettings
from driftkeel.verdict.verdict import Verdict

log = logging.getLogger(__name__)

_STUCK = "its evaluation has not ended in time; a source may be hung"


class LatestVerdicts:
    def __init__(self, model: str, clock: Clock, lifetime: float) -> None:
        self.verdicts: tuple[Verdict, ...] = ()
        self.is_stale = False
        self._model, self._clock = model, clock
        self._good_until = clock.monotonic() + lifetime
        # When the last evaluation ended, and how long it took.
        self._evaluation: tuple[float, float] | None = None
        # By version and signal.
        self._last_success: Mapping[tuple[str, str], float] = {}

    def replace(self, verdicts: Sequence[Verdict], duration: float, lifetime: float) -> None:
        known, now = set(map(_states, self.verdicts)), self._clock.now()
        for verdict in (verdict for verdict in verdicts if _states(verdict) not in known):
            told = (f"{name} {s.state}" + ("" if s.known else f" ({s.detail})") for name, s in verdict.signals.items())
            log.info("%r %r: %s", verdict.model, verdict.version, ", ".join(told))
        self.verdicts, self.is_stale = tuple(verdicts), False
        self._good_until, self._evaluation = self._clock.monotonic() + lifetime, (now, duration)
        self._last_success = {
            (verdict.version, name): self._last_success.get((verdict.version, name), 0.0) if failed else now
            for verdict in verdicts
            for name, signal in verdict.signals.items()
            for failed in [signal.state is State.ERROR]
        }

    def withdraw_if_overdue(self, model: Model) -> bool:
        """Take the scores away once their successors are overdue. True when that has just happened."""
        if self.is_stale or self._clock.monotonic() <= self._good_until:
            return False
        log.error("%r: its evaluation is stuck, so its scores are withdrawn", self._model)
        now, version, self.is_stale = self._clock.now(), model.baseline[0].version, True
        never_judged = unjudged(self._model, version, VerdictSettings.of(model), now, Reason.STALE, _STUCK)
        self.verdicts = tuple(withdrawn(verdict, now, _STUCK) for verdict in self.verdicts) or (never_judged,)
        return True

    def timing_samples(self) -> Iterator[Sample]:
        for verdict in self.verdicts:
            identity = {"model": verdict.model, "version": verdict.version}
            if self._evaluation:
                yield LAST_EVALUATION, identity, self._evaluation[0]
                yield DURATION, identity, self._evaluation[1]
            for signal in verdict.signals:
                if moment := self._last_success.get((verdict.version, signal)):
                    yield LAST_SUCCESS, identity | {"signal": signal}, moment


def _states(verdict: Verdict) -> tuple[object, ...]:
    return verdict.version, *((signal.state, signal.reason) for signal in verdict.signals.values())
