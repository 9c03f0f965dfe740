"""Where a text file's header is, and how its lines are cut into fields."""

import csv
import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from driftkeel.errors import DataError
from driftkeel.tables.fields import USUAL_NAMES, Field, Role, find_column
from driftkeel.tables.files.text.text_values import decimal_mark
from driftkeel.tables.paths import find_path
from driftkeel.tables.sql.text import value, values

_SEPARATORS = ",;\t|"
_TITLE_LINES = 50
_MOST_COLUMNS = 10_000
_FOOTERS = ("total", "totals", "grand total", "sum", "summe", "gesamt")
# Fewer lines than this may be prose that happens to have as many commas as a row.
_ROWS_IN_A_ROW = 3
_DEEPEST_KEY = 3
_SAMPLE = 2**16


@dataclass(frozen=True)
class Csv:
    names: tuple[str, ...]
    separator: str
    # The lines above the first row.
    skip: int
    decimal: str | None = None

    def after(self, text: str, fields: Collection[Field]) -> "Csv":
        """The layout with what further lines tell."""
        if self.decimal:
            return self
        numbers = {find_column(field.name, self.names) for field in fields if field.role is Role.NUMBER}
        rows = (zip(self.names, _cells(line, self.separator), strict=False) for line in text.split("\n", 200)[:200])
        return replace(self, decimal=decimal_mark(cell for row in rows for name, cell in row if name in numbers))

    def swallowed(self, text: str, quoted: bool) -> tuple[int, bool]:
        """How many lines inside a quoted cell are rows by their shape, and whether a quote is open at the end."""
        opens, rows, run = re.compile(f'(?:^|[{self.separator}]) ?"(?:[^"]|"")*$'), 0, 0
        for line in text.split("\n"):
            if quoted:
                run = run + 1 if line.count(self.separator) == len(self.names) - 1 else 0
                rows += run if run == _ROWS_IN_A_ROW else run > _ROWS_IN_A_ROW
            if line.count('"') % 2:
                quoted, run = not quoted and bool(opens.search(line)), 0
        return rows, quoted

    def is_whole(self, line: str) -> bool:
        return line.count('"') % 2 == 0 and len(_cells(line, self.separator)) >= len(self.names)

    def is_footer(self, line: str) -> bool:
        cells = [cell.strip(" :").lower() for cell in _cells(line, self.separator) if cell.strip()]
        return bool(cells) and cells[0] in _FOOTERS

    def query(self, paths: Sequence[str], wanted: Collection[str]) -> str:
        """The wanted columns as `c0`, `c1` and so on, the `file_index`, and whether the line is `malformed`."""
        cells = [f"cell{index}" for index in range(len(self.names) + 1)]
        types = ", ".join(f"{cell}: 'VARCHAR'" for cell in cells)
        # No cell can be the null string, so a null is a cell that the line lacks.
        lines = (
            f"read_csv([{values(paths)}], auto_detect=false, header=false, delim={value(self.separator)}, quote='\"', "
            f"escape='\"', columns={{{types}}}, null_padding=true, strict_mode=false, parallel=false, nullstr=chr(1), "
            "new_line='\\n', buffer_size=4194304, hive_partitioning=false)"
        )
        chosen = "".join(f"{cells[self.names.index(name)]} AS c{index}, " for index, name in enumerate(wanted))
        repeated = " AND ".join(
            f"{cell} IS NOT DISTINCT FROM {value(name)}" for cell, name in zip(cells[:3], self.names, strict=False)
        )
        short = f"{cells[min(1, len(self.names) - 1)]} IS NULL"
        return (
            f"SELECT file_index, {chosen}{short} OR coalesce(trim({cells[-1]}), '') <> '' AS malformed FROM {lines} "
            f"WHERE CASE WHEN cell0 > '!' THEN NOT ({repeated}) ELSE trim(concat({', '.join(cells)})) <> '' END"
        )


