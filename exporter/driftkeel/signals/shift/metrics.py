"""The shift signal as metrics."""

from collections.abc import Iterator

from driftkeel.metrics.metric import Entry, per_model
from driftkeel.signals.bins import most_moved
from driftkeel.signals.shift.signal import ShiftSignal

RECENT_PSI = per_model("driftkeel_recent_psi", "PSI of the last hours against what they are usually like.")
RECENT_LIMIT = per_model("driftkeel_recent_psi_limit", "The PSI that those hours must pass to be a sudden shift.")
RECENT_SHARE = per_model(
    "driftkeel_recent_share_ratio",
    "Share of a bin in a sudden shift, for up to a week. of is usual or current.",
    "bin",
    "of",
)
RECENT_BIN_PSI = per_model("driftkeel_recent_bin_psi", "A bin's part of the recent PSI, during a sudden shift.", "bin")


def shift_entries(shift: ShiftSignal) -> Iterator[Entry]:
    yield RECENT_PSI, shift.recent_psi
    yield RECENT_LIMIT, shift.threshold if shift.known else None
    for part in most_moved(shift.bins):
        yield RECENT_SHARE, part.baseline, part.name, "usual"
        yield RECENT_SHARE, part.current, part.name, "current"
        yield RECENT_BIN_PSI, part.psi, part.name
