"""Loss and AUC over time."""

from collections.abc import Iterator

import numpy as np

from driftkeel.charts import Line
from driftkeel.signals.detector import Evidence
from driftkeel.signals.outcome.judge import FEWEST_LABELS
from driftkeel.signals.outcome.labels import OWN_PAST
from driftkeel.stats.quality import quality_of
from driftkeel.stats.ratio import MeanLoss
from driftkeel.summaries.arrays import Ints, sum_by
from driftkeel.summaries.readings import OutcomeSummary
from driftkeel.summaries.tally import Losses
from driftkeel.summaries.window import HOUR
from driftkeel.verdict.verdict import Verdict
from driftkeel.web.status.trend import Trend, batches_in, buckets_per_point, level, per_unit, shown_hours


def outcome_trends(kept: Evidence, verdict: Verdict, in_batches: bool) -> Iterator[Trend]:
    """Of mature labels, by the time of the prediction. The weeks before the window are read only in case of doubt."""
    outcome, held_out = verdict.outcome, kept.baseline.outcomes
    summary = past if isinstance(past := kept.reading.get(OWN_PAST), OutcomeSummary) else kept.reading.outcomes
    if not (outcome and outcome.known and outcome.window and held_out and isinstance(summary, OutcomeSummary)):
        return
    held_out, width = held_out.as_seen_by(summary), summary.window.width
    reach = shown_hours(in_batches) * HOUR
    oldest = min(outcome.window.start, max(summary.window.start, outcome.window.end - reach))
    # A loss of ranking shows in labels that are not mature yet.
    stop = (summary.window if outcome.lost_ranking else outcome.window).buckets.stop
    losses = summary.losses.within(range(int(oldest // width), stop))
    if not losses.rows:
        return
    starts, stops = _points(losses, stop, width, in_batches, held_out.positive_rate)
    parts = [losses.within(range(*ends)) for ends in zip(starts.tolist(), stops.tolist(), strict=True)]
    each = [quality_of(held_out.kind, part) if part.rows >= FEWEST_LABELS else None for part in parts]
    ends, usual = np.minimum(stops * width, kept.now), MeanLoss.of(held_out.losses, held_out.kind).divisor
    is_mature = (stops <= outcome.window.buckets.stop).tolist()
    ratios = [
        (one.mean_loss or 0) / usual if one and mature else None for one, mature in zip(each, is_mature, strict=True)
    ]
    per = "per batch" if in_batches else per_unit(float(stops[0] - starts[0]) * width)
    goes_on = any(one and not mature for one, mature in zip(each, is_mature, strict=True))
    loss, of_loss = Line("loss", ratios), ", on mature labels" * goes_on
    yield Trend(f"Loss over the baseline's, {per}{of_loss}", ends, [level("baseline", 1.0, ends), loss])
    aucs = Line("AUC", [one.auc if one else None for one in each])
    title = f"AUC, {per}" + ", on all labels that have come" * goes_on
    yield Trend(title, ends, [level("baseline", held_out.quality.auc, ends), aucs], covering=(0.5, 1))


def _points(losses: Losses, stop: int, width: float, in_batches: bool, rate: float | None) -> tuple[Ints, Ints]:
    """The bucket at which each point's rows start, and the one at which they stop."""
    if in_batches:
        starts, lasts = batches_in(np.unique(losses.buckets), width)
        return starts, lasts + 1
    # Where one label is rare, it alone decides how much a point swings.
    telling = min(1, 4 * rate, 4 - 4 * rate) if rate else 1
    length = buckets_per_point(sum_by(losses.buckets - losses.buckets[0], losses.counts) * telling)
    stops = np.arange(stop, losses.buckets[0], -length)[::-1]
    return stops - length, stops
