"""The tabulations that some models' summaries need, and the tallies that their groups become."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple
from zlib import crc32

import numpy as np

from driftkeel.sources.rows.aggregation import GroupedRows, Tabulation, bucket_of, places_of
from driftkeel.sources.rows.labeled_predictions import Rows
from driftkeel.sources.rows.labels.loss_sql import Fault
from driftkeel.sources.rows.labels.tallies import by_label, class_losses, losses, waits
from driftkeel.sources.rows.tallies import (
    ALL_VERSIONS,
    BY_LABEL,
    FEATURE,
    LOSSES,
    NEGATIVES,
    OUTPUT,
    ROWS,
    UNLABELED,
    UNREADABLE,
    VERSIONS,
    WAITS,
    WEIGHTS,
    Part,
    Tallies,
)
from driftkeel.summaries.arrays import Array
from driftkeel.summaries.cells import Cells
from driftkeel.summaries.grid import Grid
from driftkeel.summaries.names import MISSING, OTHER
from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.tally import Counts, Tally
from driftkeel.tables.fields import Field, Role
from driftkeel.tables.sql.columns import READABLE_BELOW
from driftkeel.tables.sql.spellings import is_one_of
from driftkeel.tables.sql.text import value

_NEW_CATEGORIES = 256

_Decoder = Callable[["ModelVersion", GroupedRows], Iterable[tuple[Part, Tally]]]


class ModelVersion(NamedTuple):
    """One version of one model. Without a name, it has all of the model's rows."""

    m: int
    name: str | None
    cells: Cells


