"""Verdicts as the status page and notebooks draw them."""

from collections.abc import Sequence

from markupsafe import Markup

from driftkeel.charts import paired_bars
from driftkeel.pages import render_page
from driftkeel.verdict.verdict import BY_URGENCY, Verdict
from driftkeel.wording import percent

MOST_IN_DETAIL = 25
_MOST_BARS = 12


def verdicts_html(verdicts: Sequence[Verdict], fault: str | None = None) -> str:
    """For a notebook's cell. Those that most need attention come first."""
    ordered = sorted(verdicts, key=lambda verdict: BY_URGENCY.index(verdict.state))
    details = [(verdict, share_bars(verdict)) for verdict in ordered[:MOST_IN_DETAIL]]
    return render_page("verdicts.html", fault=fault, details=details, others=ordered[MOST_IN_DETAIL:])


def share_bars(verdict: Verdict) -> Markup | None:
    """During a sudden shift they are of the hours since it began, as its sentence is."""
    signal = verdict.shift if verdict.shift and verdict.shift.bins else verdict.psi
    most_moved = set(sorted(signal.bins, key=lambda part: -part.psi)[:_MOST_BARS])
    rows = [
        (part.name if signal.of_classes else part.name.rpartition(": ")[2], part.baseline, part.current)
        for part in signal.bins
        if part in most_moved
    ]
    return paired_bars("Shares in the baseline and now", rows, percent) if rows else None
