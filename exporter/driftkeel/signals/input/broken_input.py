"""A stretch in which the input looks broken. It is no state of its own: it holds the retrain of whatever drifts."""

from dataclasses import dataclass
from enum import StrEnum

from driftkeel.wording import moment


class BrokenCause(StrEnum):
    MISSING_VALUES = "missing_values"
    CONSTANT_OUTPUT = "constant_output"
    CONSTANT_FEATURE = "constant_feature"


@dataclass(frozen=True)
class BrokenInput:
    """A stretch of the window in which the input looks broken rather than changed."""

    cause: BrokenCause
    detail: str
    start: float
    end: float
    # False once sound data has followed it.
    ongoing: bool
    # Whether a signal still drifts with the stretch left out; None where what remains is too little to tell.
    drift_remains: bool | None

    @property
    def explains_drift(self) -> bool:
        """Whether it is broken now, or no drift is known to outlast the stretch in which it was."""
        return self.ongoing or not self.drift_remains

    def sentence(self, now: float, is_dated: bool = True) -> str:
        if self.ongoing:
            return f"The input looks broken: {self.detail}{f', since {moment(self.start, now)}' * is_dated}."
        return f"The input looked broken from {moment(self.start, now)} until {moment(self.end, now)}: {self.detail}."
