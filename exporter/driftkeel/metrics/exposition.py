"""Samples to Prometheus's text format, in parts that are rendered apart and joined cheaply."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from typing import NamedTuple

import prometheus_client
from prometheus_client.utils import floatToGoString

from driftkeel.metrics.metric import Metric, Sample

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Family(NamedTuple):
    labels: list[dict[str, str]]
    values: list[float]
    # The lines with a `%s` for each value.
    template: str
    lines: bytes


Rendered = Mapping[Metric, Family]


def render(samples: Iterable[Sample], earlier: Rendered | None = None) -> Rendered:
    """Each metric's sample lines. Series that were there `earlier` only have their values written again."""
    families: defaultdict[Metric, tuple[list[dict[str, str]], list[float]]] = defaultdict(lambda: ([], []))
    for metric, series, value in samples:
        labels, values = families[metric]
        labels.append(series)
        values.append(value)
    return {metric: _family(metric, *own, earlier.get(metric) if earlier else None) for metric, own in families.items()}


def assemble(parts: Iterable[Rendered]) -> bytes:
    """One exposition, in which each metric's lines stand together."""
    families: defaultdict[Metric, list[bytes]] = defaultdict(list)
    for part in parts:
        for metric, family in part.items():
            families[metric].append(family.lines)
    return b"".join(_header(metric) + b"".join(blocks) for metric, blocks in families.items())


class _Collected(NamedTuple):
    family: prometheus_client.Metric

    def collect(self) -> list[prometheus_client.Metric]:
        return [self.family]


def _family(metric: Metric, labels: list[dict[str, str]], values: list[float], known: Family | None) -> Family:
    if known is None or known.labels != labels:
        pairs = (",".join(map(_pair, sorted(series.items()))) for series in labels)
        template = "".join(f"{metric.name}{{{own}}} %s\n" if own else f"{metric.name} %s\n" for own in pairs)
    elif known.values == values:
        return known
    else:
        labels, template = known.labels, known.template
    return Family(labels, values, template, (template % tuple(map(floatToGoString, values))).encode())


@cache
def _header(metric: Metric) -> bytes:
    family = prometheus_client.Metric(metric.name.removesuffix("_total"), metric.help, metric.kind)
    return prometheus_client.generate_latest(_Collected(family))


@lru_cache(maxsize=4096)
def _pair(label: tuple[str, str]) -> str:
    """A label as it stands in a template. Most stand in many series, and are escaped once for all of them."""
    name, value = label
    family = prometheus_client.Metric("any", "", "gauge")
    # Half of a surrogate pair, which JSON and the environment can hold, would fail the whole scrape.
    family.add_sample("any", {name: value.encode(errors="replace").decode()}, 0)
    text = prometheus_client.generate_latest(_Collected(family)).decode()
    return text[text.index("{") + 1 : text.rindex("}")].replace("%", "%%")
