"""A text file that may grow: its new lines, decoded, and whether its old ones are still the same."""

import codecs
import gzip
import io
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from driftkeel.errors import DataError
from driftkeel.file_stamp import FileStamp
from driftkeel.limits import UNPACKED_BYTES, UNPACKED_FACTOR
from driftkeel.tables.fields import Field
from driftkeel.tables.files.listing import partition_values
from driftkeel.tables.files.text.damaged_lines import (
    LONGEST_LINE,
    MARKING,
    TOO_LONG,
    UNDECODABLE,
    is_damaged,
    without_damage,
    without_stray_quotes,
)
from driftkeel.tables.files.text.json_columns import as_json_lines, one_object_per_line
from driftkeel.tables.files.text.layout import NO_ROW, Csv, Json, Layout, find_layout

GZIP_MAGIC = b"\x1f\x8b"

_BLOCK = 2**20
_END = 256
_LONGEST_ARRAY = 50_000_000
_FEW_TORN_LINES = 2
_OVER_THE_LIMIT = "a line is longer than the limit of {:,} characters"


class TextFile:
    def __init__(self, path: Path, stamp: FileStamp, encoding: str) -> None:
        self.path, self.stamp = path, stamp
        self.folders = partition_values(path)
        # One for each header, since one export may have been appended to another.
        self.layouts: list[Layout] = []
        # Counted only where there are several.
        self.lines_in_last_layout: int | None = None
        # What follows the last whole row. It may still be growing.
        self.last_line = ""
        self.cut_short = False
        self.has_footer = False
        # Why nothing in it can be read.
        self.fault: str | None = None
        # The blocks that have not been compared since it grew, and when some last were.
        self.unchecked = self.compared_at = 0
        self._damage: Counter[str] = Counter()
        self._encoding = encoding
        self._decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(MARKING), translate=True)
        self._resumable = True
        self._offset = 0
        self._checksums: list[int] = []
        self._end = b""
        self._next_check = 0

    @property
    def layout(self) -> Layout | None:
        return self.layouts[-1] if self.layouts else None

    @property
    def last_row(self) -> str | None:
        """The last line, if it looks whole although it has no line break."""
        if self.layout and is_damaged(self.last_line):
            return NO_ROW
        return (
            self.last_line if self.layout and self.last_line.strip() and self.layout.is_whole(self.last_line) else None
        )

    def mend(self, malformed: int) -> str:
        """For the commonest fault among so many lines of it that are no rows."""
        damage = self._damage + Counter(mark for mark in (UNDECODABLE, TOO_LONG) if mark in self.last_line)
        if 2 * damage[UNDECODABLE] > malformed:
            if damage[UNDECODABLE] <= _FEW_TORN_LINES:
                return "a line is torn inside a character, or is in another encoding"
            return str(self._not_text())
        if 2 * damage[TOO_LONG] > malformed:
            return _OVER_THE_LIMIT.format(LONGEST_LINE)
        if isinstance(self.layout, Json):
            return "look for lines that were cut short, and for other output in the same file"
        return "check their separators and quotes"

    def only_grew(self, stamp: FileStamp) -> bool:
        """Whether what was read seems to stand. Of a file that was appended to, `compare` checks all but the end."""
        if stamp == self.stamp:
            return True
        if stamp.size < self._offset or not self._resumable:
            return False
        self.unchecked = len(self._checksums)
        if stamp.inode != self.stamp.inode or stamp.size <= self.stamp.size:
            return self.compare(self._offset)[0]
        with self.path.open("rb", buffering=0) as file:
            file.seek(self._offset - len(self._end))
            return file.read(len(self._end)) == self._end

    def compare(self, budget: int) -> tuple[bool, int]:
        """Whether the next unchecked blocks, of about so many bytes, are as they were; and their bytes."""
        size = 0
        with self.path.open("rb") as file:
            while self.unchecked and size < budget:
                index = self._next_check % len(self._checksums)
                block = file.read(min(_BLOCK, self._offset - file.seek(index * _BLOCK)))
                if zlib.crc32(block) != self._checksums[index]:
                    return False, size + len(block)
                self.unchecked, self._next_check, size = self.unchecked - 1, index + 1, size + len(block)
        return True, size

    def new_rows(self, stamp: FileStamp, fields: Collection[Field]) -> Iterator[tuple[int, str]]:
        """The whole rows that were not given before, with the index of their layout."""
        self.stamp, index, held = stamp, 0, ""
        try:
            for following, rows in self._whole_rows(fields):
                yield index, held
                # The last row is held back until it is clear that it is no footer.
                start = rows.rfind("\n", 0, len(rows.rstrip("\n\t ,;|"))) + 1
                index, held = following, rows[start:]
                yield index, rows[:start]
        except DataError as error:
            self.fault, self.last_line, self._resumable = str(error), "", False
            return
        if self.layout is None:
            return
        if self.layout.is_footer(self.last_line):
            self.has_footer, self.last_line = True, ""
        elif not self.last_line.strip() and self.layout.is_footer(held.partition("\n")[0]):
            self.has_footer, held = True, ""
        if self.last_line:
            self.layouts[-1] = self.layout.after(self.last_line, fields)
        self._resumable &= not self.has_footer
        yield index, held

    def _whole_rows(self, fields: Collection[Field]) -> Iterator[tuple[int, str]]:
        for text in self._decoded() if self._offset else as_json_lines(self._decoded(), _LONGEST_ARRAY):
            pending = self.last_line + text
            has_objects = isinstance(self.layout, Json) if self.layout else pending.lstrip("\ufeff \n").startswith("{")
            pending = one_object_per_line(pending) if has_objects and not self._is_array else pending
            lines, newline, self.last_line = pending.rpartition("\n")
            is_array = self._is_array or (self.layout is None and self.last_line.startswith(("[", "\ufeff[")))
            if len(self.last_line) > (longest := _LONGEST_ARRAY if is_array else LONGEST_LINE):
                if is_array or not (self.layout or lines):
                    raise DataError(_OVER_THE_LIMIT.format(longest))
                self.last_line = TOO_LONG
            yield from self._by_layout(lines + newline, fields)
        if self.layout is None or self._is_array:
            self._resumable, lines, self.last_line = False, self.last_line + "\n", ""
            yield from self._by_layout(lines, fields)

    @property
    def _is_array(self) -> bool:
        return isinstance(self.layout, Json) and self.layout.array

    def _by_layout(self, lines: str, fields: Collection[Field]) -> Iterator[tuple[int, str]]:
        lines = lines if self.layout else self._below_header(lines, fields)
        if not self._is_array:
            lines = without_damage(lines, self._damage)
        elif is_damaged(lines):
            raise self._not_text()
        if isinstance(self.layout, Csv) and '"' in lines:
            lines, unclosed = without_stray_quotes(lines, self.layout)
            self.last_line = unclosed + self.last_line
        while lines and (layout := self.layout):
            end = layout.other_header(lines, fields)
            self.layouts[-1] = layout.after(lines[:end], fields)
            if len(self.layouts) > 1:
                self.lines_in_last_layout = lines.count("\n") + (self.lines_in_last_layout or 0) if end is None else 0
            yield len(self.layouts) - 1, lines[:end]
            lines = "" if end is None else self._below_header(lines[end:], fields)

    def _below_header(self, lines: str, fields: Collection[Field]) -> str:
        lines = lines.removeprefix("\ufeff")
        if 4 * lines[:100].count("\0") > len(lines[:100]) and not is_damaged(lines[:2]):
            raise DataError("not CSV, JSON Lines or Parquet; if it is text, set encoding, perhaps to utf-16")
        layout = find_layout(lines, fields)
        if layout is None:
            return ""
        *above, rows = lines.split("\n", layout.skip)
        if any(map(is_damaged, above)) or is_damaged(lines[:1]):
            raise self._not_text()
        self.layouts.append(layout)
        return rows

    def _not_text(self) -> DataError:
        return DataError(f"not {self._encoding} text; set encoding to the file's, such as cp1252")

    def _decoded(self) -> Iterator[str]:
        try:
            for block in self._new_blocks():
                yield self._decoder.decode(block)
        except UnicodeError:
            raise self._not_text() from None
        except EOFError:
            self.cut_short = True
        except (gzip.BadGzipFile, zlib.error):
            raise DataError("the gzip data is damaged") from None

    def _new_blocks(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            if not self._offset and file.peek(2).startswith(GZIP_MAGIC):
                self._resumable = False
                with gzip.open(file) as unpacked:
                    for block in _gathered(unpacked):
                        if unpacked.tell() > UNPACKED_BYTES + UNPACKED_FACTOR * file.tell():
                            raise DataError(f"it unpacks to more than the limit of {UNPACKED_FACTOR} times its size")
                        yield block
                return
            file.seek(self._offset)
            while block := file.read(min(_BLOCK - self._offset % _BLOCK, max(self.stamp.size - self._offset, 0))):
                earlier = self._checksums.pop() if self._offset % _BLOCK else 0
                self._checksums.append(zlib.crc32(block, earlier))
                self._offset, self._end = self._offset + len(block), (self._end + block[-_END:])[-_END:]
                yield block


def _gathered(unpacked: gzip.GzipFile) -> Iterator[bytes]:
    """Large blocks, including the last one before the data breaks off, which `read` would lose."""
    block = bytearray()
    try:
        while part := unpacked.read1(_BLOCK):
            block += part
            if len(block) >= _BLOCK:
                yield bytes(block)
                block.clear()
    except EOFError:
        yield bytes(block)
        raise
    yield bytes(block)
