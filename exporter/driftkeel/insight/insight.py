"""The values that explain a verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from driftkeel.stats.quality import Quality
from driftkeel.wording import amount, listed, stretch


@dataclass(frozen=True)
class InsightSettings:
    # The PSI above which a feature or segment has moved.
    threshold: float = 0.2
    epsilon: float = 1e-4
    cutoff: float = 0.5


@dataclass(frozen=True)
class Direction:
    """Which way a column went: the share of the category that grew most or, without a category, the mean."""

    category: str | None
    baseline: float
    current: float


@dataclass(frozen=True, kw_only=True)
class Movement:
    psi: float
    # Allows for the number of features, or of segment values.
    noise_floor: float
    # Above both the floor and the model's threshold.
    moved: bool
    # None where one side has only missing values.
    direction: Direction | None = None


@dataclass(frozen=True, kw_only=True)
class FeatureMovement(Movement):
    name: str
    baseline_missing: float
    current_missing: float


@dataclass(frozen=True, kw_only=True)
class SegmentMovement(Movement):
    segment: str
    value: str
    samples: float


@dataclass(frozen=True)
class SinceOnset:
    """Features and segments in the predictions since a change began, which a whole window would dilute."""

    start: float
    # None while predictions keep coming.
    end: float | None
    features: tuple[FeatureMovement, ...]
    segments: tuple[SegmentMovement, ...]

    def span(self, now: float) -> str:
        return stretch(self.start, self.end, now)

    def sentences(self, now: float) -> Iterator[str]:
        return moved_sentences(self.features, self.segments, self.span(now))


def moved_sentences(
    features: Sequence[FeatureMovement], segments: Sequence[SegmentMovement], span: str
) -> Iterator[str]:
    if names := [f"{one.name} (PSI {one.psi:.2f}{_means(one.direction)})" for one in features if one.moved]:
        yield f"Features that moved: {listed(names)}, {span}."
    if names := [f"{one.segment} {one.value} (PSI {one.psi:.2f})" for one in segments if one.moved]:
        yield f"Segments that moved: {listed(names)}, {span}."


def _means(change: Direction | None) -> str:
    if change is None or change.category is not None:
        return ""
    before, now = amount(change.baseline), amount(change.current)
    return f", mean {before} to {now}" * (before != now)


@dataclass(frozen=True)
class SegmentOutcome:
    segment: str
    value: str
    samples: float
    ratio: float
    # While outcomes are worse: its share of the loss above the baseline's since the onset, among its column's values.
    excess_share: float | None = None


@dataclass(frozen=True)
class CalibrationPoint:
    name: str
    predicted: float
    observed: float


@dataclass(frozen=True)
class ClassRecall:
    name: str
    samples: float
    recall: float


@dataclass(frozen=True, kw_only=True)
class Insight:
    # Features and segments come most moved first.
    features: tuple[FeatureMovement, ...] = ()
    segments: tuple[SegmentMovement, ...] = ()
    since_onset: SinceOnset | None = None
    ks: float | None = None
    wasserstein: float | None = None
    # From the calibrated scores alone, so it cannot see concept drift.
    expected: Quality | None = None
    quality: Quality | None = None
    baseline_quality: Quality | None = None
    # The commonest class comes first.
    class_recalls: tuple[ClassRecall, ...] = ()
    calibration: tuple[CalibrationPoint, ...] = ()
    segment_outcomes: tuple[SegmentOutcome, ...] = ()

    def estimate_sentences(self) -> list[str]:
        """What can be said of the harm while there are no labels to judge."""
        expected, before = self.expected, self.baseline_quality
        if not (expected and before and expected.auc and before.auc):
            return []
        return [
            f"The scores alone suggest an AUC of {expected.auc:.2f}, against {before.auc:.2f} in the baseline; "
            "that estimate cannot see concept drift."
        ]
