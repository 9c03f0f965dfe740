"""Where a model's predictions and labels are, which is all that a source needs to know of it."""

from typing import Annotated, Any, Self

from pydantic import Discriminator, Field, Tag, model_validator

from driftkeel.config.prometheus import CounterSource, HistogramSource
from driftkeel.config.rows import Columns, OutcomeSource, PredictionLog, RowSource
from driftkeel.config.values import Settings, Text, Zone


def _prediction_kind(value: Any) -> str:
    keys = value if isinstance(value, dict) else getattr(value, "__dict__", ())
    return "<histogram>" if "histogram" in keys else "<counter>" if "counter" in keys or "by" in keys else "<rows>"


PredictionSource = Annotated[
    Annotated[CounterSource, Tag("<counter>")]
    | Annotated[HistogramSource, Tag("<histogram>")]
    | Annotated[PredictionLog, Tag("<rows>")],
    Discriminator(_prediction_kind),
]


class DataSources(Settings):
    predictions: PredictionSource
    outcomes: OutcomeSource | None = None
    columns: Columns = Field(default_factory=Columns)
    timezone: Zone = "UTC"
    # The label that counts as 1, of two.
    positive: Text | None = None

    @property
    def delay(self) -> float:
        return self.outcomes.delay if self.outcomes else 0.0

    @property
    def logs_rows(self) -> bool:
        """False for counters and histograms."""
        return isinstance(self.predictions, RowSource)

    @model_validator(mode="after")
    def _rows_where_needed(self) -> Self:
        if not self.logs_rows and self.outcomes and not self.outcomes.has_place:
            raise ValueError("outcomes need a file, url or sql, since counters and histograms carry no labels")
        return self
