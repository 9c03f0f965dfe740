"""The status page: every model's state, then the detail of those that most need attention."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from markupsafe import Markup

from driftkeel.charts import paired_bars
from driftkeel.pages import render_page
from driftkeel.signals.registry import DETECTORS
from driftkeel.store.request import Request
from driftkeel.verdict.verdict import BY_URGENCY, Verdict
from driftkeel.wording import percent

MOST_IN_DETAIL = 25
_MOST_BARS = 12


def render_status(
    verdicts: Sequence[Verdict],
    requests: Iterable[Request],
    now: float,
    model: str | None = None,
    waiting: Sequence[str] = (),
    problems: Sequence[str] = (),
) -> str:
    """With `model`, only that one. `waiting` models have no verdict yet, and `problems` are the exporter's own."""
    ordered = sorted((v for v in verdicts if model in (None, v.model)), key=lambda v: BY_URGENCY.index(v.state))
    histories: defaultdict[str, list[Request]] = defaultdict(list)
    for request in sorted(requests, key=lambda request: -request.opened_at):
        histories[request.model].append(request)
    return render_page(
        "status.html",
        verdicts=ordered,
        displays={name: detector.display for name, detector in DETECTORS.items()},
        states=Counter(verdict.state for verdict in ordered),
        details=[(verdict, _bars(verdict)) for verdict in ordered[:MOST_IN_DETAIL]],
        histories=histories,
        only=model,
        waiting=waiting,
        problems=problems,
        now=now,
    )


def _bars(verdict: Verdict) -> Markup | None:
    psi = verdict.psi
    most_moved = set(sorted(psi.bins, key=lambda part: -part.psi)[:_MOST_BARS])
    rows = [
        (part.name if psi.of_classes else part.name.rpartition(": ")[2], part.baseline, part.current)
        for part in psi.bins
        if part in most_moved
    ]
    return paired_bars("Shares in the baseline and now", rows, percent) if rows else None
