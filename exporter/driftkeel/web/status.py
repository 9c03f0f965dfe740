"""The status page: every model's state, then the detail of those that most need attention."""

from collections import Counter, defaultdict

from driftkeel.pages import render_page
from driftkeel.retrain.requests import newest_first
from driftkeel.service.snapshot import Snapshot
from driftkeel.signals.registry import DETECTORS
from driftkeel.store.request import Request
from driftkeel.verdict.as_html import MOST_IN_DETAIL, share_bars
from driftkeel.verdict.verdict import BY_URGENCY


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
        details=[(verdict, share_bars(verdict)) for verdict in verdicts[:MOST_IN_DETAIL]],
        histories=histories,
        only=model,
        waiting=[name for name, own in snapshot.verdicts.items() if not own],
        problems=snapshot.problems,
        now=now,
    )
