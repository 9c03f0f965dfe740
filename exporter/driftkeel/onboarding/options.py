"""A data file, with what its columns seem to be."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from driftkeel.config.loading import parse_settings
from driftkeel.config.rows import RowSource
from driftkeel.errors import DataError
from driftkeel.onboarding.draft import Entry, beside
from driftkeel.onboarding.roles import Roles, coded, distinct, is_binary, seconds, words
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.distribution import Coded
from driftkeel.tables.fields import Field, Kind, Role
from driftkeel.tables.load_columns import Column, fetch_table
from driftkeel.tables.open_tables import OpenTables
from driftkeel.tables.whole_table import read_table

_MOST_FEATURES = 20
_MOST_CATEGORIES = 200
_NO_FEATURE = r"(.*_)?(id|uuid|index|unnamed|confidence|prob|proba|pred|predicted|prediction|label)(_.*)?|p_.*|score|"


@dataclass(frozen=True)
class Options:
    """What the user said on the command line."""

    folder: Path
    now: float
    name: str | None
    baseline: str | None
    outcomes: str | None
    columns: Mapping[str, str]
    # Keys of a file source, such as `encoding`.
    reading: Mapping[str, str]

    def source(self, path: str) -> dict[str, object]:
        return {"file": beside(self.folder, path), **self.reading}

    def read(self, path: str) -> Roles:
        table = read_table(self._as_read(path), Path.cwd())
        if not len(next(iter(table.values()), ())):
            raise DataError(f"{path} has no rows")
        return Roles.given({name.strip(): column for name, column in table.items()}, self.columns)

    def read_predictions(self, path: str) -> Roles:
        roles = self.read(path)
        roles.find_output(path)
        roles.find_label(roles.task, output_name(roles))
        label = roles.column("label")
        if roles.task == "regression" and label is not None and is_binary(label) and distinct(label):
            raise DataError(
                f"{path}: column {roles.names['score']} is outside 0 to 1, "
                f"although {roles.names['label']} is yes or no; "
                "log the probability itself, or name its column with --score"
            )
        return roles

    def read_ids(self, *columns: tuple[str, str]) -> list[Floats] | None:
        """Each file's id column as the exporter compares them, if all have it. As floats, long ids would collide."""
        with OpenTables(Path.cwd()) as tables:
            found = [
                (tables.refresh(self._as_read(path), [Field(name, Role.ID), Field(name, Role.LOOSE_ID)], 0), name)
                for path, name in columns
            ]
            kinds = {table.kind(Field(name, Role.ID)) for table, name in found}
            if None in kinds:
                return None
            role = Role.ID if len(kinds) == 1 and Kind.OTHER not in kinds else Role.LOOSE_ID
            return [np.asarray(fetch_table(table, {0: Field(name, role)})[0]) for table, name in found]

    def _as_read(self, path: str) -> RowSource:
        return parse_settings(RowSource, {"file": path, **self.reading}, Path.cwd())


def output_name(roles: Roles) -> str:
    return roles.names.get("score") or roles.names.get("class", "")


def renamed(roles: Roles, usual: Mapping[str, object] | None = None) -> dict[str, object]:
    """The keys under `columns` that differ from their default, or from `usual`."""
    names = roles.names | ({"probabilities": roles.probabilities} if roles.probabilities else {})
    return {key: name for key, name in names.items() if key == "model" or name != (usual or {}).get(key, key)}


def given_baseline(options: Options, usual: Mapping[str, object]) -> tuple[Entry, Roles | None]:
    assert options.baseline is not None
    if options.baseline.lower().endswith(".json"):
        return Entry("baseline", {"file": beside(options.folder, options.baseline)}), None
    roles = options.read_predictions(options.baseline)
    own = renamed(roles, usual)
    return Entry("baseline", options.source(options.baseline) | ({"columns": own} if own else {})), roles


def features_of(roles: Roles) -> list[str]:
    """Columns that are neither ids, free text, times, constants, nor the model's output or label again."""
    label = roles.column("label")

    def is_feature(name: str, column: Column) -> bool:
        many = isinstance(column, Coded) and distinct(column) > min(_MOST_CATEGORIES, len(column) / 2)
        if many or distinct(column) < 2 or re.fullmatch(_NO_FEATURE, words(name)) or seconds(column) is not None:
            return False
        return label is None or not _tells(label, column)

    return [name for name in roles.unused if is_feature(name, roles.table[name])][:_MOST_FEATURES]


def _tells(label: Column, column: Column) -> bool:
    """Whether each label goes with just one of the column's values."""
    if not 1 < distinct(label) <= _MOST_CATEGORIES:
        return False
    labels, values = coded(label).codes, coded(column).codes
    return np.unique(labels * (values.max() + 1) + values).size == np.unique(labels).size
