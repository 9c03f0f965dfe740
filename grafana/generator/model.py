"""One model, in the order in which someone on call asks about it."""

from typing import Any

from grafana_foundation_sdk.models import dashboard as grafana

from grafana.generator import queries
from grafana.generator.fleet import verdict_columns
from grafana.generator.frame import laid_out, live_board, mark, variable
from grafana.generator.panels import (
    NO_LABELS,
    Column,
    Line,
    Style,
    bars,
    chart,
    dashed,
    figure,
    listing,
    number,
    psi_chart,
    ratio_chart,
    solid,
    timeline,
    word,
)
from grafana.generator.queries import top
from grafana.generator.vocabulary import (
    AMBER,
    BLUE,
    CAUSES,
    GREY,
    LIGHT_GREY,
    PURPLE,
    RANKS,
    RED,
    RETRAINS,
    VERDICTS,
    steps,
)

# Charts over time show every version. Panels about the present show the chosen one.
MODEL = 'model="$model"'
CHOSEN = 'model="$model", version="$version"'
TEAL = "#4dc9c0"


def model() -> grafana.Dashboard:
    samples = top("driftkeel_samples", f'signal="psi", {MODEL}', "version")
    known = f"group by (version) (driftkeel_model_info{{{MODEL}}} or {queries.unreported(MODEL)})"
    busiest_first = f"query_result(sort_desc({samples} or 0 * {known}))"
    models = variable("model", "label_values(driftkeel_model_info, model)")
    dashboard = (
        live_board("model", "Model", "What moved, whether it hurts, and what came of the retrain.")
        .with_variable(models.sort(grafana.VariableSort.ALPHABETICAL_ASC))
        .with_variable(variable("version", busiest_first).regex('/version="(.*)"/'))
        .annotation(mark("Change began", f"driftkeel_drift_onset_timestamp_seconds{{{MODEL}}} @ end()", RED))
        .annotation(mark("Retrain requested", f"driftkeel_retrain_last_sent_timestamp_seconds{{{MODEL}}}", PURPLE))
        .annotation(mark("New baseline", f"driftkeel_baseline_changed_timestamp_seconds{{{MODEL}}}", BLUE))
    )
    rows = {
        "": [*_verdict(), *_signals()],
        "What moved?": _movement(),
        "Is there enough data?": _data(),
        "Is it hurting?": _harm(),
        "Is the canary worse?": [_versions()],
        "What came of the retrain?": _retrains(),
    }
    return laid_out(dashboard, rows)


def _moment(title: str, help: str, size: tuple[int, int], metric: str, scope: str, empty: str) -> Any:
    return number(title, help, size, f"1000 * min({metric}{{{scope}}})", "dateTimeFromNow", empty)


def _verdict() -> list[Any]:
    size, onset = (4, 3), "driftkeel_drift_onset_timestamp_seconds"
    return [
        word("Predictions", "Has what it predicts shifted?", size, queries.verdict("psi", CHOSEN), "psi", VERDICTS),
        number("PSI", "Absent while it cannot be judged.", size, top("psi_score", CHOSEN), empty="-").decimals(2),
        word("Outcomes", "Has it got worse?", size, queries.verdict("outcome", CHOSEN), "outcome", VERDICTS),
        number("Loss ratio", "1 is as good as in training.", size, queries.loss_ratio(CHOSEN), empty="-").decimals(2),
        _moment("Change began", "Estimated while a signal drifts.", size, onset, CHOSEN, "-"),
        word("Retrain", "The latest request, or why it is held.", size, queries.retrain(CHOSEN), "request", RETRAINS),
    ]


