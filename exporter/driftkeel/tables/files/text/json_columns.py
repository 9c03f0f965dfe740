"""JSON that is not in lines: objects with nothing between them, and pandas' one object of columns."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

_OPENING = re.compile(r'\ufeff?\s*\{\s*"[^"]*"\s*:\s*\{\s*"')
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
        with suppress(ValueError, RecursionError):
            text = _rows(json.loads(text.removeprefix("\ufeff"))) or text
    yield text
    yield from blocks


def _rows(columns: dict[str, object]) -> str | None:
    index = next(iter(columns.values()))
    cells = {name: column for name, column in columns.items() if isinstance(column, dict)}
    if not isinstance(index, dict) or [column.keys() for column in cells.values()] != [index.keys()] * len(columns):
        return None
    if len(index) == 1 and not next(iter(index)).isdigit():
        return None
    return "".join(json.dumps({"index": key} | {name: own[key] for name, own in cells.items()}) + "\n" for key in index)
