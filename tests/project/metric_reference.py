"""The tables of docs/metrics.md, from the metrics' declarations. Run this module to write them."""

from pathlib import Path

from driftkeel.metrics.metric import PER_MODEL
from tests.support.project.catalog import OF_SERVICE, OF_VERDICTS

PAGE = Path(__file__).parents[2] / "docs" / "metrics.md"


def table(metrics, shared=()):
    rows = [
        f"| `{metric.name}` | {', '.join(label for label in metric.labels if label not in shared)} | {metric.help} |"
        for metric in metrics
    ]
    return "\n".join(["| Metric | Labels | Meaning |", "|---|---|---|", *rows])


def page():
    introduction = PAGE.read_text().partition("## ")[0]
    return (
        f"{introduction}## Verdicts\n\nAll carry `model` and `version`.\n\n{table(OF_VERDICTS, PER_MODEL)}\n\n"
        f"## The exporter and its retrains\n\n{table(OF_SERVICE)}\n"
    )


if __name__ == "__main__":
    PAGE.write_text(page())
