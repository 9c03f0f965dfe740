"""The monitor itself: whether its silence can be trusted."""

from typing import Any

from grafana_foundation_sdk.models import dashboard as grafana

from grafana.generator.fleet import MODEL_COLUMN, VERSION_COLUMN
from grafana.generator.frame import laid_out, live_board
from grafana.generator.panels import Column, Line, badge, chart, dashed, figure, listing, lit, number, solid, timeline
from grafana.generator.queries import worst
from grafana.generator.vocabulary import AMBER, BLUE, GREEN, LIGHT_GREY, RED, VERDICTS, mappings

UP = 'up{job="driftkeel"}'
AGE = "time() - min(driftkeel_last_evaluation_timestamp_seconds)"


def health() -> grafana.Dashboard:
    dashboard = live_board("health", "Monitor health", "Whether the monitor's silence can be trusted.")
    return laid_out(dashboard, {"": [*_checks(), *_troubles()], "Work": _work()})


def _checks() -> list[Any]:
    def check(title: str, help: str, query: str, good: str, bad: str) -> Any:
        return lit(number(title, help, (4, 3), query)).mappings(mappings({"1": (good, GREEN), "0": (bad, RED)}))

    shards = "count(group by (shard) (driftkeel_shards)) >= bool max(driftkeel_shards)"
    reported = "(count(group by (job, instance, model) (driftkeel_model_info)) or vector(0)) / sum(driftkeel_models)"
    stale = 'group(driftkeel_signal_reason{reason="stale"} == 1)'
    on_time = f"0 * {stale} or {AGE} < bool 3 * max(driftkeel_evaluation_interval_seconds) + 900"
    rules = 'group(model:driftkeel_info:last_known or ALERTS{job="driftkeel"})'
    return [
        check("Exporters", "Up if every one answers Prometheus.", f"min({UP} or {shards})", "Up", "Down"),
        lit(number("Models reported", "Of those configured.", (4, 3), reported, "percentunit"), (0, RED), (1, GREEN)),
        check("Evaluations", "Late if any model has missed several.", on_time, "On time", "Late"),
        check(
            "Config",
            "A refused one leaves the old running.",
            "min(driftkeel_config_last_reload_successful)",
            "Loaded",
            "Refused",
        ),
        check("Store", "It holds requests and baselines.", "min(driftkeel_store_healthy)", "Working", "Failing"),
        check("Alert rules", "Without them nobody is paged.", f"{rules} or 0 * group({UP})", "Running", "Not loaded"),
    ]


def _troubles() -> list[Any]:
    firing = 'ALERTS{job="driftkeel", alertstate="firing", alertname!="DriftkeelHeartbeat", retrain_only=""}'
    severities = {"critical": ("Critical", RED), "warning": ("Warning", AMBER)}
    keys = "model, version, signal"
    last_read = (
        f"1000 * max by ({keys}) (driftkeel_last_success_timestamp_seconds and on ({keys}) driftkeel_signal_reason)"
    )
    return [
        listing(
            "Firing alerts",
            "Each has a runbook of the same name.",
            (10, 7),
            Column("Alert", label="alertname"),
            Column("Severity", label="severity", style=badge(severities)),
            Column("Count", f"count by (alertname, severity) ({firing})", style={"custom.width": 80}),
            sort="Count",
            empty="None",
        ),
        listing(
            "Signals that cannot be judged",
            "The exporter's status page gives each cause in full.",
            (14, 7),
            MODEL_COLUMN,
            VERSION_COLUMN,
            Column("Signal", label="signal"),
            Column("Why", f"group by ({keys}, reason) (driftkeel_signal_reason == 1)", "reason", badge(VERDICTS)),
            Column("Last read", last_read, style=figure("dateTimeFromNow")),
            sort="Why",
            empty="None is reported",
        ),
        timeline(
            "Scrapes",
            "A gap means that Prometheus had no such target, or was not running.",
            (24, 4),
            {"1": ("Up", GREEN), "0": ("Down", RED)},
            Line("{{instance}}", f"min by (instance) ({UP})"),
        ),
    ]


def _work() -> list[Any]:
    size = (8, 8)
    interval = Line("Interval", "max(driftkeel_evaluation_interval_seconds)", dashed(LIGHT_GREY))
    durations = worst("max by (model) (driftkeel_evaluation_duration_seconds)", 5, "model")
    posted = "round(sum by (result) (increase(driftkeel_alerts_received_total[10m]))) > 0"
    failures = "sum(max by (model, version) (driftkeel_retrain_delivery_failures))"
    lost = "sum(increase(alertmanager_notifications_failed_total[10m]))"
    return [
        chart(
            "Age of the oldest verdict",
            "It should stay near the interval.",
            size,
            Line("Oldest", AGE, solid(BLUE)),
            interval,
            unit="s",
        ).min(0),
        chart(
            "Slowest evaluations",
            "Models that share a source share its time.",
            size,
            Line("{{model}}", durations),
            unit="s",
        ).min(0),
        chart(
            "Series",
            "Samples in each scrape.",
            size,
            Line("{{instance}}", 'max by (instance) (scrape_samples_scraped{job="driftkeel"})'),
            unit="short",
        ).min(0),
        chart(
            "Alerts posted to the exporter",
            "In ten minutes, by what came of them.",
            (12, 8),
            Line("{{result}}", posted),
            empty="None",
        ).min(0),
        chart(
            "Failed deliveries",
            "Tries of open retrain requests and, if Alertmanager is scraped, its failures in ten minutes.",
            (12, 8),
            Line("Retrain requests", failures, solid(RED)),
            Line("Alertmanager", lost, solid(AMBER)),
            empty="None",
        )
        .min(0)
        .axis_soft_max(5),
    ]
