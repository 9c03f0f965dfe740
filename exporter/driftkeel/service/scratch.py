"""One folder for the process's temporary files, which can hold copies of users' rows."""

import contextlib
import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def scratch_folder(owner: object) -> Iterator[None]:
    """Enter it once no other live process can be this `owner`: it removes what a killed predecessor left behind."""
    prefix = f"driftkeel-{hashlib.sha256(repr(owner).encode()).hexdigest()[:12]}-"
    with contextlib.ExitStack() as stack:
        # Without a temporary folder, only the sources that need one fail.
        with contextlib.suppress(OSError):
            for left in Path(tempfile.gettempdir()).glob(f"{prefix}*"):
                shutil.rmtree(left, ignore_errors=True)
            folder = tempfile.TemporaryDirectory(prefix=prefix, ignore_cleanup_errors=True)
            tempfile.tempdir = stack.enter_context(folder)
        yield