@dataclass(frozen=True)
class Json:
    """JSON Lines, or one array of objects. A nested key is named with dots."""

    array: bool
    paths: tuple[tuple[str, ...], ...] = ()
    skip: int = 0
    decimal: str | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(".".join(path) for path in self.paths)

    def after(self, text: str, fields: Collection[Field]) -> "Json":
        samples, names = [text[:_SAMPLE]], self.names
        if unseen := {field.name for field in fields if find_path(field.name, names) is None}:
            keys = (re.findall(r"[^.\[]+", name.partition("[")[0])[:_DEEPEST_KEY] for name in unseen)
            places = {text.find(f'"{key}"') for path in keys for key in path}
            samples += [text[text.rfind("\n", 0, at) + 1 : at + _SAMPLE] for at in sorted(places) if at >= _SAMPLE // 2]
        found = (path for sample in samples for record in _objects(sample) for path in _paths(record, ()))
        return replace(self, paths=tuple(dict.fromkeys((*self.paths, *found)))[:_MOST_COLUMNS])

    def is_whole(self, line: str) -> bool:
        return self.array or bool(_objects(line))

    def is_footer(self, line: str) -> bool:
        return False

    def query(self, paths: Sequence[str], wanted: Collection[str]) -> str:
        keys = (self.paths[self.names.index(name)] for name in wanted)
        pointers = ["".join("/" + key.replace("~", "~0").replace("/", "~1") for key in path) for path in keys]
        form = "format='array'" if self.array else "format='newline_delimited', ignore_errors=true"
        chosen = "".join(f"cells[{index + 1}] AS c{index}, " for index in range(len(wanted)))
        return (
            f"SELECT file_index, {chosen}malformed FROM "
            f"(SELECT file_index, json_extract_string(json, [{values(pointers or ['/'])}]) AS cells, "
            f"NOT coalesce(starts_with(json, '{{'), false) AS malformed "
            f"FROM read_json_objects([{values(paths)}], {form}, hive_partitioning=false))"
        )


Layout = Csv | Json


def find_layout(head: str, hints: Collection[str]) -> Layout | None:
    """The layout that a file's first lines show, or None where it is empty. The header may have the hinted names."""
    start = head.lstrip()
    if not start:
        return None
    if "".join(start[:200].split()).startswith(("[{", "[]")):
        return Json(array=True)
    if start.startswith("{") or any(line.startswith('{"') and _objects(line) for line in start.split("\n", 3)[:3]):
        return Json(array=False)
    lines = head.split("\n", _TITLE_LINES + 4)[: _TITLE_LINES + 4]
    candidates = (
        (_likelihood(cells, [*hints, *USUAL_NAMES], lines[index + 1 : index + 4], separator), -index, separator, cells)
        for index, line in enumerate(lines[:_TITLE_LINES])
        for separator in _SEPARATORS
        if separator in ",;" or separator in line
        for cells in [_cells(line, separator)]
    )
    _, index, separator, header = max(candidates, key=lambda candidate: candidate[:2])
    if len(header) > _MOST_COLUMNS:
        raise DataError(f"more than the limit of {_MOST_COLUMNS:,} columns")
    return Csv(tuple(header), separator, 1 - index) if any(header) else None


def _likelihood(cells: list[str], hints: list[str], below: list[str], separator: str) -> tuple[int, bool, int]:
    """How much a line looks like the header: by known names, by fitting the lines below, and by its words."""
    words = [cell for cell in cells if cell.strip() and not cell.strip()[0].isdigit()]
    known = {path.column for hint in hints if (path := find_path(hint, words))}
    fits = all(len(_cells(line, separator)) <= len(cells) for line in below)
    return len(known), fits, len([cell for cell in cells if cell.strip()]) + (cells[:1] == [""])


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        # A cell longer than the module allows.
        return line.split(separator)


def _objects(text: str) -> list[dict[str, Any]]:
    found, decoder, position = [], json.JSONDecoder(), text.find("{")
    while position >= 0:
        try:
            record, position = decoder.raw_decode(text, position)
            found.append(record)
        except (ValueError, RecursionError):
            position = text.find("\n", position)
        position = text.find("{", position) if position >= 0 else -1
    return found


def _paths(record: dict[str, Any], above: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for key, content in record.items():
        if isinstance(content, dict) and len(above) + 1 < _DEEPEST_KEY:
            yield from _paths(content, (*above, key))
        else:
            yield (*above, key)
