"""Lines that cannot be rows. Each is replaced by a mark, so that it is counted in its place and harms no other."""

import codecs
import re
from collections import Counter

from driftkeel.tables.files.text.layout import NO_ROW, Csv

LONGEST_LINE = 2_000_000
# What stands for bytes that are not text, and for a line that was not kept. No decoder gives either.
UNDECODABLE, TOO_LONG = "\udcff", "\udcfe"
MARKING = "driftkeel-mark"

# Fewer lines than this may be prose that happens to have as many commas as a row.
_ROWS_IN_A_ROW = 3

codecs.register_error(MARKING, lambda error: (UNDECODABLE, getattr(error, "end", 0)))


def is_damaged(text: str) -> bool:
    return UNDECODABLE in text or TOO_LONG in text


def without_damage(text: str, causes: Counter[str]) -> str:
    """Only its first line can be too long, since each other began in the block that was just read."""
    if (end := text.find("\n")) > LONGEST_LINE / 4 and len(text[:end].encode(errors="replace")) > LONGEST_LINE:
        text = TOO_LONG + text[end:]
    if not is_damaged(text):
        return text
    lines = text.split("\n")
    causes.update(mark for line in lines for mark in (UNDECODABLE, TOO_LONG) if mark in line)
    return "\n".join(NO_ROW if is_damaged(line) else line for line in lines)


def without_stray_quotes(text: str, layout: Csv) -> tuple[str, str]:
    """The whole rows, and then the lines of one whose quoted cell is still open."""
    opens = re.compile(f'(?:^|[{layout.separator}]) ?"(?:[^"]|"")*$')
    # As DuckDB reads it: in a cell that begins with a quote, each further one ends or begins quoted text.
    cell = f'(?: ?"[^"]*+"(?:"[^"]*+"|[^"{layout.separator}])*+|(?! ?")[^{layout.separator}]*+)'
    closed = re.compile(f"{cell}(?:[{layout.separator}]{cell})*+")
    lines, end = text.split("\n")[:-1], -1
    for start in [index for index, line in enumerate(lines) if line.count('"') % 2]:
        if start <= end or closed.fullmatch(lines[start]):
            continue
        if (end := _end_of_row(lines, start, layout) if opens.search(lines[start]) else start) == start:
            lines[start] = NO_ROW
        elif end == len(lines):
            return "\n".join([*lines[:start], ""]), "\n".join([*lines[start:], ""])
    return "\n".join([*lines, ""]), ""


def _end_of_row(lines: list[str], start: int, layout: Csv) -> int:
    """The line that closes the quote; the same line if what follows cannot be a cell's text."""
    run = length = 0
    for index in range(start + 1, len(lines)):
        line = lines[index]
        length += len(line) + 1
        if line.strip():
            run = run + 1 if len(layout.names) - line.count(layout.separator) in (0, 1) else 0
        after_quote = line.replace('""', "").partition('"')[2].lstrip(" ")
        if after_quote[:1] not in ("", layout.separator) or length > LONGEST_LINE / 4:
            return start
        if line.count('"') % 2:
            return index
        if run == _ROWS_IN_A_ROW:
            return start
    return len(lines)
