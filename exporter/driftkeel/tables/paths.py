"""A name such as `data.predictions[0][1]`, as a column and the steps that lead on from it."""

import re
from collections.abc import Collection
from typing import NamedTuple

from driftkeel.tables.fields import find_column

# A key, an index, or None where base64 is decoded.
Step = str | int | None

# What an index picks from, besides JSON: a response in CSV, and an array as NumPy prints it.
CSV_CELL = r'( *"[^"]*"\r?|[^,\n]*)[,\n]'
NUMPY_ARRAY = r"\[[-+.\deE\s]+\]"

_STEP = re.compile(r"""\[(\d{1,9})\]|\[(["'])(.*?)\2\]|\.?([^.\[]+)""")


class ColumnPath(NamedTuple):
    column: str
    steps: tuple[Step, ...] = ()


def find_path(name: str, columns: Collection[str], base64: Collection[str] = ()) -> ColumnPath | None:
    """It starts at the longest part of the name that is a column, since a column's name may have dots too.

    >>> find_path("out.data.p[1]", ["out", "out.data"], base64=["out.data"])
    ColumnPath(column='out.data', steps=(None, 'p', 1))
    """
    steps: list[Step] = []
    end = len(name)
    while end:
        if find_column(name[:end], base64):
            steps.insert(0, None)
        if (column := find_column(name[:end], columns)) is not None:
            return ColumnPath(column, tuple(steps))
        last = next((step for step in _STEP.finditer(name) if step.end() == end), None)
        if last is None:
            break
        steps.insert(0, int(last[1]) if last[1] else last[4] or last[3])
        end = last.start()
    return None
