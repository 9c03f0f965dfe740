"""How to tell that a file has changed, without reading it."""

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
        status = path.stat()
        return cls(status.st_size, status.st_ino, status.st_mtime, status.st_ctime_ns)


Stamps = dict[Path, FileStamp]
