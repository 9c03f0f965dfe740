"""Notices that a model's traffic has gone back to its previous version, and gives that version its baseline back.

A verdict only counts the predictions of versions that have no baseline, and old rows can arrive late. So a rising
count is just a reason to look: the next evaluation judges the previous version too, and the newest prediction decides.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from driftkeel.baselines.history import BaselineRecord
from driftkeel.retrain.lifecycle import Conflict
from driftkeel.service.baselines import BaselineChanges
from driftkeel.store.errors import StoreError
from driftkeel.store.store import Store
from driftkeel.verdict.verdict import Verdict

FEWEST_PREDICTIONS = 30
# A version that still has its share of the traffic misses this many turns in a row about once in a million times.
MISSED_TURNS = 14


@dataclass(frozen=True)
class _Counts:
    current: float
    previous: float
    # Predictions that the previous version has made since the current one last made any.
    alone: float = 0.0


class RollbackWatch:
    def __init__(self, store: Store, changes: BaselineChanges) -> None:
        self._store = store
        self._changes = changes
        self._counts: dict[str, dict[str, _Counts]] = {}
        # By model: the version in force, and the baseline before it.
        self._suspected: dict[str, tuple[str, BaselineRecord]] = {}

    def extra_records(self, model: str) -> list[BaselineRecord]:
        """The previous version's baseline, while the model's next verdicts are only for `conclude`."""
        return [self._suspected[model][1]] if model in self._suspected else []

    def count(self, model: str, verdicts: Sequence[Verdict]) -> None:
        history, earlier = self._store.baselines[model], self._counts.pop(model, {})
        by_version = {verdict.version: verdict for verdict in verdicts}
        for kept in history.in_force:
            verdict, previous = by_version.get(kept.stamp.label), history.predecessor(kept)
            # A version that has not predicted yet is waiting for its deployment.
            if not verdict or not verdict.psi.samples or not previous or not previous.content:
                continue
            counts = _Counts(verdict.psi.samples, verdict.unmatched_versions.get(previous.stamp.label, 0.0))
            if (before := earlier.get(verdict.version)) and counts.current <= before.current:
                alone = before.alone + max(0.0, counts.previous - before.previous)
                counts = _Counts(counts.current, counts.previous, alone)
            self._counts.setdefault(model, {})[verdict.version] = counts
            if counts.alone >= max(FEWEST_PREDICTIONS, MISSED_TURNS * (1 + counts.previous / counts.current)):
                self._suspected[model] = verdict.version, previous

    def conclude(self, model: str, verdicts: Sequence[Verdict], now: float) -> None:
        version, previous = self._suspected.pop(model)
        self._counts.pop(model, None)
        newest = {verdict.version: verdict.psi.newest for verdict in verdicts}
        if (current := newest.get(version)) and (newest.get(previous.stamp.label) or 0.0) > current:
            with contextlib.suppress(StoreError, Conflict):
                self._changes.roll_back(model, version, now, "traffic")
