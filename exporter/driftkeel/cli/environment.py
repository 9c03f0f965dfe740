"""Which environment variables a config reads."""

import os


class WatchedEnvironment(dict[str, str]):
    """A copy of the environment that notes the variables that are read from it."""

    def __init__(self) -> None:
        super().__init__(os.environ)
        self.read: dict[str, str] = {}

    def __getitem__(self, name: str) -> str:
        self.read[name] = super().__getitem__(name)
        return self.read[name]
