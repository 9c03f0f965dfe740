"""Tells input that is broken from input that has changed. A retrain on broken input would learn the fault."""

import re
from collections.abc import Callable, Iterator

import numpy as np

from driftkeel.baselines.baseline import Baseline
from driftkeel.signals.input.broken_input import BrokenCause
from driftkeel.signals.input.stretches import (
    SOUND_ROWS,
    Suspect,
    odd_stretches,
)
from driftkeel.stats.comparison import Comparison
from driftkeel.stats.quality import weighted_quantiles
from driftkeel.summaries.arrays import Bools, Floats, floats, sum_by
from driftkeel.summaries.distribution import Distribution
from driftkeel.summaries.grid import MISSING_CELL
from driftkeel.summaries.names import MISSING, OTHER, as_known
from driftkeel.summaries.outcomes import Task
from driftkeel.summaries.range_names import range_name
from driftkeel.summaries.readings import PredictionSummary
from driftkeel.summaries.tally import Counts
from driftkeel.summaries.window import Window
from driftkeel.wording import percent

_MISSING_SURGE = 0.15
_CONSTANT_SHARE = 0.98
# Of how often two of the baseline's rows differ. A bucket in which the weekday turns has up to 0.58 of it.
_LEAST_VARIETY = 0.6
_SPIKE_SHARE = 0.3
_SPIKE_OVER_NEIGHBOURS = 10
# A value that is more common than this in the baseline may well fill the hours of a night or a weekend.
_RARE_VALUE, _RARE_RANGE = 0.2, 0.5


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
    suspects += [suspect for column in columns[1:] for suspect in _constant_feature(*column, window)]
    if summary.histogram_bounds is None:
        stuck = list(_constant_output(reference, summary.output, window))
        suspects += stuck or _spike(reference, summary.output, window)
    elif summary.ranged is not None and reference.grid is not None:
        suspects += _stuck_in_range(reference, summary.ranged, summary.range_bounds, window, baseline.task)
    return sorted(suspects, key=lambda suspect: not suspect.ongoing)


def _missing_values(name: str, reference: Distribution, counts: Counts, window: Window) -> Iterator[Suspect]:
    missing = _is_missing(counts)
    if not missing.any():
        return
    usual = _share(reference.counts, _is_missing(reference.counts))
    yield from odd_stretches(
        BrokenCause.MISSING_VALUES,
        lambda share: f"{name} is {percent(share)} missing, normally {percent(usual)}",
        _per_bucket(counts, window, missing),
        _per_bucket(counts, window),
        usual,
        least=usual + _MISSING_SURGE,
        dividing=usual + _MISSING_SURGE / 2,
    )


def _constant_output(reference: Distribution, counts: Counts, window: Window) -> Iterator[Suspect]:
    if not (fills_its_bucket := _fills_its_bucket(counts, window)).any():
        return
    cell = int(np.bincount(counts.cells, counts.counts * fills_its_bucket).argmax())
    if reference.grid is None:
        [value] = as_known([counts.names[cell]], reference.counts.names)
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
        yield from odd_stretches(
            BrokenCause.CONSTANT_OUTPUT,
            lambda _: f"the output is stuck at {value[:80]}",
            _per_bucket(counts, window, counts.cells == cell),
            _per_bucket(counts, window),
            usual,
            least=_CONSTANT_SHARE,
            dividing=0.95,
        )


def _stuck_in_range(
    reference: Distribution, counts: Counts, bounds: tuple[float, ...], window: Window, task: Task
) -> list[Suspect]:
    """Series say only which range a score was in, so the range must be one that holds few scores normally."""
    if not counts.rows:
        return []
    usual, ends = Comparison.of(reference, counts, bounds).shares[0], (None, None, *bounds, None)
    fills = np.bincount(counts.cells, counts.counts * _fills_its_bucket(counts, window))
    cell = int(fills.argmax())

    def named(cell: int) -> str:
        return f"in the range {range_name(ends[cell], ends[cell + 1])}"

    # Outputs past a regression's last bound may vary as much as ever.
    if fills.any() and usual[cell] < _RARE_RANGE and (task != "regression" or cell <= len(bounds)):
        stuck = odd_stretches(
            BrokenCause.CONSTANT_OUTPUT,
            lambda _: f"the output is stuck {named(cell)}",
            _per_bucket(counts, window, counts.cells == cell),
            _per_bucket(counts, window),
            float(usual[cell]),
            least=_CONSTANT_SHARE,
            dividing=0.95,
        )
        if suspects := list(stuck):
            return suspects
    return list(_peak(usual, counts, window, named))


