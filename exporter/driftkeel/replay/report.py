"""A replay's tracks as JSON, and as one self-contained HTML page."""

from collections.abc import Sequence
from typing import Any

from markupsafe import Markup

from driftkeel import charts
from driftkeel.replay.backtest import Track
from driftkeel.times import iso_time
from driftkeel.verdict.as_json import plain_values
from driftkeel.verdict.verdict import Verdict


def tracks_json(tracks: Sequence[Track]) -> dict[str, Any]:
    return {
        "models": [
            {
                "model": track.model,
                "version": track.version,
                "pages": track.count("page"),
                "retrains": track.count("retrain"),
                "events": [plain_values(event) for event in track.events],
                "steps": [_step_json(verdict) for verdict in track.verdicts],
            }
            for track in tracks
        ]
    }


def _step_json(verdict: Verdict) -> dict[str, Any]:
    psi, outcome = verdict.psi, verdict.outcome
    return {
        "at": iso_time(verdict.at),
        "psi": {"state": psi.state, "reason": psi.reason, "score": psi.score, "samples": psi.samples},
        "outcome": outcome
        and {
            "state": outcome.state,
            "reason": outcome.reason,
            "ratio": plain_values(outcome.ratio),
            "samples": outcome.samples,
        },
    }


def tracks_html(tracks: Sequence[Track]) -> str:
    from driftkeel.pages import render_page

    return render_page("backtest.html", tracks=[(track, _plots(track)) for track in tracks])


def _plots(track: Track) -> dict[str, Markup]:
    times = [verdict.at for verdict in track.verdicts]
    psi = [verdict.psi for verdict in track.verdicts]
    outcomes = [verdict.outcome for verdict in track.verdicts]
    day_and_time = slice(10) if times[-1] - times[0] > 6 * 86400 else slice(5, 16)

    def plot(title: str, signal: str, *lines: charts.Line, from_zero: bool = True) -> dict[str, Markup]:
        marks = [
            charts.Mark(event.at, event.kind, colour)
            for kind, colour in (("page", charts.RED), ("retrain", charts.PURPLE))
            for event in track.events
            if event.kind == kind and signal in event.signals
        ]
        return {title: charts.line_chart(title, times, lines, marks, lambda at: iso_time(at)[day_and_time], from_zero)}

    plots = plot(
        "PSI",
        "psi",
        charts.Line("PSI", [signal.score for signal in psi]),
        charts.Line("limit", [signal.threshold for signal in psi], charts.ORANGE, dashed=True),
        charts.Line("noise floor", [s.noise_floor if s.known else None for s in psi], charts.GREY, dashed=True),
    )
    if any(outcomes):
        plots |= plot(
            "Loss over the baseline's",
            "outcome",
            charts.Line("ratio", [signal.ratio if signal else None for signal in outcomes]),
            charts.Line("limit", [s.threshold if s else None for s in outcomes], charts.ORANGE, dashed=True),
            from_zero=False,
        )
    return plots | plot("Predictions in the window", "", charts.Line("predictions", [s.samples for s in psi]))
