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
    stacked,
    word,
)
from grafana.generator.queries import CHOSEN, MODEL, across, top, worst
from grafana.generator.vocabulary import (
    AMBER,
    BLUE,
    CAUSES,
    GREY,
    LIGHT_GREY,
    PURPLE,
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
    # Each baseline cuts the scores at other places.
    shares = f'driftkeel_bin_share_ratio{{of="current", {MODEL}}}'
    by_number = f'label_replace({shares}, "bin", "Range $1", "bin", "([0-9]{{2,3}}): .*")'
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
        stacked(
            "The mix over time",
            "Each class's or score range's share of the window, lowest scores first; at most the 20 that moved most.",
            (24, 8),
            Line("{{bin}}", f"avg by (bin) ({by_number}) > 0"),
        ),
    ]


def data() -> list[Any]:
    def samples(signal: str, when: str = "") -> str:
        return f'sum(max by (version) (driftkeel_samples{{signal="{signal}", {MODEL}}}{when}))'

    def age(metric: str) -> str:
        return f"time() - max({metric}{{{MODEL}}})"

    def hourly(of: str) -> str:
        return f'max(driftkeel_hourly_predictions{{of="{of}", {MODEL}}})'

    return [
        chart(
            "Predictions an hour",
            "In the last whole hour, of all versions, beside what that hour of the week usually brings.",
            (6, 8),
            Line("Last hour", hourly("current"), filled(BLUE)),
            Line("Usual", hourly("usual"), dashed(LIGHT_GREY)),
            unit="short",
        ).min(0),
        chart(
            "Rows in the window",
            "If it was the same a week earlier, it is just the day of the week.",
            (6, 8),
            Line("Predictions", samples("psi"), filled(BLUE)),
            Line("A week earlier", samples("psi", " offset 1w"), dashed(BLUE)),
            Line("Labels", samples("outcome"), solid(TEAL)),
            unit="short",
        ).min(0),
        chart(
            "Coverage",
            "How much of the window the source holds, and how many mature predictions have a label.",
            (6, 8),
            Line("Window", f"min(driftkeel_window_coverage_ratio{{{MODEL}}})", filled(BLUE)),
            Line("Labels", f"min(driftkeel_label_coverage_ratio{{{MODEL}}})", solid(TEAL)),
            unit="percentunit",
        )
        .min(0)
        .max(1),
        chart(
            "Age of the newest row",
            "A line that keeps climbing is a feed that has stopped. The delay is how long labels take to mature.",
            (6, 8),
            Line("Prediction", age("driftkeel_last_prediction_timestamp_seconds"), solid(BLUE)),
            Line("Label", age("driftkeel_last_label_timestamp_seconds"), solid(TEAL)),
            Line("Label delay", across("driftkeel_label_delay_seconds"), dashed(TEAL)),
            unit="s",
        ).min(0),
    ]


def harm() -> list[Any]:
    """Each chart has lines for every task, and draws those that the model has."""

    def quality(name: str, metric: str, color: str) -> list[Line]:
        return [
            Line(name, across(f"driftkeel_{metric}", "min"), solid(color)),
            Line(f"{name} at training", across(f"driftkeel_baseline_{metric}"), dashed(color)),
        ]

    size, outcome = (8, 3), f'signal="outcome", {CHOSEN}'
    cause = f"{top('driftkeel_outcome_cause', CHOSEN, 'cause')} == 1"
    mend = "Lost skill needs a retrain; a moved rate, recalibration."
    missed = f"1 - min by (class) (driftkeel_class_recall{{{MODEL}}})"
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
    return [
        word("Why the loss rose", mend, size, cause, "cause", CAUSES, "-"),
        *dates,
        chart(
            "Quality",
            "On labeled predictions. Ranking skill is the share that is left of the baseline's AUC above 0.5: since "
            "the change, if there is one.",
            (12, 9),
            *quality("AUC", "auc", BLUE),
            *quality("Accuracy", "accuracy", TEAL),
            Line(
                "Ranking skill left", f"clamp_min({across('driftkeel_outcome_skill_ratio', 'min')}, 0)", solid(PURPLE)
            ),
            Line("Absolute error over the baseline's", across("driftkeel_outcome_absolute_error_ratio"), solid(BLUE)),
            Line("Least {{measure}}", f"max by (measure) (driftkeel_quality_limit{{{MODEL}}})", dashed(RED)),
            empty=NO_LABELS,
        ).min(0),
        chart(
            "Which way it errs",
            "For scores: the rate predicted and the rate seen, and precision and recall at the cutoff. For classes: "
            "the lowest recalls. For a regression: its mean prediction less its mean label.",
            (12, 9),
            Line("Predicted rate", across("driftkeel_predicted_rate", "avg"), solid(LIGHT_GREY)),
            Line("Observed rate", across("driftkeel_observed_rate", "avg"), solid(BLUE)),
            Line("Precision", across("driftkeel_precision", "min"), solid(TEAL, 1)),
            Line("Recall", across("driftkeel_recall", "min"), solid(PURPLE, 1)),
            Line("Recall of {{class}}", f"1 - ({worst(missed, 6, 'class')})"),
            Line("Bias", across("driftkeel_bias", "avg"), solid(BLUE)),
            empty=NO_LABELS,
        ).axis_soft_min(0),
    ]


def of_scores() -> list[Any]:
    before, after = _shares("driftkeel_calibration_ratio", "bin", "predicted", "observed")
    estimate = "From the scores alone, before labels come. It cannot see concept drift."
    return [
        bars(
            "Calibration",
            "By score range: the rate predicted, and the rate seen.",
            (12, 9),
            "bin",
            before,
            after,
            NO_LABELS,
        ),
        chart(
            "AUC to expect (estimate)",
            estimate,
            (12, 9),
            Line("Estimate", across("driftkeel_estimated_auc", "min"), solid(BLUE)),
            Line("At training", across("driftkeel_baseline_auc"), dashed(BLUE)),
            empty="The baseline has no labeled scores",
        )
        .axis_soft_min(0.5)
        .max(1),
    ]
