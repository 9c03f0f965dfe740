"""Pieces of SQL text that every engine reads alike."""

import re
from collections.abc import Callable, Iterable, Sequence

from driftkeel.summaries.names import BLANKS, TWINS, class_name

_VALUE = re.compile("\0([0-9a-f]*)\0")
_BLANKS = sorted({"NaN", *BLANKS, *map(str.upper, BLANKS)})


def value(text: str) -> str:
    """Text as a mark that no quote can escape from. The engine binds it when the query runs."""
    return f"\0{text.encode(errors='surrogateescape').hex()}\0"


def values(texts: Iterable[str]) -> str:
    return ", ".join(map(value, texts))


def ways_to_write(classes: Iterable[str]) -> str:
    """A list of values: each way in which a source may write one of these classes."""
    ways = (
        way
        for given in classes
        for name in (given, TWINS.get(given, given))
        for way in ((name, f"{name}.0", f"{name}.00", name.upper(), name.title()) if name else _BLANKS)
        if class_name(way) == name
    )
    return values(dict.fromkeys(ways)) or "NULL"


def bind(sql: str, placeholder: Callable[[str], str]) -> str:
    return _VALUE.sub(lambda mark: placeholder(bytes.fromhex(mark[1]).decode(errors="replace")), sql)


def number(amount: float) -> str:
    """A literal that every engine reads as exactly this double."""
    text = repr(float(amount))
    return text if "e" in text else f"{text}e0"


def steps(subject: str, edges: Sequence[float], results: Sequence[object] | None = None) -> str:
    """A binary search: `results[i]` where the subject is in `(edges[i - 1], edges[i]]`, and by default `i`.

    >>> steps("x", [1, 2])
    'CASE WHEN x <= 2.0e0 THEN CASE WHEN x <= 1.0e0 THEN 0 ELSE 1 END ELSE 2 END'
    """
    results = range(len(edges) + 1) if results is None else results
    if not edges:
        return str(results[0])
    half = len(edges) // 2
    below, above = steps(subject, edges[:half], results), steps(subject, edges[half + 1 :], results[half + 1 :])
    return f"CASE WHEN {subject} <= {number(edges[half])} THEN {below} ELSE {above} END"


def fold(pair: str, terms: Sequence[str]) -> str:
    """Terms combined two at a time, in a tree that stays under every engine's limits of depth and arguments."""
    half = len(terms) // 2
    return pair.format(fold(pair, terms[:half]), fold(pair, terms[half:])) if half else terms[0]


def listed(columns: dict[str, str]) -> str:
    return ", ".join(f"{expression} AS {name}" for name, expression in columns.items())


class Query:
    """A query in named stages. SQLite's parser takes only a few subqueries inside one another."""

    def __init__(self) -> None:
        self._stages: dict[str, str] = {}

    def stage(self, select: str) -> str:
        """The name by which later stages read this one."""
        name = f"driftkeel_{len(self._stages)}"
        self._stages[name] = select
        return name

    def ending(self, select: str) -> str:
        return f"WITH {', '.join(f'{name} AS ({stage})' for name, stage in self._stages.items())} {select}"
