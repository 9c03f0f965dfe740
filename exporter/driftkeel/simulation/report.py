"""Simulations as figures, and as a page of charts."""

from collections.abc import Callable, Mapping

import numpy as np
from markupsafe import Markup

from driftkeel.charts import GREY, PALETTE, RED, Line, Mark, line_chart
from driftkeel.simulation.simulate import Simulation

_MOST_POINTS = 120
_PAGE = Markup(
    '<!doctype html><html lang="en"><meta charset="utf-8"><title>driftkeel simulate</title>'
    "<style>:root{{color-scheme:light dark}}body{{font:15px system-ui;max-width:60rem;margin:2rem auto;padding:0 1rem}}"
    "h2{{font-size:1rem;margin:1.5rem 0 .3rem}}</style><h1>Retraining policies, by rows seen</h1>{}</html>"
)
_SECTION = Markup("<h2>{}</h2>{}")


def figures(result: Simulation) -> dict[str, object]:
    return {
        "log_loss": result.log_loss(),
        "precision_at_k": result.precision_at_k() if result.labels.any() else None,
        "base_rate": result.base_rate(),
        "alarms": result.alarms,
        "promotions": result.promotions,
        "resumes": result.resumes,
    }


def page(results: Mapping[str, Simulation]) -> str:
    """One file with no outside assets. The first policy's alarms are marked."""
    name, first = next(iter(results.items()))
    step = first.batch_rows * -(-first.scores.size // (first.batch_rows * _MOST_POINTS))
    starts = np.arange(0, first.scores.size, step) + first.reference_rows
    ends = np.minimum(starts + step, first.reference_rows + first.scores.size).tolist()
    marks = [Mark(row, f"alarm ({name})", RED) for row in first.alarms]

    def course(measure: Callable[[Simulation, int, int], float], result: Simulation) -> list[float]:
        return [measure(result, start, start + step) for start in starts.tolist()]

    def lines(measure: Callable[[Simulation, int, int], float]) -> list[Line]:
        named = zip(results.items(), PALETTE, strict=False)
        # The first policy is drawn last, on top.
        return [Line(policy, course(measure, result), colour) for (policy, result), colour in named][::-1]

    base_rate = Line("base rate", course(Simulation.base_rate, first), GREY, dashed=True)
    charts = {
        "Log loss (lower is better)": lines(Simulation.log_loss),
        "Precision at k (a guess scores the base rate)": [base_rate, *lines(Simulation.precision_at_k)],
    }
    sections = [_SECTION.format(title, line_chart(title, ends, drawn, marks)) for title, drawn in charts.items()]
    return str(_PAGE.format(Markup().join(sections)))
