"""One model, in the order in which someone on call asks about it."""

from typing import Any

from grafana_foundation_sdk.models import dashboard as grafana

from grafana.generator import evidence, quality, queries
from grafana.generator.fleet import VERSION_COLUMN, retired_versions, signal_columns
from grafana.generator.frame import laid_out, live_board, mark, span_variable, variable
from grafana.generator.panels import (
    Column,
    Line,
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
from grafana.generator.queries import CHOSEN, MODEL, across, top
from grafana.generator.vocabulary import (
    AMBER,
    BLUE,
    GREY,
    LIGHT_GREY,
    PURPLE,
    RANKS,
    RED,
    RETRAINS,
    VERDICTS,
)

# For panels' titles: the series that show that their figures are those since the change.
_SPANS = {
    "bins_span": f'driftkeel_recent_share_ratio{{{CHOSEN}}} or driftkeel_bin_share_ratio{{of="since_onset", {CHOSEN}}}',
    "columns_span": f"driftkeel_feature_psi_since_onset{{{CHOSEN}}} or driftkeel_segment_psi_since_onset{{{CHOSEN}}}",
    "loss_span": f"driftkeel_outcome_ratio_since_onset{{{CHOSEN}}}",
    "skill_span": f'driftkeel_drift_onset_timestamp_seconds{{signal="outcome", {CHOSEN}}}',
}


def model() -> grafana.Dashboard:
    samples = top("driftkeel_samples", f'signal="psi", {MODEL}', "version")
    known = f"group by (version) (driftkeel_model_info{{{MODEL}}} or {queries.unreported(MODEL)})"
    busiest_first = f"query_result(sort_desc({samples} or 0 * {known}))"
    onset = f"driftkeel_drift_onset_timestamp_seconds{{{MODEL}}}"
    models = variable("model", "label_values(driftkeel_model_info, model)")
    dashboard = (
        live_board("model", "Model", "What moved, whether it hurts, and what came of the retrain.")
        .with_variable(models.sort(grafana.VariableSort.ALPHABETICAL_ASC))
        .with_variable(variable("version", busiest_first).regex('/version="(.*)"/'))
        .with_variable(quality.charts_variable())
        .annotation(mark("Change began", f"{onset} unless {onset} offset $__interval", RED))
        .annotation(mark("Retrain requested", f"driftkeel_retrain_last_sent_timestamp_seconds{{{MODEL}}}", PURPLE))
        .annotation(mark("New baseline", f"driftkeel_baseline_changed_timestamp_seconds{{{MODEL}}}", BLUE))
    )
    for name, since_onset in _SPANS.items():
        dashboard.with_variable(span_variable(name, since_onset))
    rows = {
        "": [*_verdict(), *_signals()],
        "What moved?": evidence.movement(),
        "Is there enough data?": evidence.data(),
        "Is it hurting?": quality.harm(),
        "Is the canary worse?": [_versions(), retired_versions(MODEL, (24, 4))],
        "What came of the retrain?": _retrains(),
    }
    return laid_out(dashboard, rows)


def _verdict() -> list[Any]:
    """Each state stands above the figures that decide it."""
    small, half, wide, retrain = (4, 3), (5, 3), (10, 3), (6, 3)
    sudden = "Are they unlike the same hours on earlier days? This needs a day of past."
    recent = "Of the last hours or, during a shift, since it began. The chart has its limit."
    ratio = "1 is as good as in training."
    skill = "Of the baseline's AUC above 0.5. Losing much of it is drift, whatever the loss ratio."
    return [
        word("Last hours", sudden, small, queries.verdict("shift", CHOSEN), "shift", VERDICTS),
        word("Predictions", "Has what it predicts shifted?", small, queries.verdict("psi", CHOSEN), "psi", VERDICTS),
        word("Outcomes", "Has it got worse?", wide, queries.verdict("outcome", CHOSEN), "outcome", VERDICTS),
        word("Retrain", "The latest request, or its hold.", retrain, queries.retrain(CHOSEN), "request", RETRAINS),
        number("Recent PSI", recent, small, top("driftkeel_recent_psi", CHOSEN), empty="-").decimals(2),
        number("PSI in the window", "Absent while unknown.", small, top("psi_score", CHOSEN), empty="-").decimals(2),
        number("Loss ratio $loss_span", ratio, half, queries.leading_ratio(CHOSEN), empty="-").decimals(2),
        number("Skill left $skill_span", skill, half, queries.skill_left(CHOSEN), "percentunit", "-").decimals(0),
        number("Change began", "Of a drift, or of a stop.", retrain, queries.onset(CHOSEN), "dateTimeFromNow", "-"),
    ]


def _signals() -> list[Any]:
    # After each new baseline the floor starts so high that it would flatten everything else.
    floor = f"{across('driftkeel_psi_noise_floor')} <= 0.5"
    unjudged = f"{across('driftkeel_psi_estimate')} unless {across('psi_score')}"
    worst = f"topk(1, {top('driftkeel_recent_psi', MODEL)})"
    limit = f"max({top('driftkeel_recent_psi_limit', MODEL)} and {worst})"
    edge = {"custom.lineWidth": 0, "color": {"mode": "fixed", "fixedColor": BLUE}}
    upper = edge | {"custom.fillBelowTo": "Lower end", "custom.fillOpacity": 25}
    lower = edge | {"custom.hideFrom": {"legend": True, "tooltip": False, "viz": False}}
    return [
        chart(
            "Recent PSI",
            "The last hours against the nearest thing that is usual for them; during a shift, the hours since it "
            "began. Above the limit is a sudden shift.",
            (8, 9),
            Line("Recent PSI", across("driftkeel_recent_psi"), solid(BLUE)),
            Line("Limit", limit, dashed(RED)),
            empty="Not judged: it needs new predictions, and a day of past",
        )
        .min(0)
        .axis_soft_max(0.3),
        psi_chart(
            "PSI",
            "Chance alone stays under the noise floor, which is drawn up to 0.5. The bands are the default limits.",
            (8, 9),
            Line("PSI", across("psi_score"), solid(BLUE)),
            Line("Not judged", unjudged, solid(GREY, 1)),
            Line("Noise floor", floor, dashed(LIGHT_GREY)),
            Line("Limit", top("driftkeel_psi_threshold", MODEL, "model"), dashed(RED)),
        ),
        ratio_chart(
            "Loss ratio",
            "Loss over the baseline's: log loss, or else error rate or absolute error. The interval is the chosen "
            "version's. A lasting rise can count as drift under the limit.",
            (8, 9),
            Line("Over the window", f"max{queries.loss_ratio(MODEL)}", solid(BLUE)),
            Line("95% interval", top("driftkeel_outcome_ratio_upper", CHOSEN), upper),
            Line("Lower end", top("driftkeel_outcome_ratio_lower", CHOSEN), lower),
            Line("Since the change", across("driftkeel_outcome_ratio_since_onset"), dashed(AMBER)),
            Line("Limit", top("driftkeel_outcome_threshold", MODEL, "model"), dashed(RED)),
        ),
        timeline(
            "State by version",
            "The most urgent of the signals. A gap means that nothing was reported.",
            (24, 5),
            RANKS,
            Line("{{version}}", queries.rank(MODEL, "version")),
        ),
    ]


def _versions() -> Any:
    measures = {"AUC": "driftkeel_auc", "Accuracy": "driftkeel_accuracy", "Bias": "driftkeel_bias"}
    own = f" or on ({queries.VERSION}) ".join(
        f'label_replace({top(metric, MODEL)}, "measure", "{name}", "", "")' for name, metric in measures.items()
    )
    # The interval is the window's, and would not hold the ratio since a change.
    changed = top("driftkeel_outcome_ratio_since_onset", MODEL)
    narrow = {**figure(decimals=2), "custom.width": 90}
    return listing(
        "Versions side by side",
        "Each loss ratio is over the version's own baseline. Compare them directly by the last column: AUC for "
        "scores, accuracy for classes, and bias for a regression.",
        (24, 5),
        VERSION_COLUMN,
        *signal_columns(MODEL),
        Column("Rows", top("driftkeel_samples", f'signal="psi", {MODEL}'), style=figure("locale", 0)),
        Column("Labels", top("driftkeel_samples", f'signal="outcome", {MODEL}'), style=figure("locale", 0)),
        Column("Ratio from", f"{top('driftkeel_outcome_ratio_lower', MODEL)} unless {changed}", style=narrow),
        Column("Ratio to", f"{top('driftkeel_outcome_ratio_upper', MODEL)} unless {changed}", style=narrow),
        Column("Measure", own, "measure", {"custom.width": 90}),
        Column("In window", f"max by ({queries.VERSION}) ({own})", style=narrow),
        sort="Rows",
    )


def _retrains() -> list[Any]:
    codes = {str(code): words for code, words in enumerate(RETRAINS.values())}
    return [
        timeline(
            "Requests",
            "A request that brings a new baseline ends with its version.",
            (18, 5),
            codes,
            Line("{{version}}", queries.retrain_code(MODEL)),
        ),
        listing(
            "All requests so far",
            "How many of this model's requests have reached each state.",
            (6, 5),
            Column("Reached", label="state"),
            Column("Requests", f"{top('driftkeel_retrain_requests_total', MODEL, 'state')} > 0"),
            sort="Requests",
            empty="None",
        ),
    ]
