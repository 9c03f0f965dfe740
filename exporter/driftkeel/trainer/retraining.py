"""From a request to a candidate and its baseline."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.from_rows import PredictionRows
from driftkeel.errors import ConfigError
from driftkeel.summaries.arrays import Floats, Ints
from driftkeel.summaries.distribution import Coded
from driftkeel.summaries.names import class_name
from driftkeel.summaries.outcomes import LossKind
from driftkeel.tables.load_columns import Column
from driftkeel.trainer.retrain_job import RetrainJob
from driftkeel.trainer.versions import next_version
from driftkeel.training.blind_spots import BlindSpots
from driftkeel.training.candidate import Current, Rejection, train
from driftkeel.training.class_weights import Unbiased, built_in_bias, shifted, with_bias
from driftkeel.training.estimator import Factory, Labeled, built_in, checked_factory
from driftkeel.training.features import Encoding
from driftkeel.training.recalibration import Recalibrated, linear_copy
from driftkeel.training.rows.groups import groups_of
from driftkeel.training.rows.labeled_rows import LabeledRows
from driftkeel.training.saved_model import SavedModel, load_model, saved_versions
from driftkeel.training.target import is_known

# A model stands for the deployed one if it leaves at most this share of the variance of the logged scores.
_MOST_DISAGREEMENT = 0.02


@dataclass(frozen=True, eq=False)
class Winner:
    model: SavedModel
    baseline: Baseline
    detail: str
    losses: dict[str, float]


def retrain(job: RetrainJob, factory: Factory | None, folder: Path) -> Winner | Rejection:
    """`folder` holds the trainer's models. Without a factory, the task's built-in estimator is fitted."""
    result = _retrain(job, factory, folder)
    return replace(result, detail="; left out ".join([result.detail, *job.left_out]))


def _retrain(job: RetrainJob, factory: Factory | None, folder: Path) -> Winner | Rejection:
    request, rows, onset = job.request, job.data.rows, job.data.onset
    if not rows.features:
        raise ConfigError(f"models.{request.model}.features: list the logged columns to train on")
    factory = checked_factory(factory, rows.target) if factory else built_in(rows.target)
    if onset == len(rows) or not job.features:
        return Rejection(f"the window has no {'sound labeled rows' if job.features else 'feature'} to learn from")
    columns = {name: rows.features[name] for name in job.features}
    encoding = Encoding.of(columns)
    labeled = Labeled(encoding.matrix(rows.features), rows.labels, rows.target, groups_of(rows), rows.weights)
    versions, scores = saved_versions(folder, request.model), _scores_of(request.version, rows)
    deployed = _deployed(job, folder, encoding, scores)
    # Both models are compared without class weights, and the winner gets those of the current one.
    if (bias := built_in_bias(job.data.baseline, replace(labeled, X=scores), onset)) is not None:
        scores, factory = shifted(scores, -bias), partial(Unbiased.of, factory)
    current = (
        Current(scores, deployed.estimator, deployed.encoding.matrix(rows.features)) if deployed else Current(scores)
    )
    logged = replace(labeled, X=rows.scores if bias is None else shifted(rows.scores, -bias))
    blind = BlindSpots.of(columns, rows.times, logged, onset)
    is_refining = request.reason == "refine" and request.version in versions
    result = train(factory, labeled, current, onset, is_refining, blind, job.data.out_of_reach)
    if isinstance(result, Rejection):
        return result
    encoding = deployed.encoding if deployed and type(result.estimator) is Recalibrated else encoding
    model = SavedModel(next_version(request.version, versions), encoding, result.estimator, rows.target)
    if bias is not None:
        model = replace(model, estimator=with_bias(model.estimator, bias))
        result = replace(result, scores=shifted(result.scores, bias))
    held_out = _predictions(rows[result.window[-len(result.scores) :]], result.scores)
    settings = job.config.models[request.model]
    baseline = held_out.summarised(settings.bins, settings.typed_features)
    baseline = replace(baseline, version=model.version, provisional=result.provisional)
    return Winner(model, baseline, f"{model.version}, {result.detail}", result.losses)


def _scores_of(version: str | None, rows: LabeledRows) -> Floats:
    """NaN for rows that name another version, where any names this one."""
    scores, own = rows.scores.copy(), np.equal(rows.versions.names, class_name(version))[rows.versions.codes]
    if version and own.any():
        scores[~own] = np.nan
    return scores


def _deployed(job: RetrainJob, folder: Path, encoding: Encoding, scores: Floats) -> SavedModel | None:
    """A model that gives the logged scores from the features: the trainer's own, or else a linear copy."""
    data, request = job.data, job.request
    known = np.flatnonzero(is_known(scores))
    rows, changed = data.rows[known], known[known >= data.onset]
    if not changed.size or rows.target.kind is LossKind.CLASSES:
        return None

    def agrees(model: SavedModel, among: Ints) -> bool:
        rows = data.rows[among]
        logged = rows.target.linear(rows.scores)
        errors = rows.target.linear(model.score(rows.features)) - logged
        return model.target == rows.target and bool(np.mean(errors**2) < _MOST_DISAGREEMENT * logged.var(axis=0).mean())

    # The version may be none of the trainer's, or need a column or a library that is gone.
    with suppress(Exception):
        if (own := load_model(folder, request.model, request.version)) and agrees(own, changed):
            return own
    copy = SavedModel("", encoding, linear_copy(encoding.matrix(rows.features), rows.scores, rows.target), rows.target)
    # On a short window alone, a line can pass for a curve.
    return copy if agrees(copy, changed) and agrees(copy, known) else None


def _predictions(rows: LabeledRows, scores: Floats) -> PredictionRows:
    """The rows as a log of these scores would hold them."""
    classes = rows.target.classes
    columns: dict[str, Column] = {"id": rows.ids, "label": Coded(rows.labels, classes) if classes else rows.labels}
    if rows.target.kind is LossKind.PROBABILITIES:
        columns |= {f"probabilities.{name}": column for name, column in zip(classes, scores.T, strict=True)}
    else:
        columns |= {"class": Coded(scores.argmax(axis=1), classes)} if classes else {"score": scores}
    columns |= {} if rows.weights is None else {"weight": rows.weights}
    return PredictionRows(rows.target.task, columns, rows.features, rows.segments)
