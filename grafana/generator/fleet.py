"""All models at a glance: which are bad, which cannot be judged, and since when."""

from typing import Any

from grafana_foundation_sdk.models import dashboard as grafana

from grafana.generator import queries
from grafana.generator.frame import laid_out, live_board, mark, variable
from grafana.generator.panels import (
    Column,
    Line,
    Size,
    badge,
    figure,
    listing,
    lit,
    number,
    psi_chart,
    ratio_chart,
    timeline,
    tinted,
)
from grafana.generator.queries import top, worst
from grafana.generator.vocabulary import AMBER, BLUE, GREEN, GREY, PURPLE, RANK, RANKS, RED, RETRAINS, VERDICTS

SCOPE = 'model=~"$model"'
_TO_MODEL = (
    "/d/driftkeel-model?var-model=${__data.fields.Model:percentencode}"
    "&var-version=${__data.fields.Version:percentencode}&${datasource:queryparam}&${__url_time_range}"
)
_LINK = {"title": "Open the model", "url": _TO_MODEL}
MODEL_COLUMN = Column("Model", label="model", style={"links": [_LINK], "custom.minWidth": 130})
VERSION_COLUMN = Column("Version", label="version", style={"custom.minWidth": 90})


def fleet() -> grafana.Dashboard:
    models = variable("model", "label_values(driftkeel_model_info, model)").multi(True).include_all(True)
    everything = grafana.VariableOption(text="All", value="$__all")
    dashboard = (
        live_board("fleet", "Fleet", "Which models drift, which cannot be judged, and since when.")
        .with_variable(models.all_value(".+").current(everything).sort(grafana.VariableSort.ALPHABETICAL_ASC))
        .annotation(mark("Retrain requested", f"driftkeel_retrain_last_sent_timestamp_seconds{{{SCOPE}}}", PURPLE))
        .annotation(mark("New baseline", f"driftkeel_baseline_changed_timestamp_seconds{{{SCOPE}}}", BLUE))
    )
    table = listing(
        "Models, most urgent first",
        "One row for each version. Grey cannot be judged, and says why. Click a name to see what moved. "
        "While outcomes drift, the loss ratio and the ranking skill are those since the change.",
        (24, 9),
        MODEL_COLUMN,
        VERSION_COLUMN,
        Column("State", queries.rank(SCOPE, queries.VERSION), style=badge(RANKS, 95)),
        Column(
            "Changed",
            queries.onset(SCOPE),
            style={**figure("dateTimeFromNow"), "custom.align": "center", "custom.width": 145},
        ),
        *signal_columns(SCOPE),
        Column("Retrain", queries.retrain(SCOPE), "request", badge(RETRAINS, 150)),
        sort="State",
        empty="No model is reported. See Monitor health.",
    )
    return laid_out(dashboard, {"": [*_counts(), table, *_history(), _learning(), retired_versions(SCOPE, (12, 6))]})


def signal_columns(scope: str) -> list[Column]:
    wide = {**figure(decimals=2), "custom.width": 90}
    return [
        Column("Last hours", queries.verdict("shift", scope), "shift", tinted(VERDICTS)),
        Column("Recent PSI", top("driftkeel_recent_psi", scope), style=wide),
        Column("Its limit", top("driftkeel_recent_psi_limit", scope), style=wide | {"custom.width": 70}),
        Column("Predictions", queries.verdict("psi", scope), "psi", tinted(VERDICTS)),
        Column("PSI", top("psi_score", scope), style=wide | {"custom.width": 55}),
        Column("Outcomes", queries.verdict("outcome", scope), "outcome", tinted(VERDICTS)),
        Column("Loss ratio", queries.leading_ratio(scope), style=wide),
        Column("Skill left", queries.skill_left(scope), style={**figure("percentunit", 0), "custom.width": 80}),
    ]


def retired_versions(scope: str, size: Size) -> Any:
    return listing(
        "Retired in this range",
        "Versions that have handed their traffic over, and models that are gone. They have no verdict and no alert.",
        size,
        Column("Model", label="model"),
        VERSION_COLUMN,
        Column("Last judged", queries.retired(scope), style=figure("dateTimeFromNow")),
        sort="Last judged",
        empty="None",
    )


def _learning() -> Any:
    return listing(
        "Learning their baseline",
        "Until then, only a stop or, beside an earlier version, a sudden shift or a loss of quality is seen.",
        (12, 6),
        MODEL_COLUMN,
        VERSION_COLUMN,
        Column("Until", f"1000 * {top(queries.LEARNING, SCOPE)}", style=figure("time:ddd D MMM HH:mm")),
        sort="Until",
        empty="None",
    )


def _counts() -> list[Any]:
    rank = queries.rank(SCOPE, "model")
    # With no exporter to ask, a count is unknown, and not 0.
    none = f"0 * count(driftkeel_model_info{{{SCOPE}}})"

    def count(title: str, help: str, query: str, color: str) -> Any:
        return lit(number(title, help, (4, 3), f"count({query}) or {none}"), (1, color))

    unknown = f"{rank} >= {RANK['insufficient']} < {RANK['drift']}"
    requests = f'group by (model) (driftkeel_retrain_state{{state=~"%s", {SCOPE}}} == 1)'
    return [
        count("Drifting", "Models with a signal in drift.", f"{rank} == {RANK['drift']}", RED),
        count(
            "Cannot be judged", "Too little data, a broken feed, a failed read, or a silent exporter.", unknown, GREY
        ),
        count("To watch", "A signal has moved, but is under its limit.", f"{rank} == {RANK['watch']}", AMBER),
        count("Stable", "Every signal was judged, and none has moved.", f"{rank} == {RANK['stable']}", GREEN),
        count(
            "Retrains under way", "Requests on their way, or with the pipeline.", requests % "sending|delivered", BLUE
        ),
        count("Retrains held", "The table gives each one's reason.", requests % "held", AMBER),
    ]


def _history() -> list[Any]:
    name = "{{model}}"
    return [
        timeline(
            "When it started",
            "The ten models that were worst in this range. A gap means that nothing was reported.",
            (24, 8),
            RANKS,
            Line(name, worst(queries.rank(SCOPE, "model"), 10, "model")),
        ),
        psi_chart(
            "PSI in the window, highest eight",
            "How far each model's predictions are from its baseline. The bands are the default limits.",
            (12, 9),
            Line(name, worst(top("psi_score", SCOPE, "model"), 8, "model")),
        ),
        ratio_chart(
            "Loss ratio in the window, highest eight",
            "The loss on labeled predictions over the baseline's. The band is the default limit.",
            (12, 9),
            Line(name, worst(f"max by (model) {queries.loss_ratio(SCOPE)}", 8, "model")),
        ),
    ]
