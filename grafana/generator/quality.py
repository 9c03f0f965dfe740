"""The Model dashboard's answer to whether it hurts. Only the charts that apply to the model are drawn.

Grafana cannot hide a panel, and draws one that is repeated over no values once. So all these charts are one panel,
repeated over a hidden variable that lists those that the model has data for, and that is never empty.
"""

from dataclasses import replace
from typing import Any

from grafana_foundation_sdk.builders.dashboard import QueryVariable
from grafana_foundation_sdk.models import dashboard as grafana

from grafana.generator.frame import variable
from grafana.generator.panels import NO_LABELS, Line, chart, dashed, number, solid, word
from grafana.generator.queries import CHOSEN, MODEL, across, cause, top, worst
from grafana.generator.vocabulary import AMBER, BLUE, CAUSES, LIGHT_GREY, PURPLE, RED, TEAL


def _against_training(name: str, measure: str) -> list[Line]:
    return [
        Line(name, across(f"driftkeel_{measure}", "min"), solid(BLUE)),
        Line("At training", across(f"driftkeel_baseline_{measure}"), dashed(BLUE)),
    ]


def _since_the_change(measure: str) -> Line:
    return Line("Since the change", f'min(driftkeel_quality_since_onset{{measure="{measure}", {MODEL}}})', solid(RED))


def _limit(measures: str) -> Line:
    limits = f'max by (measure) (driftkeel_quality_limit{{measure=~"{measures}", {MODEL}}})'
    return Line("Least {{measure}}", limits, dashed(RED))


def _calibration() -> Line:
    observed, predicted = (f'driftkeel_calibration_ratio{{of="{of}", {MODEL}}}' for of in ("observed", "predicted"))
    gaps = f"avg by (bin) ({observed} - ignoring (of) {predicted})"
    return Line("{{bin}}", f'label_replace({gaps}, "bin", "$1", "bin", "[0-9]+: (.*)")', {"custom.lineWidth": 1})


_MISSED = f"1 - min by (class) (driftkeel_class_recall{{{MODEL}}})"
# By title: the metrics that call for a chart, and its lines.
CHARTS = {
    "AUC": (
        ["auc", "estimated_auc"],
        [
            *_against_training("AUC", "auc"),
            _since_the_change("auc"),
            Line("Estimate from the scores", across("driftkeel_estimated_auc", "min"), dashed(AMBER)),
            Line(
                "Ranking skill left", f"clamp_min({across('driftkeel_outcome_skill_ratio', 'min')}, 0)", solid(PURPLE)
            ),
            _limit("auc"),
        ],
    ),
    "Accuracy": (["accuracy"], [*_against_training("Accuracy", "accuracy"), _limit("accuracy")]),
    "Precision and recall": (
        ["precision", "recall"],
        [
            Line("Precision", across("driftkeel_precision", "min"), solid(TEAL)),
            Line("Recall", across("driftkeel_recall", "min"), solid(PURPLE)),
            Line("Average precision", across("driftkeel_average_precision", "min"), solid(LIGHT_GREY, 1)),
            Line("Precision at k", across("driftkeel_precision_at_k", "min"), solid(BLUE, 1)),
            _limit("precision|recall|average_precision"),
        ],
    ),
    "Brier score": (["brier_score"], [Line("Brier score", across("driftkeel_brier_score"), solid(BLUE))]),
    "Rate of positives": (
        ["observed_rate"],
        [
            Line("Predicted", across("driftkeel_predicted_rate", "avg"), solid(LIGHT_GREY)),
            Line("Observed", across("driftkeel_observed_rate", "avg"), solid(BLUE)),
            _since_the_change("observed_rate"),
        ],
    ),
    "Rate observed less predicted, by score": (["calibration_ratio"], [_calibration()]),
    "Recall of the worst classes": (["class_recall"], [Line("{{class}}", f"1 - ({worst(_MISSED, 6, 'class')})")]),
    "Absolute error over that at training": (
        ["outcome_absolute_error_ratio"],
        [Line("Ratio", across("driftkeel_outcome_absolute_error_ratio"), solid(BLUE))],
    ),
    "Mean prediction less mean label": (["bias"], [Line("Bias", across("driftkeel_bias", "avg"), solid(BLUE))]),
    "Outputs against the baseline: KS": (["ks_statistic"], [Line("KS", across("driftkeel_ks_statistic"), solid(BLUE))]),
    "Outputs against the baseline: Wasserstein": (
        ["wasserstein_distance"],
        [Line("In the output's unit", across("driftkeel_wasserstein_distance"), solid(BLUE))],
    ),
}


def _titled(query: str, title: str) -> str:
    return f'label_replace({query}, "chart", "{title}", "", "")'


def charts_variable() -> QueryVariable:
    found = " or ".join(
        _titled(f"group(last_over_time(driftkeel_{metric}{{{MODEL}}}[$__range]))", title)
        for title, (metrics, _) in CHARTS.items()
        for metric in metrics
    )
    return (
        variable("chart", f"query_result(({found}) or on () {_titled('vector(1)', 'Quality')})")
        .regex('/chart="(.*)"/')
        .sort(grafana.VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        .current(grafana.VariableOption(text="All", value="$__all"))
        .hide(grafana.VariableHide.HIDE_VARIABLE)
    )


def harm() -> list[Any]:
    size, outcome = (8, 3), f'signal="outcome", {CHOSEN}'
    mend = "Lost skill needs a retrain; a moved rate, recalibration."
    dates = [
        number(
            f"Labels cover predictions {end}",
            "The outcome signal covers the predictions made in this span.",
            size,
            f"1000 * ({' or '.join(top(f'driftkeel_{edge}_timestamp_seconds', outcome) for edge in edges)})",
            "time:ddd D MMM HH:mm",
            "-",
        )
        for end, edges in (("from", ["first_row"]), ("to", ["last_row", "window_end"]))
    ]
    this_copy = _titled("vector(1)", "${chart:raw}")
    lines = [
        replace(line, query=f"({line.query}) and on () ({_titled('vector(1)', title)} and {this_copy})")
        for title, (_, own) in CHARTS.items()
        for line in own
    ]
    help = (
        "Over the window. An estimate comes from the scores alone, and cannot see concept "
        "drift. Ranking skill is the share that is left of the baseline's AUC above 0.5: since the change, if any."
    )
    repeated = chart("$chart", help, (24, 8), *lines, empty=NO_LABELS).axis_soft_min(0)
    return [
        word("Why the loss rose", mend, size, cause(CHOSEN), "cause", CAUSES, "-"),
        *dates,
        repeated.repeat("chart").repeat_direction("h").max_per_row(3),
    ]
