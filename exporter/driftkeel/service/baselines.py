"""Keeps each model's baseline history as the config's baselines are read and the API's arrive."""

import logging
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.history import BaselineHistory, BaselineStamp, Origin
from driftkeel.config.model import Model
from driftkeel.config.prometheus import CounterSource, HistogramSource
from driftkeel.retrain.lifecycle import Conflict
from driftkeel.retrain.requests import FLEET
from driftkeel.store.request import Retrains
from driftkeel.store.shard import Shard
from driftkeel.store.store import Store
from driftkeel.summaries.readings import Failure
from driftkeel.verdict.verdict import Verdict

log = logging.getLogger(__name__)

# Half of a file of rows is a valid file of rows, so a change to one counts once it has stood still for this long.
SETTLING_SECONDS = 2.0
LONGEST_VERSION = 200
KEPT_AFTER_LEAVING = 30 * 86400.0

Entries = tuple[Baseline | Failure, ...]


@dataclass(frozen=True)
class _Resolved:
    configured: Entries
    history: BaselineHistory
    in_force: Entries


class BaselineKeeper:
    """For one config. A reload makes another, to which nothing looks half written."""

    def __init__(self, store: Store, models: dict[str, Model]) -> None:
        self._store = store
        self._models = models
        self._resolved: dict[str, _Resolved] = {}
        self._unsettled: dict[str, tuple[list[BaselineStamp | None], float, float]] = {}
        self.retired = False

    def resolve(self, model: str, configured: Sequence[Baseline | Failure], now: float) -> Entries:
        """The baselines in force. The objects stay the same while nothing changes, since readers cache by them."""
        entries, known = tuple(configured), self._resolved.get(model)
        seen_at = self._settled_since(model, entries, now)
        if known and seen_at is None:
            entries = known.configured
        history = self._store.baselines[model]
        if known and known.configured == entries and known.history == history and not history.is_ahead_of(now):
            return known.in_force
        with self._store.lock:
            before = self._store.baselines[model]
            # An evaluation that outlived its config must not undo what the new config did.
            if self.retired:
                return entries
            history = before.following(entries, seen_at or now)
            self._store.baselines.stage(model, history)
        in_force = tuple(
            slot.kept.baseline(entry) if slot.kept else entry
            for slot, entry in zip(history.slots, entries, strict=True)
        )
        self._resolved[model] = _Resolved(entries, history, in_force)
        _log_changes(model, before, history)
        return in_force

    def has_read(self, model: str) -> bool:
        return model in self._resolved

    def is_settling(self, model: str) -> bool:
        return model in self._unsettled

    def unreadable(self, model: str) -> list[str]:
        """Why each of the config's baselines that has a stand-in cannot be read."""
        known = self._resolved.get(model)
        pairs = zip(known.configured, known.in_force, strict=True) if known else ()
        return [entry.message for entry, used in pairs if isinstance(entry, Failure) and used is not entry]

    def annotated(self, verdict: Verdict) -> Verdict:
        notes = [f"{cause}; the last good one stays in force" for cause in self.unreadable(verdict.model)]
        return replace(verdict, notes=(*notes, *verdict.notes)) if notes else verdict

    def push(
        self, model: str, baseline: Baseline, replaces: str | None, now: float, origin: Origin = "api"
    ) -> BaselineHistory:
        _check_fit(baseline, self._models[model])
        with self._store.transaction():
            before = self._store.baselines[model]
            history = before.pushing(baseline, self._slot_for(model, baseline, replaces), now, origin)
            self._store.baselines.put(model, history)
        _log_changes(model, before, history)
        return history

    def roll_back(self, model: str, version: str | None, now: float, origin: Origin = "api") -> BaselineHistory:
        """Undo the latest change, or the one that brought this version."""
        history = self._store.baselines[model]
        current = [kept for kept in history.in_force if version in (None, kept.stamp.label)]
        latest = max(current, key=lambda kept: kept.changed_at or 0.0, default=None)
        earlier = latest and history.predecessor(latest)
        if not latest or not earlier or not earlier.content:
            raise Conflict("no earlier baseline is kept for it; PUT the one that you want")
        return self.push(model, Baseline.from_json(earlier.content), latest.stamp.label, now, origin)

    def _slot_for(self, model: str, baseline: Baseline, replaces: str | None) -> int:
        slots = self._store.baselines[model].slots
        kept = {index: slot.kept.stamp for index, slot in enumerate(slots) if slot.kept}
        labels = {stamp.label: index for index, stamp in kept.items()}
        if len(slots) > 1 and not baseline.version:
            raise Conflict("the model has a baseline per version, so this one needs a version too")
        if baseline.label in labels:
            return labels[baseline.label]
        if replaces is not None and replaces not in labels:
            raise Conflict(f"no such version to replace; in force: {', '.join(labels)}")
        if replaces is not None or len(slots) == 1:
            return labels.get(replaces or "", 0)
        awaited = {r.baseline for r in self._store.retrains[model].requests if r.is_open and r.went_out}
        retrained = [index for index, stamp in kept.items() if stamp.identity in awaited]
        if len(retrained) != 1:
            raise Conflict(f"say which version it replaces, with ?replaces=VERSION; in force: {', '.join(labels)}")
        return retrained[0]

    def _settled_since(self, model: str, entries: Entries, now: float) -> float | None:
        """When what the config now gives was first seen, or None while it may still be being written."""
        known = self._resolved.get(model)
        if known is None or known.configured == entries or not self._changed_rows(model, known.configured, entries):
            self._unsettled.pop(model, None)
            return now
        stamps = BaselineStamp.of_each(entries)
        if model not in self._unsettled or self._unsettled[model][0] != stamps:
            self._unsettled[model] = stamps, now, time.monotonic()
        _, seen_at, since = self._unsettled[model]
        if time.monotonic() - since < SETTLING_SECONDS:
            return None
        del self._unsettled[model]
        return min(seen_at, now)

    def _changed_rows(self, model: str, before: Entries, after: Entries) -> bool:
        entries = zip(
            self._models[model].baseline, BaselineStamp.of_each(before), BaselineStamp.of_each(after), strict=True
        )
        return any(
            new and new != old and not (source.file or "").lower().endswith(".json") for source, old, new in entries
        )


