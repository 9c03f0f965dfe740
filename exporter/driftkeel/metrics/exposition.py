"""Samples to Prometheus's text format, in parts that can be rendered apart and joined cheaply."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from prometheus_client.utils import floatToGoString

from driftkeel.metrics.metric import Metric

Sample = tuple[Metric, dict[str, str], float]
Rendered = Mapping[Metric, bytes]

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", '"': r"\""})


def render(samples: Iterable[Sample]) -> Rendered:
    """Each metric's sample lines."""
    lines: defaultdict[Metric, list[str]] = defaultdict(list)
    for metric, labels, value in samples:
        pairs = ",".join([f'{name}="{text.translate(_ESCAPES)}"' for name, text in labels.items()])
        lines[metric].append(f"{metric.name}{{{pairs}}} " if pairs else f"{metric.name} ")
        lines[metric].append(floatToGoString(value) + "\n")  # type: ignore[no-untyped-call]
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
