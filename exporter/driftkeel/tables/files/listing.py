"""The files that a path, folder or glob names."""

import glob
import os
import re
from pathlib import Path

from driftkeel.errors import DataError


def matching_files(folder: Path, pattern: str) -> list[Path]:
    """The files in name order. Hidden files and markers such as _SUCCESS are skipped."""
    whole = folder / os.path.expanduser(pattern)  # noqa: PTH111 - Path's own raises where there is no home
    if whole.is_file():
        return [whole]
    root, pattern = (whole, "**") if whole.is_dir() else (folder, os.path.expanduser(pattern))  # noqa: PTH111
    found = [root / name for name in glob.glob(pattern, root_dir=root, recursive=True)]  # noqa: PTH207
    marked = Path(pattern).name.startswith("_")
    files = [path for path in found if (marked or not path.name.startswith("_")) and path.is_file()]
    if not files:
        raise DataError("no such file")
    return sorted(files, key=by_name)


def by_name(path: object) -> str:
    """A key that sorts part-2 before part-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))