def _signals() -> list[Any]:
    too_noisy = f"{top('driftkeel_psi_estimate', MODEL)} unless {top('psi_score', MODEL)}"
    edge = {"custom.lineWidth": 0, "color": {"mode": "fixed", "fixedColor": BLUE}}
    upper = edge | {"custom.fillBelowTo": "Lower end", "custom.fillOpacity": 25}
    lower = edge | {"custom.hideFrom": {"legend": True, "tooltip": False, "viz": False}}
    busiest = f'and on (version) topk(1, driftkeel_samples{{signal="outcome", {MODEL}}})'
    return [
        psi_chart(
            "PSI",
            "Chance alone stays under the noise floor. The bands are the default limits, and the dashes this model's.",
            (12, 9),
            Line("PSI {{version}}", top("psi_score", MODEL), solid(BLUE)),
            Line("Too noisy to count {{version}}", too_noisy, solid(GREY, 1)),
            Line("Noise floor {{version}}", top("driftkeel_psi_noise_floor", MODEL), dashed(LIGHT_GREY)),
            Line("Limit", top("driftkeel_psi_threshold", MODEL, "model"), dashed(RED)),
        ),
        ratio_chart(
            "Loss ratio",
            "Loss over the baseline's: log loss, or else error rate or absolute error. The interval is the busiest "
            "version's. A lasting rise can count as drift under the limit.",
            (12, 9),
            Line("Ratio {{version}}", queries.loss_ratio(MODEL), solid(BLUE)),
            Line("95% interval", f"max({top('driftkeel_outcome_ratio_upper', MODEL)} {busiest})", upper),
            Line("Lower end", f"max({top('driftkeel_outcome_ratio_lower', MODEL)} {busiest})", lower),
            Line("Since the change {{version}}", top("driftkeel_outcome_ratio_since_onset", MODEL), solid(AMBER, 1)),
            Line("Limit", top("driftkeel_outcome_threshold", MODEL, "model"), dashed(RED)),
        ),
        timeline(
            "State by version",
            "The more urgent of the two signals. A gap means that nothing was reported.",
            (24, 4),
            RANKS,
            Line("{{version}}", queries.rank(MODEL, "version")),
        ),
    ]


def _shares(metric: str, label: str, *sides: str) -> list[Column]:
    return [Column(side.capitalize(), top(metric, f'of="{side}", {CHOSEN}', label)) for side in sides]


def _moved(metric: str, by: str) -> list[Column]:
    """PSI beside its noise floor. A PSI that chance explains is left out, so that it does not top the table."""
    floor = top(f"{metric}_noise_floor", CHOSEN, by)
    colors = steps(GREY, (0.1, AMBER), (0.2, RED)).build()
    bar: Style = {"custom.cellOptions": {"type": "gauge", "mode": "basic"}, "thresholds": colors, "min": 0, "max": 1}
    return [
        Column("PSI", f"{top(metric, CHOSEN, by)} > {floor} or 0 * {floor}", style={**bar, **figure(decimals=2)}),
        Column("Noise", floor, style={"custom.width": 70, **figure(decimals=2)}),
    ]


def _movement() -> list[Any]:
    before, after = _shares("driftkeel_bin_share_ratio", "bin", "baseline", "current")
    missing = [
        top("driftkeel_feature_missing_ratio", f'of="{of}", {CHOSEN}', "feature") for of in ("current", "baseline")
    ]
    percent = {"custom.width": 80, **figure("percentunit", 0)}
    narrow = {"custom.width": 90, **figure(decimals=2)}
    segment = "segment, value"
    return [
        bars(
            "Baseline against current",
            "Share of each class or score range; at most the 20 that moved most.",
            (8, 10),
            "bin",
            before,
            after,
            "No predictions",
        ),
        listing(
            "Features",
            "PSI reads 0 where it is under its noise floor.",
            (8, 10),
            Column("Feature", label="feature"),
            *_moved("driftkeel_feature_psi", "feature"),
            Column("Missing", missing[0], style=percent),
            Column("Usually", missing[1], style=percent),
            sort="PSI",
            empty="No features are reported",
        ),
        listing(
            "Segments",
            "Each against its own baseline. PSI reads 0 where it is under its noise floor.",
            (8, 10),
            Column("Segment", label="segment"),
            Column("Group", label="value"),
            *_moved("driftkeel_segment_psi", segment),
            Column("Loss ratio", top("driftkeel_segment_outcome_ratio", CHOSEN, segment), style=narrow),
            sort="PSI",
            empty="No segments are reported",
        ),
    ]


def _data() -> list[Any]:
    def samples(signal: str, when: str = "") -> str:
        return f'sum(max by (version) (driftkeel_samples{{signal="{signal}", {MODEL}}}{when}))'

    def age(metric: str) -> str:
        return f"time() - max({metric}{{{MODEL}}})"

    return [
        chart(
            "Rows in the window",
            "If it was the same a week earlier, it is just the day of the week.",
            (8, 8),
            Line("Predictions", samples("psi"), solid(BLUE)),
            Line("A week earlier", samples("psi", " offset 1w"), dashed(BLUE)),
            Line("Labels", samples("outcome"), solid(TEAL)),
            unit="short",
        ).min(0),
        chart(
            "Coverage",
            "How much of the window the source holds, and how many mature predictions have a label.",
            (8, 8),
            Line("Window", f"min(driftkeel_window_coverage_ratio{{{MODEL}}})", solid(BLUE)),
            Line("Labels", f"min(driftkeel_label_coverage_ratio{{{MODEL}}})", solid(TEAL)),
            unit="percentunit",
        )
        .min(0)
        .max(1),
        chart(
            "Age of the newest row",
            "A line that keeps climbing is a feed that has stopped.",
            (8, 8),
            Line("Prediction", age("driftkeel_last_prediction_timestamp_seconds"), solid(BLUE)),
            Line("Label", age("driftkeel_last_label_timestamp_seconds"), solid(TEAL)),
            unit="s",
        ).min(0),
    ]


