"""The values inside cells that hold JSON, base64 or a line of numbers, as serving platforms log their answers."""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from driftkeel.onboarding.names import INPUT, words
from driftkeel.summaries.distribution import Coded
from driftkeel.tables.load_columns import Column

_SAMPLE, _MOST_PATHS, _DEEPEST = 50, 200, 8
# Of a list: how many plain values are looked at, and how many objects.
_VALUES, _OBJECTS = 20, 4
_NUMBER = r"-?\d+(\.\d+)?([eE][-+]?\d+)?"
_LINE_OF_NUMBERS = re.compile(rf"{_NUMBER}(, ?{_NUMBER})*\s*")


@dataclass
class Nested:
    # The columns that hold other values, and those of them that are in base64.
    containers: list[str] = field(default_factory=list)
    base64: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    # The lists whose length differs from row to row.
    ragged: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, table: Mapping[str, Column]) -> "Nested":
        nested = cls()
        for name in sorted(table, key=lambda name: bool(re.fullmatch(INPUT, words(name)))):
            if isinstance(column := table[name], Coded):
                nested._look(name, [cell for cell in column.names if cell][:_SAMPLE])
        del nested.paths[_MOST_PATHS:]
        return nested

    def _look(self, name: str, cells: list[str]) -> None:
        decoded = [_parsed(_from_base64(cell)) for cell in cells]
        if is_encoded := _most_are_found(decoded):
            self.base64.append(name)
        documents = decoded if is_encoded else [_parsed(cell) for cell in cells]
        if not _most_are_found([one if isinstance(one, dict | list) else None for one in documents]):
            return
        lengths: dict[str, set[int]] = {}
        self.containers.append(name)
        self.paths += dict.fromkeys(path for one in documents if one for path in _leaves(name, one, lengths, 0))
        self.ragged |= {path for path, seen in lengths.items() if len(seen) > 1}


def _most_are_found(documents: list[object]) -> bool:
    return 2 * documents.count(None) < len(documents)


def _from_base64(cell: str) -> str:
    with suppress(ValueError):
        return base64.b64decode(cell, validate=True).decode()
    return ""


def _parsed(text: str) -> object:
    """None for text that is neither JSON nor numbers."""
    if _LINE_OF_NUMBERS.fullmatch(text):
        return text.split(",") if "," in text else text
    with suppress(ValueError, RecursionError):
        return json.loads(text) if text.lstrip().startswith(("{", "[")) else None
    return None


def _leaves(path: str, value: object, lengths: dict[str, set[int]], depth: int) -> Iterator[str]:
    value = _parsed(value) or value if isinstance(value, str) else value
    if not isinstance(value, dict | list):
        yield from [path] * (value is not None)
    elif depth < _DEEPEST and isinstance(value, dict):
        for key, part in value.items():
            step = f".{key}" if re.fullmatch(r"[^.\[]+", key) else f'["{key}"]'
            yield from _leaves(path + step, part, lengths, depth + 1)
    elif depth < _DEEPEST and isinstance(value, list):
        lengths.setdefault(path, set()).add(len(value))
        for index, part in enumerate(value[: _OBJECTS if value and isinstance(value[0], dict | list) else _VALUES]):
            yield from _leaves(f"{path}[{index}]", part, lengths, depth + 1)
