"""Panels in the house style. Each takes its title, its help text and its size in grid cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from string import ascii_uppercase
from typing import Any, TypeVar

from grafana_foundation_sdk.builders import barchart, prometheus, stat, statetimeline, table, timeseries
from grafana_foundation_sdk.builders import common as options
from grafana_foundation_sdk.builders.dashboard import FieldColor
from grafana_foundation_sdk.models import common
from grafana_foundation_sdk.models import dashboard as grafana
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from grafana.generator.frame import SOURCE
from grafana.generator.vocabulary import AMBER, AS_TEXT, BLUE, DARK_GREY, GREY, PLAIN, RED, Words, mappings, steps

Panel = TypeVar("Panel", barchart.Panel, stat.Panel, statetimeline.Panel, table.Panel, timeseries.Panel)
Size = tuple[int, int]
# Grafana's field options, by their ids.
Style = Mapping[str, object]

NO_LABELS = "No labeled outcomes"


@dataclass(frozen=True)
class Line:
    legend: str
    query: str
    style: Style = field(default_factory=dict)


@dataclass(frozen=True)
class Column:
    """Shows the query's value or, if `label` is given, that label. A label of the table's key needs no query."""

    title: str
    query: str = ""
    label: str = ""
    style: Style = field(default_factory=dict)


def solid(color: str, width: int = 2) -> Style:
    return {"color": {"mode": "shades", "fixedColor": color}, "custom.lineWidth": width}


def filled(color: str) -> Style:
    return {**solid(color), "custom.fillOpacity": 15}


def dashed(color: str) -> Style:
    line = {"custom.lineStyle": {"fill": "dash", "dash": [6, 6]}, "custom.lineWidth": 1}
    return {"color": {"mode": "fixed", "fixedColor": color}, **line}


def badge(words: Words, width: int = 115) -> Style:
    cell = {"custom.cellOptions": {"type": "color-background", "mode": "basic"}, "custom.align": "center"}
    return {"mappings": mappings(words, {}), "custom.width": width, **cell}


def tinted(words: Words) -> Style:
    return {**badge(words, 115), "mappings": mappings(words, AS_TEXT), "custom.cellOptions": {"type": "color-text"}}


def figure(unit: str = "none", decimals: int | None = None) -> Style:
    return {"unit": unit} | ({} if decimals is None else {"decimals": decimals})


def number(title: str, help: str, size: Size, query: str, unit: str = "none", empty: str = "Unknown") -> stat.Panel:
    panel = _described(stat.Panel(), title, help, size).with_target(_now(query, "A")).unit(unit).no_value(empty)
    return (
        panel.reduce_options(options.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(common.BigValueGraphMode.NONE)
        .color_mode(common.BigValueColorMode.NONE)
        .text_mode(common.BigValueTextMode.VALUE)
        .justify_mode(common.BigValueJustifyMode.CENTER)
        .text(options.VizTextDisplayOptions().value_size(22))
        .thresholds(steps(DARK_GREY))
    )


def lit(panel: stat.Panel, *above: tuple[float, str]) -> stat.Panel:
    return panel.color_mode(common.BigValueColorMode.BACKGROUND_SOLID).thresholds(steps(DARK_GREY, *above))


def word(title: str, help: str, size: Size, query: str, label: str, words: Words, empty: str = "Unknown") -> stat.Panel:
    return (
        lit(number(title, help, size, query, empty=empty))
        .targets([_now(query, "A").format(PromQueryFormat.TABLE)])
        .reduce_options(options.ReduceDataOptions().calcs(["lastNotNull"]).fields(f"/^{label}$/"))
        .mappings(mappings(words))
    )


def chart(
    title: str, help: str, size: Size, *lines: Line, unit: str = "none", empty: str = "No data"
) -> timeseries.Panel:
    panel = _described(timeseries.Panel(), title, help, size).unit(unit).no_value(empty).thresholds(steps(GREY))
    for ref, line in zip(ascii_uppercase, lines, strict=False):
        panel.with_target(_over_time(line, ref))
        if line.style:
            panel.override_by_query(ref, _properties(line.style))
    tooltip = options.VizTooltipOptions().mode(common.TooltipDisplayMode.MULTI).sort(common.SortOrder.DESCENDING)
    return panel.legend(_legend()).tooltip(tooltip).line_width(2).show_points(common.VisibilityMode.NEVER)


def stacked(title: str, help: str, size: Size, line: Line) -> timeseries.Panel:
    """Shares on top of each other."""
    stacking = options.StackingConfig().mode(common.StackingMode.NORMAL).group("A")
    panel = chart(title, help, size, line, unit="percentunit", empty="No predictions")
    return panel.stacking(stacking).fill_opacity(70).line_width(0).min(0).max(1)


def psi_chart(title: str, help: str, size: Size, *lines: Line) -> timeseries.Panel:
    return _banded(chart(title, help, size, *lines), (0.1, AMBER), (0.2, RED)).min(0).axis_soft_max(0.3)


def ratio_chart(title: str, help: str, size: Size, *lines: Line) -> timeseries.Panel:
    panel = chart(title, help, size, *lines, empty=NO_LABELS)
    return _banded(panel, (1.3, RED)).axis_soft_min(0.8).axis_soft_max(1.5)


def _banded(panel: timeseries.Panel, *above: tuple[float, str]) -> timeseries.Panel:
    bands = options.GraphThresholdsStyleConfig().mode(common.GraphThresholdsStyleMode.AREA)
    return panel.thresholds(steps(PLAIN, *above)).thresholds_style(bands)


def timeline(
    title: str, help: str, size: Size, words: Words, *lines: Line, empty: str = "No data"
) -> statetimeline.Panel:
    return (
        _described(statetimeline.Panel(), title, help, size)
        .targets([_over_time(line, ref) for ref, line in zip(ascii_uppercase, lines, strict=False)])
        .unit("none")
        .no_value(empty)
        .mappings(mappings(words))
        # Any other colour scheme would hide the mappings.
        .color_scheme(_fixed(GREY))
        .legend(_legend().show_legend(False))
        .show_value(common.VisibilityMode.AUTO)
        .merge_values(True)
        .fill_opacity(90)
        .line_width(0)
        .row_height(0.85)
    )


def listing(title: str, help: str, size: Size, *columns: Column, sort: str, empty: str = "No data") -> table.Panel:
    """`sort` lists the titles of columns. A transformation sorts by one, and keeps the order of ties."""
    panel = _joined(_described(table.Panel(), title, help, size), columns)
    for column in reversed(sort.split(", ")):
        panel.with_transformation(_step("sortBy", sort=[{"field": column, "desc": True}]))
    return (
        panel.unit("none")
        .no_value(empty)
        .override_by_regexp(".*", _properties({"noValue": "-"}))
        .thresholds(steps(PLAIN))
        .min_width(70)
    )


def bars(title: str, help: str, size: Size, label: str, before: Column, after: Column, empty: str) -> barchart.Panel:
    """Two shares side by side, for each value of the label."""
    panel = _joined(_described(barchart.Panel(), title, help, size), [Column(label, label=label), before, after])
    for column, color in ((before, GREY), (after, BLUE)):
        panel.override_by_name(column.title, _properties({"color": {"mode": "fixed", "fixedColor": color}}))
    return (
        panel.with_transformation(_step("sortBy", sort=[{"field": label}]))
        .x_field(label)
        .unit("percentunit")
        .min(0)
        .no_value(empty)
        .orientation(common.VizOrientation.HORIZONTAL)
        .show_value(common.VisibilityMode.NEVER)
        .legend(_legend())
        .fill_opacity(90)
        .line_width(0)
    )


def _joined(panel: Panel, columns: Sequence[Column]) -> Panel:
    """One frame, from instant queries that are joined on the labels they share."""
    titles: dict[str, str] = {}
    refs = iter(ascii_uppercase)
    for column in columns:
        ref: str = next(refs) if column.query else ""
        if column.query:
            panel.with_target(_now(column.query, ref).format(PromQueryFormat.TABLE))
        # Grafana leaves the letter out when only one query has an answer.
        names = [column.label] if column.label else [f"Value #{ref}", *["Value"] * (ref == "A")]
        titles |= dict.fromkeys(names, column.title)
        if column.style:
            panel.override_by_name(column.title, _properties(column.style))
    order = {name: index for index, name in enumerate(titles)}
    return (
        panel.with_transformation(_step("merge"))
        .with_transformation(_step("filterFieldsByName", include={"names": list(titles)}))
        .with_transformation(_step("organize", indexByName=order, renameByName=titles))
    )


def _described(panel: Panel, title: str, help: str, size: Size) -> Panel:
    return panel.title(title).description(help).span(size[0]).height(size[1]).datasource(SOURCE)


def _now(query: str, ref: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().expr(query).ref_id(ref).instant()


def _over_time(line: Line, ref: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().expr(line.query).ref_id(ref).legend_format(line.legend).range()


def _legend() -> options.VizLegendOptions:
    legend = options.VizLegendOptions().show_legend(True)
    return legend.display_mode(common.LegendDisplayMode.LIST).placement(common.LegendPlacement.BOTTOM)


def _fixed(color: str) -> FieldColor:
    return FieldColor().mode(grafana.FieldColorModeId.FIXED).fixed_color(color)


def _properties(style: Style) -> list[grafana.DynamicConfigValue]:
    return [grafana.DynamicConfigValue(name, value) for name, value in style.items()]


def _step(name: str, **settings: Any) -> grafana.DataTransformerConfig:
    return grafana.DataTransformerConfig(name, options=settings)
