"""A time that no row of a file is later than, found without parsing its rows. Infinity where there is any doubt."""

import math
import os
import re
import zlib
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from io import FileIO
from itertools import chain
from pathlib import Path

from driftkeel.summaries.window import DAY
from driftkeel.tables.fields import find_column
from driftkeel.tables.files.parquet_files import PARQUET_MAGIC
from driftkeel.tables.files.text.text_file import GZIP_MAGIC

_BLOCK = 2**18
# What a time starts with: its ISO date, or the first five digits of seconds to nanoseconds since 1970.
_DAY = rb"\d{4}-\d\d-\d\d|1\d{4}(?=\d{5}(?:\d{3})*\b)"
# In Thrift's compact form, from a column chunk's name to its statistics, which must count no nulls.
_NUMBER = rb"[\x15\x16\x26][\x80-\xff]*+[\0-\x7f]"
_VALUE = rb"(\x08.{8}|[\x0a-\x28]\d{4}-\d\d-\d\d[ -~]*?)"
_EITHER_FORM = rb"(?:\x18%b\x18%b\x16\0|\x36\0(?:%b\x18|\x28)%b\x18%b)" % (_VALUE, _VALUE, _NUMBER, _VALUE, _VALUE)
_STATISTICS = rb"(?:(?:%b)++[\x1c\x2c\x3c]%b)?" % (_NUMBER, _EITHER_FORM)


def last_time(path: Path, column: str, start: float) -> float:
    """A time without an offset is taken for UTC. The search ends at the first row from `start` on."""
    try:
        with FileIO(path) as file:
            if (opening := file.read(4)) == PARQUET_MAGIC:
                return _in_footer(_footer(file), column)
            return _in_lines(_unpacked(file, opening + file.read(_BLOCK)), column, start)
    except (OSError, ValueError, zlib.error):
        # Reading it names the fault.
        return math.inf


def _footer(file: FileIO) -> bytes:
    file.seek(-8, os.SEEK_END)
    length, magic = int.from_bytes(file.read(4), "little"), file.read(4)
    file.seek(-8 - length, os.SEEK_END)
    return file.read(length) if magic == PARQUET_MAGIC else b""


def _in_footer(footer: bytes, column: str) -> float:
    """DuckDB takes several times as long, since it decodes the statistics of every column."""
    ends = [[end[1:] for end in chunk if end] for chunk in _chunk_pattern(column).findall(footer)]
    return max((_greatest(*own) if own else math.inf for own in ends), default=math.inf)


@lru_cache
def _chunk_pattern(column: str) -> re.Pattern[bytes]:
    parts = column.encode().split(b".")
    path = bytes([0x19, 16 * len(parts) + 8]) + b"".join(bytes([len(part)]) + part for part in parts)
    return re.compile(re.escape(path[:3]) + b"(?i:%b)" % re.escape(path[3:]) + _STATISTICS, re.DOTALL)


def _greatest(most: bytes, least: bytes) -> float:
    if len(most) > 8 and len(least) > 8:
        return _end_of(most[:10])
    high, low = (b"%d" % int.from_bytes(end, "little", signed=True) for end in (most, least))
    # Otherwise the unit may differ from row to row.
    return _end_of(high[:5]) if len(high) == len(low) and re.match(_DAY, high) else math.inf


def _unpacked(file: FileIO, block: bytes) -> Iterator[bytes]:
    unpacker = zlib.decompressobj(wbits=31) if block.startswith(GZIP_MAGIC) else None
    while block:
        yield unpacker.decompress(block, _BLOCK) if unpacker else block
        block = (unpacker and unpacker.unconsumed_tail) or file.read(_BLOCK)
    if unpacker:
        if rest := unpacker.flush():
            yield rest
        if unpacker.unused_data or not unpacker.eof:
            raise ValueError("not one whole gzip member")


def _in_lines(blocks: Iterator[bytes], column: str, start: float) -> float:
    text, last = next(blocks, b""), -math.inf
    header, is_json = text[: text.index(b"\n")], text.startswith(b"{")
    pattern = _json_pattern(column) if is_json else _csv_pattern(header, column)
    # Each line is taken with the line break before it.
    text = b"\n" + text if is_json else text[len(header) :]
    for following in chain(blocks, [None]):
        end = len(text.rstrip()) if following is None else text.rfind(b"\n")
        days = pattern.findall(text, 0, end)
        last = max([last, *map(_end_of, set(days))])
        hides_lines = len(text) - end > _BLOCK or (b"\r" in text and re.search(rb"\r[^\n]", text))
        if last >= start or hides_lines or (is_json and len(days) < text.count(b"\n", 0, end)):
            return math.inf
        text = text[end:] + (following or b"")
    return last if last > -math.inf else math.inf


@lru_cache
def _json_pattern(column: str) -> re.Pattern[bytes]:
    """It finds the day after each key of that name, at any depth."""
    return re.compile(b'"%b": ?"?(%b|)' % (re.escape(column.rpartition(".")[2].encode()), _DAY))


@lru_cache
def _csv_pattern(header: bytes, column: str) -> re.Pattern[bytes]:
    """It finds the day of each run of lines that share one, and no day for any other line."""
    separator = max(",;\t|", key=lambda mark: header.count(mark.encode()))
    names = [name.strip('"\r') for name in header.decode("utf-8-sig").split(separator)]
    if any('"' in name for name in names):
        raise ValueError("a name may hold the separator")
    cell = f'(?:(?:"[^"\n]*+")++|[^"\n{separator}]*+)[{separator}]'
    before = f'\n{cell * names.index(find_column(column, names) or column)}"?'.encode()
    return re.compile(rb"%b(%b).*+(?:%b\1.*+)*+|\n" % (before, _DAY, before))


@lru_cache(maxsize=1024)
def _end_of(day: bytes) -> float:
    if day.isdigit():
        return (int(day) + 1) * 1e5
    return datetime.fromisoformat(f"{day.decode()}T00Z").timestamp() + DAY if day else math.inf
