"""The Model dashboard's evidence: what moved, and whether there is enough data."""

from typing import Any

from grafana.generator.panels import (
    Column,
    Line,
    bars,
    chart,
    dashed,
    figure,
    filled,
    listing,
    solid,
    stacked,
    tinted,
)
from grafana.generator.queries import CHOSEN, MODEL, across, top
from grafana.generator.vocabulary import (
    BLUE,
    GREY,
    LIGHT_GREY,
    RED,
    TEAL,
)


def _moved(kind: str, by: str) -> list[Column]:
    """The figures that the status page gives: those since the change, else the window's."""
    psi = " or on () ".join(top(f"driftkeel_{kind}_{name}", CHOSEN, by) for name in ("psi_since_onset", "psi"))
    moved = {**tinted({"1": ("moved", RED), "0": ("no", GREY)}), "custom.width": 75}
    return [
        Column("PSI", psi, style={"custom.width": 65, **figure(decimals=2)}),
        Column("Moved", f"{top(f'driftkeel_{kind}_moved', CHOSEN, by)} or 0 * ({psi})", style=moved),
    ]


def _usual_and_now() -> list[Column]:
    """The shares that a page gives: a sudden shift's, else those since a drift began, else the window's."""

    def shares(recent: str, *window: str) -> str:
        choices = [("driftkeel_recent_share_ratio", recent), *(("driftkeel_bin_share_ratio", of) for of in window)]
        found = " or on () ".join(top(metric, f'of="{of}", {CHOSEN}', "bin") for metric, of in choices)
        # Grafana would cut off a long name's end, which is often all that tells it from the next.
        named = f'label_replace({found}, "name", "$1", "bin", "(.*)")'
        return f'label_replace({named}, "name", "$1…$2", "bin", "(.{{10}}).{{2,}}(.{{17}})")'

    return [Column("Usual", shares("usual", "baseline")), Column("Now", shares("current", "since_onset", "current"))]


def movement() -> list[Any]:
    before, after = _usual_and_now()
    since, window, usually = (
        top("driftkeel_feature_missing_ratio", f'of="{of}", {CHOSEN}', "feature")
        for of in ("since_onset", "current", "baseline")
    )
    percent = {"custom.width": 80, **figure("percentunit", 0)}
    narrow = {"custom.width": 90, **figure(decimals=2)}
    segment = "segment, value"
    rows = top("driftkeel_samples", f'signal="psi", {MODEL}', "version")
    own = top("driftkeel_bin_share_ratio", f'of="current", {MODEL}', "version, bin")
    shares = f"{own} * on (version) group_left () {rows}"
    # Each baseline cuts the scores at other places.
    by_number = f'label_replace({shares}, "bin", "Range $1", "bin", "([0-9]{{2,3}}): .*")'
    return [
        bars(
            "Usual against now, $bins_span",
            "Share of each class or score range; at most the 20 that moved most. "
            "Usual is the baseline or, during a sudden shift, what these hours are usually like.",
            (8, 9),
            "name",
            before,
            after,
            "No predictions",
        ),
        listing(
            "Features $columns_span",
            "Against the baseline. Moved is over the limit, and more than chance or the time of day explains.",
            (8, 9),
            Column("Feature", label="feature"),
            *_moved("feature", "feature"),
            Column("Missing", f"{since} or on () {window}", style=percent),
            Column("Usually", usually, style=percent),
            sort="Moved, PSI",
            empty="No features are reported",
        ),
        listing(
            "Segments $columns_span",
            "Each against its own baseline. The loss ratio is that of the outcome window.",
            (8, 9),
            Column("Segment", label="segment"),
            Column("Group", label="value"),
            *_moved("segment", segment),
            Column("Loss ratio", top("driftkeel_segment_outcome_ratio", CHOSEN, segment), style=narrow),
            sort="Moved, PSI",
            empty="No segments are reported",
        ),
        stacked(
            "The window's mix over time",
            "Each class's or score range's share of the window, over all versions, lowest scores first; "
            "at most the 20 that moved most.",
            (24, 8),
            Line("{{bin}}", f"sum by (bin) ({by_number}) / scalar(sum({rows} and on (version) {own})) > 0"),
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
