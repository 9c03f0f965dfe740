"""The words and colours for states. Whatever is unknown is grey, never green."""

from collections.abc import Mapping

from grafana_foundation_sdk.builders.dashboard import ThresholdsConfig
from grafana_foundation_sdk.models import dashboard as grafana

RED, AMBER, GREEN, BLUE, TEAL, PURPLE = "#d0343f", "#c98209", "#37872d", "#5794f2", "#4dc9c0", "#b877d9"
GREY, DARK_GREY, LIGHT_GREY, PLAIN = "#6e727a", "#474a52", "#9fa3ab", "transparent"

Words = Mapping[str, tuple[str, str]]

# A signal's state or, where it cannot be judged, the reason.
VERDICTS: Words = {
    "drift": ("Drift", RED),
    "watch": ("Watch", AMBER),
    "stable": ("Stable", GREEN),
    "no_data": ("No data", GREY),
    "too_few": ("Too few rows", GREY),
    "noisy": ("Too noisy", GREY),
    "warming_up": ("Warming up", GREY),
    "learning": ("Learning", GREY),
    "reading_past": ("Reading past", GREY),
    "usually_quiet": ("Usually quiet", GREY),
    "predictions_stopped": ("Stopped", GREY),
    "labels_stalled": ("Labels stalled", GREY),
    "broken_input": ("Broken input", GREY),
    "read_failed": ("Read failed", DARK_GREY),
    "bad_baseline": ("Bad baseline", DARK_GREY),
    "stale": ("Stale", DARK_GREY),
    "unreported": ("Not reported", DARK_GREY),
    "unlabeled": ("No labels", PLAIN),
    "unjudged": ("Not judged", PLAIN),
}

# Higher is more urgent. Unknown outranks healthy.
RANK = {"usually_quiet": 0, "stable": 1, "watch": 2, "insufficient": 3, "error": 4, "unreported": 5, "drift": 6}
RANKS: Words = {
    str(RANK[state]): words
    for state, words in {**VERDICTS, "insufficient": ("Not judged", GREY), "error": ("Error", DARK_GREY)}.items()
    if state in RANK
}

# A request's state or, while it is held, the reason.
RETRAINS: Words = {
    "off": ("Not set up", PLAIN),
    "idle": ("None", PLAIN),
    "cooldown": ("Held: cooldown", AMBER),
    "fleet_cap": ("Held: fleet cap", AMBER),
    "paused": ("Paused", AMBER),
    "broken_input": ("Held: broken input", AMBER),
    "other_version_sound": ("Held: other is sound", AMBER),
    "sudden_shift": ("Held: sudden shift", AMBER),
    "few_labels": ("Held: few labels", AMBER),
    "awaiting_alert": ("Held: awaits alert", AMBER),
    "held": ("Held", AMBER),
    "sending": ("Sending", "#1f60c4"),
    "failing": ("Delivery fails", RED),
    "delivered": ("Running", "#1f60c4"),
    "promoted": ("Awaits deploy", "#1f60c4"),
    "cancelled": ("Cancelled", GREY),
    # A healthy model's refit is often rejected, and that is no trouble.
    "rejected": ("Rejected", GREY),
    "failed": ("Failed", RED),
    "expired": ("No answer", RED),
    "stopped": ("Loop stopped", RED),
}

CAUSES: Words = {
    "ranking": ("Lost ranking skill", RED),
    "base_rate": ("Base rate moved", AMBER),
    "calibration": ("Scores are off", AMBER),
    "mix": ("Harder cases", AMBER),
    "broken_input": ("Broken input", RED),
    "multiclass": ("More wrong classes", RED),
    "regression": ("Larger errors", RED),
}


# The same meanings, where the colour is that of text, and where it fills a box that must be seen.
AS_TEXT = {RED: "red", AMBER: "orange", GREEN: "green", GREY: LIGHT_GREY, DARK_GREY: LIGHT_GREY, PLAIN: GREY}
AS_BOX = {PLAIN: DARK_GREY}


def mappings(words: Words, colors: Mapping[str, str] = AS_BOX) -> list[grafana.ValueMapping]:
    results = {
        value: grafana.ValueMappingResult(text, colors.get(color, color), index=index)
        for index, (value, (text, color)) in enumerate(words.items())
    }
    return [grafana.ValueMap(options=results)]


def steps(base: str, *above: tuple[float, str]) -> ThresholdsConfig:
    """Grafana paints an empty panel in the base colour."""
    limits = [grafana.Threshold(None, base), *(grafana.Threshold(value, color) for value, color in above)]
    return ThresholdsConfig().mode(grafana.ThresholdsMode.ABSOLUTE).steps(limits)
