"""A replay's tracks as JSON, and as one self-contained HTML page."""

from collections.abc import Sequence
from typing import Any

from driftkeel.replay.events import Track
from driftkeel.signals.signal import Signal
from driftkeel.times import iso_time
from driftkeel.verdict.as_json import all_signals, figure_json, plain_values
from driftkeel.verdict.verdict import Verdict


def tracks_json(tracks: Sequence[Track]) -> dict[str, Any]:
    return {
        "models": [
            {
                "model": track.model,
                "version": track.version,
                "pages": track.count("page"),
                "warnings": track.count("warning"),
                "retrains": track.count("retrain"),
                "events": [plain_values(event) for event in track.events],
                "steps": [_step_json(verdict) for verdict in track.verdicts],
            }
            for track in tracks
        ]
    }


def _step_json(verdict: Verdict) -> dict[str, Any]:
    def brief(name: str, signal: Signal) -> dict[str, Any]:
        return {"state": signal.state, "reason": signal.reason, **figure_json(name, signal), "samples": signal.samples}

    return {"at": iso_time(verdict.at)} | {
        name: signal and brief(name, signal) for name, signal in all_signals(verdict)
    }


def tracks_html(tracks: Sequence[Track], layout: str = "page.html") -> str:
    from driftkeel.replay.report_page import report_page

    return report_page(tracks, layout)
