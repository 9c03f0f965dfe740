"""From a request to a candidate and its baseline."""

import hashlib
import time
from dataclasses import dataclass, replace

import numpy as np

from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.from_rows import PredictionRows
from driftkeel.config.model import Model
from driftkeel.config.root import Config
from driftkeel.config.rows import FeatureType, RowSource
from driftkeel.errors import ConfigError
from driftkeel.tables.load_columns import taken
from driftkeel.trainer.jobs import RetrainRequest
from driftkeel.training.candidate import Rejection, train
from driftkeel.training.estimator import Factory, Labeled
from driftkeel.training.features import Encoding
from driftkeel.training.labeled_rows import LabeledRows, labeled_rows
from driftkeel.training.saved_model import SavedModel


@dataclass(frozen=True, eq=False)
class Winner:
    model: SavedModel
    baseline: Baseline
    detail: str


def trainable(config: Config, name: str) -> Model:
    """The model's settings, if the trainer can work with them."""
    model = config.models.get(name)
    if model is None:
        raise ConfigError("the trainer's config has no such model")
    if model.task not in (None, "binary") or model.columns.probabilities:
        raise ConfigError(f"models.{name}: the trainer fits binary models only")
    if not isinstance(model.predictions, RowSource):
        raise ConfigError(f"models.{name}.predictions: the trainer needs rows, which counters and histograms lack")
    if not model.features:
        raise ConfigError(f"models.{name}.features: list the logged columns to train on")
    return model


def retrain(request: RetrainRequest, config: Config, factory: Factory, now: float) -> Winner | Rejection:
    model = trainable(config, request.model)
    rows = _read(request, config, model, now)
    onset = int(np.searchsorted(rows.times, request.train_window.start.timestamp(), side="right"))
    if onset == rows.times.size:
        return Rejection("the window has no labeled rows")
    features = {name: rows.features[name] for name in model.features}
    encoding = Encoding.of(features)
    result = train(factory, Labeled(encoding.matrix(features), rows.labels.astype(np.int64)), rows.scores, onset)
    if isinstance(result, Rejection):
        return result
    version = (
        f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}-{hashlib.sha256(request.id.encode()).hexdigest()[:4]}"
    )
    held_out = np.arange(rows.times.size)[-result.scores.size :]
    scores = np.concatenate([rows.scores[: held_out[0]], result.scores])
    columns = {"score": scores, "label": rows.labels, "id": rows.ids}
    segments = {name: rows.features[name] for name in model.watched_segments}
    baseline = PredictionRows("binary", columns, features, segments).only(held_out).summarised(model.bins)
    baseline = replace(baseline, version=version, provisional=result.provisional)
    detail = f"fitted on {rows.times.size - result.first_row:,} rows; {result.detail}"
    return Winner(SavedModel(version, encoding, result.estimator), baseline, detail)


def _read(request: RetrainRequest, config: Config, model: Model, now: float) -> LabeledRows:
    """The scored rows of the request's window, and of one monitoring window before it, which may prove to help."""
    span = request.train_window
    segments: dict[str, FeatureType | None] = dict.fromkeys(model.watched_segments, "categorical")
    start, end = span.start.timestamp() - model.window, span.end.timestamp()
    rows = labeled_rows(request.model, model, config.folder, start, end, now, segments | model.features)
    scored = np.flatnonzero((rows.scores >= 0) & (rows.scores <= 1))
    columns = {name: taken(column, scored) for name, column in rows.features.items()}
    return LabeledRows(rows.times[scored], columns, rows.scores[scored], rows.labels[scored], taken(rows.ids, scored))
