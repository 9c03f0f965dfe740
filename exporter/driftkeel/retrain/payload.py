"""What a request says, to its target and to people."""

import hashlib
import json
from typing import Any

from driftkeel.store.request import Purpose, Request
from driftkeel.summaries.outcomes import LossKind
from driftkeel.times import iso_time
from driftkeel.verdict.verdict import TrainWindow, Verdict


def request_id(model: str, baseline: str, reason: Purpose, attempt: int) -> str:
    """The same after a restart, and on every replica."""
    return hashlib.sha256(json.dumps([model, baseline, reason, attempt]).encode()).hexdigest()[:32]


def body_of(request: Request, verdict: Verdict, window: TrainWindow) -> str:
    outcome = verdict.outcome
    has_log_loss = outcome is not None and outcome.kind not in (LossKind.CLASSES, LossKind.REGRESSION)
    body = {
        "id": request.id,
        "model": request.model,
        "version": verdict.version,
        "baseline": request.baseline,
        "reason": request.reason,
        "attempt": request.attempt,
        "signals": verdict.retrain_signals,
        "remedy": verdict.remedy,
        "psi_score": verdict.psi.score,
        "outcome_logloss_ratio": outcome.ratio if outcome and has_log_loss else None,
        "train_window": _window_json(window),
        "left_out": [{"start": iso_time(start), "end": iso_time(end)} for start, end in _left_out(verdict)],
        "explanation": verdict.explanation,
    }
    # JSON has no infinity, which a ratio over a perfect baseline would be.
    return json.dumps(json.loads(json.dumps(body), parse_constant=lambda _: None))


def request_json(request: Request) -> dict[str, Any]:
    """A request as the API and `driftkeel retrain` list it."""
    plain = (
        "id",
        "model",
        "version",
        "baseline",
        "reason",
        "attempt",
        "state",
        "hold",
        "detail",
        "signals",
        "failures",
    )
    times = {name: getattr(request, name) for name in ("opened_at", "sent_at", "delivered_at", "ended_at")}
    return {
        **{name: getattr(request, name) for name in plain},
        **{name: None if moment is None else iso_time(moment) for name, moment in times.items()},
        "train_window": request.train_window and _window_json(request.train_window),
    }


def _left_out(verdict: Verdict) -> list[tuple[float, float]]:
    """Incidents and broken stretches that are over. A pipeline may read beyond the window, and a refinement does."""
    spans = [one.left_out for one in verdict.incidents if one.left_out]
    broken = verdict.broken_input
    return sorted([*spans, (broken.start, broken.end)] if broken and not broken.ongoing else spans)


def _window_json(window: TrainWindow) -> dict[str, Any]:
    return {"start": iso_time(window.start), "end": iso_time(window.end), "rows": window.rows}
