"""What a model did at training time, which everything later is compared with."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path

from numpy.typing import ArrayLike

from driftkeel import limits
from driftkeel.atomic import write_atomically
from driftkeel.baselines import json_format
from driftkeel.baselines.from_arrays import HeldOut, by_column, weighted
from driftkeel.baselines.parts import BaselineParts
from driftkeel.errors import naming_file, naming_place
from driftkeel.summaries.cells import Cells
from driftkeel.summaries.distribution import Coded, Distribution
from driftkeel.summaries.names import MISSING, OTHER
from driftkeel.summaries.outcomes import Task
from driftkeel.summaries.tally import Counts
from driftkeel.times import seconds_of

Column = ArrayLike | Coded

_LABEL_LENGTH = 8


@dataclass(frozen=True, eq=False)
class Baseline(BaselineParts):
    """A summary of held-out predictions. It holds no rows, and equals any other with the same content."""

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
        numeric: Sequence[str] = (),
        segments: Mapping[str, Column] | None = None,
        ids: Column | None = None,
        weights: ArrayLike | None = None,
        task: Task | None = None,
        bins: int = 10,
        version: str | None = None,
        effective_from: date | str | float | None = None,
        provisional: bool = False,
    ) -> "Baseline":
        """Summarise predictions on rows that the model was not fitted on.

        Give `scores` (the positive class's probability, or a regression's output), predicted `classes`, or
        `probabilities` by class name. A feature is numeric if it holds numbers, unless `categorical` names it.
        One that `categorical` or `numeric` names is never taken for ids.
        Where `ids` repeat, the sample is the distinct ids. They are never stored. With `weights`, it is their
        effective size. A time without a zone is UTC.

        >>> Baseline.from_predictions([0.1, 0.4, 0.8], [0, 0, 1], version="v7").label
        'v7'
        """
        rows = HeldOut.checked(scores, labels, classes, probabilities, task, bins)
        rows = rows if weights is None else rows.with_weights(weights)
        rows = rows if ids is None else rows.with_ids(ids)
        columns = {name: column for name, column in by_column("features", features).items() if not rows.is_id(column)}
        typed, splits = {*categorical, *numeric}, by_column("segments", segments)
        baseline = cls(
            task=rows.task,
            scores=rows.score_distribution,
            classes=rows.class_distribution,
            outcomes=rows.outcomes,
            features={
                name: rows.feature(name, column, name in categorical, name in typed) for name, column in columns.items()
            },
            segments={name: rows.split_by(name, column, name in typed) for name, column in splits.items()},
            score_spread=rows.score_spread,
            version=None if version is None else str(version),
            effective_from=None if effective_from is None else seconds_of(effective_from),
            provisional=bool(provisional),
        )
        return baseline if rows.distinct_share == 1 else weighted(baseline, rows.distinct_share)

    @classmethod
    def from_distribution(cls, weights: Mapping[str, float], version: str | None = None) -> "Baseline":
        """A baseline of class shares or counts alone."""
        return cls("multiclass", classes=Distribution.of_weights(weights), version=version)

    @classmethod
    def from_json(cls, content: str | bytes) -> "Baseline":
        return cls(**vars(json_format.decode(content)))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Baseline":
        with naming_file(path), naming_place(path), Path(path).open("rb") as file:
            return cls.from_json(file.read(limits.BASELINE_BYTES + 1))

    def to_json(self) -> str:
        return json_format.encode(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file in one step, so that a running exporter never sees half of it."""
        write_atomically(path, self.to_json().encode())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Baseline):
            return NotImplemented
        return self is other or self._content() == other._content()

    def _content(self) -> tuple[str | None, str]:
        """What the labels were called is no part of it."""
        return self.label_fault, replace(self, negative_label=None).to_json()

    def __hash__(self) -> int:
        return hash(self.identity)

    def cells(self, features: Iterable[str] = (), segments: Iterable[str] = ()) -> Cells:
        """What to count by, with those of the features and segments that it has."""
        return Cells(
            self.task,
            self.output.cells,
            self.outcomes.cells if self.outcomes else None,
            {
                name: self.features[name].cells
                for name in features
                if name in self.features and name not in self.withheld
            },
            {name: tuple(self.segments[name]) for name in segments if name in self.segments},
            held_out=self.outcomes.losses if self.outcomes else None,
            negative_label=self.negative_label,
        )

    @cached_property
    def withheld(self) -> tuple[str, ...]:
        """The features of which no value was kept, so that there is nothing to compare."""
        return tuple(name for name, own in self.features.items() if {*own.counts.names} - {MISSING} == {OTHER})

    def reference_for(self, output: Counts) -> Distribution:
        """What these counts are compared with. A counter counts classes, even where the baseline has scores too."""
        return self.classes if output.names and self.classes else self.output

    @property
    def output(self) -> Distribution:
        """What PSI compares for a model that logs rows: scores, or else classes."""
        output = self.scores or self.classes
        assert output is not None
        return output

    @cached_property
    def identity(self) -> str:
        """A short hash of the predictions and their losses. Bins, features and the version do not change it."""
        if self.period:
            return hashlib.sha256(repr([self.period.key, self.version]).encode()).hexdigest()[:12]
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
        return self.version or self.identity[:_LABEL_LENGTH]


def named_version(label: str, identity: str) -> str | None:
    """None where the label is only the start of the baseline's identity. Alerts' summaries repeat this rule."""
    return None if label == identity[:_LABEL_LENGTH] else label
