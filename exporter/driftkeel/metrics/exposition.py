"""Samples to Prometheus's text format, in parts that are rendered apart and joined cheaply."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

import prometheus_client
from prometheus_client.samples import Sample as ClientSample

from driftkeel.metrics.metric import Metric, Sample

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Family(NamedTuple):
    samples: list[Sample]
    lines: bytes


Rendered = Mapping[Metric, Family]


def render(samples: Iterable[Sample], earlier: Rendered | None = None) -> Rendered:
    """Each metric's sample lines. Those that were the same `earlier` are not formatted again."""
    families: defaultdict[Metric, list[Sample]] = defaultdict(list)
    for sample in samples:
        families[sample[0]].append(sample)
    rendered = {}
    for metric, own in families.items():
        known = earlier.get(metric) if earlier else None
        unchanged = known is not None and known.samples == own
        rendered[metric] = known if known and unchanged else Family(own, _text(metric, own)[len(_header(metric)) :])
    return rendered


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


@cache
def _header(metric: Metric) -> bytes:
    return _text(metric, [])


def _text(metric: Metric, samples: list[Sample]) -> bytes:
    family = prometheus_client.Metric(metric.name.removesuffix("_total"), metric.help, metric.kind)
    family.samples = [ClientSample(metric.name, _encodable(labels), value) for _, labels, value in samples]
    return prometheus_client.generate_latest(_Collected(family))


def _encodable(labels: dict[str, str]) -> dict[str, str]:
    # Half of a surrogate pair, which JSON and the environment can hold, would fail the whole scrape.
    return {name: value.encode(errors="replace").decode() for name, value in labels.items()}
