"""One monitored model."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from driftkeel import limits
from driftkeel.config.data import DataSources
from driftkeel.config.retrain import Retrain
from driftkeel.config.rows import FeatureType, RowSource, column_key
from driftkeel.config.values import PositiveDuration, Settings, Text, Time
from driftkeel.times import parse_time

# Labels that the exporter, the alert rules or Prometheus set themselves.
RESERVED_LABELS = frozenset(
    {"alertname", "alertstate", "baseline", "instance", "job", "model", "pod", "reason", "retrain"}
    | {"shard", "signal", "state", "task", "version"}
)


class Thresholds(Settings):
    psi: float = Field(0.2, gt=0)
    psi_watch: float = Field(0.1, gt=0)
    outcome: float = Field(1.3, gt=1)
    at_least: dict[
        Literal["auc", "average_precision", "precision", "recall", "accuracy"], Annotated[float, Field(gt=0, le=1)]
    ] = {}

    @model_validator(mode="after")
    def _watch_comes_first(self) -> Self:
        if "psi_watch" in self.model_fields_set and self.psi_watch > self.psi:
            raise ValueError(f"psi_watch ({self.psi_watch}) is above psi ({self.psi}); lower it")
        return self


def _registry_alias(address: str) -> str:
    if not re.fullmatch(r"models:/[^/@]+@[\w-]+", address):
        raise ValueError('not an alias in a model registry; try "models:/churn@champion"')
    return address


class BaselineSource(RowSource):
    """What the model did at training time: class shares, held-out rows, or a file from `driftkeel baseline`.

    Or else a stretch of its own traffic: each version's first days, or a period.
    """

    distribution: dict[str, Annotated[float, Field(ge=0)]] | None = Field(None, max_length=limits.CLASSES)
    mlflow: Annotated[Text, AfterValidator(_registry_alias)] | None = None
    learn: PositiveDuration | None = None
    start: Time | None = Field(None, alias="from")
    end: Time | None = Field(None, alias="to")
    version: Text | None = None
    effective_from: Time | None = None

    @property
    def period(self) -> tuple[float, float] | None:
        return None if self.start is None or self.end is None else (self.start, self.end)

    @property
    def recipe(self) -> str | None:
        """For a baseline from the model's traffic: a text that changes when another one is meant."""
        return f"{self.learn} {self.period} {self.version}" if self.learn or self.period else None

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.start is None) != (self.end is None) or (self.period and self.period[0] >= self.period[1]):
            raise ValueError("a period needs from, and a later to")
        self.require_one_of("distribution", "file", "url", "sql", "mlflow", "learn", "period")
        if self.learn and self.version:
            raise ValueError("learn takes each version from the data; remove version")
        if self.recipe and self.effective_from is not None:
            raise ValueError("a baseline from the model's own traffic is dated by it; remove effective_from")
        if self.distribution is not None and not any(self.distribution.values()):
            raise ValueError("distribution is empty; give at least one class a share above 0")
        return self


