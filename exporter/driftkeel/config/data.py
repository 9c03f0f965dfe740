"""Where a model's predictions and labels are, which is all that a source needs to know of it."""

from typing import Annotated, Any, Self

from pydantic import Discriminator, Field, Tag, ValidationInfo, field_validator, model_validator

from driftkeel.config.prometheus import (
    CounterSource,
    HistogramSource,
    OutcomeCounter,
    OutcomeHistogram,
    RecordedOutcomes,
    RecorderSource,
    SeriesSource,
)
from driftkeel.config.rows import Columns, OutcomeSource, PredictionLog, RowSource
from driftkeel.config.values import Settings, Text, Zone
from driftkeel.recording import series


def _kind(value: Any) -> str:
    keys = value if isinstance(value, dict) else getattr(value, "__dict__", ())
    kinds = {"histogram": "<histogram>", "counter": "<counter>", "by": "<counter>", "recorder": "<recorder>"}
    return next((kind for key, kind in kinds.items() if key in keys), "<rows>")


def _outcome_kind(value: Any) -> str:
    return _kind(value).replace("recorder", "rows")


PredictionSource = Annotated[
    Annotated[CounterSource, Tag("<counter>")]
    | Annotated[HistogramSource, Tag("<histogram>")]
    | Annotated[RecorderSource, Tag("<recorder>")]
    | Annotated[PredictionLog, Tag("<rows>")],
    Discriminator(_kind),
]
AnyOutcomeSource = Annotated[
    Annotated[OutcomeCounter, Tag("<counter>")]
    | Annotated[OutcomeHistogram, Tag("<histogram>")]
    | Annotated[OutcomeSource, Tag("<rows>")],
    Discriminator(_outcome_kind),
]


class _RecorderColumns(Columns):
    """Where the predictions are a Recorder's, its labels are the defaults. The model's other sources keep the usual."""

    version: Text = series.VERSION
    model: Text | None = series.MODEL

    def under(self, own: Columns | None) -> Columns:
        return Columns.model_construct(**_written(self)).under(own)


def _written(columns: Columns) -> dict[str, Any]:
    return {key: getattr(columns, key) for key in columns.model_fields_set}


_RECORDED_OUTCOMES, _RECORDER_LABELS = RecordedOutcomes.model_construct(), _RecorderColumns.model_construct()


class DataSources(Settings):
    # A Recorder's series stand in for the sources that the model does not name.
    recorder: bool = False
    predictions: PredictionSource
    outcomes: AnyOutcomeSource | None = None
    columns: Columns = Field(default_factory=Columns, validate_default=True)
    timezone: Zone = "UTC"
    # The label that counts as 1, of two.
    positive: Text | None = None

    @property
    def delay(self) -> float:
        return self.outcomes.delay if self.outcomes else 0.0

    @property
    def delivery_delay(self) -> float:
        """How long a prediction may take to show in its source."""
        return getattr(self.predictions, "delay", 0.0)

    @property
    def logs_rows(self) -> bool:
        """False for counters and histograms."""
        return isinstance(self.predictions, RowSource)

    @property
    def counted_predictions(self) -> SeriesSource | None:
        return None if isinstance(self.predictions, RowSource) else self.predictions

    @property
    def counted_outcomes(self) -> SeriesSource | None:
        """Beside a Recorder, `outcomes` may give a `delay` alone."""
        if not isinstance(self.outcomes, OutcomeSource | None):
            return self.outcomes
        if self.logs_rows or (self.outcomes and self.outcomes.has_place):
            return None
        return _RECORDED_OUTCOMES if self.recorder or isinstance(self.predictions, RecorderSource) else None

    @property
    def logged_outcomes(self) -> OutcomeSource | None:
        return self.outcomes if isinstance(self.outcomes, OutcomeSource) and not self.counted_outcomes else None

    def labels_in(self, source: SeriesSource) -> Columns:
        """Which labels name the model and the version."""
        return _RECORDER_LABELS if isinstance(source, RecorderSource) else self.columns.under(None)

    @model_validator(mode="before")
    @classmethod
    def _from_recorder(cls, keys: Any) -> Any:
        wanted = isinstance(keys, dict) and str(keys.get("recorder")).lower() in ("true", "yes", "on", "1")
        return keys | {"predictions": {"recorder": True}} if wanted and keys.get("predictions") is None else keys

    @field_validator("columns")
    @classmethod
    def _with_recorder_labels(cls, columns: Columns, info: ValidationInfo) -> Columns:
        is_recorded = isinstance(info.data.get("predictions"), RecorderSource)
        return _RecorderColumns.model_construct(**_written(columns)) if is_recorded else columns

    @model_validator(mode="after")
    def _rows_where_needed(self) -> Self:
        if not self.logs_rows and self.logged_outcomes and not self.logged_outcomes.has_place:
            raise ValueError(
                "outcomes need a counter, histogram, file, url or sql, since predictions in Prometheus carry no labels"
            )
        return self
