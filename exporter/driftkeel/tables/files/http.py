"""What an HTTP address serves, kept as a scratch file that is replaced only when the content changes."""

import filecmp
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import requests
import urllib3

from driftkeel import limits
from driftkeel.config.rows import RowSource
from driftkeel.errors import DataError
from driftkeel.file_stamp import FileStamp, Stamps
from driftkeel.http_client import authorize, describe_failure, host_of, open_session
from driftkeel.tables.files.text.text_file import GZIP_MAGIC

BLOCK = 2**16
MOST_BYTES = 4 * 2**30

_VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
# `timeout` bounds each wait for data. A whole download may take this many times as long.
_TIMEOUTS_PER_DOWNLOAD = 10


class HttpDownload:
    def __init__(self, address: str, source: RowSource, scratch: Path) -> None:
        self.place = host_of(address)
        self._address, self._source, self._file = address, source, scratch / "download"
        self._session = open_session()
        self._conditions: dict[str, str] = {}

    def files(self) -> Stamps:
        authorize(self._session, self._source)
        conditions = self._conditions if self._file.exists() else {}
        try:
            with self._session.get(
                self._address, headers=conditions, timeout=self._source.timeout, stream=True
            ) as answer:
                if answer.status_code != 304 or not conditions:
                    self._save(answer)
        except (requests.RequestException, urllib3.exceptions.HTTPError, ValueError) as error:
            raise error if isinstance(error, DataError) else DataError(describe_failure(error)) from None
        return {self._file: FileStamp.of(self._file)}

    def close(self) -> None:
        self._session.close()

    def _save(self, answer: requests.Response) -> None:
        if answer.status_code != 200:
            mends = {
                3: "; it redirects to another host, so give that address",
                4: "; check the url and its credentials",
            }
            raise DataError(f"it answered {answer.status_code}{mends.get(answer.status_code // 100, '')}")
        save(_unpacked(answer), self._file, self._source.timeout)
        headers = answer.headers
        # A time in whole seconds cannot show a second change within the same second.
        trusted = [name for name in _VALIDATORS if name in headers and headers[name] != headers.get("Date")]
        self._conditions = {_VALIDATORS[name]: headers[name] for name in trusted}


def _unpacked(answer: requests.Response) -> Iterator[bytes]:
    """The body without its Content-Encoding, within the limit that a gzip file has."""
    size, is_gzip = 0, False
    # Not `iter_content`, which does not count the bytes of a chunked answer.
    while block := answer.raw.read(BLOCK, decode_content=True):
        is_gzip, size = is_gzip if size else block.startswith(GZIP_MAGIC), size + len(block)
        # A gzip file is unpacked once more, and an honest one does not shrink again.
        allowance, factor = (BLOCK, 2) if is_gzip else (limits.UNPACKED_BYTES, limits.UNPACKED_FACTOR)
        if size > allowance + factor * answer.raw.tell():
            raise DataError(f"it unpacks to more than the limit of {limits.UNPACKED_FACTOR} times its size")
        yield block


def save(blocks: Iterable[bytes], file: Path, timeout: float) -> None:
    """Write the file once all of it has arrived, and leave it untouched if it is the same."""
    partial, deadline = file.with_name(f"{file.name}.part"), time.monotonic() + _TIMEOUTS_PER_DOWNLOAD * timeout
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        with partial.open("wb") as target:
            for block in blocks:
                if not target.tell() and block.lstrip()[:9].lower().startswith((b"<!doctype", b"<html", b"<?xml")):
                    raise DataError("it answered with a web page, not rows; check the url and its credentials")
                if target.tell() + target.write(block) > MOST_BYTES:
                    raise DataError(f"the answer is larger than the limit of {MOST_BYTES // 2**30} GiB")
                if time.monotonic() > deadline:
                    raise DataError("the download is too slow; raise timeout")
        if not (file.exists() and filecmp.cmp(partial, file, shallow=False)):
            partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