def _typed_features(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError("expected a list, such as [a, b]")
    if not isinstance(value, list):
        return value
    typed: dict[str, Any] = {}
    for entry in value:
        typed |= entry if isinstance(entry, dict) else {str(entry): None}
    return typed


def _label_name(name: str) -> str:
    if not re.fullmatch(r"(?!__)[a-zA-Z_][a-zA-Z0-9_]*", name):
        raise ValueError("not a Prometheus label name; use letters, digits and underscores")
    if name in RESERVED_LABELS:
        raise ValueError("driftkeel or Prometheus sets this label; choose another name")
    return name


def _baselines_in_zone(value: Any, info: ValidationInfo) -> list[Any]:
    """A time without a zone is in the model's. One that cannot be read is left for its own field to report."""
    entries = value if isinstance(value, list | tuple) else [value]
    entries = [dict(entry) if isinstance(entry, Mapping) else entry for entry in entries]
    for entry, key in product(entries, ("from", "to", "effective_from")):
        with suppress(ValueError):
            if isinstance(entry, dict) and key in entry:
                entry[key] = datetime.fromtimestamp(parse_time(entry[key], info.data.get("timezone", "UTC")), UTC)
    return entries


Baselines = Annotated[
    tuple[BaselineSource, ...],
    Field(min_length=1, max_length=limits.VERSIONS),
    BeforeValidator(_baselines_in_zone, json_schema_input_type=BaselineSource | list[BaselineSource]),
]
Features = Annotated[
    dict[str, FeatureType | None],
    Field(max_length=limits.FEATURES),
    BeforeValidator(
        _typed_features, json_schema_input_type=list[str | dict[str, FeatureType]] | dict[str, FeatureType | None]
    ),
]


class Model(DataSources):
    baseline: Baselines
    task: Literal["binary", "multiclass", "regression"] | None = None
    window: PositiveDuration = 7 * 86400.0
    bins: int = Field(10, ge=2, le=limits.BINS)
    epsilon: float = Field(1e-4, gt=0, le=0.01)
    cutoff: float = Field(0.5, gt=0, lt=1)
    thresholds: Thresholds = Field(default_factory=Thresholds)
    features: Features = {}
    segments: tuple[Text, ...] = Field((), max_length=limits.SEGMENTS)
    labels: dict[Annotated[str, AfterValidator(_label_name)], Text] = {}
    labels_from: tuple[Annotated[str, AfterValidator(_label_name)], ...] = Field((), max_length=20)
    retrain: Retrain | None = None

    _inferred_types: tuple[str, ...] = ()

    @cached_property
    def watched_segments(self) -> tuple[str, ...]:
        """All but the id column, since a segment's values become labels."""
        return tuple(name for name in self.segments if not self._is_id(name))

    @cached_property
    def trained_features(self) -> dict[str, FeatureType | None]:
        """All but the id column, whose values a saved model would hold."""
        return {name: kind for name, kind in self.features.items() if not self._is_id(name)}

    @property
    def typed_features(self) -> list[str]:
        """Those whose type the user has given, which says that they hold no ids."""
        return [name for name, kind in self.features.items() if kind and name not in self._inferred_types]

    def with_categories(self, names: Sequence[str]) -> Self:
        """For features that are categorical by their storage, and so may still hold ids."""
        copy = self.model_copy(update={"features": self.features | dict.fromkeys(names, "categorical")})
        copy._inferred_types = tuple(names)
        return copy

    @property
    def model_column(self) -> str | None:
        """The label or column of the predictions that says whose they are, where several models share them."""
        if isinstance(self.predictions, RowSource):
            return self.columns.under(self.predictions.columns).model
        return self.labels_in(self.predictions).model

    def with_copied_labels(self, found: Mapping[str, str]) -> Self:
        """Its own `labels` win."""
        copied = {name: found[name] for name in self.labels_from if found.get(name)}
        return self.model_copy(update={"labels": copied | self.labels}) if copied else self

    def _is_id(self, column: str) -> bool:
        own = self.predictions.columns if isinstance(self.predictions, RowSource) else None
        return column_key(column) in {column_key(names.id) for names in (self.columns, self.columns.under(own))}

    @field_validator("baseline")
    @classmethod
    def _versions_differ(cls, baselines: tuple[BaselineSource, ...]) -> tuple[BaselineSource, ...]:
        versions = [baseline.version for baseline in baselines if baseline.version]
        if len(set(versions)) < len(versions):
            raise ValueError("two baselines have the same version; give each its own")
        if len(baselines) > 1 and any(baseline.learn for baseline in baselines):
            raise ValueError("learn covers every version, so it cannot be one of a list")
        return baselines

    @model_validator(mode="after")
    def _labels_from_series(self) -> Self:
        if self.labels_from and self.logs_rows:
            raise ValueError("labels_from copies labels from Prometheus series; for rows, set labels")
        return self
