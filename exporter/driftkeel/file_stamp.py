"""How to tell that a file has changed, without reading it."""

import os
from pathlib import Path
from typing import NamedTuple


class FileStamp(NamedTuple):
    """It differs once a file has changed."""

    size: int
    inode: int
    modified: float
    changed: int

    @classmethod
    def of(cls, path: Path) -> "FileStamp":
        return cls.from_status(path.stat())

    @classmethod
    def from_status(cls, status: os.stat_result) -> "FileStamp":
        return cls(status.st_size, status.st_ino, status.st_mtime, status.st_ctime_ns)


Stamps = dict[Path, FileStamp]
