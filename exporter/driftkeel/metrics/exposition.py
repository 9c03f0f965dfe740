"""Samples to Prometheus's text format, in parts that are rendered apart and joined cheaply."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

import prometheus_client
from prometheus_client.samples import Sample as ClientSample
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
        zeros = _text(metric, labels)[len(_header(metric)) :].decode()
        template = zeros.replace("%", "%%").replace(" 0.0\n", " %s\n")
    elif known.values == values:
        return known
    else:
        labels, template = known.labels, known.template
    return Family(labels, values, template, (template % tuple(map(floatToGoString, values))).encode())


@cache
def _header(metric: Metric) -> bytes:
    return _text(metric, [])


def _text(metric: Metric, series: list[dict[str, str]]) -> bytes:
    family = prometheus_client.Metric(metric.name.removesuffix("_total"), metric.help, metric.kind)
    family.samples = [ClientSample(metric.name, _encodable(labels), 0) for labels in series]
    return prometheus_client.generate_latest(_Collected(family))


def _encodable(labels: dict[str, str]) -> dict[str, str]:
    # Half of a surrogate pair, which JSON and the environment can hold, would fail the whole scrape.
    return {name: value.encode(errors="replace").decode() for name, value in labels.items()}
