"""YAML to plain values, without YAML's surprises, and with `${NAME}` taken from the environment."""

import json
import re
from collections.abc import Mapping
from typing import Any

import yaml

from driftkeel import limits
from driftkeel.errors import ConfigError

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)\}")
_JSON_SCALAR = re.compile(r"true|false|-?\d{1,18}(\.\d+)?")
_NULLS = ("", "~", "null", "Null", "NULL")


def read_document(content: bytes, environment: Mapping[str, str]) -> Any:
    """The values in a YAML document. `no`, `1.10` and `007` stay text; a repeated key is an error."""
    try:
        _check_depth(content)
        root = yaml.compose(content, Loader=_Loader)
    except yaml.MarkedYAMLError as error:
        # The library's own message quotes the line, which may hold a secret.
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise ConfigError(f"{line}not valid YAML: {error.problem}") from None
    except yaml.YAMLError:
        raise ConfigError("not text that YAML allows; save the file as UTF-8") from None
    return None if root is None else _Builder(environment).build(root, ())


def _check_depth(content: bytes) -> None:
    # Before composing, which recurses in C and would take the process down.
    depth = 0
    for event in yaml.parse(content, Loader=_Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > limits.CONFIG_DEPTH:
            raise ConfigError(f"nested deeper than the limit of {limits.CONFIG_DEPTH} levels")


class _Builder:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._values = 0

    def build(self, node: yaml.Node, path: tuple[str, ...]) -> Any:
        self._values += 1
        if self._values > limits.CONFIG_VALUES or len(path) > limits.CONFIG_DEPTH:
            raise ConfigError(
                f"expands past the limit of {limits.CONFIG_VALUES:,} values or {limits.CONFIG_DEPTH} levels"
            )
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path)
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, (*path, str(index))) for index, item in enumerate(node.value)]
        assert isinstance(node, yaml.ScalarNode)
        if not node.style and node.value in _NULLS:
            return None
        if not node.style and _JSON_SCALAR.fullmatch(node.value):
            return _exact_scalar(node.value)
        return _VARIABLE.sub(lambda match: self._variable(match, path), node.value)

    def _mapping(self, node: yaml.MappingNode, path: tuple[str, ...]) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise ConfigError(f"line {line}: a key must be plain text; quote a value that starts with {{")
            if key.value in own:
                raise ConfigError(f"{'.'.join((*path, key.value))}: given again on line {line}; keep one")
            own[key.value] = self.build(value, (*path, key.value))
        merges = own.pop("<<", [])
        for merged in merges if isinstance(merges, list) else [merges]:
            if not isinstance(merged, dict):
                raise ConfigError(f"{'.'.join(path)}: << merges only mappings")
            own = merged | own
        return own

    def _variable(self, match: re.Match[str], path: tuple[str, ...]) -> str:
        escaped, name = match.groups()
        if escaped:
            return f"${{{name}}}"
        if name not in self._environment:
            raise ConfigError(f"{'.'.join(path)}: the environment variable {name} is not set; set it")
        return self._environment[name]


def _exact_scalar(text: str) -> Any:
    try:
        value = json.loads(text)
    except ValueError:
        return text
    return value if json.dumps(value) == text else text
