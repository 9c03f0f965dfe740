"""From the counts of a model's outcomes to the summary of one version.

Series know when a label arrived, and not when its prediction was made. So each is dated `delay` before its arrival.
"""

from dataclasses import replace

import numpy as np

from driftkeel.errors import DataError
from driftkeel.sources.prometheus.outcomes.losses import as_right_or_wrong, class_losses, in_ranges, ranged_losses
from driftkeel.sources.prometheus.outcomes.results import Results
from driftkeel.summaries.cells import Cells
from driftkeel.summaries.label_silence import silent_since
from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.readings import Lookback, OutcomeSummary
from driftkeel.summaries.tally import Counts, Losses
from driftkeel.summaries.window import Window
from driftkeel.wording import counted

_WORDS = {
    LossKind.CLASSES: "right and wrong classes",
    LossKind.PROBABILITIES: "probabilities of classes",
    LossKind.BINARY: "scores by label",
    LossKind.REGRESSION: "a regression's errors",
}
_UNUSABLE = "did not suit the prediction; the app's log says why"


def arrivals_for(lookback: Lookback) -> Lookback:
    """With at least one earlier window, which shows the feed's usual pauses."""
    return Lookback(lookback.role, lookback.length, earlier_lengths=max(lookback.earlier_lengths, 1))


def summarise_outcomes(
    results: Results, cells: Cells, lookback: Lookback, predictions: Counts | None
) -> OutcomeSummary:
    """`results` are those of `arrivals_for(lookback)`. `predictions` are on the same buckets, where they are known."""
    arrivals, width = results.window, results.window.width
    late = round(lookback.delay / width)
    own = lookback._replace(delay=0).at(arrivals.end, arrivals.start)
    window = Window(own.start - late * width, own.end - late * width, width)
    if results.kind is None:
        if results.unusable:
            raise DataError(f"each of {counted(results.unusable, 'label')} {_UNUSABLE}")
        return OutcomeSummary(window, Losses.empty())
    kind, held_out, losses, by_label = _tallies(results, results.kind, cells)
    times = np.minimum((np.unique(losses.buckets) + 1) * width, arrivals.end)
    losses, by_label = (
        replace(losses, buckets=losses.buckets - late),
        replace(by_label, buckets=by_label.buckets - late),
    )
    return OutcomeSummary(
        window,
        losses.within(window.buckets),
        by_label=by_label.within(window.buckets),
        newest_label=float(times[-1]),
        has_earlier=bool(losses.buckets[0] < window.buckets.start),
        mature_until=silent_since(window, late * width, times, predictions),
        kind=kind,
        held_out=held_out,
        notes=(f"{counted(results.unusable, 'label')} {_UNUSABLE}",) if results.unusable else (),
    )


def _tallies(results: Results, kind: LossKind, cells: Cells) -> tuple[LossKind, Losses, Losses, Counts]:
    """The kind of loss, the baseline's losses as these series would have held them, the losses, and `by_label`."""
    assert cells.losses is not None
    assert cells.held_out is not None
    usual, grid = cells.losses.kind, cells.losses.grid
    if kind is LossKind.CLASSES and usual is not LossKind.REGRESSION:
        return kind, as_right_or_wrong(cells.held_out, usual, cells.cutoff), *class_losses(results)
    is_alike = usual is LossKind.REGRESSION or (usual is LossKind.BINARY and results.rows(usual))
    if kind is LossKind.CLASSES or not is_alike:
        raise DataError(f"the outcomes are {_WORDS[kind]}, and the baseline's are {_WORDS[usual]}; make it anew")
    held_out = in_ranges(cells.held_out, results, usual, grid)
    return usual, held_out, *ranged_losses(results, usual, grid, held_out, cells.cutoff)
