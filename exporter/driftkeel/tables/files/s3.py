"""The objects that an `s3://` address names, kept as scratch files. Only new and changed ones are downloaded."""

import hashlib
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from driftkeel.config.rows import S3, RowSource
from driftkeel.errors import DataError
from driftkeel.tables.files.http import BLOCK, save
from driftkeel.tables.files.listing import by_name

_MOST_OBJECTS = 100_000


class S3Download:
    def __init__(self, address: str, source: RowSource, scratch: Path) -> None:
        self._bucket, _, self._pattern = address.partition("://")[2].partition("/")
        self._bucket = self._bucket.rpartition("@")[2]
        self.place = f"s3://{self._bucket}/{self._pattern}"
        self._source, self._scratch = source, scratch
        self._client: Any = None
        self._tags: dict[Path, str] = {}

    def files(self) -> list[Path]:
        try:
            from botocore.exceptions import BotoCoreError, ClientError
        except ImportError:
            raise DataError("reading from S3 needs an extra; pip install 'driftkeel[s3]'") from None
        try:
            self._client = self._client or self._connect()
            return self._fetch(self._listing())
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

    def _listing(self) -> dict[str, str]:
        """The tag of each object that has the key, is in that folder, or matches it as a glob."""
        prefix = re.split(r"[*?\[]", self._pattern)[0]
        if prefix == self._pattern and prefix and not prefix.endswith("/"):
            # Reading one object needs no right to list the bucket.
            return {prefix: self._client.head_object(Bucket=self._bucket, Key=prefix)["ETag"]}
        pattern, tags = self._pattern + "*" * (prefix == self._pattern), {}
        for page in self._client.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=prefix):
            for entry in page.get("Contents", ()):
                name = entry["Key"].rpartition("/")[2]
                if name and not name.startswith(("_", ".")) and fnmatchcase(entry["Key"], pattern.replace("**/", "*")):
                    tags[entry["Key"]] = entry["ETag"]
            if len(tags) > _MOST_OBJECTS:
                raise DataError(f"more than the limit of {_MOST_OBJECTS:,} objects match; narrow the url")
        if not tags:
            raise DataError("no object matches")
        return tags

    def _fetch(self, tags: dict[str, str]) -> list[Path]:
        files = {self._path(key): key for key in sorted(tags, key=by_name)}
        for file in self._tags.keys() - files.keys():
            file.unlink(missing_ok=True)
            del self._tags[file]
        for file, key in files.items():
            if self._tags.get(file) != tags[key] or not file.exists():
                answer = self._client.get_object(Bucket=self._bucket, Key=key)
                save(answer["Body"].iter_chunks(BLOCK), file, self._source.timeout)
                self._tags[file] = answer["ETag"]
        return list(files)

    def _path(self, key: str) -> Path:
        """A key is no safe path. Only its `column=value` folders are kept, and its name for messages."""
        *folders, name = key.split("/")
        partitions = [folder for folder in folders if re.fullmatch(r"\w{1,50}=[\w.%-]{1,100}", folder)]
        tag = hashlib.sha256(key.encode()).hexdigest()[:16]
        return Path(self._scratch, *partitions, f"{re.sub(r'[^A-Za-z0-9_.-]', '_', name)[:100]}-{tag}")
