"""One retrain request, as a pipeline sees it: the rows to train on, and the two answers to give."""

import os
import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import ValidationError

from driftkeel.baselines.baseline import Baseline
from driftkeel.config.loading import load_config
from driftkeel.config.root import Config
from driftkeel.errors import ConfigError, DataError
from driftkeel.summaries.distribution import Coded
from driftkeel.summaries.outcomes import LossKind
from driftkeel.tables.load_columns import Column
from driftkeel.trainer.exporter_api import DEFAULT_EXPORTER, ExporterApi
from driftkeel.trainer.request import RetrainRequest
from driftkeel.training.rows.sound_rows import SoundRows, sound_rows


class RetrainJob:
    """`request` is what the exporter sent, as a mapping or as JSON, and `config` is the exporter's config file.

    With shards, `exporter` lists their addresses in order. Each answer is safe to repeat.
    """

    def __init__(
        self,
        request: Mapping[str, Any] | str | bytes | RetrainRequest,
        config: str | os.PathLike[str] | Config = "driftkeel.yml",
        exporter: str | Sequence[str] = DEFAULT_EXPORTER,
    ) -> None:
        try:
            read = (
                RetrainRequest.model_validate_json
                if isinstance(request, str | bytes)
                else RetrainRequest.model_validate
            )
            self.request = read(request)  # type: ignore[arg-type]
        except ValidationError as error:
            fault = error.errors()[0]
            raise DataError(": ".join(["not a retrain request", *map(str, fault["loc"]), fault["msg"]])) from None
        self.config = (config if isinstance(config, Config) else load_config(config)).with_models([self.request.model])
        self._exporters = [exporter] if isinstance(exporter, str) else exporter

    @cached_property
    def data(self) -> SoundRows:
        request = self.request
        if request.model not in self.config.models:
            raise ConfigError(f"the config has no model {request.model!r}")
        left_out = [span.seconds for span in request.left_out]
        span = request.train_window.seconds
        return sound_rows(self.config, request.model, span, left_out, time.time(), request.reason == "drift")

    @property
    def features(self) -> list[str]:
        """The model's features, without any that may leak the label."""
        return self.data.inputs

    @property
    def left_out(self) -> list[str]:
        """Which rows and features are withheld, and why."""
        return self.data.notes

    def rows(self) -> Any:
        """The window's mature and sound rows as a pandas data frame, oldest first."""
        try:
            import pandas
        except ImportError:
            raise ConfigError("rows() returns a data frame; pip install pandas") from None
        rows = self.data.rows[np.arange(self.data.onset, len(self.data.rows))]
        target, classes = rows.target, np.array(rows.target.classes, object)
        columns = rows.segments | {name: rows.features[name] for name in self.features} | {"id": rows.ids}
        table = {name: _values(column) for name, column in columns.items()}
        table["time"] = pandas.to_datetime(rows.times, unit="s", utc=True)
        if rows.weights is not None:
            table["sample_weight"] = rows.weights
        if target.kind in (LossKind.BINARY, LossKind.REGRESSION):
            table |= {"label": rows.labels, "score": rows.scores}
        else:
            table |= {"label": classes[rows.labels], "class": classes[rows.scores.argmax(axis=1) if len(rows) else []]}
        if target.kind is LossKind.PROBABILITIES:
            table |= {f"probabilities.{name}": column for name, column in zip(classes, rows.scores.T, strict=True)}
        return pandas.DataFrame(table)

    def promote(self, baseline: Baseline) -> None:
        """Put the new model's baseline in force. It is refused if another was deployed meanwhile."""
        if not isinstance(baseline, Baseline):
            raise DataError("promote takes the new model's Baseline; make one with Baseline.from_predictions")
        self._api.put_baseline(self.request, baseline.to_json())

    def reject(self, reason: str) -> None:
        """Report that no better model was found."""
        self._api.report(self.request, "rejected", str(reason))

    def fail(self, reason: str) -> None:
        """Report that the training broke down."""
        self._api.report(self.request, "failed", str(reason))

    @property
    def _api(self) -> ExporterApi:
        return ExporterApi(self._exporters, self.config)


def _values(column: Column) -> Any:
    return (
        np.array([name or None for name in column.names], object)[column.codes] if isinstance(column, Coded) else column
    )
