"""YAML to plain values, without YAML's surprises, and with `${NAME}` taken from the environment."""

import json
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import yaml

from driftkeel import limits
from driftkeel.errors import ConfigError

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)\}")
_JSON_SCALAR = re.compile(r"true|false|-?\d{1,18}(\.\d+)?")
_NULLS = ("", "~", "null", "Null", "NULL")
# What web pages and word processors put for a space. To YAML these are letters.
_ODD_SPACE = "[\u00a0\u2000-\u200b\u202f\u205f\u2060\u3000\ufeff]"
_AT_EDGE = re.compile(rf"(^-?|[: ]){_ODD_SPACE}|{_ODD_SPACE}($|#)")
_IN_LAYOUT = re.compile(rf"^[ -]*\t|{_ODD_SPACE}")


def read_document(content: bytes, environment: Mapping[str, str]) -> Any:
    """The values in a YAML document. `no`, `1.10` and `007` stay text; a repeated key is an error."""
    try:
        _check_events(content)
        root = yaml.compose(content, Loader=_Loader)
    except yaml.MarkedYAMLError as error:
        if error.problem_mark:
            _check_spaces(content, error.context_mark or error.problem_mark, error.problem_mark)
        # The library's own message quotes the line, which may hold a secret.
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise ConfigError(f"{line}not valid YAML: {error.problem}") from None
    except yaml.YAMLError:
        raise ConfigError("not text that YAML allows; save the file as UTF-8") from None
    return None if root is None else _Builder(environment).build(root, ())


def _check_spaces(content: bytes, start: Any, end: Any) -> None:
    """Name a character between two marks that only looks like a space."""
    lines = content.decode(json.detect_encoding(content), "replace").split("\n")
    for number in range(start.line, min(end.line + 1, len(lines))):
        if found := _IN_LAYOUT.search(lines[number]):
            odd = found[0][-1]
            name = "tab" if odd == "\t" else unicodedata.name(odd).lower()
            raise ConfigError(f"line {number + 1}: not valid YAML: {name} (U+{ord(odd):04X}); use plain spaces")


def _check_events(content: bytes) -> None:
    # Before composing, which recurses in C and would take the process down.
    depth = 0
    for event in yaml.parse(content, Loader=_Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if isinstance(event, yaml.ScalarEvent) and not event.style and _AT_EDGE.search(event.value):
            _check_spaces(content, event.start_mark, event.end_mark)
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
