"""The tables of docs/metrics.md, from the metrics' declarations. Run this module to write them."""

from pathlib import Path

from driftkeel.metrics import service_names, verdict_names
from driftkeel.metrics.metric import PER_MODEL, Metric

PAGE = Path(__file__).parents[2] / "docs" / "metrics.md"


def table(module, shared=()):
    rows = [
        f"| `{metric.name}` | {', '.join(label for label in metric.labels if label not in shared)} | {metric.help} |"
        for metric in vars(module).values()
        if isinstance(metric, Metric)
    ]
    return "\n".join(["| Metric | Labels | Meaning |", "|---|---|---|", *rows])


def page():
    introduction = PAGE.read_text().partition("## ")[0]
    return (
        f"{introduction}## Verdicts\n\nAll carry `model` and `version`.\n\n{table(verdict_names, PER_MODEL)}\n\n"
        f"## The exporter and its retrains\n\n{table(service_names)}\n"
    )


if __name__ == "__main__":
    PAGE.write_text(page())