def _harm() -> list[Any]:
    def quality(name: str, metric: str) -> list[Line]:
        color = BLUE if name == "AUC" else TEAL
        return [
            Line(f"{name} {{{{version}}}}", top(f"driftkeel_{metric}", MODEL), solid(color)),
            Line(f"{name} at training", f"max(driftkeel_baseline_{metric}{{{MODEL}}})", dashed(color)),
        ]

    size, outcome = (6, 3), f'signal="outcome", {CHOSEN}'
    before, after = _shares("driftkeel_calibration_ratio", "bin", "predicted", "observed")
    cause = f"{top('driftkeel_outcome_cause', CHOSEN, 'cause')} == 1"
    dates = [
        number(
            title,
            "The outcome signal covers the predictions made in this span.",
            size,
            f"1000 * max({metric}{{{outcome}}})",
            "time:ddd D MMM HH:mm",
            "-",
        )
        for title, metric in (
            ("Labels cover predictions from", "driftkeel_window_start_timestamp_seconds"),
            ("Labels cover predictions to", "driftkeel_window_end_timestamp_seconds"),
        )
    ]
    estimate = "From the scores alone, before labels come. It cannot see concept drift."
    return [
        word(
            "Why the loss rose",
            "Lost skill needs a retrain; a moved rate, recalibration.",
            size,
            cause,
            "cause",
            CAUSES,
            "-",
        ),
        number("AUC to expect (estimate)", estimate, size, top("driftkeel_estimated_auc", CHOSEN), empty="-").decimals(
            2
        ),
        *dates,
        chart(
            "Predicted against observed rate",
            "The mean score, and the share of labeled predictions that came true.",
            (8, 9),
            Line("Predicted {{version}}", top("driftkeel_predicted_rate", MODEL), solid(LIGHT_GREY)),
            Line("Observed {{version}}", top("driftkeel_observed_rate", MODEL), solid(BLUE)),
            unit="percentunit",
            empty=NO_LABELS,
        ).min(0),
        chart(
            "AUC and accuracy",
            "On labeled predictions.",
            (8, 9),
            *quality("AUC", "auc"),
            *quality("Accuracy", "accuracy"),
            empty=NO_LABELS,
        )
        .axis_soft_min(0.5)
        .max(1),
        bars(
            "Calibration",
            "By score range: the rate predicted, and the rate seen.",
            (8, 9),
            "bin",
            before,
            after,
            NO_LABELS,
        ),
    ]


def _versions() -> Any:
    measures = {
        "Ratio from": "driftkeel_outcome_ratio_lower",
        "Ratio to": "driftkeel_outcome_ratio_upper",
        "AUC": "driftkeel_auc",
        "Accuracy": "driftkeel_accuracy",
        "Brier": "driftkeel_brier_score",
        "KS": "driftkeel_ks_statistic",
    }
    return listing(
        "Versions side by side",
        "Each is judged against its own baseline, so compare AUC, accuracy and Brier score directly.",
        (24, 5),
        *verdict_columns(MODEL),
        *(Column(title, top(metric, MODEL), style=figure(decimals=2)) for title, metric in measures.items()),
        sort="Rows",
    )


def _retrains() -> list[Any]:
    codes = {str(code): words for code, words in enumerate(RETRAINS.values())}
    return [
        timeline(
            "Requests",
            "A request that brings a new baseline ends with its version.",
            (18, 6),
            codes,
            Line("{{version}}", queries.retrain_code(MODEL)),
        ),
        listing(
            "All requests so far",
            "How many of this model's requests have reached each state.",
            (6, 6),
            Column("Reached", label="state"),
            Column("Requests", f"{top('driftkeel_retrain_requests_total', MODEL, 'state')} > 0"),
            sort="Requests",
            empty="None",
        ),
    ]
