"""Copies state folders into the shared database."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from driftkeel.config.root import Config
from driftkeel.errors import ConfigError
from driftkeel.store.documents import Documents, T
from driftkeel.store.errors import StoreError
from driftkeel.store.shard import Shard
from driftkeel.store.sqlite import FILE_NAME
from driftkeel.store.store import Store
from driftkeel.wording import listed


def migrate(folders: Sequence[Path], target: Store, overwrite: bool) -> int:
    """All or nothing, with the folders left as they are. Returns how many models have records in them."""
    with ExitStack() as stack:
        sources = []
        for folder in folders:
            if not (folder / FILE_NAME).is_file():
                raise StoreError(f"{folder} has no {FILE_NAME}; name the state folder of the exporter")
            sources.append(source := stack.enter_context(closing(Store(folder, Shard()))))
            # Takes the lock, so that no exporter goes on writing there.
            source.check()
        with target.transaction():
            clashes = _merge(target.baselines, [one.baselines for one in sources], lambda one: one.is_irreplaceable)
            clashes |= _merge(target.retrains, [one.retrains for one in sources], lambda _: True)
            if clashes and not overwrite:
                raise StoreError(
                    f"{listed(sorted(map(repr, clashes)))} would lose other records, so nothing was copied; "
                    "with --overwrite, those of the last folder that has any win"
                )
        return len({model for source in sources for model in source.baselines.all()})


def _merge(target: Documents[T], sources: Sequence[Documents[T]], matters: Callable[[T], bool]) -> set[str]:
    """Returns the models of which a document that matters has been replaced."""
    merged, clashes = target.all(), set()
    for model, document in (entry for source in sources for entry in source.all().items()):
        is_in_the_way = model in merged and merged[model] != document and matters(merged[model])
        if is_in_the_way and matters(document):
            clashes.add(model)
        if matters(document) or not is_in_the_way:
            merged[model] = document
            target.put(model, document)
    return clashes


def require_migrated(config: Config, store: Store) -> None:
    """An exporter that began afresh beside its old state would ask for every retrain again."""
    if config.store and not store.baselines.all() and (config.state_dir / FILE_NAME).is_file():
        with closing(Store(config.state_dir, read_only=True)) as old:
            if old.retrains.all() or any(history.is_irreplaceable for history in old.baselines.all().values()):
                raise ConfigError(
                    f"the store is empty, and {config.state_dir} is not; run `driftkeel migrate`, or move it away"
                )
