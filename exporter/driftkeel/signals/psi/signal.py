"""What the PSI signal says of a window."""

from dataclasses import dataclass

from driftkeel.signals.signal import Signal


@dataclass(frozen=True)
class Bin:
    """One class or score range: its shares, and its part of the PSI."""

    name: str
    baseline: float
    current: float
    psi: float
    unseen: bool = False


@dataclass(frozen=True, kw_only=True)
class PsiSignal(Signal):
    # The score, even where it is too noisy to count.
    estimate: float | None = None
    noise_floor: float | None = None
    bins: tuple[Bin, ...] = ()
    of_classes: bool = False
    coverage: float | None = None
    newest: float | None = None

    @property
    def score(self) -> float | None:
        """Above the threshold exactly when the state is `drift`."""
        return self.estimate if self.known else None

    @property
    def guides(self) -> dict[str, float | None]:
        return {"limit": self.threshold, "noise floor": self.noise_floor if self.known else None}
