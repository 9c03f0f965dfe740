"""Inputs that a short window lacks and that will come again, such as other hours. No trial on it can test them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from driftkeel.stats.odds import sigmoid
from driftkeel.summaries.arrays import Bools, Floats, Ints
from driftkeel.summaries.distribution import Coded
from driftkeel.training.estimator import Labeled, built_in, fit
from driftkeel.training.features import Encoding, cells_of
from driftkeel.training.logistic import softmax
from driftkeel.training.trial import Trial

# Rows lack a value if they have it at under this share of its usual rate.
_SCARCE = 0.25
_FEWEST_ROWS = 15
# Enough to tell the hours of a day apart.
_BINS = 30


@dataclass(frozen=True, eq=False)
class BlindSpots:
    features: list[str]
    # The rows before the window, with the logged outputs as `X`.
    earlier: Labeled
    # Those of them that are like the trial's.
    alike: Ints
    # What the change adds to each one's linear output, if it acts there as it does in the trial.
    change: Floats
    # Whether the change began just as those values left, so that it may go when they come back.
    left_at_onset: bool

    @classmethod
    def of(
        cls, columns: Mapping[str, Floats | Coded], times: Floats, logged: Labeled, onset: int
    ) -> "BlindSpots | None":
        """`logged` has the logged outputs as `X`."""
        window, target = np.arange(onset, len(logged)), logged.target
        if min(onset, window.size) < _FEWEST_ROWS:
            return None
        # Half the window, in time or in rows, since traffic may have changed too.
        as_long = int(np.searchsorted(times, times[0] + times[-1] - times[onset], side="right"))
        stretch = max(min(as_long, window.size) // 2, _FEWEST_ROWS)
        cells = {name: cells_of(column, slice(onset), _BINS) for name, column in columns.items()}
        if not (blind := [name for name in cells if _comes_back(_lacked(cells[name], onset, window), stretch)]):
            return None
        trial = Trial.of(logged, window, window).places
        lacked = np.sum([_lacked(cells[name], onset, trial) for name in blind], axis=0)
        alike = np.flatnonzero(lacked <= np.sort(lacked)[_FEWEST_ROWS - 1])
        others = {name: column for name, column in columns.items() if name not in blind}
        rows = replace(logged, X=Encoding.of(others).matrix(others) if others else np.zeros((len(logged), 1)))
        new, old = (target.linear(rows[:onset].scored_by(fit(built_in(target), rows[one]))) for one in (trial, alike))
        just_before = times[:onset] > times[onset - 1] - (times[-1] - times[onset]) / 6
        left_at_onset = any(_lacked(cells[name], onset, window)[just_before].mean() > _SCARCE for name in blind)
        return cls(blind, logged[:onset], alike, new - old, left_at_onset)

    def handicap(self, scores: Floats) -> float:
        """By what factor the trial understates the loss of a model that gives the earlier rows these scores."""
        rows, target = self.earlier, self.earlier.target
        # Their labels are from before the change, so that is taken off.
        undone = target.linear(scores) - self.change
        undone = softmax(undone) if target.classes else sigmoid(undone) if target.task == "binary" else undone
        # Some inputs are harder for any model, and the logged outputs show by how much.
        losses = rows.losses(undone) + 1e-12, rows.losses(rows.X) + 1e-12
        own, logged = (one.mean() / one[self.alike].mean() for one in losses)
        return max(float(own / logged), 1.0)


def _lacked(cells: Ints, onset: int, among: Ints) -> Bools:
    """Which earlier rows have values that are lacking `among` some later ones."""
    earlier = cells[:onset]
    usual, later = (np.bincount(part, minlength=cells.max() + 1) / part.size for part in (earlier, cells[among]))
    lacked: Bools = (later < _SCARCE * usual)[earlier]
    # A few rows may be lacking by chance.
    return lacked if lacked.mean() * among.size >= _FEWEST_ROWS else np.zeros(onset, bool)


def _comes_back(lacked: Bools, stretch: int) -> bool:
    """Whether such rows were away for a stretch before, and came back. A trend or a lasting shift fails this."""
    counts = np.append(0, lacked.cumsum())
    away = np.flatnonzero(counts[stretch:] - counts[:-stretch] < _SCARCE * stretch * lacked.mean())
    return bool(away.size and lacked[away[0] + stretch :].sum() >= max(_SCARCE * lacked.sum(), _FEWEST_ROWS))
