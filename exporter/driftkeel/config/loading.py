"""From a file to a `Config`, or to a message that names the key and the mend."""

import difflib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from driftkeel import limits
from driftkeel.config.document import read_document
from driftkeel.config.root import Config
from driftkeel.errors import ConfigError

S = TypeVar("S", bound=BaseModel)
_MOST_PROBLEMS = 10


def load_config(path: str | os.PathLike[str], environment: Mapping[str, str] = os.environ) -> Config:
    return load_settings(Config, Path(path), environment, "; name one with -c, or write one with `driftkeel init`")


def load_settings(kind: type[S], path: Path, environment: Mapping[str, str] = os.environ, if_missing: str = "") -> S:
    try:
        with path.open("rb") as file:
            content = file.read(limits.CONFIG_BYTES + 1)
        if len(content) > limits.CONFIG_BYTES:
            raise ConfigError(f"larger than the limit of {limits.CONFIG_BYTES // 2**20} MiB")
        return parse_settings(kind, read_document(content, environment) or {}, path.absolute().parent)
    except FileNotFoundError:
        raise ConfigError(f"{path}: no such file{if_missing}") from None
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except ConfigError as error:
        raise ConfigError("\n".join(f"{path}: {line}" for line in str(error).splitlines())) from None


def config_for_server(url: str) -> Config:
    return parse_settings(Config, document_for_server(url), Path.cwd())


def document_for_server(url: str) -> dict[str, Any]:
    """Every model that a Recorder reports to this Prometheus, each against its first week."""
    return {"prometheus": {"url": url}, "discover": True, "defaults": {"recorder": True, "baseline": {"learn": "7d"}}}


def parse_settings(kind: type[S], document: Any, folder: Path) -> S:
    """Validate plain values as settings, with paths relative to `folder`."""
    try:
        return kind.model_validate(document, context={"folder": folder})
    except ValidationError as error:
        # A list whose only entry is wrong is also reported as too short.
        details = [detail for detail in error.errors() if detail["type"] != "too_short" or not detail["input"]]
        problems = list(dict.fromkeys(_describe(kind, detail, document) for detail in details))
    if len(problems) > _MOST_PROBLEMS:
        problems[_MOST_PROBLEMS:] = [f"and {len(problems) - _MOST_PROBLEMS} more problems"]
    raise ConfigError("\n".join(problems))


def _describe(kind: type[BaseModel], detail: ErrorDetails, document: Any) -> str:
    path = [part for part in detail["loc"] if not str(part).startswith(("<", "[key]"))]
    match detail["type"]:
        case "extra_forbidden":
            known = sorted(_keys_at(kind, path[:-1]))
            near = difflib.get_close_matches(str(path[-1]), set(known) - {path[-1]}, n=1)
            problem = f"unknown key; did you mean {near[0]}?" if near else f"unknown key; known: {', '.join(known)}"
        case "missing":
            problem = "missing; add it"
        case "model_type" | "dict_type":
            keys = ", ".join(list(_keys_at(kind, path))[-8:])
            problem = "expected keys with values" + (f", among them {keys}" if keys else "")
        case "tuple_type" | "list_type":
            problem = "expected a list, such as [a, b]"
        case _:
            problem = detail["msg"].removeprefix("Value error, ").replace("Input should", "should")
    where = ".".join(_as_written(path, document))
    return f"{where}: {problem}" if where else problem


def _as_written(path: list[int | str], document: Any) -> Iterator[str]:
    """The path without the index of a list that the user wrote as a single entry."""
    for part in path:
        if isinstance(part, int) and not isinstance(document, list):
            continue
        yield str(part)
        if isinstance(document, list) and isinstance(part, int):
            document = document[part]
        else:
            document = document.get(part) if isinstance(document, dict) else None


def _keys_at(kind: type[BaseModel], path: list[int | str]) -> dict[str, Any]:
    fields = _fields([kind])
    for part in path:
        if part in fields:
            fields = _fields(list(_sections(fields[str(part)])))
    return fields


def _fields(kinds: list[type[BaseModel]]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for kind in kinds for name, field in kind.model_fields.items()}


def _sections(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections(argument)