@dataclass(frozen=True, eq=False)
class SummaryQueries:
    rows: Rows
    versions: Sequence[ModelVersion]
    width: float
    # Whether to count predictions. Losses are summed if the rows have labels.
    counts_output: bool
    features: Mapping[str, Field] = field(default_factory=dict)
    segments: Mapping[str, Field] = field(default_factory=dict)

    @cached_property
    def main(self) -> Tabulation:
        return self._of_output({}, {})

    @cached_property
    def decoders(self) -> dict[Tabulation, _Decoder]:
        decoders: dict[Tabulation, _Decoder] = {self.main: self._whole}
        for index, (name, column) in enumerate(self.segments.items()):
            known = (value for version in self.versions for value in version.cells.segments[name])
            split = self._of_output({"segment": self._among(f"s{index}", known)}, {f"s{index}": column})
            decoders[split] = partial(self._segment, name)
        for index, (name, column) in enumerate(self.features.items()):
            decoders[self._feature(name, f"x{index}", column)] = partial(_feature, name)
        return decoders

    def count(self, results: Iterable[tuple[Tabulation, GroupedRows]], tallies: Sequence[Tallies]) -> None:
        """Add groups to what each version has."""
        for tabulation, groups in results:
            for index, version, of_model, own in self.split(groups):
                classes = version.cells.output.names
                spelled = own.spelled_as("guess", classes).spelled_as("label", classes)
                for part, tally in self.decoders[tabulation](version, spelled):
                    tallies[index].add(part, tally)
                if tabulation is self.main:
                    tallies[index].newest = max(tallies[index].newest, own["newest"].max(initial=-np.inf))
                    if version.name is not None and self.counts_output:
                        tallies[index].add((VERSIONS,), _by_name(of_model, "version"))
                        tallies[index].add((ALL_VERSIONS,), self._all_versions(version.cells, of_model))
                        if self.rows.weight:
                            tallies[index].add((WEIGHTS, ALL_VERSIONS), _weights(of_model))

    def split(self, groups: GroupedRows) -> Iterator[tuple[int, ModelVersion, GroupedRows, GroupedRows]]:
        """Each version with its index, its model's groups and its own."""
        by_model = places_of(groups["m"], len(self.rows.models)) if self.rows.model else None
        for index, version in enumerate(self.versions):
            whole = groups.take(by_model[version.m]) if by_model else groups
            yield index, version, whole, whole if version.name is None else whole.having("version", version.name)

    def by_labels(self) -> "dict[bool, SummaryQueries]":
        """The queries without labels if they count predictions, and with labels if there are any."""
        unlabeled = {False: replace(self, rows=self.rows.bare())} if self.counts_output else {}
        return unlabeled | ({True: self} if self.rows.labels else {})

    @property
    def version_keys(self) -> dict[str, str]:
        return {name: name for name, used in (("m", self.rows.model), ("version", self.rows.version)) if used}

    def _of_output(self, split: Mapping[str, str], fields: Mapping[str, Field]) -> Tabulation:
        rows, labels = self.rows, self.rows.labels
        names = ["fault", *["guess"] * (rows.score is None)]
        sums = ["score"] * (rows.predicted is None)
        if labels:
            names += ["given", "label" if rows.predicted else "hit"]
            names += ["truth"] * bool(rows.probabilities) + ["corrects"] * (labels.may_be_corrected and not split)
            sums += ["loss", "squared_error"] * (rows.predicted is None)
        keys = self._keys | {name: name for name in names} | dict(split)
        if labels and labels.positive is not None and not split:
            keys["negative"] = "CASE WHEN label = 0 THEN found END"
        texts = frozenset(keys) & {"version", "segment", "label", "negative", *["guess"] * bool(rows.predicted)}
        if labels and labels.kind in (LossKind.PROBABILITIES, LossKind.REGRESSION):
            binned, edges = "loss", self._edges(lambda cells: cells.losses.grid if cells.losses else None)
        else:
            binned, edges = "score", self._edges(lambda cells: cells.output.grid, with_cutoff=bool(labels))
        used = binned == "loss" or rows.score
        summed = self._weighted({name: name for name in sums} | ({} if split else self._label_sums))
        return Tabulation(keys, texts, fields, binned if used else None, edges, summed)

    @property
    def _label_sums(self) -> dict[str, str]:
        labels, sums = self.rows.labels, {}
        if labels and labels.kind is LossKind.REGRESSION:
            sums["error"] = "CASE WHEN hit IS NOT NULL THEN score - label END"
        if labels and labels.change_with_time:
            sums["wait"] = wait = "CASE WHEN given = 1 AND known_from > t THEN known_from - t END"
            sums["squared_wait"] = f"({wait}) * (known_from - t)"
            sums["cubed_wait"] = f"({wait}) * (known_from - t) * (known_from - t)"
        return sums

    def _feature(self, name: str, alias: str, column: Field) -> Tabulation:
        texts = frozenset(self._keys) & {"version"}
        if column.role is Role.NUMBER:
            edges = [(*own, READABLE_BELOW) for own in self._edges(lambda cells: cells.features[name].grid)]
            return Tabulation(
                self._keys, texts, {alias: column}, alias, edges, self._weighted({"sum": alias}), is_graded=False
            )
        known = {category for version in self.versions for category in version.cells.features[name].names}
        key = self._among(alias, known | {MISSING}) if OTHER in known else alias
        keys = self._keys | {"category": key}
        return Tabulation(keys, texts | {"category"}, {alias: column}, sums=self._weighted({}), is_graded=False)

    @property
    def _keys(self) -> dict[str, str]:
        return self.version_keys | {"bucket": bucket_of("t", self.width)}

    def _among(self, text: str, names: Iterable[str]) -> str:
        """The text where it is one of the names, so that ids neither leave the engine nor swell the result."""
        known = is_one_of(text, sorted(names), self.rows.table.engine.dialect)
        return f"CASE WHEN {text} IS NULL OR {known} THEN {text} ELSE {value(OTHER)} END"

    def _weighted(self, sums: Mapping[str, str]) -> dict[str, str]:
        if not self.rows.weight:
            return dict(sums)
        return {name: f"weight * ({sql})" for name, sql in {**sums, "weight": "1", "squared_weight": "weight"}.items()}

    def _edges(self, grid_of: Callable[[Cells], Grid | None], with_cutoff: bool = False) -> list[tuple[float, ...]]:
        """For each model, the edges of all its versions."""
        edges: list[set[float]] = [set() for _ in self.rows.models]
        for version in self.versions:
            if grid := grid_of(version.cells):
                edges[version.m].update(grid.edges.tolist() + [version.cells.cutoff] * with_cutoff)
        return [tuple(sorted(own)) for own in edges]

    def _whole(self, version: ModelVersion, groups: GroupedRows) -> Iterator[tuple[Part, Tally]]:
        fault = groups["fault"]
        if "label" in groups.names:
            known = {MISSING, *version.cells.output.names}
            is_strange = np.array([name not in known for name in groups.names["label"]], bool)[groups["label"]]
            fault = np.where(is_strange & (fault == Fault.NONE), Fault.STRANGE_LABEL, fault)
        squares = [_or_zero(groups["squared_wait"])] if "wait" in groups.columns else []
        yield (
            (ROWS,),
            Counts.of(groups["bucket"], 2 * fault + groups.columns.get("given", 0), groups["count"], *squares),
        )
        if self.rows.weight:
            yield (WEIGHTS,), _weights(groups)
        if "negative" in groups.names:
            yield (NEGATIVES,), _by_name(groups, "negative")
        if self.rows.labels:
            yield (BY_LABEL,), by_label(self.rows, version.cells, groups)
        yield from self._summaries(version.cells, groups, ())

    def _segment(self, name: str, version: ModelVersion, groups: GroupedRows) -> Iterator[tuple[Part, Tally]]:
        groups = groups.spelled_as("segment", version.cells.segments[name])
        for category in version.cells.segments[name]:
            yield from self._summaries(version.cells, groups.having("segment", category), (name, category))

    def _summaries(self, cells: Cells, groups: GroupedRows, where: Part) -> Iterator[tuple[Part, Tally]]:
        grid = cells.losses.grid if self.rows.labels and cells.losses else cells.output.grid
        on_grid = grid.cells(groups["binned"]) if grid and "binned" in groups.columns else groups["rows"]
        if self.counts_output:
            yield (OUTPUT, *where), self._output(groups, on_grid)
        if (labels := self.rows.labels) and grid and not where:
            if "wait" in groups.columns:
                yield (WAITS,), waits(labels.kind, groups, on_grid > grid.size // 2)
            if "score" in groups.columns and (lacks := np.isnan(groups["hit"]) & ~np.isnan(groups["score"])).any():
                measures = (np.where(lacks, groups[name], 0) for name in ("rows", "score"))
                yield (UNLABELED,), Counts.of(groups["bucket"], on_grid, *measures)
        if self.rows.labels and grid:
            yield (LOSSES, *where), class_losses(groups, grid) if self.rows.predicted else losses(groups, on_grid)

    def _all_versions(self, cells: Cells, groups: GroupedRows) -> Counts:
        on_grid = cells.output.grid.cells(groups["binned"]) if cells.output.grid and self.rows.score else groups["rows"]
        return self._output(groups.spelled_as("guess", cells.output.names), on_grid)

    def _output(self, groups: GroupedRows, on_grid: Array) -> Counts:
        if self.rows.score:
            return Counts.of(groups["bucket"], on_grid, groups["rows"], _or_zero(groups["score"]))
        if self.rows.predicted:
            return _named(groups, groups["guess"], groups.names["guess"])
        names = (*(name for name, _ in self.rows.probabilities), MISSING)
        return _named(groups, np.nan_to_num(groups["guess"], nan=len(names) - 1), names)


def _stand_in(category: str, known: Collection[str]) -> str:
    """A new category has a bin of its own, under a name that gives no id away, unless the baseline folded some too."""
    return OTHER if OTHER in known else f"{OTHER} {crc32(category.encode(errors='replace')) % _NEW_CATEGORIES}"


def _or_zero(sums: Array) -> Array:
    missing = np.isnan(sums)
    return np.where(missing, 0, sums) if missing.any() else sums


def _named(groups: GroupedRows, codes: Array, names: Sequence[str]) -> Counts:
    return Counts.of(groups["bucket"], codes, groups["rows"], names=names)


def _by_name(groups: GroupedRows, key: str) -> Counts:
    return Counts.of(groups["bucket"], groups[key], groups["count"], names=groups.names[key])


def _weights(groups: GroupedRows) -> Counts:
    return Counts.of(
        groups["bucket"], groups.columns.get("given", 0 * groups["rows"]), groups["rows"], groups["squared_weight"]
    )


def _feature(name: str, version: ModelVersion, groups: GroupedRows) -> Iterator[tuple[Part, Tally]]:
    expected = version.cells.features[name]
    if expected.grid is None:
        known = {MISSING, *expected.names}
        spelled = groups.spelled_as("category", known).names["category"]
        names = [category if category in known else _stand_in(category, known) for category in spelled]
        yield (FEATURE, name), _named(groups, groups["category"], names)
        return
    numbers, sums = groups["binned"], groups["sum"]
    if (unreadable := numbers > READABLE_BELOW).any():
        yield (UNREADABLE, name), Counts.of(groups["bucket"], unreadable, groups["rows"] * unreadable)
        numbers, sums = np.where(unreadable, np.nan, numbers), np.where(unreadable, 0, sums)
    yield (FEATURE, name), Counts.of(groups["bucket"], expected.grid.cells(numbers), groups["rows"], _or_zero(sums))
