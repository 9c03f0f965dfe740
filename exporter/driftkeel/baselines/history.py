"""Which baselines of a model are in force, and which came before. The later change wins, and a restart is none."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Literal, NamedTuple

from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.period import NotLearned
from driftkeel.summaries.readings import Failure

KEPT_BASELINES = 20
# Enough for weekly versions whose labels take a month.
KEPT_CONTENTS = 6
# Times this far ahead of the clock come from a clock that has since jumped back.
CLOCK_SLACK = 60.0

Origin = Literal["config", "api", "traffic"]


@dataclass(frozen=True)
class BaselineStamp:
    """What tells one baseline from another, or from an edit of itself."""

    identity: str
    label: str
    effective_from: float | None
    provisional: bool

    @classmethod
    def of(cls, baseline: Baseline) -> "BaselineStamp":
        return cls(baseline.identity, baseline.label, baseline.effective_from, baseline.provisional)

    @classmethod
    def of_each(cls, entries: Sequence[Baseline | Failure]) -> "list[BaselineStamp | None]":
        return [
            cls(entry.recipe, entry.recipe, None, False)
            if isinstance(entry, NotLearned)
            else cls.of(entry)
            if isinstance(entry, Baseline)
            else None
            for entry in entries
        ]


@dataclass(frozen=True)
class BaselineRecord:
    stamp: BaselineStamp
    origin: Origin
    # The baseline's JSON. Only the latest few of the past ones keep it.
    content: str | None
    # None for a model's first baselines.
    changed_at: float | None = None
    # The identity of the one before it.
    replaced: str | None = None
    ended_at: float | None = None
    # After a rollback: when its earlier time in force ended.
    returned_after: float | None = None

    @property
    def effective_from(self) -> float | None:
        declared = self.stamp.effective_from
        # A baseline that returns still carries the date of its first deployment.
        if declared is None or (self.returned_after is not None and declared <= self.returned_after):
            return self.changed_at
        return declared

    def baseline(self, configured: Baseline | Failure | None = None) -> Baseline:
        """As it is in force. The config's own copy is used where it is the same one."""
        if self.origin == "config" and isinstance(configured, Baseline) and BaselineStamp.of(configured) == self.stamp:
            baseline = configured
        else:
            baseline = Baseline.from_json(self.content or "")
        same = baseline.effective_from == self.effective_from
        return baseline if same else replace(baseline, effective_from=self.effective_from)


@dataclass(frozen=True)
class Slot:
    """One entry under a model's `baseline` key: what it gave when last read, and what is in force for it."""

    configured: BaselineStamp | None = None
    kept: BaselineRecord | None = None


class InForce(NamedTuple):
    # For each entry of the config. None where that stands as it is.
    records: Sequence[BaselineRecord | None] = ()
    # Baselines that newer ones have replaced, by version. Each is judged against for as long as its version serves.
    replaced: Mapping[str, BaselineRecord] = MappingProxyType({})


