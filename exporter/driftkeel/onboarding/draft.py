"""A config in the making, and its text."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import yaml

from driftkeel.baselines.baseline import Baseline

DATABASE_VARIABLE = "DATABASE_URL"
_HEADER = "# Written by `driftkeel init`. Paths start at this file. `driftkeel schema` lists every key."
_RETRAIN = '# retrain: {url: "https://ci.example.com/retrain"}  # gets one request when the model has drifted'


class Variable(NamedTuple):
    """A value that the config takes from the environment."""

    name: str


class Entry(NamedTuple):
    key: str
    value: object
    comment: str = ""


LEARNED = Entry("baseline", {"learn": "7d"}, "Each version's first week. The output at training time is better.")
LEARNING = "A model's first seven days are its baseline. Until they have passed, it is warming up."


@dataclass
class Draft:
    models: dict[str, list[Entry]]
    top: list[Entry] = field(default_factory=list)
    defaults: list[Entry] = field(default_factory=list)
    # Baselines to save beside the config, by file name.
    baselines: dict[str, Baseline] = field(default_factory=dict)
    # What was found and assumed, for the terminal.
    messages: list[str] = field(default_factory=list)
    # When the data ends, if that is too long ago for a check of the present to see it.
    ended: float | None = None

    def text(self) -> str:
        lines = [_HEADER, *_lines(self.top, "")]
        if self.defaults:
            lines += ["defaults:", *_lines(self.defaults, "  "), f"  {_RETRAIN}"]
        lines += ["models:"] if self.models else []
        for name, entries in self.models.items():
            lines += [f"  {_inline(name)}:", *_lines(entries, "    ")]
        return "\n".join([*lines, *([] if self.defaults else [f"    {_RETRAIN}"]), ""])


def beside(folder: Path, path: str) -> str:
    """A path from the command line, as a config in `folder` has to spell it."""
    relative = os.path.relpath(path, folder)
    return path if Path(path).is_absolute() and relative.startswith("..") else relative


def _lines(entries: Sequence[Entry], indent: str) -> Iterator[str]:
    for key, value, comment in entries:
        if comment:
            yield f"{indent}# {' '.join(comment.split())}"
        yield f"{indent}{key}: {_inline(value)}"


def _inline(value: object) -> str:
    match value:
        case Variable():
            return f'"${{{value.name}}}"'
        case dict():
            return "{" + ", ".join(f"{_scalar(key)}: {_inline(own)}" for key, own in value.items()) + "}"
        case list():
            return "[" + ", ".join(map(_inline, value)) + "]"
    return _scalar(value).replace("${", "$${")


def _scalar(value: object) -> str:
    style = '"' if isinstance(value, str) and not value.isprintable() else None
    in_list = yaml.safe_dump([value], default_flow_style=True, default_style=style, allow_unicode=True, width=math.inf)
    return in_list[1:-2]
