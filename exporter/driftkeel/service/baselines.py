"""Keeps each model's baseline history as the config's baselines are read and the API's arrive."""

import logging
import math
from collections.abc import Callable, Collection, Container, Sequence
from dataclasses import replace
from functools import partial

from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.cache import Loaded
from driftkeel.baselines.history import BaselineHistory, BaselineStamp, InForce
from driftkeel.config.model import Model
from driftkeel.config.prometheus import CounterSource, HistogramSource
from driftkeel.evaluate.learning.lessons import Lesson, after_lessons
from driftkeel.retrain.lifecycle import Conflict
from driftkeel.retrain.requests import FLEET
from driftkeel.store.request import Retrains
from driftkeel.store.shard import Shard
from driftkeel.store.store import Store
from driftkeel.verdict.verdict import Verdict

log = logging.getLogger(__name__)

LONGEST_VERSION = 200
KEPT_AFTER_LEAVING = 30 * 86400.0


class BaselineChanges:
    def __init__(self, store: Store, serving: Callable[[str], Container[str]]) -> None:
        """`serving` gives a model's versions that have verdicts."""
        self._store, self._serving = store, serving
        # For each model, as its last evaluation began: what the config gave, and its history.
        self._followed: dict[str, tuple[list[BaselineStamp | None], BaselineHistory]] = {}

    def follow(self, model: str, configured: Sequence[Loaded], now: float) -> InForce:
        """What is in force for each of the config's baselines, now that they have been read."""
        entries, serving, before = (
            [one.baseline for one in configured],
            self._serving(model),
            self._store.baselines[model],
        )
        stamps = BaselineStamp.of_each(entries)
        is_news = model not in self._followed or self._followed[model][0] != stamps

        def followed(old: BaselineHistory) -> BaselineHistory:
            new = old.following(entries, now, serving)
            # A replica that still has the earlier config must not undo what one with the later has brought.
            return new if is_news or not old.slots or new.configured == old.configured else old

        history = self._store.baselines.stage(model, followed)
        self._followed[model] = stamps, history
        _log_changes(model, before, history)
        if len(stamps) != len(history.slots) or any(
            own not in (None, theirs) for own, theirs in zip(stamps, history.configured, strict=True)
        ):
            return history.as_of(entries, math.inf)
        return InForce([slot.kept for slot in history.slots], history.replaced(math.inf))

    def keep_only(self, models: Container[str]) -> None:
        self._followed = {model: followed for model, followed in self._followed.items() if model in models}

    def learn(self, model: str, lessons: Sequence[Lesson], verdicts: Sequence[Verdict], now: float) -> None:
        """Unless a baseline has been put, accepted or learned elsewhere since the verdicts that they follow from."""
        _, judged_by = self._followed.get(model, ([], BaselineHistory()))
        history = self._store.baselines.stage(
            model, lambda old: after_lessons(old, lessons, verdicts, now) if old.slots and old == judged_by else old
        )
        _log_changes(model, judged_by, history)

    def push(self, model: str, baseline: Baseline, replaces: str | None, now: float) -> BaselineHistory:
        with self._store.transaction():
            before = self._store.baselines[model]
            slot = self._slot_for(model, baseline, replaces)
            # A pipeline's labels are 0 and 1, and the log goes on spelling them as it did.
            if baseline.negative_label is None and (earlier := before.slots[slot].kept) and earlier.content:
                baseline = replace(baseline, negative_label=Baseline.from_json(earlier.content).negative_label)
            history = before.pushing(baseline, slot, now, self._serving(model))
            self._store.baselines.put(model, history)
        _log_changes(model, before, history)
        return history

    def roll_back(self, model: str, version: str | None, now: float) -> BaselineHistory:
        """Undo the latest change, or the one that brought this version."""
        history = self._store.baselines[model]
        current = [kept for kept in history.in_force if version in (None, kept.stamp.label)]
        latest = max(current, key=lambda kept: kept.changed_at or 0.0, default=None)
        earlier = latest and history.predecessor(latest)
        if not latest or not earlier or not earlier.content:
            raise Conflict("no earlier baseline is kept for it; PUT the one that you want")
        return self.push(model, Baseline.from_json(earlier.content), latest.stamp.label, now)

    def _slot_for(self, model: str, baseline: Baseline, replaces: str | None) -> int:
        slots = self._store.baselines[model].slots
        kept = {index: slot.kept.stamp for index, slot in enumerate(slots) if slot.kept}
        labels = {stamp.label: index for index, stamp in kept.items()}
        if len(slots) > 1 and not baseline.version:
            raise Conflict("the model has a baseline per version, so this one needs a version too")
        if baseline.label in labels:
            return labels[baseline.label]
        awaited = [r for r in self._store.retrains[model].requests if r.is_open and r.went_out]
        # A version that was rolled back to has no place of its own, and its successor takes that of the failed one.
        if len(slots) == 1 and any(request.version == replaces for request in awaited):
            return 0
        if replaces is not None and replaces not in labels:
            raise Conflict(f"no such version to replace; in force: {', '.join(labels)}")
        if replaces is not None or len(slots) == 1:
            return labels.get(replaces or "", 0)
        retrained = [index for index, stamp in kept.items() if stamp.identity in (r.baseline for r in awaited)]
        if len(retrained) != 1:
            raise Conflict(f"say which version it replaces, with ?replaces=VERSION; in force: {', '.join(labels)}")
        return retrained[0]


def forget_departed(store: Store, shard: Shard, present: Collection[str], now: float) -> None:
    """Drop what is stored of models that have left the config: at once if it is nothing new, else after a while."""

    def having_left(retrains: Retrains, history: BaselineHistory) -> BaselineHistory:
        left_at = now if history.left_at is None else history.left_at
        is_kept = (history.is_irreplaceable or retrains != Retrains()) and now - left_at < KEPT_AFTER_LEAVING
        return replace(history, left_at=left_at) if is_kept else BaselineHistory()

    for model in filter(shard.owns, {*store.baselines.all(), *store.retrains.all()} - {FLEET, *present}):
        if store.baselines.stage(model, partial(having_left, store.retrains[model])) == BaselineHistory():
            store.retrains.stage(model, lambda _: Retrains())


def check_fit(baseline: Baseline, model: Model) -> None:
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
