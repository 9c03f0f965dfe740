"""Finds stretches in which a feature is wrong: blank, filled in, or in other units. A model would learn the fault."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from driftkeel.stats.changepoint import heaviest_run
from driftkeel.summaries.arrays import Floats, Ints
from driftkeel.training.estimator import Labeled, built_in, fit, score
from driftkeel.training.features import Encoding, cells_of
from driftkeel.training.noise import standard_error
from driftkeel.training.rows.labeled_rows import LabeledRows

_FEWEST_BLOCK_ROWS = 100
_MOST_BLOCKS = 200
# Squared Hellinger distances, from 0 to 2. The first is a PSI of about 0.08, and the second is half the overlap.
_MOVED, _FAR = 0.02, 1.0
# Rows times the distance beyond that, which sampling noise does not reach.
EVIDENCE = 12.0
_FEWEST_ROWS, MOST_ROWS = 1000, 20_000
# In standard errors.
_CLEAR = 2.5

_Inputs = Callable[[LabeledRows], Floats]


@dataclass(frozen=True)
class Fault:
    feature: str
    start: float
    end: float


@dataclass(frozen=True, eq=False)
class _Move:
    feature: str
    rows: Ints
    is_far: bool


def input_faults(rows: LabeledRows, reference_rows: int, onset: int, longest: float) -> list[Fault]:
    """The stretches in which a feature is unlike any of the first `reference_rows`, while the world has not changed.

    One that has lasted for `longest` seconds is the new normal.
    """
    moves = [move for name in rows.features for move in _moves(name, rows, reference_rows)]
    faults = []
    for move in moves:
        start, end = rows.times[move.rows[[0, -1]]].tolist()
        beside = [other for other in moves if other.rows[0] <= move.rows[-1] and move.rows[0] <= other.rows[-1]]
        moved = {other.feature for other in beside}
        usual = np.setdiff1d(np.arange(len(rows)), np.concatenate([one.rows for one in moves if one.feature in moved]))
        # Older rows would show any earlier change, whatever the feature did.
        recent, size = usual[usual >= onset], np.clip(move.rows.size, _FEWEST_ROWS, MOST_ROWS)
        usual = (recent if recent.size >= 2 * _FEWEST_BLOCK_ROWS else usual)[-size:]
        far = any(other.is_far for other in beside)
        if end - start < longest and not _world_changed(rows[move.rows[-size:]], rows[usual], moved, far):
            faults.append(Fault(move.feature, start, end))
    return faults


def _moves(name: str, rows: LabeledRows, reference_rows: int) -> Iterator[_Move]:
    """Runs of blocks that are far from the nearest block of the reference, so that nights and weekends are no move."""
    cells = cells_of(rows.features[name], slice(reference_rows))
    blocks = np.array_split(cells, np.clip(cells.size // _FEWEST_BLOCK_ROWS, 1, _MOST_BLOCKS))
    starts = np.cumsum([0, *map(len, blocks)])
    known = int(np.searchsorted(starts, reference_rows, side="right")) - 1
    if known < 2:
        return
    roots = np.sqrt([np.bincount(block, minlength=cells.max() + 1) / block.size for block in blocks])
    distances = 2 - 2 * roots @ roots[:known].T
    novelty = [distances[block, :block].min() for block in range(1, known)]
    # A feature that wanders, as a price does, may go twice as far as it has. Sampling noise is no wandering.
    wander = max(max(novelty) - np.count_nonzero(roots[:known].any(axis=0)) / blocks[0].size, 0)
    excess = (distances.min(axis=1) - np.median(novelty) - 2 * wander - _MOVED) * np.diff(starts)
    while excess[run := heaviest_run(excess)].sum() > EVIDENCE:
        # A fault begins and ends inside a block.
        stretch = np.arange(starts[max(run.start - 1, 1)], starts[min(run.stop + 1, len(blocks))])
        yield _Move(name, stretch, bool(np.median(distances[run].min(axis=1)) > _FAR))
        excess[run] = -2 * cells.size


def _world_changed(stretch: LabeledRows, usual: LabeledRows, moved: Collection[str], far: bool) -> bool:
    """Whether the stretch's labels depart from what the other features led to expect. A fault does not reach labels.

    They may have followed the moved features, or found a new relation to the others. Either must outweigh what
    a model from the stretch would lose if those prove broken: their worth and, where they went `far`, the harm of that.
    """
    everything = Encoding.of(usual.features)
    others = Encoding({name: rule for name, rule in everything.columns.items() if name not in moved})

    def without(rows: LabeledRows) -> Floats:
        return others.matrix(rows.features) if others.columns else np.zeros((len(rows), 1))

    informed = partial(_with_scores, everything)
    worth = (_losses(without, usual, usual) - _losses(informed, usual, usual)).mean()
    expected = _losses(without, usual, stretch)
    followed, new = expected - _losses(informed, usual, stretch), expected - _losses(without, stretch, stretch)
    at_stake = max(worth, -followed.mean() if far else 0, 0)
    if _exceeds(followed, at_stake) or _exceeds(new, at_stake):
        return True
    # A fault adds no knowledge, and a new category may.
    anew = partial(_with_scores, Encoding.of(stretch.features))
    if _exceeds(_losses(without, stretch, stretch) - _losses(anew, stretch, stretch), 2 * max(worth, 0)):
        return True
    # Nor does a fault turn a feature's effect round.
    effect = _outputs(informed, usual, stretch) - _outputs(without, usual, stretch)
    errors = stretch.target.ideal(stretch.labels[1::2]) - _outputs(without, stretch, stretch)
    return not far and _exceeds(((effect.mean(axis=0) - effect) * errors).reshape(len(errors), -1).sum(axis=1), 0)


def _with_scores(encoding: Encoding, rows: LabeledRows) -> Floats:
    return np.column_stack([encoding.matrix(rows.features), rows.target.linear(rows.scores)])


def _exceeds(gains: Floats, least: float) -> bool:
    return bool(gains.mean() - _CLEAR * standard_error(gains) > least)


def _outputs(inputs: _Inputs, fitted: LabeledRows, graded: LabeledRows) -> Floats:
    """Of a linear model from the even rows of one, on the odd rows of the other."""
    model = fit(built_in(fitted.target), Labeled(inputs(fitted), fitted.labels, fitted.target)[::2])
    return score(model, inputs(graded)[1::2], graded.target)


def _losses(inputs: _Inputs, fitted: LabeledRows, graded: LabeledRows) -> Floats:
    return graded.target.losses(_outputs(inputs, fitted, graded), graded.labels[1::2])
