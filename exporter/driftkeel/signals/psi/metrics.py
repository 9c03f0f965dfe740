"""The PSI signal as metrics."""

from collections.abc import Iterator

from driftkeel.metrics.metric import Entry, per_model
from driftkeel.signals.bins import most_moved
from driftkeel.signals.psi.signal import PsiSignal

PSI = per_model("psi_score", "Population stability index of the predictions. Absent while unknown.")
PSI_THRESHOLD = per_model("driftkeel_psi_threshold", "The PSI above which the model drifts.")
PSI_NOISE_FLOOR = per_model("driftkeel_psi_noise_floor", "The PSI that chance passes in one window in a million.")
PSI_ESTIMATE = per_model("driftkeel_psi_estimate", "The plain PSI of the whole window, even where it is not judged.")
JUST_UNDER_LIMIT = per_model(
    "driftkeel_psi_just_under_limit",
    "1 while PSI is within a tenth of its limit, which keeps a page open. Else absent.",
)
COVERAGE = per_model("driftkeel_window_coverage_ratio", "Share of the window for which the source has data at all.")
LAST_PREDICTION = per_model("driftkeel_last_prediction_timestamp_seconds", "The newest prediction in the window.")
BIN_SHARE = per_model(
    "driftkeel_bin_share_ratio", "Share of a class or score range. of is baseline, current or since_onset.", "bin", "of"
)
BIN_PSI = per_model("driftkeel_bin_psi", "A class's or score range's part of the PSI.", "bin")
UNSEEN_SHARE = per_model("driftkeel_unseen_class_share_ratio", "Share of a class that the baseline lacks.", "bin")


def psi_entries(psi: PsiSignal) -> Iterator[Entry]:
    yield PSI, psi.score
    yield PSI_THRESHOLD, psi.threshold
    yield PSI_NOISE_FLOOR, psi.noise_floor
    yield PSI_ESTIMATE, psi.estimate
    yield JUST_UNDER_LIMIT, 1 if psi.is_just_under_limit else None
    yield COVERAGE, psi.coverage
    yield LAST_PREDICTION, psi.newest
    shown, since_onset = most_moved(psi.bins), {part.name: part.current for part in psi.bins_since_onset}
    for part in shown:
        yield BIN_SHARE, part.baseline, part.name, "baseline"
        yield BIN_SHARE, part.current, part.name, "current"
        yield BIN_SHARE, since_onset.get(part.name, 0.0) if since_onset else None, part.name, "since_onset"
        yield BIN_PSI, part.psi, part.name
        if part.unseen:
            yield UNSEEN_SHARE, part.current, part.name
