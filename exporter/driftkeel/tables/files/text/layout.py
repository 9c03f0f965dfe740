"""Where a text file's header is, and how its lines are cut into fields."""

import csv
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from driftkeel.config.rows import column_key
from driftkeel.errors import DataError
from driftkeel.summaries.names import BLANKS
from driftkeel.tables.fields import USUAL_NAMES, Field, Role, find_column
from driftkeel.tables.files.text.text_values import decimal_mark
from driftkeel.tables.paths import find_path
from driftkeel.tables.sql.text import value, values

# Stands for a line that is no row.
NO_ROW = "\x02"

_SEPARATORS = ",;\t|"
_TITLE_LINES = 50
_MOST_COLUMNS = 10_000
_FOOTERS = ("total", "totals", "grand total", "sum", "summe", "gesamt")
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

    def other_header(self, text: str, fields: Collection[Field]) -> int | None:
        """Where in the text another export begins, whose header is not the same."""
        used = {path.column.strip().lower() for field in fields if (path := find_path(field.name, self.names))}
        # Searching for a column's name is far quicker than cutting every line.
        lowered, longest = text.lower(), sorted(used - {""}, key=lambda name: (-len(name), name))[:2]
        ends = [re.compile(f'{re.escape(name)}"? *(?:[{_SEPARATORS}]|$)', re.MULTILINE) for name in longest]
        if not any(end.search(lowered) for end in ends):
            return None
        start, known = 0, {column_key(name) for name in self.names} - {""}
        for line in text.split("\n"):
            if any(end.search(line.lower()) for end in ends):
                bare = line.removeprefix("\ufeff")
                cells = max((_cells(bare, separator) for separator in self.separator + _SEPARATORS), key=len)
                is_header = len(known.intersection(map(column_key, cells))) > 1 and not any(map(_is_numeric, cells))
                if is_header and tuple(_cells(line, self.separator)) != self.names:
                    return start
            start += len(line) + 1
        return None

    def is_whole(self, line: str) -> bool:
        return line.count('"') % 2 == 0 and len(_cells(line, self.separator)) >= len(self.names)

    def is_footer(self, line: str) -> bool:
        cells = [cell.strip(" :").lower() for cell in _cells(line, self.separator) if cell.strip()]
        return bool(cells) and cells[0] in _FOOTERS

    def query(self, paths: Sequence[str], wanted: Collection[str], largest: int) -> str:
        """The wanted columns as `c0`, `c1` and so on, the `file_index`, and whether the line is `malformed`.

        `largest` is the size of the largest file.
        """
        buffer = min(largest + 1024, 4_000_000)
        cells = [f"cell{index}" for index in range(len(self.names) + 1)]
        types = ", ".join(f"{cell}: 'VARCHAR'" for cell in cells)
        # No cell can be the null string, so a null is a cell that the line lacks.
        lines = (
            f"read_csv([{values(paths)}], auto_detect=false, header=false, delim={value(self.separator)}, quote='\"', "
            f"escape='\"', columns={{{types}}}, null_padding=true, strict_mode=false, parallel=false, nullstr=chr(1), "
            f"new_line='\\n', buffer_size={buffer}, max_line_size={buffer}, hive_partitioning=false)"
        )
        chosen = "".join(f"{cells[self.names.index(name)]} AS c{index}, " for index, name in enumerate(wanted))
        repeated = " AND ".join(
            f"{cell} IS NOT DISTINCT FROM {value(name)}" for cell, name in zip(cells[:3], self.names, strict=False)
        )
        short = f"{cells[min(1, len(self.names) - 1)]} IS NULL OR cell0 = {value(NO_ROW)}"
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
        samples, names = [text[:_SAMPLE], _last_line(text)], self.names
        if unseen := {field.name for field in fields if find_path(field.name, names) is None}:
            keys = (re.findall(r"[^.\[]+", name.partition("[")[0])[:_DEEPEST_KEY] for name in unseen)
            places = {text.find(f'"{key}"') for path in keys for key in path}
            samples += [text[text.rfind("\n", 0, at) + 1 : at + _SAMPLE] for at in sorted(places) if at >= _SAMPLE // 2]
        found = (path for sample in samples for record in _objects(sample) for path in _paths(record, ()))
        return replace(self, paths=tuple(dict.fromkeys((*self.paths, *found)))[:_MOST_COLUMNS])

    def other_header(self, text: str, fields: Collection[Field]) -> int | None:
        """Where in the text a key that is read may have been renamed: from there on, rows have a new one instead."""
        last = {path for record in _objects("" if self.array else _last_line(text)) for path in _paths(record, ())}
        known = self.paths or [path for record in _objects(text[: text.find("\n")]) for path in _paths(record, ())]
        if not (parents := {path[:-1] for path in last.difference(known)}):
            return None
        seen = self.after(text, fields)
        keys = dict(zip(seen.names, seen.paths, strict=True))
        read = {field: keys[path.column] for field in fields if (path := find_path(field.name, keys))}
        gone = {field: key for field, key in read.items() if key not in last}
        # A row without its output or time, such as a failed request, is judged as any other.
        if any(field.needed or field.role is Role.TIME for field in gone):
            return None
        ends = [text.rfind(f'"{key[-1]}"') + 1 for key in gone.values() if key[:-1] in parents]
        start = f"\n{text}".find("\n{", min(ends)) if ends else -1
        return start if start > 0 or (start == 0 and self.paths) else None

    def is_whole(self, line: str) -> bool:
        return self.array or bool(_objects(line))

    def is_footer(self, line: str) -> bool:
        return False

    def query(self, paths: Sequence[str], wanted: Collection[str], largest: int) -> str:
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


def find_layout(head: str, fields: Collection[Field]) -> Layout | None:
    """The layout that a file's first lines show, or None where it is empty. The header may have the fields' names."""
    start = head.lstrip()
    if not start:
        return None
    if "".join(start[:200].split()).startswith(("[{", "[]")):
        return Json(array=True)
    if below_a_title := re.match(r'(?:[^\n,;\t|]*\n){1,3}?(?=\[\s*\{\s*")', head):
        return Json(array=True, skip=below_a_title[0].count("\n"))
    lines = head.split("\n", _TITLE_LINES + 4)[: _TITLE_LINES + 4]
    if start.startswith("{") or any(line.startswith('{"') and _objects(line) for line in lines):
        return Json(array=False)
    best, likeliest, names = Csv((), ",", 0), (-1, False, 0), [*(field.name for field in fields), *USUAL_NAMES]
    for skip, line in enumerate(lines[:_TITLE_LINES], 1):
        for separator in (one for one in _SEPARATORS if one in ",;" or one in line):
            cells = _cells(line, separator)
            if (likelihood := _likelihood(cells, names, lines[skip : skip + 3], separator)) > likeliest:
                best, likeliest = Csv(tuple(cells), separator, skip), likelihood
        # A likelier header further down would be that of another export.
        if likeliest[0] > 1 and any(map(_is_numeric, _cells("".join(lines[skip : skip + 1]), best.separator))):
            break
    if len(best.names) > _MOST_COLUMNS:
        raise DataError(f"more than the limit of {_MOST_COLUMNS:,} columns")
    first = _cells("".join(lines[best.skip : best.skip + 1]), best.separator)
    has_units = _are_units(dict(zip(best.names, first, strict=False)), fields)
    return replace(best, skip=best.skip + has_units) if any(best.names) else None


def _are_units(row: Mapping[str, str], fields: Collection[Field]) -> bool:
    """Whether it has no number or date at all, and a word where the time or the output belongs."""
    columns = (find_column(field.name, row) for field in fields if field.needed or field.role is Role.TIME)
    cells = [row[column].strip().lower() for column in columns if column]
    # A date may begin with its month's name.
    has_word = any(cell not in BLANKS and sum(map(str.isdigit, cell)) < 5 for cell in cells)
    return has_word and not any(map(_is_numeric, row.values()))


def _is_numeric(cell: str) -> bool:
    """A number or a date, but no range such as 0-1."""
    return bool(re.match(r"\s*[-+$€£]?[.,]?\d", cell)) and not re.fullmatch(
        r"\s*\d+ ?([-/\u2013]|\.\.|to|or) ?\d+\W*", cell
    )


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


def _last_line(text: str) -> str:
    """Nothing where it is as long as a whole array of rows."""
    start = text.rfind("\n", 0, -1) + 1
    return text[start:] if len(text) - start < _SAMPLE else ""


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