def _constant_feature(name: str, reference: Distribution, counts: Counts, window: Window) -> Iterator[Suspect]:
    """A feature that varies within an hour, and is now filled with one value, as a failed job fills it with zeros."""
    if not (fills := _fills_its_bucket(counts, window)).any():
        return
    values = counts.cells if reference.grid is None else counts.value_sums / counts.counts
    value = weighted_quantiles(floats(values[fills]), counts.counts[fills], np.array([0.5]))[0]
    is_stuck, rows = np.isclose(values, value, atol=0) & ~_is_missing(counts), _per_bucket(counts, window)
    if reference.grid is None:
        text = counts.names[int(value)]
        usual = reference.counts.by_name().get(text, 0) / reference.counts.rows
    else:
        usual, text = (
            _share(reference.counts, reference.counts.cells == reference.grid.cells(np.array([value]))),
            f"{value:.3g}",
        )
    others = counts.where(~np.isin(counts.buckets, counts.buckets[is_stuck & fills]))
    if others.rows >= SOUND_ROWS:
        varies = _varies_within_buckets(reference, others, window)
    else:
        # Midnight and Monday are zeros too, for up to a day.
        may_be_time = text == "0" and np.ptp(counts.buckets) <= window.day and _could_be_hours(reference)
        varies = bool(re.fullmatch(r"0|-\d+", text)) and not may_be_time
    if varies and usual < _RARE_VALUE and text != OTHER:
        yield from odd_stretches(
            BrokenCause.CONSTANT_FEATURE,
            lambda _: f"{name} is stuck at {'a new value' if text.startswith(OTHER) else text[:80]}",
            _per_bucket(counts, window, is_stuck),
            rows,
            usual,
            least=_CONSTANT_SHARE,
            dividing=0.95,
        )


def _varies_within_buckets(reference: Distribution, counts: Counts, window: Window) -> bool:
    """The hour, the weekday and the day's price follow the clock: a bucket has far less variety than the baseline."""
    totals, shares = _per_bucket(counts, window), reference.counts.counts / reference.counts.rows
    pairs, alike = totals @ (totals - 1), counts.counts @ (counts.counts - 1)
    return bool(pairs - alike > pairs * max(0.1, _LEAST_VARIETY * float(1 - shares @ shares)))


def _could_be_hours(reference: Distribution) -> bool:
    counts = reference.counts.where(~_is_missing(reference.counts))
    if reference.grid is None:
        return "0" in counts.names
    sums = counts.value_sums
    return bool(((sums % 1 == 0) & (sums >= 0) & (sums < 24 * counts.counts)).all())


def _fills_its_bucket(counts: Counts, window: Window) -> Bools:
    rows = _per_bucket(counts, window)[counts.buckets - window.buckets.start]
    fills: Bools = (counts.counts >= _CONSTANT_SHARE * rows) & ~_is_missing(counts)
    return fills


def _spike(reference: Distribution, counts: Counts, window: Window) -> Iterator[Suspect]:
    """Many scores with one value, as when some replicas fall back to a default. Real change is smoother."""
    if reference.grid is None:
        return

    def named(cell: int) -> str:
        inside = counts.cells == cell
        return f"at about {counts.value_sums[inside].sum() / counts.counts[inside].sum():.3g}"

    before = sum_by(reference.counts.cells, reference.counts.counts, reference.grid.size) / reference.counts.rows
    yield from _peak(before, counts, window, named)


def _peak(before: Floats, counts: Counts, window: Window, named: Callable[[int], str]) -> Iterator[Suspect]:
    """`before` is the baseline's share of each cell."""
    now = sum_by(counts.cells, counts.counts, before.size) / counts.rows
    cell = 2 + int(np.argmax((now - before)[2:-1])) if now.size > 3 else None
    # Where the baseline's own scores come in steps, one step that grows is no fault.
    if cell is None or now[cell] < 3 * before[cell] or not before[cell - 1 : cell + 2].all():
        return
    inside = counts.cells == cell
    odd, beside = (_per_bucket(counts, window, among) for among in (inside, np.abs(counts.cells - cell) == 1))
    for suspect in odd_stretches(
        BrokenCause.CONSTANT_OUTPUT,
        lambda share: f"{percent(share)} of the output is stuck {named(cell)}",
        odd,
        _per_bucket(counts, window),
        float(before[cell]),
        least=_SPIKE_SHARE,
        dividing=_SPIKE_SHARE / 2,
    ):
        if odd @ suspect.buckets > _SPIKE_OVER_NEIGHBOURS * (beside @ suspect.buckets):
            yield suspect


def _is_missing(counts: Counts) -> Bools:
    # Names are sorted, so where there is a missing one it has the same cell as on a grid.
    has_missing = not counts.names or counts.names[MISSING_CELL] == MISSING
    missing: Bools = (counts.cells == MISSING_CELL) & has_missing
    return missing


def _share(counts: Counts, among: Bools) -> float:
    return float(counts.counts @ among) / counts.rows


def _per_bucket(counts: Counts, window: Window, among: Bools | None = None) -> Floats:
    buckets, rows = window.buckets, counts.counts
    return sum_by(counts.buckets - buckets.start, rows if among is None else rows * among, len(buckets))
