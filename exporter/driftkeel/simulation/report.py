"""Simulations as figures, and as a page of charts."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from driftkeel.charts import GREEN, GREY, ORANGE, PURPLE, RED, Line, Marks, line_chart
from driftkeel.pages import render_page
from driftkeel.simulation.simulate import Simulation

_MOST_POINTS = 120
_REFERENCE = "static"


class Totals(NamedTuple):
    """Of one policy, from some row on."""

    log_loss: float
    precision_at_k: float | None
    base_rate: float
    alarms: list[int]
    retrains: int

    @classmethod
    def of(cls, result: Simulation, start: int) -> "Totals":
        rate = result.base_rate(start)
        alarms, retrains = [row for row in result.alarms if row > start], sum(row > start for row in result.promotions)
        return cls(result.log_loss(start), result.precision_at_k(start) if rate else None, rate, alarms, retrains)


def figures(result: Simulation) -> dict[str, object]:
    return {
        "log_loss": result.log_loss(),
        "precision_at_k": result.precision_at_k() if result.labels.any() else None,
        "base_rate": result.base_rate(),
        "alarms": result.alarms,
        "promotions": result.promotions,
        "resumes": result.resumes,
    }


def page(results: Mapping[str, Simulation], source: str, change: int | None = None) -> str:
    """One file with no outside assets. Each policy has charts of its own, all on the same scales."""
    starts = {"All scored rows": 0} | ({f"After the change at row {change:,}": change} if change else {})
    totals = {title: {name: Totals.of(one, at) for name, one in results.items()} for title, at in starts.items()}
    losses = {name: round(own.log_loss, 4) for name, own in totals["All scored rows"].items()}
    return render_page(
        "simulate.html",
        source=source,
        results=results,
        totals=totals,
        winners=[name for name, loss in losses.items() if loss == min(losses.values())],
        losses=losses,
        charts=_charts(results, change),
    )


def _charts(results: Mapping[str, Simulation], change: int | None) -> dict[str, list[Markup]]:
    first = next(iter(results.values()))
    step, last = first.batch_rows * -(-first.scores.size // (first.batch_rows * _MOST_POINTS)), first.scores.size
    starts = (np.arange(0, last, step) + first.reference_rows).tolist()
    ends = [min(start + step, first.reference_rows + last) for start in starts]

    def courses(measure: Callable[[Simulation, int, int], float]) -> dict[str, list[float]]:
        return {name: [measure(one, start, start + step) for start in starts] for name, one in results.items()}

    guess = Line("a guess", [first.base_rate(start, start + step) for start in starts], ORANGE, "dashed")
    measures = {
        "Log loss by rows seen; lower is better": (courses(Simulation.log_loss), []),
        "Precision at k by rows seen; higher is better": (courses(Simulation.precision_at_k), [guess]),
    }
    charts: dict[str, list[Markup]] = {name: [] for name in results}
    for title, (course, guides) in measures.items():
        highest = max((value for own in course.values() for value in own if math.isfinite(value)), default=1.0)
        for name, result in results.items():
            never = (
                [Line("never retrained", course[_REFERENCE], GREY, "wide")]
                if _REFERENCE in course.keys() - {name}
                else []
            )
            marks = [
                Marks("change", [change] if change else [], GREEN, "square"),
                Marks("alarm", result.alarms, RED),
                Marks("retrain", result.promotions, PURPLE, "diamond"),
            ]
            lines, rows = [*never, *guides, Line(name, course[name])], (first.reference_rows, ends[-1])
            charts[name].append(line_chart(title, ends, lines, marks, unit="row", covering=(0, highest), x_range=rows))
    return charts
