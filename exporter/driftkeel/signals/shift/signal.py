"""What the shift signal says of the last hours."""

from dataclasses import dataclass

from driftkeel.signals.bins import Bin
from driftkeel.signals.signal import Signal
from driftkeel.wording import moment


@dataclass(frozen=True, kw_only=True)
class ShiftSignal(Signal):
    """Its threshold is the PSI that these hours must pass, which is higher for few rows or a restless model."""

    # Against the nearest of what is usual. While drifting, of all hours since the onset.
    recent_psi: float | None = None
    # While drifting. Each bin's `baseline` is its usual share in these hours.
    bins: tuple[Bin, ...] = ()
    of_classes: bool = False

    def since(self, now: float) -> str:
        return "" if self.onset is None else f" since {moment(self.onset, now)}"
