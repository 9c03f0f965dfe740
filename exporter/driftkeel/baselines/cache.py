"""The one cache of baselines. Each is kept with all that it is made from, and made again only when that changes."""

import glob
import re
import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.from_mlflow import Registered, registered_baseline, resolve
from driftkeel.baselines.history import BaselineRecord
from driftkeel.baselines.id_columns import without_id_features
from driftkeel.baselines.period import NotLearned
from driftkeel.config.model import BaselineSource, Model
from driftkeel.errors import DataError, describe, naming_file
from driftkeel.file_stamp import FileStamp, Stamps
from driftkeel.summaries.readings import Failure

if TYPE_CHECKING:
    from driftkeel.baselines.held_out_tables import HeldOutTables

T = TypeVar("T")

# Half of a file of rows is a valid file of rows, so a change to one counts once it has stood still for this long.
SETTLING_SECONDS = 2.0
_OPENING_BYTES = 2**16
# An array, one object after another, or one object for a whole table.
_ROWS = re.compile(
    rb'\W*?\[|.*\}\s*\n\s*\{|\W*?\{\s*"[^"]*"\s*:\s*\{\s*"(?!cells|cuts|exact)|\W*?\{\s*"(columns|data)"'
)


@dataclass(frozen=True)
class Loaded:
    """One entry under a model's `baseline` key, as it reads now."""

    baseline: Baseline | Failure
    notes: tuple[str, ...] = ()
    # What it was made from: its files, and the settings that bear on it.
    stamps: Stamps = field(default_factory=dict)
    settings: Hashable = None
    # While its files have changed but may still be being written: their stamps, and when those were first seen.
    settling: tuple[Stamps, float] | None = None
    # The version in MLflow that the alias pointed to.
    registered: Registered | None = None


class BaselineCache:
    """One thread at a time. What a cycle does not ask for is dropped."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._earlier: dict[Hashable, Loaded] = {}
        self._entries: dict[Hashable, Loaded] = {}

    def load(self, models: Mapping[str, Model]) -> dict[str, list[Loaded]]:
        """Begin a cycle, with each model's baselines as the config gives them. Never raises."""
        self._earlier, self._entries = self._entries, {}
        if "_tables" in vars(self):
            self._tables.keep_only({source.place for model in models.values() for source in model.baseline})
        # A table that holds the rows of many models is read once for all of them.
        shared: dict[Hashable, Any] = {}
        return {
            name: [self._load(name, model, index, shared) for index in range(len(model.baseline))]
            for name, model in models.items()
        }

    def recorded(self, record: BaselineRecord, configured: Baseline | Failure | None) -> Baseline | Failure:
        """The baseline that the history has in force."""
        key = record, configured
        try:
            self._entries[key] = self._entries.get(key) or self._earlier.get(key) or Loaded(record.baseline(configured))
        except DataError as error:
            return Failure(f"the baseline's history cannot be read: {error}")
        return self._entries[key].baseline

    def forget_databases(self) -> None:
        """Have baselines in databases read again, which otherwise happens only once."""
        self._entries = {key: entry for key, entry in self._entries.items() if entry.stamps}

    def close(self) -> None:
        if "_tables" in vars(self):
            self._tables.close()

    @cached_property
    def _tables(self) -> "HeldOutTables":
        from driftkeel.baselines.held_out_tables import HeldOutTables

        return HeldOutTables(self._folder)

    def _load(self, name: str, model: Model, index: int, shared: dict[Hashable, Any]) -> Loaded:
        source = model.baseline[index]
        if source.recipe:
            return Loaded(NotLearned("its baseline is being learned", pending=True, recipe=source.recipe))
        key = name, index, source.place
        known = self._earlier.get(key)
        try:
            entry = self._entries[key] = self._current(name, model, source, known, shared)
        except Exception as error:  # noqa: BLE001
            if known:
                self._entries[key] = known
            return Loaded(Failure(f"the baseline cannot be read: {describe(error)}"))
        return entry

    def _current(
        self, name: str, model: Model, source: BaselineSource, known: Loaded | None, shared: dict[Hashable, Any]
    ) -> Loaded:
        unchanged = known is not None and known.settings == _settings_key(model, source)
        if source.distribution is not None:
            return (known if unchanged else None) or _as_configured(
                Baseline.from_distribution(source.distribution), (), {}, model, source
            )
        if source.mlflow:
            registered = resolve(source.mlflow)
            if known and unchanged and known.registered == registered:
                return known
            loaded = _as_configured(registered_baseline(registered), (), {}, model, source)
            return replace(loaded, registered=registered)
        json_file = self._json_file(source)
        stamps = _stamp(json_file) if json_file else _once(shared, source.place, lambda: self._tables.stamps(source))
        if known and unchanged and known.stamps == stamps:
            return replace(known, settling=None) if known.settling else known
        if json_file and not _holds_rows(json_file):
            return _as_configured(_once(shared, json_file, lambda: Baseline.load(json_file)), (), stamps, model, source)
        if known and known.stamps != stamps and (settling := _settling(known, stamps)):
            return replace(known, settling=settling)
        rows = _once(shared, _rows_key(model, source), lambda: self._tables.read(model, source, stamps))
        if isinstance(rows, Baseline):
            return _as_configured(rows, (), stamps, model, source)
        if rows.models is None:
            del shared[_rows_key(model, source)]
        return _as_configured(*rows.baseline(name, model, source.version), stamps, model, source)

    def _json_file(self, source: BaselineSource) -> Path | None:
        if not (source.file and source.file.lower().endswith(".json")):
            return None
        path = self._folder / Path(source.file).expanduser()
        return path if path.is_file() or not (glob.has_magic(source.file) or path.is_dir()) else None


