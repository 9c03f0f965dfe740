"""The status page: every model's state, then the detail of those that most need attention."""

from collections import Counter, defaultdict

from markupsafe import Markup

from driftkeel.charts import paired_bars
from driftkeel.pages import render_page
from driftkeel.retrain.requests import newest_first
from driftkeel.service.snapshot import Snapshot
from driftkeel.signals.registry import DETECTORS
from driftkeel.store.request import Request
from driftkeel.verdict.verdict import BY_URGENCY, Verdict
from driftkeel.wording import percent

MOST_IN_DETAIL = 25
_MOST_BARS = 12


def render_status(snapshot: Snapshot, model: str | None, now: float) -> str:
    """With `model`, only that one."""
    verdicts = [verdict for verdict in snapshot.all_verdicts() if model in (None, verdict.model)]
    verdicts.sort(key=lambda verdict: BY_URGENCY.index(verdict.state))
    histories: defaultdict[str, list[Request]] = defaultdict(list)
    for request in newest_first(snapshot.retrains):
        histories[request.model].append(request)
    return render_page(
        "status.html",
        verdicts=verdicts,
        displays={name: detector.display for name, detector in DETECTORS.items()},
        states=Counter(verdict.state for verdict in verdicts),
        details=[(verdict, _bars(verdict)) for verdict in verdicts[:MOST_IN_DETAIL]],
        histories=histories,
        only=model,
        waiting=[name for name, own in snapshot.verdicts.items() if not own],
        problems=snapshot.problems,
        now=now,
    )


def _bars(verdict: Verdict) -> Markup | None:
    """During a sudden shift they are of the hours since it began, as its sentence is."""
    signal = verdict.shift if verdict.shift and verdict.shift.bins else verdict.psi
    most_moved = set(sorted(signal.bins, key=lambda part: -part.psi)[:_MOST_BARS])
    rows = [
        (part.name if signal.of_classes else part.name.rpartition(": ")[2], part.baseline, part.current)
        for part in signal.bins
        if part in most_moved
    ]
    return paired_bars("Shares in the baseline and now", rows, percent) if rows else None
