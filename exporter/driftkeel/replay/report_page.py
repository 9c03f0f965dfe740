"""A replay's tracks as a page: what was replayed, the figures at each step, and what came of them."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath

from markupsafe import Markup

from driftkeel.charts import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, Line, Marks, line_chart
from driftkeel.config.model import Model
from driftkeel.config.prometheus import CounterSource, HistogramSource, RecorderSource
from driftkeel.http_client import host_of
from driftkeel.pages import render_page
from driftkeel.replay.events import Event, Track
from driftkeel.signals.detector import Plot
from driftkeel.signals.registry import DETECTORS

MOST_WITH_CHARTS = 25


def report_page(tracks: Sequence[Track], layout: str) -> str:
    """Tracks that paged come first, then those that could not be judged."""
    ordered = sorted(tracks, key=lambda track: (-track.count("page"), bool(track.judged), -track.count("warning")))
    parts = [
        (
            track,
            track.verdicts[-1].named_version or "",
            _source(track.settings),
            [*_charts(track)] if at < MOST_WITH_CHARTS else [],
        )
        for at, track in enumerate(ordered)
    ]
    return render_page("backtest.html", layout=layout, parts=parts, most=MOST_WITH_CHARTS)


def _source(model: Model) -> str:
    """Reports are passed around, so an address is cut down to its host."""
    source = model.predictions
    if isinstance(source, CounterSource | HistogramSource):
        return f"{source.counter if isinstance(source, CounterSource) else source.histogram} in Prometheus"
    if isinstance(source, RecorderSource):
        return "a Recorder's series in Prometheus"
    if source.sql:
        return f"the table {source.sql.table}" if source.sql.table else "an SQL query"
    if source.url:
        return host_of(source.url.get_secret_value())
    path = PurePath(source.file or "")
    return path.name if path.is_absolute() and "*" not in str(path) else str(path)


def _charts(track: Track) -> Iterator[Markup]:
    times = [verdict.at for verdict in track.verdicts]
    for name, detector in DETECTORS.items():
        steps = {one.at: detector.plots(one.signals[name]) if name in one.signals else {} for one in track.verdicts}
        events = [event for event in track.events if name in event.signals]
        for title in dict.fromkeys(title for plots in steps.values() for title in plots):
            plots = {at: own[title] for at, own in steps.items() if title in own}
            if any(value is not None for plot in plots.values() for value in plot.figures.values()):
                lines, marks = _lines([plots.get(at) for at in times]), _marks(track, name, events, plots)
                yield line_chart(title, times, lines, marks)
    volume = Line("predictions", [verdict.psi.samples for verdict in track.verdicts])
    warnings = Marks("warning", [event.at for event in track.events if event.kind == "warning"], ORANGE, "square")
    yield line_chart("Predictions in the window", times, [volume], [warnings])


def _lines(plots: Sequence[Plot | None]) -> list[Line]:
    first = next(filter(None, plots))
    guides = [Line(name, [plot and plot.guides[name] for plot in plots], GREY, "dashed") for name in first.guides]
    figures = [
        Line(name, [plot and plot.figures[name] for plot in plots], colour)
        for name, colour in zip(first.figures, (BLUE, GREEN), strict=False)
    ]
    return [*guides, Line("limit", [plot and plot.limit for plot in plots], ORANGE, "dashed"), *figures[::-1]]


def _marks(track: Track, signal: str, events: Sequence[Event], plots: dict[float, Plot]) -> list[Marks]:
    """A page is marked against a limit only where that limit caused it."""
    drifting = {verdict.at for verdict in track.verdicts if signal in verdict.drifting}
    pages, joined, retrains = (
        [event.at for event in events if event.label == label] for label in ("page", "same page", "retrain")
    )
    return [
        Marks("page", [at for at in pages if at in drifting and plots[at].decides], RED),
        Marks("same page", [at for at in joined if at not in drifting or plots[at].decides], ORANGE),
        Marks("page, over before the next step", [at for at in pages if at not in drifting], RED, "dot"),
        Marks("retrain", retrains, PURPLE, "diamond"),
    ]
