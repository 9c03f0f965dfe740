"""A replay's tracks as JSON, and as one self-contained HTML page."""

from collections.abc import Sequence
from typing import Any

from markupsafe import Markup

from driftkeel import charts
from driftkeel.replay.events import Track
from driftkeel.signals.registry import DETECTORS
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
    from driftkeel.pages import render_page

    return render_page("backtest.html", layout=layout, tracks=[(track, _plots(track)) for track in tracks])


def _plots(track: Track) -> dict[str, Markup]:
    times = [verdict.at for verdict in track.verdicts]
    day_and_time = slice(10) if times[-1] - times[0] > 6 * 86400 else slice(5, 16)

    def plot(title: str, signal: str, *lines: charts.Line, from_zero: bool = True) -> dict[str, Markup]:
        marks = [
            charts.Mark(event.at, event.kind, colour)
            for kind, colour in (("page", charts.RED), ("retrain", charts.PURPLE))
            for event in track.events
            if event.kind == kind and signal in event.signals
        ]
        return {title: charts.line_chart(title, times, lines, marks, lambda at: iso_time(at)[day_and_time], from_zero)}

    plots: dict[str, Markup] = {}
    for name, detector in DETECTORS.items():
        signals, display = [verdict.signals.get(name) for verdict in track.verdicts], detector.display
        if first := next(filter(None, signals), None):
            lines = [charts.Line(display.headings[1], [getattr(signal, display.figure, None) for signal in signals])]
            lines += [
                charts.Line(
                    guide, [signal.guides[guide] if signal else None for signal in signals], colour, dashed=True
                )
                for guide, colour in zip(first.guides, (charts.ORANGE, charts.GREY), strict=False)
            ]
            plots |= plot(display.chart_title, name, *lines, from_zero=display.from_zero)
    volume = charts.Line("predictions", [verdict.psi.samples for verdict in track.verdicts])
    return plots | plot("Predictions in the window", "", volume)
