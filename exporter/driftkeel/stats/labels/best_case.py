"""What immature labels show for sure, in whatever order labels come: those still due can at best be the best ones."""

import numpy as np

from driftkeel.stats.changepoint import heaviest_run
from driftkeel.summaries.arrays import Floats, sum_by
from driftkeel.summaries.tally import Losses


def at_best(early: Losses, first: int, due: Floats, held_out: Losses, ratio: float) -> Losses | None:
    """The early labels, and for those that are missing the baseline's best, up to the last bucket that shows a change.

    `due` are the labels that each bucket from `first` on will get. None if the loss stays within `ratio` anyway.
    """
    order = np.argsort(held_out.loss_sums / held_out.counts)
    shares, loss_shares = (np.append(0, one[order].cumsum()) / held_out.rows for one in held_out.sums[:2])
    rows, loss = (sum_by(early.buckets - first, one, due.size) for one in early.sums[:2])
    due = np.maximum(due, rows)
    missing = 1 - rows / np.maximum(due, 1e-300)
    least = loss + due * np.interp(missing, shares, loss_shares)
    if not (run := heaviest_run(least - ratio * held_out.mean_loss * due)).stop:
        return None
    # The younger buckets show less of it, which would look like its end.
    stop = heaviest_run(least - max(ratio * held_out.mean_loss, 0.9 * least[run].sum() / due[run].sum()) * due).stop
    added = due[:stop, None] * np.clip(missing[:stop, None] - shares[:-1], 0, np.diff(shares))
    buckets, cells = np.meshgrid(first + np.arange(stop), held_out.cells[order], indexing="ij")
    measures = ((added * (one / held_out.counts)[order]).ravel() for one in held_out.sums)
    return early.within(range(first, first + stop)) + Losses.of(buckets.ravel(), cells.ravel(), *measures)
