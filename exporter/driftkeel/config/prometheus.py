"""The Prometheus server, and the counters and histograms that predictions are read from."""

import ast
import json
import re
from functools import cached_property
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from driftkeel.config.http import HttpAccess, HttpUrl
from driftkeel.config.values import Settings, Text

_LABEL = r"[a-zA-Z_][a-zA-Z0-9_]*"
_METRIC = r"[a-zA-Z_:][a-zA-Z0-9_:]*"
_STRING = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`[^`]*`"""
_SELECTOR = re.compile(rf"({_METRIC})?\s*(?:\{{(.*)\}})?", re.DOTALL)
_MATCHER = re.compile(rf"\s*(?:({_LABEL}|{_STRING})\s*(=~|!~|!=|=)\s*)?({_STRING})\s*(?:,\s*|\Z)")
_ESCAPED_TEXT = re.compile(r"""(?:[^\\\0\r]|\\[abfnrtv\\"'xuU0-3])*""")
_LONGEST_SELECTOR = 8000
_EXAMPLE = 'write a metric\'s name and any labels, such as requests_total{env="prod"}, with no function or range'


def quoted(text: str) -> str:
    """Text as a PromQL string."""
    return json.dumps(text, ensure_ascii=False)


class Matcher(NamedTuple):
    label: str
    operator: str
    value: str

    def __str__(self) -> str:
        label = self.label if re.fullmatch(_LABEL, self.label) else quoted(self.label)
        return f"{label}{self.operator}{quoted(self.value)}"


class Selector(NamedTuple):
    """A metric and its label matchers. Queries are written from these parts, never from the user's text."""

    metric: str
    matchers: tuple[Matcher, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Selector":
        """Read PromQL's notation.

        >>> print(Selector.parse("requests_total { job=~'api.*', env='prod', }"))
        requests_total{env="prod",job=~"api.*"}
        """
        if len(text) > _LONGEST_SELECTOR:
            raise ValueError(f"longer than the limit of {_LONGEST_SELECTOR} characters")
        whole = _SELECTOR.fullmatch(text.strip())
        if whole is None:
            raise ValueError(f"not a series selector; {_EXAMPLE}")
        matchers = _matchers((whole[2] or "").strip())
        if whole[1]:
            matchers.append(Matcher("__name__", "=", whole[1]))
        names = [matcher for matcher in matchers if matcher.label == "__name__"]
        if len(names) != 1 or names[0].operator != "=" or not names[0].value:
            raise ValueError(f"must name exactly one metric; {_EXAMPLE}")
        return cls(names[0].value, tuple(sorted(set(matchers) - set(names))))

    def __str__(self) -> str:
        matchers = list(map(str, self.matchers))
        if not re.fullmatch(_METRIC, self.metric):
            return "{" + ",".join([f"__name__={quoted(self.metric)}", *matchers]) + "}"
        return self.metric + ("{" + ",".join(matchers) + "}" if matchers else "")


def _matchers(text: str) -> list[Matcher]:
    matchers, position = [], 0
    while position < len(text):
        found = _MATCHER.match(text, position)
        if found is None:
            raise ValueError(f"the labels do not parse, and each value needs quotes; {_EXAMPLE}")
        matchers.append(Matcher(_unquoted(found[1] or "__name__"), found[2] or "=", _unquoted(found[3])))
        position = found.end()
    return matchers


def _unquoted(text: str) -> str:
    if text[0] not in "\"'" or "\\" not in text:
        return text[1:-1] if text[0] in "\"'`" else text
    try:
        # PromQL's escapes are a subset of Python's.
        if _ESCAPED_TEXT.fullmatch(text):
            return str(ast.literal_eval(text)).encode().decode()
    except (SyntaxError, ValueError):
        pass
    raise ValueError("a label's value holds an unknown escape; write a backslash as two")


def _selector(text: str) -> str:
    Selector.parse(text)
    return text


def _one_label(name: str) -> str:
    if re.search(r"[,(){}\s]", name):
        raise ValueError("not a label's name; give the one label that holds it, such as intent")
    return name


SelectorText = Annotated[Text, AfterValidator(_selector)]
LabelName = Annotated[Text, AfterValidator(_one_label)]


class Prometheus(HttpAccess):
    url: HttpUrl
    replica_label: LabelName | None = None


class CounterSource(Settings):
    counter: SelectorText
    by: LabelName

    @cached_property
    def selector(self) -> Selector:
        return Selector.parse(self.counter)


class HistogramSource(Settings):
    histogram: SelectorText

    @cached_property
    def selector(self) -> Selector:
        """The series of its buckets."""
        written = Selector.parse(self.histogram)
        return written._replace(metric=written.metric.removesuffix("_bucket") + "_bucket")
