"""Pieces of queries. None has a regular expression on a metric's name, which Google's managed Prometheus refuses."""

import re
from collections.abc import Collection, Sequence

from driftkeel.config.prometheus import Matcher, Selector

# In the answer to a `union`, the position of the query that a series came from.
PART = "driftkeel_part"


def ranged(selector: Selector, seconds: float) -> str:
    return f"{selector}[{max(round(seconds * 1000), 1)}ms]"


def over(function: str, selector: Selector, seconds: float) -> str:
    return f"{function}_over_time({ranged(selector, seconds)})"


def any_of(label: str, values: Collection[str], room: float) -> list[Matcher]:
    """No matcher at all where the values take more characters than there is room for."""
    if len(values) == 1:
        return [Matcher(label, "=", *values)]
    pattern = "|".join(re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", value) for value in sorted(values))
    return [Matcher(label, "=~", pattern)] if len(pattern) <= room else []


def union(queries: Sequence[str]) -> str:
    """Every series of each query. `or` alone would drop those that differ only in the metric's name."""
    if len(queries) == 1:
        return queries[0]
    return either([f'label_replace({query},"{PART}","{at}","","")' for at, query in enumerate(queries)])


def either(queries: Sequence[str]) -> str:
    """In halves, since each `or` of a chain would copy all series before it."""
    middle = len(queries) // 2
    return f"({either(queries[:middle])} or {either(queries[middle:])})" if middle else queries[0]
