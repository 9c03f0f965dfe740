"""The baselines that `serve` has in force, for commands that only look."""

from collections.abc import Callable, Sequence
from pathlib import Path

from driftkeel.baselines.baseline import Baseline
from driftkeel.store.store import Store
from driftkeel.summaries.readings import Failure

Baselines = Sequence[Baseline | Failure]


def read_only_resolver(state_dir: Path) -> Callable[[str, Baselines, float], Baselines]:
    """Writes nothing. A change that no running exporter has seen yet is taken as the config gives it."""
    store = Store(state_dir, read_only=True)
    store.close()
    return lambda model, configured, now: store.baselines[model].as_of(configured, now)
