"""JSON that is not in lines: objects with nothing between them, and pandas' one object for a whole table."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

_OPENING = re.compile(r'\ufeff?\s*\{\s*(?:"[^"]*"\s*:\s*\{\s*"|"(?:columns|data)"\s*:\s*\[)')
# Inside a string, that quote would end it, and no key could follow.
_JOINT = re.compile(r'\}[ \t]*(?=\{[ \t]*"[^\s,:}\]"])')
_NEXT_RECORD = re.compile(rf"\}}\s*\n\s*\{{|{_JOINT.pattern}")


def one_object_per_line(text: str) -> str:
    return _JOINT.sub("}\n", text)


def as_json_lines(blocks: Iterator[str], longest: int) -> Iterator[str]:
    """A whole file's text, with such an object as a line for each row. Its index becomes the column `index`."""
    text = next(blocks, "")
    if _OPENING.match(text):
        while len(text) <= longest and not _NEXT_RECORD.search(text) and (block := next(blocks, None)) is not None:
            text += block
        with suppress(ValueError, TypeError, RecursionError):
            text = "".join(json.dumps(row) + "\n" for row in _rows(json.loads(text.removeprefix("\ufeff")))) or text
    yield text
    yield from blocks


def _rows(table: dict[str, Any]) -> list[Any]:
    """Of pandas' `split`, `table` and default orientations, and of an API's `data`. Other objects have none."""
    match table:
        case {"columns": [*names], "data": [[*_], *_] as rows, **rest} if rest.keys() <= {"index"}:
            indexed = zip(rest.get("index", range(len(rows))), rows, strict=True)
            return [{"index": key} | dict(zip(names, row, strict=True)) for key, row in indexed]
        case {"data": [{}, *_] as rows}:
            return list(rows)
    index = next(iter(table.values()))
    if not all(isinstance(column, dict) and column.keys() == index.keys() for column in table.values()):
        return []
    if len(index) == 1 and not next(iter(index)).isdigit():
        return []
    return [{"index": key} | {name: column[key] for name, column in table.items()} for key in index]
