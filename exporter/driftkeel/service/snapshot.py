"""What HTTP shows. The owning thread makes a new one after each change, and none ever changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from driftkeel.baselines.history import BaselineHistory
from driftkeel.config.root import Config
from driftkeel.metrics.exposition import Rendered, assemble
from driftkeel.store.request import Retrains
from driftkeel.store.shard import Shard
from driftkeel.verdict.verdict import Verdict


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    # Of all shards.
    config: Config
    shard: Shard
    # For each of this shard's models, in the config's order. Empty before its first evaluation.
    verdicts: Mapping[str, tuple[Verdict, ...]]
    baselines: Mapping[str, BaselineHistory]
    retrains: Mapping[str, Retrains]
    # The exporter's own faults, in words.
    problems: tuple[str, ...]
    ready: bool
    parts: Sequence[Rendered]

    @cached_property
    def exposition(self) -> bytes:
        return assemble(self.parts)

    def all_verdicts(self) -> list[Verdict]:
        return [verdict for own in self.verdicts.values() for verdict in own]
