"""The Prometheus server, and the counters and histograms that predictions and outcomes are read from."""

import ast
import json
import re
from collections.abc import Hashable
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from driftkeel.config.http import HttpAccess, HttpUrl, Tls
from driftkeel.config.values import ConfigPath, Duration, Secret, Settings, Text
from driftkeel.recording import series

BOUND_LABEL = "le"

_LABEL = r"[a-zA-Z_][a-zA-Z0-9_]*"
_METRIC = r"[a-zA-Z_:][a-zA-Z0-9_:]*"
_STRING = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`[^`]*`"""
# PromQL wants the dotted names of OpenTelemetry in quotes. Here they may go without.
_DOTTED = r"(?:\.[a-zA-Z0-9_]+)*"
_SELECTOR = re.compile(rf"({_METRIC}{_DOTTED})?\s*(?:\{{(.*)\}})?", re.DOTALL)
_MATCHER = re.compile(rf"\s*(?:({_LABEL}{_DOTTED}|{_STRING})\s*(=~|!~|!=|=)\s*)?({_STRING})\s*(?:,\s*|\Z)")
_ESCAPED_TEXT = re.compile(r"""(?:[^\\\0\r]|\\[abfnrtv\\"'xuU0-3])*""")
_KEYWORDS = frozenset({"atan2", "bool", "group_left", "group_right", "ignoring", "inf", "nan", "on"})
_LOGINS = "bearer_token_file", "basic_auth", "oauth2", "sigv4"
_LONGEST_SELECTOR = 8000
_EXAMPLE = 'write a metric\'s name and any labels, such as requests_total{env="prod"}, with no function or range'


def quoted(text: str) -> str:
    """Text as a PromQL string."""
    return json.dumps(text, ensure_ascii=False)


def spelled(label: str) -> str:
    """A label's name in PromQL."""
    return label if re.fullmatch(_LABEL, label) else quoted(label)


class Matcher(NamedTuple):
    label: str
    operator: str
    value: str

    def __str__(self) -> str:
        return f"{spelled(self.label)}{self.operator}{quoted(self.value)}"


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
        if not re.fullmatch(_METRIC, self.metric) or self.metric.lower() in _KEYWORDS:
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


class SigV4(Settings):
    """What is not given comes from where the AWS tools look for it."""

    region: Text | None = None
    access_key: Text | None = None
    secret_key: Secret | None = None
    profile: Text | None = None
    role_arn: Text | None = None

    @model_validator(mode="after")
    def _keys_in_pairs(self) -> Self:
        if (self.access_key is None) != (self.secret_key is None):
            raise ValueError("give access_key and secret_key together")
        return self


class OAuth2(Settings):
    client_id: Text
    client_secret: Secret | None = None
    client_secret_file: ConfigPath | None = None
    token_url: HttpUrl
    scopes: tuple[Text, ...] = ()
    endpoint_params: dict[str, Text] = {}
    tls_config: Tls | None = None

    def __hash__(self) -> int:
        return hash((self.client_id, self.token_url))

    @model_validator(mode="after")
    def _one_secret(self) -> Self:
        self.require_one_of("client_secret", "client_secret_file")
        return self


class Prometheus(HttpAccess):
    url: HttpUrl
    sigv4: SigV4 | None = None
    oauth2: OAuth2 | None = None
    replica_label: LabelName | None = None

    @property
    def access(self) -> Hashable:
        return super().access, self.sigv4, self.oauth2

    @model_validator(mode="before")
    @classmethod
    def _known_logins(cls, keys: Any) -> Any:
        for key in ("google_iam", "azuread"):
            if isinstance(keys, dict) and key in keys:
                raise ValueError(f"{key} is not supported; use oauth2, bearer_token_file, or a proxy that logs in")
        # As in Prometheus, a bare `sigv4:` takes everything from the environment.
        return keys | {"sigv4": {}} if isinstance(keys, dict) and keys.get("sigv4", {}) is None else keys

    @model_validator(mode="after")
    def _one_login(self) -> Self:
        if len(given := [key for key in _LOGINS if getattr(self, key)]) > 1:
            raise ValueError(f"give {given[0]} or {given[1]}, not both")
        return self


class CounterSource(Settings):
    counter: SelectorText
    by: LabelName

    @cached_property
    def selectors(self) -> tuple[Selector, ...]:
        return (Selector.parse(self.counter),)

    @property
    def split_by(self) -> tuple[str, ...]:
        return (self.by,)


class HistogramSource(Settings):
    histogram: SelectorText

    @cached_property
    def selectors(self) -> tuple[Selector, ...]:
        """The series of its buckets, and those of its native form."""
        written = Selector.parse(self.histogram)
        name = written.metric.removesuffix("_bucket")
        return written._replace(metric=f"{name}_bucket"), written._replace(metric=name)

    @property
    def split_by(self) -> tuple[str, ...]:
        return (BOUND_LABEL,)


class RecorderSource(Settings):
    """What `driftkeel.Recorder` writes."""

    recorder: Literal[True] = True

    selectors: ClassVar[tuple[Selector, ...]] = (Selector(series.PREDICTIONS),)
    split_by: ClassVar[tuple[str, ...]] = series.RANGE, series.RESULT, series.CLASS


class RecordedOutcomes(RecorderSource):
    selectors: ClassVar[tuple[Selector, ...]] = Selector(series.OUTCOMES), Selector(series.LOSS)


class OutcomeCounter(CounterSource):
    """Labeled predictions. Those whose label `by` has one of the values in `right` were right."""

    right: Annotated[
        tuple[Text, ...],
        Field(min_length=1),
        BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value], list[Text] | Text),
    ]
    delay: Duration = 0.0


class OutcomeHistogram(HistogramSource):
    """The scores of labeled predictions, by their true label."""

    by: LabelName
    delay: Duration = 0.0

    @property
    def split_by(self) -> tuple[str, ...]:
        return BOUND_LABEL, self.by


SeriesSource = CounterSource | HistogramSource | RecorderSource
