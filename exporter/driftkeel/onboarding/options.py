"""A data file, with what its columns seem to be."""

import glob
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from driftkeel.config.loading import parse_settings
from driftkeel.config.rows import RowSource
from driftkeel.errors import DataError
from driftkeel.onboarding.columns.names import ANY_OUTPUT, OUTPUT, PREDICTED, words
from driftkeel.onboarding.columns.nested import Nested
from driftkeel.onboarding.columns.roles import Roles
from driftkeel.onboarding.columns.scores import find_confidence, pass_over_decisions, settle
from driftkeel.onboarding.columns.values import classes_of, coded, digit_times, distinct, is_binary, is_long, seconds
from driftkeel.onboarding.draft import Entry, Variable, beside
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.distribution import Coded
from driftkeel.summaries.id_values import are_ids, are_numbered_ids
from driftkeel.tables.fields import Field, Kind, Role, find_column
from driftkeel.tables.load_columns import Column, fetch_table
from driftkeel.tables.open_tables import OpenTables
from driftkeel.tables.paths import find_path
from driftkeel.tables.whole_table import read_table
from driftkeel.wording import listed

if TYPE_CHECKING:
    from driftkeel.onboarding.database import Tables

_MOST_FEATURES = 20
_MOST_CATEGORIES = 200
_NO_FEATURE = (
    rf"(.*_)?(id|uuid|index|unnamed|confidence|predict|prob|proba|probability|{PREDICTED}|label)(_.*)?|p_.*|score|"
    r"|(.*_)?(latency|execution_time|status_code|sampling_fraction)(_.*)?|(kafka_)?(offset|partition)"
)
_PATH = re.compile(r"[.\[]")
_READ_ONLY_IF_NAMED = ("weight", "confidence")
# How a config names the column without a name, in which pandas saves an index.
UNNAMED = " "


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
    positive: str | None = None
    delay: float | None = None
    # With a database, a name that is no file's is a table or a query in it.
    tables: "Tables | None" = None
    discover: bool = False
    # Those that the config takes addresses from.
    variables: set[str] = field(default_factory=set)
    _copies: dict[str, tuple[Path, bool]] = field(default_factory=dict)

    def is_table(self, path: str) -> bool:
        return self.tables is not None and not is_address(path) and not glob.glob(path, recursive=True)  # noqa: PTH207

    def is_cut(self, path: str) -> bool:
        """Whether only a part of a large table was looked at."""
        return path in self._copies and self._copies[path][1]

    def place(self, path: str) -> dict[str, object]:
        """Configs get committed, so an address that may hold a secret stays in the environment."""
        if not is_address(path):
            return {"file": beside(self.folder, path)}
        if not re.match(r"[^/]*//[^/]*@|(?i:http).*\?", path):
            return {"url": path}
        role = {self.outcomes: "OUTCOMES", self.baseline: "BASELINE"}.get(path, "PREDICTIONS")
        self.variables.add(f"{role}_URL")
        return {"url": Variable(f"{role}_URL")}

    def source(self, path: str, roles: Roles) -> dict[str, object]:
        place = self.tables.source(path, self.folder) if self.tables and self.is_table(path) else None
        place = place or self.place(path) | dict(self.reading)
        for name in (roles.names.get(key, "") for key in ("label_time", "time")):
            if name in roles.time_formats and self.is_table(path):
                raise DataError(
                    f"{path}: column {name} holds times in the form {roles.time_formats[name]}; "
                    "convert them in a SELECT, and give that in place of the table"
                )
            if name in roles.time_formats and "time_format" not in self.reading:
                place["time_format"] = roles.time_formats[name]
        return place | ({"base64": list(roles.base64)} if roles.base64 else {})

    def read(self, path: str) -> Roles:
        table = read_table(self._as_read(path), Path.cwd(), also=[UNNAMED], as_sample=True)
        if not len(next(iter(table.values()), ())):
            raise DataError(f"{path} has no rows")
        nested, named = Nested.of(table), [name for name in self.columns.values() if _PATH.search(name)]
        if (paths := [name for name in (*nested.paths, *named) if not find_column(name, table)]) or nested.base64:
            also = [UNNAMED, *dict.fromkeys(paths)]
            table = read_table(self._as_read(path, nested.base64), Path.cwd(), also=also, as_sample=True)
        plain = {name.strip() or UNNAMED: column for name, column in table.items() if name not in nested.containers}
        for column in nested.not_json if self.is_table(path) else ():
            inside = [name for name in plain if name.startswith(f"{column}[")]
            if re.fullmatch(ANY_OUTPUT, words(column)) and not self.columns.keys() & {"score", "class"}:
                raise DataError(
                    f"{path}: column {column} is no JSON, so the database cannot index it; "
                    "extract the value in a SELECT, or name another column with --score or --class"
                )
            plain = {name: own for name, own in plain.items() if name not in inside}
        dated = {name: found for name, column in plain.items() if (found := digit_times(column))}
        roles = Roles.given(plain | {name: times for name, (_, times) in dated.items()}, self.columns)
        formats = {name: form for name, (form, _) in dated.items()}
        return replace(roles, positive=self.positive, base64=nested.base64, ragged=nested.ragged, time_formats=formats)

    def read_newest(self, path: str, time: str) -> None:
        """From here on, look at a large table's newest rows."""
        assert self.tables is not None
        self._copies[path] = self.tables.copy(path, newest_by=time)

    def read_predictions(self, path: str, label: str | None = None, is_log: bool = False) -> Roles:
        """`label` is what another source calls that column. Only the log must have the output that the user named."""
        roles = self.read(path)
        for key in ("score", "class", "confidence") if is_log else ():
            if key in self.columns and key not in roles.names:
                raise no_column(key, self.columns[key], path, roles)
        confidence = roles.column("confidence")
        if not is_log and isinstance(confidence, np.ndarray) and (confidence < 0.49).any():
            # Held-out rows may have a probability and the truth under the log's names.
            roles.names = {key: name for key, name in roles.names.items() if key not in ("class", "confidence")}
        roles.find_output(path)
        roles.find_label(roles.task, output_name(roles))
        if label and "label" not in roles.names and (shared := find_column(label, roles.unused)):
            roles.names["label"] = shared
        if "score" not in self.columns:
            find_confidence(roles, path)
        if "label" not in self.columns:
            pass_over_decisions(roles, output_name(roles))
        labels = roles.column("label")
        if (
            roles.task == "regression"
            and labels is not None
            and (distinct(labels) == 2 or (is_binary(labels) and distinct(labels)))
        ):
            raise DataError(
                f"{path}: column {roles.names['score']} is outside 0 to 1, "
                f"although {roles.names['label']} is yes or no; "
                "log the probability itself, or name its column with --score"
            )
        return roles

    def read_ids(self, *sources: tuple[str, Roles]) -> list[Floats] | None:
        """Each file's id column as the exporter compares them, if all have it. As floats, long ids would collide."""
        with OpenTables(Path.cwd()) as tables:
            found = []
            for path, roles in sources:
                name = roles.names.get("id", "id")
                fields = [Field(name, Role.ID), Field(name, Role.LOOSE_ID)]
                found.append((tables.refresh(self._as_read(path, roles.base64), fields, 0), name))
            kinds = {table.kind(Field(name, Role.ID)) for table, name in found}
            if None in kinds:
                return None
            role = Role.ID if len(kinds) == 1 and Kind.OTHER not in kinds else Role.LOOSE_ID
            return [np.asarray(fetch_table(table, {0: Field(name, role)})[0]) for table, name in found]

    def _as_read(self, path: str, base64: Sequence[str] = ()) -> RowSource:
        keys: dict[str, object] = {"url" if is_address(path) else "file": path, **self.reading}
        if self.tables and self.is_table(path):
            self._copies[path] = self._copies.get(path) or self.tables.copy(path)
            keys = {"file": str(self._copies[path][0]), "decimal": "."}
        return parse_settings(RowSource, keys | {"base64": list(base64)}, Path.cwd())


