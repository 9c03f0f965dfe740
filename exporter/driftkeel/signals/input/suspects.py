"""Tells input that is broken from input that has changed. A retrain on broken input would learn the fault."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from driftkeel.baselines.baseline import Baseline
from driftkeel.signals.input.broken_input import BrokenCause
from driftkeel.stats.changepoint import heaviest_run
from driftkeel.stats.quality import divergence
from driftkeel.summaries.arrays import Bools, Floats, sum_by
from driftkeel.summaries.distribution import Distribution
from driftkeel.summaries.grid import MISSING_CELL
from driftkeel.summaries.names import MISSING, as_known
from driftkeel.summaries.readings import PredictionSummary
from driftkeel.summaries.tally import Counts
from driftkeel.summaries.window import Window
from driftkeel.wording import percent

_MISSING_SURGE = 0.15
_CONSTANT_SHARE = 0.98
_SPIKE_SHARE = 0.3
_SPIKE_OVER_NEIGHBOURS = 10
# The log likelihood ratio against the baseline's share that a stretch needs. Chance reaches it once in 10^9.
_EVIDENCE = 21.0
_SOUND_ROWS = 100
_MOST_STRETCHES = 5
_FEWEST_NEIGHBOURS = 12


@dataclass(frozen=True, eq=False)
class Suspect:
    cause: BrokenCause
    detail: str
    # A flag for each of the window's buckets.
    buckets: Bools
    ongoing: bool


def find_suspects(baseline: Baseline, summary: PredictionSummary) -> list[Suspect]:
    """Each way in which a part of the window looks broken, those that still go on first."""
    if not summary.output.cells.size:
        return []
    reference, window = baseline.reference_for(summary.output), summary.window
    columns = [("the output", reference, summary.output)]
    columns += [
        (name, baseline.features[name], now) for name, now in summary.features.items() if isinstance(now, Counts)
    ]
    suspects = [suspect for column in columns for suspect in _missing_values(*column, window)]
    if summary.histogram_bounds is None:
        stuck = list(_constant_output(reference, summary.output, window))
        suspects += stuck or _spike(reference, summary.output, window)
    return sorted(suspects, key=lambda suspect: not suspect.ongoing)


def _missing_values(name: str, reference: Distribution, counts: Counts, window: Window) -> Iterator[Suspect]:
    missing = _is_missing(counts)
    if not missing.any():
        return
    usual = _share(reference.counts, _is_missing(reference.counts))
    yield from _stretches(
        BrokenCause.MISSING_VALUES,
        lambda share: f"{name} is {percent(share)} missing, normally {percent(usual)}",
        _per_bucket(counts, window, missing),
        _per_bucket(counts, window),
        usual,
        least=usual + _MISSING_SURGE,
        dividing=usual + _MISSING_SURGE / 2,
    )


def _constant_output(reference: Distribution, counts: Counts, window: Window) -> Iterator[Suspect]:
    rows = _per_bucket(counts, window)
    fills_its_bucket = (counts.counts >= _CONSTANT_SHARE * rows[counts.buckets - window.buckets.start]) & ~_is_missing(
        counts
    )
    if not fills_its_bucket.any():
        return
    cell = int(np.bincount(counts.cells, counts.counts * fills_its_bucket).argmax())
    if reference.grid is None:
        value = as_known(counts.names[cell], reference.counts.names)
        usual = reference.counts.by_name().get(value, 0) / reference.counts.rows
    else:
        alone = counts.where(fills_its_bucket & (counts.cells == cell))
        means = alone.value_sums / alone.counts
        # The outer cells are unbounded, so scores may fill one and still vary.
        if cell in (MISSING_CELL + 1, reference.grid.size - 1) and not np.allclose(means, means[0], rtol=1e-6):
            return
        bins = reference.grid.bin_of_cell
        usual, value = _share(reference.counts, bins[reference.counts.cells] == bins[cell]), f"{np.median(means):.3g}"
    if usual < 0.9:
        yield from _stretches(
            BrokenCause.CONSTANT_OUTPUT,
            lambda _: f"the output is stuck at {value[:80]}",
            _per_bucket(counts, window, counts.cells == cell),
            rows,
            usual,
            least=_CONSTANT_SHARE,
            dividing=0.95,
        )


def _spike(reference: Distribution, counts: Counts, window: Window) -> Iterator[Suspect]:
    """Many scores with one value, as when some replicas fall back to a default. Real change is smoother."""
    if reference.grid is None:
        return
    before, now = (
        sum_by(side.cells, side.counts, reference.grid.size) / side.rows for side in (reference.counts, counts)
    )
    cell = 2 + int(np.argmax((now - before)[2:-1])) if now.size > 3 else None
    # Where the baseline's own scores come in steps, one step that grows is no fault.
    if cell is None or now[cell] < 3 * before[cell] or not before[cell - 1 : cell + 2].all():
        return
    inside = counts.cells == cell
    odd, beside = (_per_bucket(counts, window, among) for among in (inside, np.abs(counts.cells - cell) == 1))
    value = counts.value_sums[inside].sum() / odd.sum()
    for suspect in _stretches(
        BrokenCause.CONSTANT_OUTPUT,
        lambda share: f"{percent(share)} of the output is stuck at about {value:.3g}",
        odd,
        _per_bucket(counts, window),
        float(before[cell]),
        least=_SPIKE_SHARE,
        dividing=_SPIKE_SHARE / 2,
    ):
        if odd @ suspect.buckets > _SPIKE_OVER_NEIGHBOURS * (beside @ suspect.buckets):
            yield suspect


def _stretches(
    cause: BrokenCause,
    describe: Callable[[float], str],
    odd: Floats,
    rows: Floats,
    usual: float,
    *,
    least: float,
    dividing: float,
) -> Iterator[Suspect]:
    """The stretches in which odd rows pass the `dividing` share, if they reach `least` and chance cannot explain it."""
    weights, flagged = odd - dividing * rows, np.zeros(rows.size, bool)
    needed = _EVIDENCE * _burstiness(odd[weights < 0], rows[weights < 0])
    for _ in range(_MOST_STRETCHES):
        run = heaviest_run(weights)
        total, share = rows[run].sum(), odd[run].sum() / max(rows[run].sum(), 1)
        # Where the whole window has moved, a stretch must stand out from the rest of it too.
        elsewhere = (odd[~flagged].sum() - odd[run].sum()) / max(rows[~flagged].sum() - total, _SOUND_ROWS)
        if share < least or total < 30 or total * divergence(share, max(usual, elsewhere, 1e-3)) < needed:
            break
        flagged[run], weights[run] = True, -rows.sum()
    if flagged.any():
        sound_since = rows[np.flatnonzero(flagged)[-1] + 1 :].sum()
        yield Suspect(
            cause, describe(odd[flagged].sum() / rows[flagged].sum()), flagged, bool(sound_since < _SOUND_ROWS)
        )


def _burstiness(odd: Floats, rows: Floats) -> float:
    """How many rows count as one, as when a user repeats a request. Comparing neighbours leaves out the daily wave."""
    if rows.size < _FEWEST_NEIGHBOURS or not odd.any():
        return 1.0
    share = odd.sum() / rows.sum()
    by_chance = share * (1 - share) * (1 / rows[1:] + 1 / rows[:-1])
    return max(float(np.mean(np.diff(odd / rows) ** 2 / by_chance)), 1.0)


def _is_missing(counts: Counts) -> Bools:
    # Names are sorted, so where there is a missing one it has the same cell as on a grid.
    has_missing = not counts.names or counts.names[MISSING_CELL] == MISSING
    missing: Bools = (counts.cells == MISSING_CELL) & has_missing
    return missing


def _share(counts: Counts, among: Bools) -> float:
    return float(counts.counts @ among) / counts.rows


def _per_bucket(counts: Counts, window: Window, among: Bools | bool = True) -> Floats:
    buckets = window.buckets
    return sum_by(counts.buckets - buckets.start, counts.counts * among, len(buckets))
