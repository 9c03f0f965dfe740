"""What a model did at training time, which everything later is compared with."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from functools import cached_property
from numbers import Real
from typing import Literal, TypeVar

from numpy.typing import ArrayLike

from driftkeel import limits
from driftkeel.errors import DataError
from driftkeel.summaries.distribution import Coded, Distribution
from driftkeel.summaries.outcomes import BaselineOutcomes
from driftkeel.summaries.tally import Counts, Losses, Tally

Task = Literal["binary", "multiclass", "regression"]
Column = ArrayLike | Coded
_T = TypeVar("_T", bound=Tally)


@dataclass(frozen=True, eq=False)
class Segment:
    """The part of a baseline that has one value in a segment's column, on the cells of the whole."""

    output: Counts
    losses: Losses


@dataclass(frozen=True, eq=False)
class Baseline:
    """A summary of held-out predictions. It holds no rows."""

    task: Task
    scores: Distribution | None = None
    classes: Distribution | None = None
    outcomes: BaselineOutcomes | None = None
    features: Mapping[str, Distribution] = field(default_factory=dict)
    segments: Mapping[str, Mapping[str, Segment]] = field(default_factory=dict)
    # The scores' standard deviation.
    score_spread: float = 0.0
    version: str | None = None
    effective_from: float | None = None
    provisional: bool = False
    # Why there are no outcomes, although the rows had labels. Such a baseline is never saved.
    label_fault: str | None = None

    @classmethod
    def from_predictions(
        cls,
        scores: ArrayLike | None = None,
        labels: Column | None = None,
        *,
        classes: Column | None = None,
        probabilities: Mapping[str, ArrayLike] | None = None,
        features: Mapping[str, Column] | None = None,
        categorical: Sequence[str] = (),
        segments: Mapping[str, Column] | None = None,
        ids: Column | None = None,
        task: Task | None = None,
        bins: int = 10,
        version: str | None = None,
        effective_from: date | str | float | None = None,
        provisional: bool = False,
    ) -> "Baseline":
        """Summarise predictions on rows that the model was not fitted on.

        Give `scores` (the positive class's probability, or a regression's output), predicted `classes`, or
        `probabilities` by class name. A feature is numeric if it holds numbers, unless `categorical` names it.
        Where `ids` repeat, the sample is the distinct ids. A time without a zone is UTC.

        >>> Baseline.from_predictions([0.1, 0.4, 0.8], [0, 0, 1], version="v7").label
        'v7'
        """
        from driftkeel.baselines.from_arrays import HeldOut, by_column

        rows = HeldOut.checked(scores, labels, classes, probabilities, task, bins)
        columns = by_column("features", features)
        baseline = cls(
            task=rows.task,
            scores=rows.score_distribution,
            classes=rows.class_distribution,
            outcomes=rows.outcomes,
            features={name: rows.feature(name, column, name in categorical) for name, column in columns.items()},
            segments={
                name: {value: Segment(*parts) for value, parts in rows.split_by(name, column).items()}
                for name, column in by_column("segments", segments).items()
            },
            score_spread=rows.score_spread,
            version=None if version is None else str(version),
            effective_from=None if effective_from is None else seconds_of(effective_from),
            provisional=bool(provisional),
        )
        share = 1.0 if ids is None else rows.distinct_share(ids)
        return baseline if share == 1 else _weighted(baseline, share)

    @classmethod
    def from_distribution(cls, weights: Mapping[str, float], version: str | None = None) -> "Baseline":
        """A baseline of class shares or counts alone."""
        return cls("multiclass", classes=Distribution.of_weights(weights), version=version)

    @classmethod
    def from_json(cls, content: str | bytes) -> "Baseline":
        from driftkeel.baselines.json_format import decode

        return decode(content)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Baseline":
        from driftkeel.baselines.json_format import read

        return read(path)

    def to_json(self) -> str:
        from driftkeel.baselines.json_format import encode

        return encode(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file in one step, so that a running exporter never sees half of it."""
        from driftkeel.atomic import write_atomically

        write_atomically(path, self.to_json().encode())

    @property
    def output(self) -> Distribution:
        """What PSI compares for a model that logs rows: scores, or else classes."""
        output = self.scores or self.classes
        assert output is not None
        return output

    @cached_property
    def identity(self) -> str:
        """A short hash of the predictions and their losses. Bins, features and the version do not change it."""
        facts: list[tuple[str, float]] = []
        if self.scores:
            facts += [("rows", self.scores.counts.rows), ("sum", self.scores.counts.value_sums.sum())]
            facts += [("spread", self.score_spread)]
        elif self.classes:
            facts += self.classes.counts.by_name().items()
        if self.outcomes:
            facts += [("labels", self.outcomes.losses.rows), ("loss", self.outcomes.losses.mean_loss)]
        text = repr([self.task, *((name, f"{value:.9g}") for name, value in facts)])
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    @property
    def label(self) -> str:
        """The `version` label of its metrics."""
        return self.version or self.identity[:8]


def _weighted(baseline: Baseline, share: float) -> Baseline:
    """The same shares and means, from fewer samples."""

    def tally(whole: _T) -> _T:
        return replace(whole, sums=whole.sums * share)

    def distribution(whole: Distribution) -> Distribution:
        return replace(whole, counts=tally(whole.counts))

    return replace(
        baseline,
        scores=baseline.scores and distribution(baseline.scores),
        classes=baseline.classes and distribution(baseline.classes),
        outcomes=baseline.outcomes and replace(baseline.outcomes, losses=tally(baseline.outcomes.losses)),
        features={name: distribution(feature) for name, feature in baseline.features.items()},
        segments={
            name: {value: Segment(tally(part.output), tally(part.losses)) for value, part in parts.items()}
            for name, parts in baseline.segments.items()
        },
    )


def seconds_of(time: date | str | float) -> float:
    """Seconds since 1970, of a time that is in UTC unless it says otherwise."""
    if not isinstance(time, Real):
        moment = datetime.fromisoformat(str(time))
        return seconds_of(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    if not 0 <= float(time) < limits.LATEST_TIME:
        raise DataError("effective_from must lie between the years 1970 and 9999; a number counts seconds")
    return float(time)
