"""A time limit for a driver that has none that we know of."""

import queue
import threading
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import TypeVar

T = TypeVar("T")


def within(seconds: float, parts: Generator[T, None, None]) -> Iterator[T]:
    """The parts, made on a thread of their own. After so long a wait for one, it is left behind with TimeoutError."""
    made: queue.SimpleQueue[tuple[T] | Exception | None] = queue.SimpleQueue()
    go_on: queue.SimpleQueue[bool] = queue.SimpleQueue()

    def make() -> None:
        try:
            with closing(parts):
                for part in parts:
                    made.put((part,))
                    if not go_on.get():
                        return
            made.put(None)
        except Exception as error:  # noqa: BLE001 - raised again by the caller
            made.put(error)

    threading.Thread(target=make, name="query", daemon=True).start()
    try:
        while (found := made.get(timeout=seconds)) is not None:
            if isinstance(found, Exception):
                raise found
            yield found[0]
            go_on.put(True)
    except queue.Empty:
        raise TimeoutError from None
    finally:
        go_on.put(False)