def _settings_key(model: Model, source: BaselineSource) -> Hashable:
    logged_names = getattr(model.predictions, "columns", None)
    return source.version, source.effective_from, model.bins, logged_names, _rows_key(model, source)


def _rows_key(model: Model, source: BaselineSource) -> Hashable:
    columns = repr(model.columns.under(source.columns)) if source.distribution is None else str(source.distribution)
    watched = tuple(model.features.items()), model.segments, model.watched_segments
    return (
        source.place,
        columns,
        model.task,
        model.positive,
        watched,
        model.logged_outcomes and model.logged_outcomes.absent,
    )


def _once(shared: dict[Hashable, Any], key: Hashable, make: Callable[[], T]) -> T:
    if key not in shared:
        try:
            shared[key] = make()
        except DataError as error:
            shared[key] = error
    result: T = shared[key]
    if isinstance(result, DataError):
        raise DataError(str(result))
    return result


def _stamp(path: Path) -> Stamps:
    with naming_file(path):
        return {path: FileStamp.of(path)}


def _holds_rows(path: Path) -> bool:
    """Rows may be called .json too. Where nothing shows that they are, the baseline's reader names the fault."""
    try:
        with path.open("rb") as file:
            return bool(_ROWS.match(file.read(_OPENING_BYTES)))
    except OSError:
        return False


def _settling(known: Loaded, stamps: Stamps) -> tuple[Stamps, float] | None:
    """Our own clock counts too, since that of a network disk may be ahead."""
    since = known.settling[1] if known.settling and known.settling[0] == stamps else time.monotonic()
    still = max(time.time() - max(stamp.modified for stamp in stamps.values()), time.monotonic() - since)
    return (stamps, since) if still < SETTLING_SECONDS else None


def _as_configured(
    read: Baseline, notes: tuple[str, ...], stamps: Stamps, model: Model, source: BaselineSource
) -> Loaded:
    if source.distribution is None and model.task and model.task != read.task:
        raise DataError(f"the baseline was made for the task {read.task}, and the model's task is {model.task}")
    since = read.effective_from if source.effective_from is None else source.effective_from
    baseline = without_id_features(replace(read, version=source.version or read.version, effective_from=since), model)
    dropped = [name for name in read.features if name not in baseline.features]
    notes += tuple(f"{name} is not watched, because ids are never stored" for name in dropped)
    nameless = [*baseline.withheld, *(name for name, parts in baseline.segments.items() if not parts)]
    notes += tuple(f"{name} may hold ids, so its values are not kept or compared" for name in dict.fromkeys(nameless))
    return Loaded(baseline, notes, stamps, _settings_key(model, source))
