"""Fits candidates after a change, and decides whether one replaces the current model."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from driftkeel.summaries.arrays import Floats, Ints
from driftkeel.training.blind_spots import BlindSpots
from driftkeel.training.cross_fit import CrossFit
from driftkeel.training.estimator import Estimator, Factory, Labeled, fit
from driftkeel.training.noise import autocorrelation
from driftkeel.training.recalibration import Recalibrated, logged_model
from driftkeel.training.target import is_known
from driftkeel.training.trial import Trial
from driftkeel.wording import listed, percent

FEWEST_ROWS = 60

_FEWEST_OF_EACH_CLASS = 3
_FEWEST_TRIAL_ROWS = 20
_MOST_OUT_OF_REACH = 0.05
# In standard errors: a win over the current model, and one over the first guess at a training window.
_CLEAR, _LIKELY = 2.5, 1.0
# A recalibration is as good as a new model if it brings this share of that one's gain, and is not clearly behind.
_AS_GOOD = 0.9
# Where else a training window may start, in multiples of its length. A later start suits a gradual change.
_EARLIER, _LATER = (-1, -3, -15), (0.3,)
# Where rows resemble their neighbours, a window needs this many rows for each unit of summed autocorrelation.
_ROWS_PER_AUTOCORRELATION = 400
# A window is thin, and more rows would still clearly help, below this many for each weight of a linear model.
_AMPLE_ROWS = 400
_AMPLE_RARER_ROWS = 40


@dataclass(frozen=True, eq=False)
class Current:
    """The deployed model."""

    # What it said of each row. NaN where another version answered.
    scores: Floats
    # Where the model itself is at hand to be recalibrated: it, and its own inputs for each row.
    estimator: Estimator | None = None
    X: Any = None


@dataclass(frozen=True, eq=False)
class Promotion:
    estimator: Estimator
    # The rows that it was fitted on.
    window: Ints
    # Out-of-sample scores of the last of those, for the new baseline.
    scores: Floats
    provisional: bool
    detail: str
    # Each model's mean loss in the trial.
    losses: dict[str, float]


@dataclass(frozen=True, eq=False)
class Rejection:
    detail: str
    losses: dict[str, float] | None = None


@dataclass(frozen=True, eq=False)
class _Candidate:
    name: str
    factory: Factory
    rows: Labeled
    window: Ints
    # In the trial. The losses allow for any blind spots.
    scores: Floats
    losses: Floats


def train(
    factory: Factory,
    rows: Labeled,
    current: Current,
    onset: int,
    refining: bool = False,
    blind: BlindSpots | None = None,
    out_of_reach: float = 0.0,
) -> Promotion | Rejection:
    """`onset` is the first changed row.

    When `refining`, the current model came from the same estimator on a part of the same rows. More rows are then
    expected to help, if by too little for any trial to prove, so any lead will do.
    `out_of_reach` is the share of the predictions whose scores never get a label.
    """
    changed, everything = rows[onset:], np.arange(len(rows))
    if len(changed) < FEWEST_ROWS or changed.rarer_class_rows < _FEWEST_OF_EACH_CLASS:
        return Rejection(
            f"{len(changed):,} labeled rows, {changed.rarer_class_rows:,} of the rarer class; "
            f"{FEWEST_ROWS} and {_FEWEST_OF_EACH_CLASS} are needed"
        )
    if blind and blind.left_at_onset:
        lacked = f"usual values of {listed(blind.features)} that the window lacks"
        return Rejection(f"the change began right after {lacked}, and may end when they are back")
    comparable = everything[is_known(current.scores)]
    trial = Trial.of(rows, everything[onset:], comparable)
    if len(trial.rows) < _FEWEST_TRIAL_ROWS or not trial.rows.rarer_class_rows or len(trial.steps) < 2:
        return Rejection("the current model scored too few of the latest rows, ids or classes to compare on")
    folds = CrossFit.of(factory, changed)
    windows = [everything[first:] for first in _starts(len(rows), onset, _error_autocorrelation(folds))]
    refit = _best_window(trial, "refit", factory, rows, windows, blind)
    if refit is None:
        return Rejection("too few ids to fit on some and compare on others")
    recalibration = _recalibration(trial, rows, current, np.intersect1d(windows[0], comparable), blind)
    served = trial.rows.losses(current.scores[trial.places])
    is_as_good = recalibration and _is_as_good(trial, recalibration.losses, refit.losses, served)
    # A recalibration keeps the order of the scores that are out of reach. What a new model says of them is unknown.
    if (best := recalibration if is_as_good or out_of_reach > _MOST_OUT_OF_REACH else refit) is None:
        return Rejection(f"{percent(out_of_reach)} of the scores never get a label, so no trial can test a new model")
    losses = {one.name: float(one.losses.mean()) for one in (refit, recalibration) if one}
    losses["current"] = float(served.mean())
    detail = (
        f"{rows.target.loss_name} {losses[best.name]:.4f} against the current model's {losses['current']:.4f}, "
        f"on the latest {len(trial.rows):,} rows"
    )
    detail += f", allowing for usual values of {listed(blind.features)} that the window lacks" if blind else ""
    if not trial.beats(best.losses, served, 0 if refining else _CLEAR):
        return Rejection(detail + (", which may be chance" if losses[best.name] < losses["current"] else ""), losses)
    if best is refit and _ranks_better(trial, replace(rows, X=current.scores), comparable[comparable < onset], best):
        return Rejection(f"{detail}, which ranks better and only needs recalibrating in its own pipeline", losses)
    window = best.rows[best.window]
    first = int(np.searchsorted(best.window, onset))
    if best is not refit or best.window[0] != onset:
        folds = CrossFit.of(best.factory, window, first)
    # No outcomes could be judged against such a baseline.
    if folds.ranks_backwards:
        folds = CrossFit.of(best.factory, window, first, interleaved=True)
    final = fit(best.factory, window)
    detail = f"{'fitted' if best is refit else 'recalibrated'} on {len(window):,} rows; {detail}"
    return Promotion(final, best.window, folds.scores_like(final), _is_thin(changed), detail, losses)


def _error_autocorrelation(folds: CrossFit) -> float:
    rows = folds.rows
    return autocorrelation(rows.losses(folds.scores) if rows.target.classes else rows.y - folds.scores)


def _starts(rows: int, onset: int, correlation: float) -> list[int]:
    """Where a training window may start, the best guess first.

    Rows that are correlated in time say less than their number suggests. A short window of them wins any trial held
    inside the same episode, and fails once that has passed, so it is not offered.
    """
    guess = max(min(onset, rows - int(_ROWS_PER_AUTOCORRELATION * correlation)), 0)
    steps = (0, *_EARLIER, *(() if correlation else _LATER))
    return list(dict.fromkeys(max(guess + int(step * (rows - guess)), 0) for step in steps))


def _best_window(
    trial: Trial, name: str, factory: Factory, rows: Labeled, windows: list[Ints], blind: BlindSpots | None
) -> _Candidate | None:
    """The window that does best on later rows. The first holds unless beaten by more than noise."""

    def handicap(window: Ints) -> float:
        return blind.handicap(rows[: len(blind.earlier)].scored_by(fit(factory, rows[window]))) if blind else 1

    tried = [
        _Candidate(name, factory, rows, window, scores, trial.rows.losses(scores) * handicap(window))
        for window in windows
        if (scores := trial.scores(factory, rows, window)) is not None
    ]
    better = [one for one in tried[1:] if trial.beats(one.losses, tried[0].losses, _LIKELY)]
    return min(better or tried[:1], key=lambda one: one.losses.mean(), default=None)


def _recalibration(
    trial: Trial, rows: Labeled, current: Current, window: Ints, blind: BlindSpots | None
) -> _Candidate | None:
    if current.estimator is None:
        return None
    factory, rows = partial(Recalibrated, current.estimator), replace(rows, X=current.X)
    if not rows[window].teach(factory()).keeps_ranking:
        return None
    return _best_window(trial, "recalibration", factory, rows, [window], blind)


def _ranks_better(trial: Trial, logged: Labeled, earlier: Ints, candidate: _Candidate) -> bool:
    """Whether the current model wins once corrected for what was off before the change, such as class weights."""
    if logged[earlier].rarer_class_rows < _AMPLE_RARER_ROWS:
        return False
    # The candidate may have class weights too.
    later = logged[trial.places]
    own, factory = replace(later, X=candidate.scores), partial(Recalibrated, logged_model(logged.target))
    current, new = (rows.teach(factory()) for rows in (logged[earlier], own))
    losses = later.losses(later.scored_by(current)), own.losses(own.scored_by(new))
    return current.keeps_ranking and trial.beats(*losses, _CLEAR)


def _is_as_good(trial: Trial, recalibrated: Floats, refitted: Floats, served: Floats) -> bool:
    gain, other_gain = (served - recalibrated).mean(), (served - refitted).mean()
    return bool(gain >= _AS_GOOD * other_gain) and not trial.beats(refitted, recalibrated, _CLEAR)


def _is_thin(rows: Labeled) -> bool:
    weights = int(rows.X.shape[1]) + 1
    return len(rows) < _AMPLE_ROWS * weights or rows.rarer_class_rows < _AMPLE_RARER_ROWS * weights
