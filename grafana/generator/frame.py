"""What all dashboards share: the data source, the links between them, and the marks on their time axes."""

from collections.abc import Mapping, Sequence
from typing import Any

from grafana_foundation_sdk.builders import dashboard as build
from grafana_foundation_sdk.models import common
from grafana_foundation_sdk.models import dashboard as grafana

SOURCE = common.DataSourceRef("prometheus", "${datasource}")


def board(uid: str, title: str, description: str) -> build.Dashboard:
    others = build.DashboardLink("driftkeel").type(grafana.DashboardLinkType.DASHBOARDS).tags(["driftkeel"])
    return (
        build.Dashboard(f"driftkeel / {title}")
        .uid(f"driftkeel-{uid}")
        .description(description)
        .tags(["driftkeel"])
        .readonly()
        .timezone("utc")
        .link(others.keep_time(True))
    )


def live_board(uid: str, title: str, description: str) -> build.Dashboard:
    # Without it, Grafana picks the first Prometheus by name.
    default = grafana.VariableOption(text="default", value="default")
    return (
        board(uid, title, description)
        .time("now-6h", "now")
        .refresh("30s")
        .tooltip(grafana.DashboardCursorSync.CROSSHAIR)
        .with_variable(build.DatasourceVariable("datasource").label("Data source").type("prometheus").current(default))
    )


def variable(name: str, query: str) -> build.QueryVariable:
    return (
        build.QueryVariable(name)
        .label(name.capitalize())
        .datasource(SOURCE)
        .query(query)
        .refresh(grafana.VariableRefresh.ON_TIME_RANGE_CHANGED)
    )


def span_variable(name: str, since_onset: str) -> build.QueryVariable:
    """For a title: the time that its figures cover, which is since the change if the query finds any."""
    since, window = (
        f'label_replace({query}, "span", "{words}", "", "")'
        for query, words in ((f"group({since_onset})", "since the change"), ("vector(1)", "in the window"))
    )
    query = f"query_result({since} or on () {window})"
    return variable(name, query).regex('/span="(.*)"/').hide(grafana.VariableHide.HIDE_VARIABLE)


def mark(name: str, timestamps: str, color: str, shown: bool = True) -> build.AnnotationQuery:
    """A vertical line at each time, in seconds, that the query holds as its value."""
    return (
        build.AnnotationQuery()
        .name(name)
        .datasource(SOURCE)
        .enable(shown)
        .icon_color(color)
        .expr(f"1000 * max by (model, version) ({timestamps})")
        .use_value_for_time(True)
        .title_format(name)
        .text_format("{{model}} {{version}}")
    )


def laid_out(dashboard: build.Dashboard, rows: Mapping[str, Sequence[Any]]) -> grafana.Dashboard:
    """Panels fill each row from the left, and are numbered in order. A row with no title gets no heading."""
    for title, panels in rows.items():
        if title:
            dashboard.with_row(build.Row(title))
        for panel in panels:
            dashboard.with_panel(panel)
    built = dashboard.build()
    for number, panel in enumerate(built.panels or (), start=1):
        panel.id_val = number
    # The SDK puts these in a menu, which newer Grafanas hide or drop.
    for control in (*(built.links or ()), *(built.annotations.list_val or ())):
        control.placement = None
    return built
