"""One folder for the process's temporary files, which can hold copies of users' rows."""

import contextlib
import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from driftkeel.store.shard import Shard


@contextlib.contextmanager
def scratch_folder(state_dir: Path, shard: Shard) -> Iterator[None]:
    """Enter it once the shard's lock is held: it removes what a killed predecessor left behind."""
    prefix = f"driftkeel-{hashlib.sha256(repr((state_dir.resolve(), shard)).encode()).hexdigest()[:12]}-"
    with contextlib.ExitStack() as stack:
        # Without a temporary folder, only the sources that need one fail.
        with contextlib.suppress(OSError):
            for left in Path(tempfile.gettempdir()).glob(f"{prefix}*"):
                shutil.rmtree(left, ignore_errors=True)
            folder = tempfile.TemporaryDirectory(prefix=prefix, ignore_cleanup_errors=True)
            tempfile.tempdir = stack.enter_context(folder)
        yield
