"""Samples to Prometheus's text format, in parts that can be rendered apart and joined cheaply."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache

from driftkeel.metrics.metric import Metric, Sample

Rendered = Mapping[Metric, bytes]

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", '"': r"\""})


def render(samples: Iterable[Sample]) -> Rendered:
    """Each metric's sample lines."""
    lines: defaultdict[Metric, list[str]] = defaultdict(list)
    previous, pairs = None, ""
    for metric, labels, value in samples:
        # Most of a model's samples share one dict of labels.
        if labels is not previous:
            previous, pairs = labels, "{" + ",".join(map(_pair, labels.items())) + "}" if labels else ""
        lines[metric].append(f"{metric.name}{pairs} {float(value)!r}\n")
    return {metric: "".join(parts).encode(errors="replace") for metric, parts in lines.items()}


def assemble(parts: Iterable[Rendered]) -> bytes:
    """One exposition, in which each metric's lines stand together."""
    families: defaultdict[Metric, list[bytes]] = defaultdict(list)
    for part in parts:
        for metric, lines in part.items():
            families[metric].append(lines)
    chunks = []
    for metric, blocks in families.items():
        chunks += [f"# HELP {metric.name} {metric.help}\n# TYPE {metric.name} {metric.kind}\n".encode(), *blocks]
    return b"".join(chunks)


@lru_cache(maxsize=4096)
def _pair(label: tuple[str, str]) -> str:
    return f'{label[0]}="{label[1].translate(_ESCAPES)}"'
