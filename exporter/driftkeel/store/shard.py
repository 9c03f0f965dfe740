"""Which models a process answers for, and the lock that keeps a second process away from them."""

import fcntl
import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from driftkeel.errors import ConfigError
from driftkeel.store.errors import Taken

_POSITIONS = 2**32


@dataclass(frozen=True)
class Shard:
    """One of `count` equal ranges of the hashes of model names."""

    index: int = 0
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        """
        >>> Shard.parse("1/4")
        Shard(index=1, count=4)
        """
        parts = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
        if not parts or int(parts[1]) >= int(parts[2]):
            raise ConfigError(f'--shard: "{text}" is not a shard; of three shards, the first is 0/3 and the last 2/3')
        return cls(int(parts[1]), int(parts[2]))

    @classmethod
    def of(cls, model: str, count: int = _POSITIONS) -> "Shard":
        """The shard that owns a model. By default the narrowest: that of this model alone."""
        position = int.from_bytes(hashlib.sha256(model.encode(errors="replace")).digest()[:4])
        return cls(position * count // _POSITIONS, count)

    @property
    def labels(self) -> dict[str, str]:
        return {"shard": str(self.index)} if self.count > 1 else {}

    def owns(self, model: str) -> bool:
        return self.count == 1 or Shard.of(model, self.count) == self

    def lock(self, folder: Path) -> int:
        """Lock this range of a file's bytes until the descriptor closes, so only shards that overlap collide."""
        start, end = (-(-index * _POSITIONS // self.count) for index in (self.index, self.index + 1))
        descriptor = os.open(folder / "lock", os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, end - start, start)
        except OSError as error:
            os.close(descriptor)
            if not isinstance(error, BlockingIOError | PermissionError):
                raise
            raise Taken(
                f"{folder}: another driftkeel process is using this state folder; stop it, or set another state_dir"
            ) from None
        return descriptor
