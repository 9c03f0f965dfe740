"""The Model dashboard's evidence: what moved, whether there is enough data, and whether it hurts."""

from typing import Any

from grafana.generator.panels import (
    NO_LABELS,
    Column,
    Line,
    Style,
    bars,
    chart,
    dashed,
    figure,
    filled,
    listing,
    number,
    solid,
    word,
)
from grafana.generator.queries import CHOSEN, MODEL, top
from grafana.generator.vocabulary import (
    AMBER,
    BLUE,
    CAUSES,
    GREY,
    LIGHT_GREY,
    RED,
    TEAL,
    steps,
)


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


def _usual_and_now() -> list[Column]:
    """The shares that a page gives: a sudden shift's, else those since a drift began, else the window's."""

    def shares(recent: str, *window: str) -> str:
        choices = [("driftkeel_recent_share_ratio", recent), *(("driftkeel_bin_share_ratio", of) for of in window)]
        return " or on () ".join(top(metric, f'of="{of}", {CHOSEN}', "bin") for metric, of in choices)

    return [Column("Usual", shares("usual", "baseline")), Column("Now", shares("current", "since_onset", "current"))]


def movement() -> list[Any]:
    before, after = _usual_and_now()
    missing = [
        top("driftkeel_feature_missing_ratio", f'of="{of}", {CHOSEN}', "feature") for of in ("current", "baseline")
    ]
    percent = {"custom.width": 80, **figure("percentunit", 0)}
    narrow = {"custom.width": 90, **figure(decimals=2)}
    segment = "segment, value"
    return [
        bars(
            "Usual against now",
            "Share of each class or score range; at most the 20 that moved most. Now is since the change began, or "
            "else the window. Usual is the baseline or, during a sudden shift, what these hours are usually like.",
            (8, 9),
            "bin",
            before,
            after,
            "No predictions",
        ),
        listing(
            "Features",
            "PSI reads 0 where it is under its noise floor.",
            (8, 9),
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
            (8, 9),
            Column("Segment", label="segment"),
            Column("Group", label="value"),
            *_moved("driftkeel_segment_psi", segment),
            Column("Loss ratio", top("driftkeel_segment_outcome_ratio", CHOSEN, segment), style=narrow),
            sort="PSI",
            empty="No segments are reported",
        ),
    ]


def data() -> list[Any]:
    def samples(signal: str, when: str = "") -> str:
        return f'sum(max by (version) (driftkeel_samples{{signal="{signal}", {MODEL}}}{when}))'

    def age(metric: str) -> str:
        return f"time() - max({metric}{{{MODEL}}})"

    return [
        chart(
            "Rows in the window",
            "If it was the same a week earlier, it is just the day of the week.",
            (8, 8),
            Line("Predictions", samples("psi"), filled(BLUE)),
            Line("A week earlier", samples("psi", " offset 1w"), dashed(BLUE)),
            Line("Labels", samples("outcome"), solid(TEAL)),
            unit="short",
        ).min(0),
        chart(
            "Coverage",
            "How much of the window the source holds, and how many mature predictions have a label.",
            (8, 8),
            Line("Window", f"min(driftkeel_window_coverage_ratio{{{MODEL}}})", filled(BLUE)),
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


def harm() -> list[Any]:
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
        chart(
            "Ranking skill left",
            "The share of the baseline's AUC above 0.5: since the change, if there is one.",
            (8, 8),
            Line("{{version}}", top("driftkeel_outcome_skill_ratio", MODEL), solid(BLUE)),
            unit="percentunit",
            empty="Only for scores with labels",
        )
        .axis_soft_min(0)
        .axis_soft_max(1),
        chart(
            "Precision, recall and your limits",
            "At the cutoff. For classes, the recall of each.",
            (8, 8),
            Line("Precision {{version}}", top("driftkeel_precision", MODEL), solid(TEAL)),
            Line("Recall {{version}}", top("driftkeel_recall", MODEL), solid(BLUE)),
            Line("Recall of {{class}}", f"bottomk(8, min by (class) (driftkeel_class_recall{{{CHOSEN}}}))"),
            Line("Least {{measure}}", f"max by (measure) (driftkeel_quality_limit{{{MODEL}}})", dashed(RED)),
            empty=NO_LABELS,
        )
        .min(0)
        .max(1),
        chart(
            "Bias",
            "A regression's mean prediction less its mean label.",
            (8, 8),
            Line("{{version}}", top("driftkeel_bias", MODEL), solid(BLUE)),
            empty="Only for a regression with labels",
        ),
    ]
