"""Line charts for pages that need no outside assets. The lines stretch to any width, and the text keeps its size."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from markupsafe import Markup

from driftkeel.pages import render_page
from driftkeel.wording import amount, moment

BLUE, ORANGE, RED, GREY, PURPLE, GREEN = "#3b7ddd", "#e8890c", "#d6403a", "#8a919b", "#9a5fd1", "#2f9e5b"

_DAY = 86400
_TIME_STEPS = (5, 15, 30, 60, 300, 900, 1800, 3600, 10800, 21600, 43200, *(_DAY * n for n in (1, 2, 4, 7, 14, 28)))
# As many as a phone has room for.
_MOST_TICKS, _MOST_DOTS = 5, 15


@dataclass(frozen=True)
class Line:
    """A value for each of the chart's x values. None or NaN leaves a gap."""

    name: str
    values: Sequence[float | None]
    colour: str = BLUE
    # A `wide` line stays visible under one that takes the same course.
    style: Literal["solid", "dashed", "wide"] = "solid"


@dataclass(frozen=True)
class Marks:
    """Events of one kind. Each kind has its own lane above the plot, so that none hides another."""

    name: str
    xs: Sequence[float]
    colour: str = RED
    shape: Literal["triangle", "diamond", "dot", "square"] = "triangle"


def line_chart(
    title: str,
    xs: Sequence[float],
    lines: Sequence[Line],
    marks: Sequence[Marks] = (),
    *,
    unit: Literal["time", "row"] = "time",
    covering: Iterable[float] = (0,),
    x_range: tuple[float, float] | None = None,
) -> Markup:
    """Lines over rising `xs`, the last on top. The y axis also reaches the values in `covering`."""
    lines = [line for line in lines if any(map(_is_known, line.values))]
    known = [value for line in lines for value in (*line.values, *covering) if value is not None and _is_known(value)]
    ticks = _ticks(min(known, default=0), max(known, default=1))
    first, last = x_range or (xs[0], xs[-1])

    def across(x: float) -> float:
        return round(100 * (x - first) / (last - first), 2) if last > first else 50

    def down(y: float) -> float:
        return round(100 * (ticks[-1] - y) / (ticks[-1] - ticks[0]), 1)

    def points(line: Line) -> list[str | None]:
        pairs = zip(xs, line.values, strict=True)
        own = [(across(x), down(y)) if y is not None and _is_known(y) else None for x, y in pairs]
        heights = [point[1] for point in own if point]
        # A level spans the chart, since beside a single point it would have no length.
        if line.style == "dashed" and len(set(heights)) == 1 and len(heights) in (1, len(xs)):
            own = [(0, heights[0]), *filter(None, own), (100, heights[0])]
        return [f"{point[0]:g} {point[1]:g}" if point else None for point in own]

    name_of = moment if unit == "time" else "row {:,.0f}".format
    lanes = [(kind, [(across(x), name_of(x)) for x in kind.xs if first <= x <= last]) for kind in marks]
    rows = {x: amount(x) for x in _ticks(first, last) if first <= x <= last}
    return Markup(
        render_page(
            "chart.html",
            title=title,
            lines=[(line, _path(points(line))) for line in lines],
            dots=[(line, dots) for line in lines if line.style == "solid" and (dots := _dots(points(line)))],
            lanes=[lane for lane in lanes if lane[1]],
            y_ticks=[(down(y), amount(y) if abs(y) >= 1000 else f"{y:g}") for y in ticks],
            x_ticks=[(across(x), name) for x, name in (_time_ticks(first, last) if unit == "time" else rows).items()],
        )
    )


def _is_known(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def _path(points: Sequence[str | None]) -> str:
    # "h0" draws a dot, so that a point between two gaps shows.
    steps = zip([None, *points], points, strict=False)
    return "".join(f"L{point}" if before else f"M{point}h0" for before, point in steps if point)


def _dots(points: Sequence[str | None]) -> str:
    """A line of few points is hard to see, and one of a single point has no length."""
    known = list(filter(None, points))
    return "".join(f"M{point}h0" for point in known) if len(known) <= _MOST_DOTS else ""


def _ticks(low: float, high: float) -> list[float]:
    """A few round values that span the range.

    >>> _ticks(0, 0.41)
    [0.0, 0.2, 0.4, 0.6]
    """
    rough = (high - low or abs(high) or 1) / (_MOST_TICKS - 1)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    lowest = math.floor(low / step)
    return [round(index * step, 12) for index in range(lowest, max(lowest + 1, math.ceil(high / step)) + 1)]


def _time_ticks(first: float, last: float) -> dict[float, str]:
    """
    >>> list(_time_ticks(80_000, 160_000).values())
    ['2 Jan', '06:00', '12:00', '18:00']
    """
    rough = (last - first) / _MOST_TICKS
    step = next((step for step in _TIME_STEPS if step > rough), math.ceil(rough / _DAY + 1) * _DAY)

    def name(time: float) -> str:
        when = datetime.fromtimestamp(time, UTC)
        if time % _DAY:
            return when.strftime("%H:%M:%S" if step < 60 else "%H:%M")
        return when.strftime("%b %Y" if step > 60 * _DAY else f"{when.day} %b")

    times: list[float] = [index * step for index in range(math.ceil(first / step), math.floor(last / step) + 1)]
    return {time: name(time) for time in times or [first]}
