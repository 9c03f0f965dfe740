"""The settings that a verdict depends on."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from driftkeel.insight.insight import InsightSettings
from driftkeel.rhythm.rhythm import RhythmSettings
from driftkeel.signals.detector import Detector
from driftkeel.signals.registry import DETECTORS
from driftkeel.summaries.readings import Lookback

if TYPE_CHECKING:
    from driftkeel.config.model import Model


@dataclass(frozen=True)
class VerdictSettings:
    detectors: tuple[Detector[Any], ...] = field(default_factory=lambda: tuple(kind() for kind in DETECTORS.values()))
    insight: InsightSettings = field(default_factory=InsightSettings)
    rhythm: RhythmSettings = field(default_factory=RhythmSettings)
    # How long labels take to mature.
    delay: float = 0.0
    # False where the labels are counted, or a golden set beside counters: there is nothing in them to train on.
    trains_on_outcomes: bool = True

    @classmethod
    def of(cls, model: "Model") -> "VerdictSettings":
        late, unset = model.delivery_delay, "window" not in model.model_fields_set
        rhythm = RhythmSettings(
            model.timezone, model.thresholds.psi, late, unset, model.window, model.window + model.delay
        )
        detectors = tuple(kind.of(model) for kind in DETECTORS.values())
        return cls(
            detectors,
            InsightSettings(model.thresholds.psi, model.epsilon, model.cutoff),
            rhythm,
            model.delay,
            model.logs_rows and not model.counted_outcomes,
        )

    @cached_property
    def windows(self) -> dict[str, Lookback]:
        """All that the signals need to have read."""
        windows: dict[str, Lookback] = {}
        for detector in self.detectors:
            for name, lookback in detector.windows.items():
                if windows.setdefault(name, lookback) != lookback:
                    raise ValueError(f"the signal {detector.name} needs a name of its own for its window {name}")
        return windows