def is_address(path: str) -> bool:
    return bool(re.match(r"(?i)(https?|s3)://", path))


def no_column(key: str, name: str, place: str, roles: Roles) -> DataError:
    option = f"--{key.replace('_', '-')}"
    if (path := find_path(name, roles.table)) and path.steps:
        return DataError(
            f"{option}: {name} leads to no value in {place}; column {path.column} must hold JSON, an array or CSV"
        )
    return DataError(f"{option}: {place} has no column {name}; it has {listed(list(roles.table), most=20)}")


def output_name(roles: Roles) -> str:
    return roles.names.get("score") or roles.names.get("class", "")


def renamed(roles: Roles, usual: Mapping[str, object] | None = None) -> dict[str, object]:
    """The keys under `columns` that differ from their default, or from `usual`."""
    names = roles.names | ({"probabilities": roles.probabilities} if roles.probabilities else {})
    defaults = {key: key for key in names if key not in _READ_ONLY_IF_NAMED} | dict(usual or {})
    return {key: name for key, name in names.items() if key == "model" or name != defaults.get(key)}


def read_baseline(options: Options, label: str | None, logged: Collection[str]) -> Roles | None:
    """None for a file from `driftkeel baseline`. `logged` are the columns of the predictions."""
    path = str(options.baseline)
    if path.lower().endswith(".json") and not is_address(path):
        return None
    roles = options.read_predictions(path, label)
    if roles.unusable_label:
        raise DataError(roles.label_fault(path))
    # What the model is never given is none of its inputs.
    roles.find_weight(*(name for name in ("weight", "weights", "w") if not find_column(name, logged)))
    settle(roles, roles.column("label"), np.ones(roles.rows, bool), path)
    return roles


