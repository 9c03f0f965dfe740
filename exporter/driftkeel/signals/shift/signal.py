"""What the shift signal says of the last hours."""

from dataclasses import dataclass

from driftkeel.signals.bins import Bin
from driftkeel.signals.signal import Signal
from driftkeel.wording import stretch


@dataclass(frozen=True, kw_only=True)
class ShiftSignal(Signal):
    """Its threshold is the PSI that these hours must pass, which is higher for few rows or a restless model."""

    # Against the nearest of what is usual. While drifting, of all hours since the onset, up to a week.
    recent_psi: float | None = None
    # While drifting. Each bin's `baseline` is its usual share in these hours.
    bins: tuple[Bin, ...] = ()
    of_classes: bool = False
    may_be_older: bool | None = False

    @property
    def covers_the_change(self) -> bool:
        return self.onset is not None and self.window is not None and self.window.start <= self.onset

    def span_of_change(self, now: float) -> str:
        return stretch(self.onset, self.last_row, now) if self.onset and self.covers_the_change else self.span(now)