@dataclass(frozen=True)
class BaselineHistory:
    slots: tuple[Slot, ...] = ()
    # Oldest first.
    past: tuple[BaselineRecord, ...] = ()
    changes: int = 0
    # Since when the model has been missing from the config.
    left_at: float | None = None

    @property
    def in_force(self) -> list[BaselineRecord]:
        return [slot.kept for slot in self.slots if slot.kept]

    @property
    def configured(self) -> list[BaselineStamp | None]:
        return [slot.configured for slot in self.slots]

    @property
    def is_irreplaceable(self) -> bool:
        """Whether it holds more than the config would give again."""
        return bool(self.past) or any(kept.origin != "config" for kept in self.in_force)

    @property
    def identities(self) -> frozenset[str]:
        """Of the baselines in force."""
        return frozenset(kept.stamp.identity for kept in self.in_force)

    def following(
        self, configured: Sequence[Baseline | Failure], now: float, serving: Container[str] = ()
    ) -> "BaselineHistory":
        """After reading the config's baselines. One that cannot be read leaves its slot as it was."""
        stamps = BaselineStamp.of_each(configured)
        slots = _matched(self.slots, stamps)
        for index, (entry, stamp, slot) in enumerate(zip(configured, stamps, slots, strict=True)):
            other_labels = {other.label for other in stamps if other and other is not stamp}
            displaced = slot.kept and slot.kept.stamp.label in other_labels
            if isinstance(entry, Baseline) and (stamp != slot.configured or displaced):
                slots[index] = Slot(stamp, self._successor(slot.kept, entry, "config", now))
            elif isinstance(entry, NotLearned) and stamp != slot.configured:
                slots[index] = Slot(stamp)
        return self._with_slots([_not_after(slot, now) for slot in slots], now, serving)

    def pushing(self, baseline: Baseline, index: int, now: float, serving: Container[str] = ()) -> "BaselineHistory":
        """After a baseline from outside the config has taken the place of the one in a slot."""
        slots = list(self.slots)
        earlier = slots[index].kept
        if earlier and earlier.content == baseline.to_json():
            return self
        pushed = self._successor(earlier, baseline, "api", now)
        slots[index] = replace(slots[index], kept=pushed if earlier else replace(pushed, changed_at=now))
        return self._with_slots(slots, now, serving)

    def learning(self, baseline: Baseline, index: int, now: float, serving: Container[str] = ()) -> "BaselineHistory":
        """After a baseline has been made from the model's traffic. One that was only read again keeps its place."""
        assert baseline.period is not None
        stamp, content, slots = BaselineStamp.of(baseline), baseline.to_json(), list(self.slots)

        def renewed(record: BaselineRecord) -> BaselineRecord:
            return replace(record, content=content) if record.content and record.stamp == stamp else record

        earlier = slots[index].kept
        if earlier and any(old.stamp == stamp for old in (*self.in_force, *self.replaced(now).values())):
            slots = [replace(slot, kept=slot.kept and renewed(slot.kept)) for slot in slots]
            return replace(self, slots=tuple(slots), past=tuple(map(renewed, self.past)))
        since = baseline.period.start if earlier else None
        learned = BaselineRecord(stamp, "traffic", content, since, earlier.stamp.identity if earlier else None)
        slots[index] = replace(slots[index], kept=learned)
        return self._with_slots(slots, now, serving)

    def as_of(self, configured: Sequence[Baseline | Failure], moment: float) -> InForce:
        """What was in force at a moment, leaving alone what the config has changed since."""
        stamps = BaselineStamp.of_each(configured)
        records: list[BaselineRecord | None] = []
        for stamp, slot in zip(stamps, _matched(self.slots, stamps), strict=True):
            kept = slot.kept
            if kept and (stamp != slot.configured if stamp else kept.origin == "config"):
                kept = None
            while kept and (kept.changed_at or 0.0) > moment and (old := self.predecessor(kept)) and old.content:
                kept = old
            records.append(kept)
        return InForce(records, self.replaced(moment))

    def replaced(self, moment: float) -> dict[str, BaselineRecord]:
        return {old.stamp.label: old for old in self.past if old.content and (old.changed_at or 0.0) <= moment}

    def predecessor(self, kept: BaselineRecord) -> BaselineRecord | None:
        earlier = self.past[: self.past.index(kept)] if kept in self.past else self.past
        return next((old for old in reversed(earlier) if old.stamp.identity == kept.replaced), None)

    def _successor(
        self, earlier: BaselineRecord | None, baseline: Baseline, origin: Origin, now: float
    ) -> BaselineRecord:
        stamp, content = BaselineStamp.of(baseline), baseline.to_json()
        for kept in filter(None, [earlier, *self.in_force]):
            if kept.stamp.identity == stamp.identity:
                return replace(kept, stamp=stamp, origin=origin, content=content)
        if not self.in_force:
            return BaselineRecord(stamp, origin, content)
        ended = next((old.ended_at for old in reversed(self.past) if old.stamp.identity == stamp.identity), None)
        return BaselineRecord(
            stamp, origin, content, now, earlier.stamp.identity if earlier else None, returned_after=ended
        )

    def _with_slots(self, slots: Sequence[Slot], now: float, serving: Container[str]) -> "BaselineHistory":
        """The baselines of the versions that are `serving` stay whole, however old they are."""
        before = {kept.stamp.identity: kept for kept in self.in_force}
        after = {slot.kept.stamp.identity for slot in slots if slot.kept}
        ended = [replace(kept, ended_at=now) for identity, kept in before.items() if identity not in after]
        # A version whose baseline has been given another's name may still serve.
        labels = {slot.kept.stamp.label for slot in slots if slot.kept}
        renamed = [kept for kept in before.values() if kept.stamp.identity in after and kept.stamp.label not in labels]
        ended += [
            replace(kept, ended_at=now) for kept in renamed if not kept.stamp.identity.startswith(kept.stamp.label)
        ]
        past = [*self.past, *ended]
        # Only a change drops anything, since which versions serve is not known right after a start.
        if ended:
            needed = {old for label, old in self.replaced(now).items() if label in serving}
            past[:-KEPT_CONTENTS] = [
                old if old in needed else replace(old, content=None) for old in past[:-KEPT_CONTENTS]
            ]
            past[:-KEPT_BASELINES] = [old for old in past[:-KEPT_BASELINES] if old in needed]
        return BaselineHistory(tuple(slots), tuple(past), self.changes + (len(after - before.keys()) if before else 0))


def _matched(slots: Sequence[Slot], stamps: Sequence[BaselineStamp | None]) -> list[Slot]:
    """The slot that each entry of the config continues, however the entries were reordered, added or removed."""
    likenesses: list[Callable[[BaselineStamp | None, BaselineStamp | None], bool]] = [
        lambda old, new: new is not None and old == new,
        lambda old, new: old is not None and new is not None and old.label == new.label,
        lambda old, new: old is not None and new is not None and old.identity == new.identity,
        lambda _old, _new: True,
    ]
    free, found = dict(enumerate(slots)), dict[int, Slot]()
    for alike in likenesses:
        for index, stamp in enumerate(stamps):
            match = next((key for key, slot in free.items() if alike(slot.configured, stamp)), None)
            if index not in found and match is not None:
                found[index] = free.pop(match)
    return [found.get(index, Slot()) for index in range(len(stamps))]


def _not_after(slot: Slot, now: float) -> Slot:
    if slot.kept and (slot.kept.changed_at or 0.0) > now + CLOCK_SLACK:
        return replace(slot, kept=replace(slot.kept, changed_at=now))
    return slot
