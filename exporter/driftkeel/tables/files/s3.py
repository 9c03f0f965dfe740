"""The objects that an `s3://` address names, kept as scratch files. Only new and changed ones are downloaded."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from driftkeel.config.rows import S3, RowSource
from driftkeel.errors import DataError
from driftkeel.file_stamp import FileStamp, Stamps
from driftkeel.tables.files.http import BLOCK, save
from driftkeel.tables.files.listing import by_name, is_hidden
from driftkeel.tables.files.table_formats import (
    DELTA_LOG,
    HUDI_FOLDER,
    ICEBERG_METADATA,
    live_files,
    refuse_other_formats,
)

_MOST_OBJECTS = 100_000
_DELTA, _HUDI = f"{DELTA_LOG}/*", f"{HUDI_FOLDER}/hoodie.properties"
_MARKERS = (_DELTA, _HUDI, ICEBERG_METADATA)


class S3Download:
    def __init__(self, address: str, source: RowSource, scratch: Path) -> None:
        self._bucket, _, self._pattern = address.partition("://")[2].partition("/")
        self._bucket = self._bucket.rpartition("@")[2]
        self.place = f"s3://{self._bucket}/{self._pattern}"
        self._source, self._scratch = source, scratch
        self._client: Any = None
        self._objects_listed: dict[Path, tuple[str, FileStamp]] = {}
        self._held: Stamps = {}
        self._held_logs: Stamps = {}

    def files(self) -> Stamps:
        """Where each object would be kept. None is there before `download`."""
        with self._connected():
            stamps = self._listing()
        self._objects_listed = {self._path(key): (key, stamps[key]) for key in sorted(stamps, key=by_name)}
        return {file: stamp for file, (_, stamp) in self._objects_listed.items()}

    def download(self, files: Stamps) -> Stamps:
        """Keep these, and no others. Gives the stamps of the copies."""
        with self._connected():
            self._download(self._held, {file: self._objects_listed[file] for file in files})
        return {file: FileStamp.of(file) for file in files}

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            from botocore.exceptions import BotoCoreError, ClientError
        except ImportError:
            raise DataError("reading from S3 needs an extra; pip install 'driftkeel[s3]'") from None
        try:
            self._client = self._client or self._connect()
            yield
        except ClientError as error:
            code = error.response["Error"].get("Code")
            raise DataError(f"S3 answered {code}; check the url and the credentials") from None
        except BotoCoreError as error:
            cause = type(error).__name__
            raise DataError(f"S3 cannot be read ({cause}); check s3.endpoint and the credentials") from None

    def close(self) -> None:
        if self._client:
            self._client.close()

    def _connect(self) -> Any:
        import boto3
        from botocore.config import Config

        settings, timeout, tls = self._source.s3 or S3(), self._source.timeout, self._source.tls
        return boto3.session.Session().client(
            "s3",
            endpoint_url=settings.endpoint and settings.endpoint.get_secret_value(),
            region_name=settings.region,
            verify=str(tls.ca_file) if tls and tls.ca_file else None,
            config=Config(connect_timeout=timeout, read_timeout=timeout, retries={"total_max_attempts": 2}),
        )

    def _listing(self) -> dict[str, FileStamp]:
        """The stamp of each object that has the key, is in that folder, or matches it as a glob."""
        prefix = re.split(r"[*?\[]", self._pattern)[0]
        if prefix == self._pattern and prefix and not prefix.endswith("/"):
            # Reading one object needs no right to list the bucket.
            return {prefix: _stamp(self._client.head_object(Bucket=self._bucket, Key=prefix))}
        pattern = (self._pattern + "*" * (not self._pattern or self._pattern.endswith("/"))).replace("**/", "*")
        stamps = self._objects(prefix, pattern)
        # The address may lie inside a table, whose log is then beside it.
        table = re.sub(r"(?:(?<=/)|^)(?:data/)?(?:[^/]*=[^/]*/)*[^/]*$", "", prefix, count=1)
        tables = {table, table + "data/"} if prefix.startswith(table + "data/") else {table}
        for marker in (folder + marker for folder in tables - {prefix} for marker in _MARKERS):
            stamps |= self._objects(re.split(r"[*\[]", marker)[0], "", if_allowed=True)
        refuse_other_formats(_marked(stamps, _HUDI) != {}, _marked(stamps, ICEBERG_METADATA) != {})
        keys = [key for key in stamps if _matches(key, pattern) and not is_hidden(key, pattern)]
        keys = self._without_removed(
            [key for key in keys if not key.endswith(("/", "_$folder$"))], _marked(stamps, _DELTA)
        )
        if not keys:
            raise DataError("no object matches")
        return {key: stamps[key] for key in keys}

    def _without_removed(self, keys: list[str], logs: dict[str, FileStamp]) -> list[str]:
        """Delta tables are read by a copy of their logs, so that one client and its settings do all the fetching."""
        entries = {self._log_path(key): (key, logs[key]) for key in logs if re.search(f"{DELTA_LOG}/[^/.][^/]*$", key)}
        self._download(self._held_logs, entries)
        for table, copy in {
            key.rpartition(DELTA_LOG)[0]: path.parents[1] for path, (key, _) in entries.items()
        }.items():
            live = {table + name for name in live_files(copy)}
            keys = [key for key in keys if key in live or not key.startswith(table)]
        return keys

    def _objects(self, prefix: str, pattern: str, if_allowed: bool = False) -> dict[str, FileStamp]:
        """Those that match, and those that mark a table."""
        stamps: dict[str, FileStamp] = {}
        try:
            for page in self._client.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=prefix):
                found = {entry["Key"]: _stamp(entry) for entry in page.get("Contents", ())}
                stamps |= {key: own for key, own in found.items() if _matches(key, pattern)} | _marked(found, *_MARKERS)
                if len(stamps) > _MOST_OBJECTS:
                    raise DataError(f"more than the limit of {_MOST_OBJECTS:,} objects match; narrow the url")
        except self._client.exceptions.ClientError as error:
            if not if_allowed or error.response["Error"].get("Code") != "AccessDenied":
                raise
        return stamps

    def _download(self, held: Stamps, files: dict[Path, tuple[str, FileStamp]]) -> None:
        for file in held.keys() - files.keys():
            file.unlink(missing_ok=True)
            del held[file]
        for file, (key, stamp) in files.items():
            if held.get(file) != stamp or not file.exists():
                answer = self._client.get_object(Bucket=self._bucket, Key=key)
                save(answer["Body"].iter_chunks(BLOCK), file, self._source.timeout)
                # An object that is damaged is as old as this says.
                os.utime(file, (stamp.modified,) * 2)
                held[file] = stamp

    def _log_path(self, key: str) -> Path:
        folder, _, name = key.rpartition("/")
        return Path(self._scratch, _tag(folder), DELTA_LOG, _safe(name))

    def _path(self, key: str) -> Path:
        """A key is no safe path. Only its `column=value` folders are kept, and its name for messages."""
        *folders, name = key.split("/")
        partitions = [folder for folder in folders if re.fullmatch(r"[\w-]{1,50}=[\w.%+:, -]{1,100}", folder)]
        return Path(self._scratch, *partitions, f"{_safe(name)}-{_tag(key)}")


def _stamp(entry: dict[str, Any]) -> FileStamp:
    """An object is only ever replaced whole, so its tag stands for a file's inode."""
    size = entry["Size"] if "Size" in entry else entry["ContentLength"]
    return FileStamp(size, int(_tag(entry["ETag"]), 16), entry["LastModified"].timestamp(), 0)


def _matches(key: str, pattern: str) -> bool:
    """Whether the pattern names the object, or a folder that it is in."""
    return fnmatchcase(key, pattern) or fnmatchcase(key, f"{pattern}/*")


def _marked(stamps: dict[str, FileStamp], *markers: str) -> dict[str, FileStamp]:
    return {key: own for key, own in stamps.items() if any(fnmatchcase(f"/{key}", f"*/{marker}") for marker in markers)}


def _safe(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]", "_", name)[:100]


def _tag(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:16]