def forget_departed(store: Store, shard: Shard, present: Collection[str], now: float) -> None:
    """Drop what is stored of models that have left the config: at once if it is nothing new, else after a while."""
    with store.lock:
        for model in {*store.baselines.all(), *store.retrains.all()} - {FLEET, *present}:
            history, retrains = store.baselines[model], store.retrains[model]
            if not shard.owns(model):
                continue
            left_at = now if history.left_at is None else history.left_at
            precious = history.past or retrains != Retrains() or any(k.origin == "api" for k in history.in_force)
            if precious and now - left_at < KEPT_AFTER_LEAVING:
                store.baselines.stage(model, replace(history, left_at=left_at))
            else:
                store.baselines.drop(model)
                store.retrains.drop(model)


def _check_fit(baseline: Baseline, model: Model) -> None:
    if len(baseline.label) > LONGEST_VERSION:
        raise Conflict(f"a version may have at most {LONGEST_VERSION} characters")
    if model.task and model.task != baseline.task:
        raise Conflict(f"the baseline was made for the task {baseline.task}, and the model's task is {model.task}")
    if isinstance(model.predictions, CounterSource) and not baseline.classes:
        raise Conflict("the model's counter counts classes, and the baseline has none")
    if isinstance(model.predictions, HistogramSource) and not baseline.scores:
        raise Conflict("the model's histogram holds scores, and the baseline has none")


def _log_changes(model: str, before: BaselineHistory, after: BaselineHistory) -> None:
    if after.changes != before.changes:
        log.info("%r: the baseline is now %s", model, ", ".join(repr(kept.stamp.label) for kept in after.in_force))
