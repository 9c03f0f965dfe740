"""Small charts as inline SVG, for pages that need no outside assets. They take their text colour from the page."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from markupsafe import Markup

BLUE, ORANGE, RED, GREY, PURPLE, GREEN = "#3b7ddd", "#e8890c", "#d6403a", "#8a919b", "#9a5fd1", "#2f9e5b"
PALETTE = (BLUE, ORANGE, GREEN, PURPLE, RED, GREY)

_WIDTH, _HEIGHT = 900, 230
_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 40, 30, 24
_SVG = Markup('<svg viewBox="0 0 {} {}" role="img" aria-label="{}" font-size="12" fill="currentColor">{}</svg>')
_TEXT = Markup('<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>')
_RULE = Markup('<path d="M{:.1f} {:.1f}L{:.1f} {:.1f}" stroke="{}" opacity="{}"><title>{}</title></path>')
_BAR = Markup('<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{}" rx="1.5" fill="{}"><title>{}</title></rect>')
_LINE = Markup('<path d="{}" fill="none" stroke="{}" stroke-width="{}" stroke-dasharray="{}" stroke-linecap="round"/>')


@dataclass(frozen=True)
class Line:
    """A value for each of the chart's x values; None leaves a gap."""

    name: str
    values: Sequence[float | None]
    colour: str = BLUE
    dashed: bool = False


@dataclass(frozen=True)
class Mark:
    """An event, drawn as an upright rule."""

    x: float
    name: str
    colour: str = RED


def line_chart(
    title: str,
    xs: Sequence[float],
    lines: Sequence[Line],
    marks: Sequence[Mark] = (),
    x_label: Callable[[float], str] = "{:,.0f}".format,
    from_zero: bool = True,
) -> Markup:
    """Lines over rising `xs`, with a legend of the lines and of each kind of mark."""
    known = [value for line in lines for value in line.values if value is not None and math.isfinite(value)] or [1]
    ticks = _ticks(min(0, *known) if from_zero else min(known), max(known))
    first, span = xs[0], xs[-1] - xs[0] or 1
    floor = _HEIGHT - _BOTTOM

    def across(x: float) -> float:
        return _LEFT + (x - first) / span * (_WIDTH - _LEFT - _RIGHT)

    def down(y: float) -> float:
        return floor - (y - ticks[0]) / (ticks[-1] - ticks[0]) * (floor - _TOP)

    parts = []
    for tick in ticks:
        parts.append(_RULE.format(_LEFT, down(tick), _WIDTH - _RIGHT, down(tick), GREY, 0.25, ""))
        parts.append(_TEXT.format(_LEFT - 6, down(tick) + 4, "end", f"{tick:g}"))
    for x in sorted({xs[round(sixth * (len(xs) - 1) / 6)] for sixth in range(7)}):
        parts.append(_TEXT.format(across(x), _HEIGHT - 6, "middle", x_label(x)))
    for mark in marks:
        tip = f"{mark.name}: {x_label(mark.x)}"
        parts.append(_RULE.format(across(mark.x), _TOP, across(mark.x), floor, mark.colour, 0.7, tip))
    for line in lines:
        points = [
            None if value is None or not math.isfinite(value) else f"{across(x):.1f} {down(value):.1f}"
            for x, value in zip(xs, line.values, strict=True)
        ]
        parts.append(_LINE.format(_path(points), line.colour, *((1.2, "5 4") if line.dashed else (2, "none"))))
    legend = {entry.name: entry.colour for entry in lines} | {entry.name: entry.colour for entry in marks}
    return _SVG.format(_WIDTH, _HEIGHT, title, Markup().join([*parts, *_legend(legend, _LEFT)]))


def paired_bars(title: str, rows: Sequence[tuple[str, float, float]], label: Callable[[float], str]) -> Markup:
    """For each name, a grey bar for the baseline's share over a blue one for the current share."""
    left, longest, pitch = 140, 230, 19
    scale = longest / (max((max(row[1:]) for row in rows), default=0) or 1)
    parts = _legend({"baseline": GREY, "current": BLUE}, left)
    for at, (name, before, now) in enumerate(rows):
        top = 24 + at * pitch
        parts.append(_TEXT.format(left - 8, top + 11, "end", name if len(name) <= 20 else name[:19] + "…"))
        parts.append(_BAR.format(left, top, before * scale, 6, GREY, f"{name}: {label(before)} in the baseline"))
        parts.append(_BAR.format(left, top + 7, now * scale, 7, BLUE, f"{name}: {label(now)} now"))
        parts.append(_TEXT.format(left + max(before, now) * scale + 6, top + 11, "start", label(now)))
    return _SVG.format(left + longest + 70, 28 + len(rows) * pitch, title, Markup().join(parts))


def _path(points: Sequence[str | None]) -> str:
    # "h0" draws a dot, so that a point between two gaps shows.
    steps = zip([None, *points], points, strict=False)
    return "".join(f"L{point}" if before else f"M{point}h0" for before, point in steps if point)


def _legend(colours: dict[str, str], left: float) -> list[Markup]:
    parts = []
    for name, colour in colours.items():
        parts += [_BAR.format(left, 6, 12, 6, colour, name), _TEXT.format(left + 17, 13, "start", name)]
        left += 36 + 6.5 * len(name)
    return parts


def _ticks(low: float, high: float) -> list[float]:
    """About five round values that span the range.

    >>> _ticks(0, 0.41)
    [0.0, 0.1, 0.2, 0.3, 0.4, 0.5]
    """
    rough = (high - low or abs(high) or 1) / 5
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    lowest = math.floor(low / step)
    return [round(index * step, 12) for index in range(lowest, max(lowest + 1, math.ceil(high / step)) + 1)]
