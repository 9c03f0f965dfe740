"""Which rows have the labels that they will get, by the outcome signal's own rule."""

import math

import numpy as np

from driftkeel.config.model import Model
from driftkeel.stats.labels.maturity import fair_end, mature_end
from driftkeel.stats.labels.order import slower_wait
from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.readings import OutcomeSummary
from driftkeel.summaries.tally import Counts, Losses, Waits
from driftkeel.summaries.window import Window
from driftkeel.training.rows.labeled_rows import Predictions


def mature_rows_end(log: Predictions, model: Model, window: Window) -> float:
    """A `delay` is taken at its word, unless label times show that one kind of label takes longer."""
    outcomes, rows = model.outcomes, log.rows[np.flatnonzero(log.labeled)]
    has_absent, has_delay = (
        getattr(outcomes, "absent", None) is not None,
        "delay" in getattr(outcomes, "model_fields_set", ()),
    )
    # With `absent`, the delay is part of what a label means.
    if not len(rows) or (has_absent and model.delay):
        return math.inf
    kind, hits = rows.target.kind, rows.hits
    if rows.target.classes and not hits.any() and not log.labeled.all():
        return window.start
    buckets = np.ceil(log.rows.times / window.width) - 1
    own, waits, wait = buckets[log.labeled], Waits.empty(), 0.0 if has_absent else None
    if log.label_times is not None and log.given.any():
        seconds = (log.label_times - log.rows.times) * log.given
        waits = Waits.of(
            own, hits + 2 * log.corrects[log.labeled], *(seconds[log.labeled] ** power for power in range(4))
        )
        wait = float(np.sqrt(np.mean(seconds[log.given] ** 2)))
    summary = OutcomeSummary(
        window,
        Losses.of(own, hits, 1),
        predictions=Counts.of(buckets, log.given, 1),
        by_label=Counts.of(own, rows.labels if rows.target.classes else np.zeros(len(rows)), 1),
        label_wait=wait,
        waits=waits,
        has_earlier=True,
    )
    hit_rate = None if kind is LossKind.REGRESSION else float(hits[: len(rows) // 2 + 1].mean())
    if has_delay:
        end = fair_end(summary, slower_wait(waits, window.width))
    else:
        end = mature_end(summary, hit_rate, kind is LossKind.BINARY)
    return window.start if end is None else end
