"""What the PSI signal says of a window."""

from dataclasses import dataclass, replace

from driftkeel.signals.bins import Bin
from driftkeel.signals.signal import Reason, Remedy, Signal, State

# A drift lasts until PSI is down to this part of its limit, so that one near the limit does not flap.
RECOVERY_SHARE = 0.9


@dataclass(frozen=True, kw_only=True)
class PsiSignal(Signal):
    # The plain PSI of the whole window, even where it is too noisy to count.
    estimate: float | None = None
    # What is judged in its place, where an incident has left the window or the window is partial.
    adjusted: float | None = None
    # Whether the baseline's shares in `bins` are those of the hours that the window holds.
    is_partial: bool = False
    # Whether the last hours have shifted, whatever the window says.
    beside_shift: bool = False
    # While drifting: whether the last day is nearer to the baseline again, and whether the model works in batches.
    has_passed: bool = False
    in_batches: bool = False
    # While drifting: whether it began with the version's first batch, which may have been a load test.
    in_first_batch: bool = False
    noise_floor: float | None = None
    bins: tuple[Bin, ...] = ()
    # While drifting, if the window holds the onset.
    bins_since_onset: tuple[Bin, ...] = ()
    of_classes: bool = False
    coverage: float | None = None
    newest: float | None = None

    @property
    def score(self) -> float | None:
        """Above the threshold exactly when the state is `drift`."""
        return self._judged if self.known else None

    @property
    def is_just_under_limit(self) -> bool:
        """Where predictions are few, the limit is the noise floor."""
        limit = max(self.threshold, self.noise_floor or 0)
        is_measured = self.known or self.reason is Reason.NOISY
        return is_measured and RECOVERY_SHARE * limit < (self._judged or 0) <= limit

    @property
    def _judged(self) -> float | None:
        return self.estimate if self.adjusted is None else self.adjusted

    @property
    def remedy(self) -> Remedy | None:
        return None if self.has_passed else Remedy.RETRAIN

    def stopped(self, detail: str) -> "PsiSignal":
        """What is left in the window says nothing about a model that no longer predicts."""
        return replace(
            self,
            state=State.INSUFFICIENT,
            reason=Reason.PREDICTIONS_STOPPED,
            detail=detail,
            onset=None,
            earlier_onset=None,
            bins_since_onset=(),
        )
