"""A text file that may grow: its new lines, decoded, and whether its old ones are still the same."""

import codecs
import gzip
import io
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TextIO

from driftkeel.errors import DataError
from driftkeel.file_stamp import FileStamp
from driftkeel.tables.fields import Field
from driftkeel.tables.files.text.json_columns import as_json_lines
from driftkeel.tables.files.text.layout import Csv, Json, Layout, find_layout

GZIP_MAGIC = b"\x1f\x8b"

_BLOCK = 2**20
_BLOCKS_PER_CYCLE = 8
_LONGEST_LINE = 2_000_000
_LONGEST_ARRAY = 50_000_000
# Logs shrink about tenfold. What shrinks far more would only fill the scratch folder.
_MOST_SHRINKING = 200
_HARMLESS_BYTES = 64 * _BLOCK


class TextFile:
    def __init__(self, path: Path, stamp: FileStamp, encoding: str) -> None:
        self.path, self.stamp = path, stamp
        self.layout: Layout | None = None
        # What follows the last line break. It may still be growing.
        self.last_line = ""
        self.cut_short = False
        self.has_footer = False
        self.lines = 0
        # Rows that a stray quote has made part of a cell.
        self.swallowed = 0
        self._encoding = encoding
        self._decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
        self._resumable = True
        self._offset = 0
        self._checksums: list[int] = []
        self._unchecked = 0
        self._next_check = 0

    def only_grew(self, stamp: FileStamp) -> bool:
        """Whether all that was read still stands. A large file that grows is compared a part at each call."""
        if stamp != self.stamp and (stamp.size < self._offset or not self._resumable):
            return False
        blocks = len(self._checksums)
        if stamp != self.stamp:
            self._unchecked = blocks
        if not self._unchecked:
            return True
        appended = stamp == self.stamp or (stamp.inode == self.stamp.inode and stamp.size > self.stamp.size)
        turn = min(self._unchecked, _BLOCKS_PER_CYCLE) if appended else blocks
        due = {blocks - 1, *((self._next_check + step) % blocks for step in range(turn))}
        self._unchecked, self._next_check = self._unchecked - turn, (self._next_check + turn) % blocks
        with self.path.open("rb") as file:
            return all(zlib.crc32(self._block(file, index)) == self._checksums[index] for index in due)

    def copy_new_lines(self, stamp: FileStamp, fields: Collection[Field], target: TextIO) -> None:
        """Write the whole lines that are below the header and were not copied before."""
        self.stamp, quoted, held = stamp, False, ""
        for text in self._decoded() if self._offset else as_json_lines(self._decoded(), _LONGEST_ARRAY):
            lines, newline, self.last_line = (self.last_line + text).rpartition("\n")
            if rows := self._below_header(lines + newline, fields):
                if isinstance(self.layout, Csv) and (quoted or '"' in rows):
                    swallowed, quoted = self.layout.swallowed(rows, quoted)
                    self.swallowed += swallowed
                self.lines += rows.count("\n")
                # The last row is held back until it is clear that it is no footer.
                start = rows.rfind("\n", 0, len(rows.rstrip("\n\t ,;|"))) + 1
                target.write(held + rows[:start])
                held = rows[start:]
            longest = _LONGEST_ARRAY if self.last_line.startswith(("[", "\ufeff[")) else _LONGEST_LINE
            if len(self.last_line) > longest:
                raise DataError(f"a line is longer than the limit of {longest:,} characters")
        if self.layout is None or (isinstance(self.layout, Json) and self.layout.array):
            self._resumable = False
            held, self.last_line = held + self._below_header(self.last_line + "\n", fields), ""
        self._finish(held, fields, target)
        # An open quote continues in lines that are yet to come.
        self._resumable &= not quoted and not self.has_footer

    def _finish(self, held: str, fields: Collection[Field], target: TextIO) -> None:
        if self.layout is None:
            return
        if self.layout.is_footer(self.last_line):
            self.has_footer, self.last_line = True, ""
        elif not self.last_line.strip() and self.layout.is_footer(held.partition("\n")[0]):
            self.has_footer, held = True, ""
        if self.last_line:
            self.layout = self.layout.after(self.last_line, fields)
        target.write(held)

    def _below_header(self, lines: str, fields: Collection[Field]) -> str:
        if self.layout is None and lines:
            lines = lines.removeprefix("\ufeff")
            if 4 * lines[:100].count("\0") > len(lines[:100]):
                raise DataError("not CSV, JSON Lines or Parquet; if it is text, set encoding, perhaps to utf-16")
            self.layout = find_layout(lines, [field.name for field in fields])
            lines = lines.split("\n", self.layout.skip)[-1] if self.layout else ""
        if self.layout and lines:
            self.layout = self.layout.after(lines, fields)
        return lines

    def _decoded(self) -> Iterator[str]:
        try:
            for block in self._new_blocks():
                yield self._decoder.decode(block)
        except UnicodeError:
            raise DataError(f"not {self._encoding} text; set encoding to the file's, such as cp1252") from None
        except EOFError:
            self.cut_short = True
        except (gzip.BadGzipFile, zlib.error):
            raise DataError("the gzip data is damaged") from None

    def _new_blocks(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            if file.peek(2).startswith(GZIP_MAGIC):
                self._resumable = False
                with gzip.open(file) as unpacked:
                    for block in _gathered(unpacked):
                        if unpacked.tell() > _HARMLESS_BYTES + _MOST_SHRINKING * file.tell():
                            raise DataError(f"it unpacks to more than the limit of {_MOST_SHRINKING} times its size")
                        yield block
                return
            file.seek(self._offset)
            while block := file.read(min(_BLOCK - self._offset % _BLOCK, max(self.stamp.size - self._offset, 0))):
                earlier = self._checksums.pop() if self._offset % _BLOCK else 0
                self._checksums.append(zlib.crc32(block, earlier))
                self._offset += len(block)
                yield block

    def _block(self, file: io.BufferedReader, index: int) -> bytes:
        return file.read(min(_BLOCK, self._offset - file.seek(index * _BLOCK)))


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
