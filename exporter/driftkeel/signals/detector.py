"""What a signal's folder gives to the rest of driftkeel."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar, Generic, NamedTuple, Self, TypeVar

from driftkeel.baselines.baseline import Baseline
from driftkeel.insight.insight import Insight
from driftkeel.metrics.metric import Entry
from driftkeel.rhythm.rhythm import Rhythm
from driftkeel.signals.signal import Reason, Signal, State
from driftkeel.summaries.readings import Lookback, Reading
from driftkeel.summaries.window import DAY
from driftkeel.wording import figure

if TYPE_CHECKING:
    from driftkeel.config.model import Model

S = TypeVar("S", bound=Signal)


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that one version of a model is judged on."""

    baseline: Baseline
    reading: Reading
    now: float
    rhythm: Rhythm | None = None
    # Where incidents that are over have been left out of the reading: all of it.
    whole: Reading | None = None
    # Each signal as it was when it could last be judged, by name. A first cycle, and so `check`, has none.
    last_known: Mapping[str, Signal] = field(default_factory=dict)
    # Those of them that drifted.
    earlier: Mapping[str, Signal] = field(default_factory=dict)


class Display(NamedTuple):
    """How tables, charts and JSON show a signal."""

    # The attribute that holds its leading figure.
    figure: str
    # What cannot be judged, when it cannot.
    subject: str
    chart_title: str
    # Above its state, its figure and its samples.
    headings: tuple[str, str, str]


class Headline(NamedTuple):
    """The figure that a signal's state rests on, and the time that it covers."""

    figure: str
    span: str


class Plot(NamedTuple):
    """One step of one of a backtest's charts. The first figure is held against the limit."""

    figures: Mapping[str, float | None]
    limit: float | None = None
    # Dashed lines that decide nothing.
    guides: Mapping[str, float | None] = {}
    # False where the signal may drift although this figure is within its limit.
    decides: bool = True


class Detector(ABC, Generic[S]):
    """One signal's settings for one model, as a frozen dataclass. It does no I/O, and reads no clock."""

    name: ClassVar[str]
    alert: ClassVar[str]
    # Whether its drift asks for a retrain.
    retrains: ClassVar[bool]
    display: ClassVar[Display]

    @classmethod
    @abstractmethod
    def of(cls, model: "Model") -> Self: ...

    @property
    @abstractmethod
    def windows(self) -> Mapping[str, Lookback]:
        """What to read, by the name that it has in the reading. Signals that share a name must ask for the same."""

    @property
    def further_windows(self) -> Mapping[str, Lookback]:
        """What is costly, and so is read only once a signal says that it `needs_further_windows`."""
        return {}

    @abstractmethod
    def judge(self, evidence: Evidence) -> S | None:
        """None where the model has no such signal. A window in the reading may be a `Failure`."""

    @abstractmethod
    def failed(self, reason: Reason, detail: str) -> S | None:
        """The signal of a model that could not be evaluated at all."""

    def at_later_time(self, signal: S, evidence: Evidence) -> S | None:
        """To spare work: the signal where only the time is new, within one hour. None if it must be judged anew."""
        return None

    def notes(self, evidence: Evidence) -> Iterator[str]:
        """What the user should know about the data, although it could be judged."""
        yield from ()

    @staticmethod
    def advice(signal: S, /) -> str:
        """What whoever is on call should do about it, where the signal alone tells."""
        return ""

    def past_figures(self, evidence: Evidence) -> Mapping[float, float]:
        """Its leading figure by time, oldest first, from the windows that it has read. The status page draws it."""
        return {}

    @classmethod
    def headline(cls, signal: S, now: float, /) -> Headline:
        """For a signal that could be judged."""
        value = figure(getattr(signal, cls.display.figure), ".2f")
        return Headline(f"{cls.display.headings[1]} {value}, limit {signal.threshold:.2f}", signal.span(now))

    @classmethod
    def plots(cls, signal: S, /) -> dict[str, Plot]:
        """By title."""
        display = cls.display
        return {display.chart_title: Plot({display.headings[1]: getattr(signal, display.figure)}, signal.threshold)}

    @staticmethod
    @abstractmethod
    def sentences(signal: S, insight: Insight, now: float, /) -> Iterator[str]:
        """What to say of a signal that could be judged."""

    @staticmethod
    @abstractmethod
    def entries(signal: S, /) -> Iterator[Entry]:
        """Its own metrics. The state, reason, samples, onset and window are published for every signal."""


def with_known_cause(signal: S, evidence: Evidence, patience: float) -> S:
    """Too little data is to be expected at a model's quiet hours, and for so long after a go-live or an incident."""
    if signal.state is not State.INSUFFICIENT or signal.reason is Reason.WARMING_UP:
        return signal
    rhythm = evidence.rhythm
    starts = {"on a new baseline": evidence.baseline.effective_from}
    if rhythm:
        starts["on a new version"] = rhythm.took_over
        starts["after an incident"] = max((end for _, end in rhythm.ended_spans), default=None)
    for cause, since in starts.items():
        if since is not None and evidence.now - since < patience:
            return replace(signal, reason=Reason.WARMING_UP, detail=f"warming up {cause} ({signal.detail})")
    first, end = (rhythm and rhythm.first_prediction) or 0, signal.window.end if signal.window else evidence.now
    if first and end - first < min(patience, DAY):
        cause = "on its first day" if evidence.now - first < DAY else "until its first labels are due"
        return replace(signal, reason=Reason.WARMING_UP, detail=f"warming up {cause} ({signal.detail})")
    if rhythm and signal.window and rhythm.is_usually_quiet(signal.window):
        found = signal.detail.partition(";")[0]
        return replace(signal, reason=Reason.USUALLY_QUIET, detail=f"{found}, as is usual at these hours")
    return signal
