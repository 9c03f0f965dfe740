"""The latest results, and their exposition. Each part is rendered when it changes, so a scrape only joins bytes."""

import threading
import time
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from driftkeel.config.model import Model
from driftkeel.metrics.exposition import Rendered, assemble, render
from driftkeel.metrics.metric import Sample
from driftkeel.service import metrics as names
from driftkeel.signals.signal import Reason, State
from driftkeel.verdict.judge import unjudged, withdrawn
from driftkeel.verdict.metrics import verdict_samples
from driftkeel.verdict.settings import VerdictSettings
from driftkeel.verdict.verdict import Verdict

_STUCK = "its evaluation has not ended in time; a source may be hung"


@dataclass(frozen=True)
class _Entry:
    model: Model
    # On the monotonic clock. None once the verdicts have been withdrawn.
    good_until: float | None
    verdicts: tuple[Verdict, ...] = ()
    evaluated_at: float | None = None
    duration: float = 0.0
    # By version and signal.
    last_success: Mapping[tuple[str, str], float] = field(default_factory=dict)


class LatestVerdicts:
    def __init__(self, info_labels: Mapping[str, str]) -> None:
        self._info_labels = info_labels
        self._lifetime = 0.0
        self._entries: dict[str, _Entry] = {}
        self._parts: dict[tuple[Hashable, str | None], Rendered] = {}
        self._exposition: bytes | None = None
        self._lock = threading.RLock()

    def configure(self, models: Mapping[str, Model], lifetime: float) -> None:
        """Models that stay keep their verdicts until the next ones. The others lose their series."""
        with self._lock:
            self._lifetime, earlier = lifetime, self._entries
            good_until = time.monotonic() + lifetime
            self._entries = {
                name: replace(earlier[name], model=model) if name in earlier else _Entry(model, good_until)
                for name, model in models.items()
            }
            self._parts = {key: part for key, part in self._parts.items() if key[1] is None or key[1] in models}
            self._exposition = None

    @property
    def has_stale(self) -> bool:
        return any(entry.good_until is None for entry in self._entries.values())

    def verdicts(self, model: str) -> tuple[Verdict, ...]:
        entry = self._entries.get(model)
        return entry.verdicts if entry else ()

    def publish(self, verdicts: Mapping[str, Sequence[Verdict]], duration: float, now: float) -> None:
        """One group's verdicts by model, all at once."""
        entries = {
            name: replace(
                earlier,
                good_until=time.monotonic() + self._lifetime,
                verdicts=tuple(own),
                evaluated_at=now,
                duration=duration,
                last_success=_successes(own, earlier.last_success, now),
            )
            for name, own in verdicts.items()
            if (earlier := self._entries.get(name))
        }
        parts = {name: render(self._samples(entry)) for name, entry in entries.items()}
        with self._lock:
            for name in entries.keys() & self._entries.keys():
                self._entries[name] = entries[name]
                self.show("verdicts", name, parts[name])

    def withdraw_stale(self, now: float) -> list[str]:
        """Take away the scores of models whose next verdict is overdue, and return their names."""
        with self._lock:
            moment = time.monotonic()
            stale = [name for name, entry in self._entries.items() if (entry.good_until or moment) < moment]
            for name in stale:
                entry = self._entries[name]
                verdicts = tuple(withdrawn(verdict, now, _STUCK) for verdict in entry.verdicts)
                verdicts = verdicts or (_never_judged(name, entry.model, now),)
                self._entries[name] = entry = replace(entry, good_until=None, verdicts=verdicts)
                self.show("verdicts", name, render(self._samples(entry)))
            return stale

    def show(self, topic: str, model: str | None, part: Rendered) -> None:
        """Replace the series on a topic, of one model or of the whole process."""
        with self._lock:
            if (model is None or model in self._entries) and self._parts.get((topic, model)) != part:
                self._parts[topic, model] = part
                self._exposition = None

    def exposition(self) -> bytes:
        with self._lock:
            if self._exposition is None:
                self._exposition = assemble(self._parts.values())
            return self._exposition

    def _samples(self, entry: _Entry) -> Iterator[Sample]:
        for verdict in entry.verdicts:
            identity = {"model": verdict.model, "version": verdict.version}
            yield from verdict_samples(verdict, entry.model, self._info_labels)
            if entry.evaluated_at is not None:
                yield names.LAST_EVALUATION, identity, entry.evaluated_at
                yield names.DURATION, identity, entry.duration
            for signal in verdict.signals:
                if moment := entry.last_success.get((verdict.version, signal)):
                    yield names.LAST_SUCCESS, identity | {"signal": signal}, moment


def _successes(
    verdicts: Sequence[Verdict], earlier: Mapping[tuple[str, str], float], now: float
) -> dict[tuple[str, str], float]:
    states = {(v.version, name): signal.state for v in verdicts for name, signal in v.signals.items()}
    return {key: earlier.get(key, 0.0) if state is State.ERROR else now for key, state in states.items()}


def _never_judged(name: str, model: Model, now: float) -> Verdict:
    version = model.baseline[0].version
    return unjudged(name, version, VerdictSettings.of(model), now, Reason.STALE, _STUCK)
