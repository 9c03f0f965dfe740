"""Finds stretches in which a feature is wrong: blank, filled in, or in other units. A model would learn the fault."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import numpy as np

from driftkeel.stats.changepoint import heaviest_run
from driftkeel.summaries.arrays import Floats, Ints
from driftkeel.training.estimator import Labeled, built_in, fit
from driftkeel.training.features import Encoding, cells_of
from driftkeel.training.noise import standard_error
from driftkeel.training.rows.labeled_rows import LabeledRows

_FEWEST_BLOCK_ROWS = 100
_MOST_BLOCKS = 200
# The squared Hellinger distance that counts as a move. It is about a quarter of a PSI.
_MOVED = 0.02
# Rows times the distance beyond that, which sampling noise does not reach.
_EVIDENCE = 12.0
_COMPARED_ROWS = (1000, 20_000)


@dataclass(frozen=True)
class Fault:
    feature: str
    start: float
    end: float


def input_faults(rows: LabeledRows, reference_rows: int, onset: int, longest: float) -> list[Fault]:
    """The stretches in which a feature is unlike any of the first `reference_rows`, while the world has not changed.

    One that has lasted for `longest` seconds is the new normal.
    """
    moves = [
        (name, stretch)
        for name, column in rows.features.items()
        for stretch in _moves(cells_of(column, slice(reference_rows)), reference_rows)
    ]
    faults = []
    for name, stretch in moves:
        start, end = rows.times[stretch[[0, -1]]].tolist()
        beside = [(other, its) for other, its in moves if its[0] <= stretch[-1] and stretch[0] <= its[-1]]
        moved = {other for other, _ in beside}
        usual = np.setdiff1d(range(len(rows)), np.concatenate([its for other, its in moves if other in moved]))
        # Older rows would show any earlier change, whatever the feature did.
        recent, size = usual[usual >= onset], np.clip(stretch.size, *_COMPARED_ROWS)
        usual = (recent if recent.size >= 2 * _FEWEST_BLOCK_ROWS else usual)[-size:]
        if end - start < longest and not _world_changed(rows[stretch[-size:]], rows[usual], moved):
            faults.append(Fault(name, start, end))
    return faults


def _moves(cells: Ints, reference_rows: int) -> Iterator[Ints]:
    """Runs of blocks that are far from the nearest block of the reference, so that nights and weekends are no move."""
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
    while excess[run := heaviest_run(excess)].sum() > _EVIDENCE:
        # A fault begins and ends inside a block.
        yield np.arange(starts[max(run.start - 1, 1)], starts[min(run.stop + 1, len(blocks))])
        excess[run] = -2 * cells.size


def _world_changed(stretch: LabeledRows, usual: LabeledRows, moved: Collection[str]) -> bool:
    """Whether the stretch's labels depart from what the other features led to expect. A fault does not reach labels.

    They may have followed the moved features, or found a new relation to the others. Either must outweigh all that
    the moved features were worth, so that a model from the stretch is the better one even if those prove broken.
    """
    everything = Encoding.of(usual.features)
    others = Encoding({name: rule for name, rule in everything.columns.items() if name not in moved})

    def without(rows: LabeledRows) -> Floats:
        return others.matrix(rows.features) if others.columns else np.zeros((len(rows), 1))

    def informed(rows: LabeledRows) -> Floats:
        return np.column_stack([everything.matrix(rows.features), rows.target.linear(rows.scores)])

    worth = (_losses(without, usual, usual) - _losses(informed, usual, usual)).mean()
    expected = _losses(without, usual, stretch)
    gains = (expected - _losses(informed, usual, stretch), expected - _losses(without, stretch, stretch))
    return any(gain.mean() - 2 * standard_error(gain) > max(worth, 0) for gain in gains)


def _losses(inputs: Callable[[LabeledRows], Floats], fitted: LabeledRows, graded: LabeledRows) -> Floats:
    """Of a linear model from the even rows of one, on the odd rows of the other."""
    even, odd = (Labeled(inputs(rows), rows.labels, rows.target)[at::2] for at, rows in enumerate((fitted, graded)))
    return odd.losses(odd.scored_by(fit(built_in(even.target), even)))