def baseline_entry(options: Options, roles: Roles | None, usual: Mapping[str, object]) -> Entry:
    """`usual` are the model's own `columns`."""
    if roles is None:
        return Entry("baseline", options.place(str(options.baseline)))
    own = renamed(roles, usual) | dict.fromkeys({"confidence"} & usual.keys() - roles.names.keys())
    return Entry("baseline", options.source(str(options.baseline), roles) | ({"columns": own} if own else {}))


def given_baseline(options: Options, usual: Mapping[str, object]) -> tuple[Entry, Roles | None]:
    roles = read_baseline(options, None, ())
    return baseline_entry(options, roles, usual), roles


def features_of(roles: Roles) -> list[str]:
    """Columns that are neither ids, free text, times, constants, nor the model's output or label again."""
    label = roles.column("label")

    def is_feature(name: str, column: Column) -> bool:
        many = isinstance(column, Coded) and distinct(column) > min(_MOST_CATEGORIES, len(column) / 2)
        is_named_otherwise = re.fullmatch(_NO_FEATURE, words(name)) or (
            _PATH.search(name) and re.fullmatch(OUTPUT, words(name))
        )
        if many or distinct(column) < 2 or is_named_otherwise or seconds(column) is not None or is_long(column):
            return False
        holds_ids = are_ids(name, classes_of(column)) if isinstance(column, Coded) else are_numbered_ids(name, column)
        return not holds_ids and (label is None or not _tells(label, column))

    return [name for name in roles.unused if is_feature(name, roles.table[name])][:_MOST_FEATURES]


def _tells(label: Column, column: Column) -> bool:
    """Whether each label goes with just one of the column's values."""
    if not 1 < distinct(label) <= _MOST_CATEGORIES:
        return False
    labels, values = coded(label).codes, coded(column).codes
    return np.unique(labels * (values.max() + 1) + values).size == np.unique(labels).size
