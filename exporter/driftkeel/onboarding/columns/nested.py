"""The values inside cells that hold JSON, base64 or CSV, as serving platforms log their answers."""

import base64
import heapq
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from driftkeel.onboarding.columns.names import INPUT, words
from driftkeel.summaries.distribution import Coded
from driftkeel.tables.load_columns import Column
from driftkeel.tables.paths import CSV_CELL, NUMPY_ARRAY

_SAMPLE, _MOST_PATHS, _DEEPEST = 50, 200, 8
# Of a list: how many plain values or pairs of class and score are looked at, and how many larger objects.
_VALUES, _OBJECTS = 20, 4
_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?")


@dataclass
class Nested:
    # The columns that hold other values, and those of them that are in base64.
    containers: list[str] = field(default_factory=list)
    base64: list[str] = field(default_factory=list)
    # Those that hold CSV or a printed array, which a database cannot index.
    not_json: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    # The lists whose length differs from row to row.
    ragged: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, table: Mapping[str, Column]) -> "Nested":
        nested = cls()
        for name in sorted(table, key=lambda name: bool(re.fullmatch(INPUT, words(name)))):
            if isinstance(column := table[name], Coded):
                nested._look(name, [cell for cell in column.names if cell])
        del nested.paths[_MOST_PATHS:]
        return nested

    def _look(self, name: str, cells: list[str]) -> None:
        # The longest cells show what only a few rows have, such as a batch or base64.
        usual = cells[:: len(cells) // _SAMPLE + 1]
        sample = usual + heapq.nlargest(_SAMPLE, cells, key=len)
        decoded = {cell: text for cell in sample if _parsed(text := _from_base64(cell)) is not None}
        texts = [decoded.get(cell, cell) for cell in sample]
        if not _most_are_found(documents := list(map(_parsed, texts[: len(usual)]))):
            return
        self.base64 += [name] * bool(decoded)
        has_lines = any(isinstance(_parsed(text), _Lines) for text in texts)
        if has_lines:
            documents = [[one] if isinstance(one, str) else one for one in documents]
        if not _most_are_found([one if isinstance(one, dict | list) else None for one in documents]):
            return
        lengths: dict[str, set[int]] = {}
        self.containers.append(name)
        self.not_json += [name] * (not _most_are_found(list(map(_from_json, texts[: len(usual)]))))
        self.paths += dict.fromkeys(path for one in documents if one for path in _leaves(name, one, lengths, 0))
        for text in texts[len(usual) :]:
            list(_leaves(name, text, lengths, 0))
        self.ragged |= {path for path, seen in lengths.items() if len(seen) > 1 or (has_lines and path == name)}


class _Lines(list[str]):
    """The cells of the first of several lines of CSV."""


def _most_are_found(documents: list[object]) -> bool:
    return 2 * documents.count(None) < len(documents)


def _from_base64(cell: str) -> str:
    with suppress(ValueError):
        return base64.b64decode(cell, validate=True).decode()
    return ""


def _from_json(text: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text) if text.lstrip().startswith(("{", "[")) else None
    return None


def _parsed(text: str) -> object:
    """None for text that is neither a number, JSON, an array nor CSV."""
    if text.lstrip().startswith(("{", "[")):
        if (document := _from_json(text)) is not None:
            return document
        return text[1:-1].split() if re.fullmatch(NUMPY_ARRAY, text) else None
    first, _, others = text.strip().partition("\n")
    cells = [cell.strip(' "\r') for cell in re.findall(CSV_CELL, first + ",")]
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    # Beside words, a whole number is as likely a part of an address or a date.
    if len(numbers) < len(cells) and all(cell.isdigit() for cell in numbers):
        return None
    return _Lines(cells) if others else cells if len(cells) > 1 else text


def _first_row(tensor: dict[str, object]) -> list[object] | None:
    """KServe and Triton write a batch as one flat list, with its shape."""
    match tensor:
        case {"shape": [int(rows), _, *_], "data": [int() | float(), *_] as data} if rows > 1:
            return list(data[: len(data) // rows])
    return None


def _leaves(path: str, value: object, lengths: dict[str, set[int]], depth: int) -> Iterator[str]:
    value = _parsed(value) or value if isinstance(value, str) else value
    if not isinstance(value, dict | list):
        yield from [path] * (value is not None)
    elif depth < _DEEPEST and isinstance(value, dict):
        if row := _first_row(value):
            lengths.setdefault(f"{path}.data", set()).add(len(value["data"]))
        for key, part in (value | {"data": row} if row else value).items():
            step = f".{key}" if re.fullmatch(r"[^.\[]+", key) else f'["{key}"]'
            yield from _leaves(path + step, part, lengths, depth + 1)
    elif depth < _DEEPEST and isinstance(value, list):
        lengths.setdefault(path, set()).add(len(value))
        is_large = value and (isinstance(value[0], list) or (isinstance(value[0], dict) and len(value[0]) > 2))
        for index, part in enumerate(value[: _OBJECTS if is_large else _VALUES]):
            yield from _leaves(f"{path}[{index}]", part, lengths, depth + 1)
