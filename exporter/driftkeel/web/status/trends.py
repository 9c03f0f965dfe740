"""A version's last weeks, worked out on request from the summaries that its verdict rests on. Nothing is recorded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from markupsafe import Markup

from driftkeel.baselines.history import BaselineHistory
from driftkeel.charts import GREEN, GREY, ORANGE, PURPLE, RED, Line, Marks, line_chart
from driftkeel.config.model import Model
from driftkeel.rhythm.hours import DAY_HOURS, WEEK_HOURS
from driftkeel.rhythm.rhythm import Rhythm
from driftkeel.rhythm.volume.silence import usual_volume
from driftkeel.signals.detector import Evidence
from driftkeel.signals.outcome.judge import FEWEST_LABELS
from driftkeel.signals.outcome.labels import OWN_PAST
from driftkeel.signals.shift.signal import ShiftSignal
from driftkeel.signals.signal import State
from driftkeel.stats.comparison import Comparison
from driftkeel.stats.noise import FEWEST_PREDICTIONS
from driftkeel.stats.psi import psi_terms
from driftkeel.stats.quality import quality_of
from driftkeel.stats.ratio import MeanLoss
from driftkeel.store.request import Request
from driftkeel.summaries.arrays import Floats, Ints, sum_by
from driftkeel.summaries.readings import OutcomeSummary, PredictionSummary
from driftkeel.summaries.window import DAY, HOUR
from driftkeel.verdict.settings import VerdictSettings
from driftkeel.verdict.verdict import Verdict
from driftkeel.web.status.recent_psi import recent_psi
from driftkeel.web.status.window_psi import window_psi
from driftkeel.wording import duration

_SHOWN_HOURS, _SHOWN_HOURS_OF_BATCHES = 2 * WEEK_HOURS, 14 * WEEK_HOURS
# A model with fewer hours than this is drawn from its window's own, finer buckets.
_FEWEST_HOURS = 6
_PAUSE_IN_A_BATCH = 3 * HOUR
# A point pools so many buckets that it usually has this many rows.
_ROWS_PER_POINT, _POOLINGS = 200, (1, 3, 6, 12, 24)


@dataclass(frozen=True)
class Trend:
    title: str
    times: Floats
    lines: Sequence[Line]
    covering: tuple[float, ...] = (0,)

    def without_gaps(self) -> "Trend":
        """A point for each batch, joined to the next."""
        kept = np.flatnonzero(np.isfinite(np.array(self.lines[-1].values, float)))
        lines = [replace(line, values=[line.values[at] for at in kept.tolist()]) for line in self.lines]
        return replace(self, times=self.times[kept], lines=lines)


def trend_charts(verdict: Verdict, model: Model, history: BaselineHistory, requests: Sequence[Request]) -> list[Markup]:
    """They share their marks, and their time axis unless that would squeeze one into a corner."""
    drawn = trends(verdict, model)
    sent = [one.sent_at or one.opened_at for one in requests if one.baseline == verdict.baseline_id or one.went_out]
    changes = [record.changed_at for record in (*history.past, *history.in_force)]
    marks = [
        _onsets(verdict),
        Marks("retrain request", [min(time, verdict.at) for time in sent], PURPLE, "diamond"),
        Marks("new baseline", list(filter(None, changes)), GREEN, "square"),
    ]
    first, now = min((float(trend.times[0]) for trend in drawn), default=0.0), verdict.at

    def chart(trend: Trend) -> Markup:
        times = trend.times.tolist()
        start = first if now - times[0] > (now - first) / 4 else times[0]
        # A point stands at the end of its rows, and so after an onset among them.
        start = min([start, *(onset for onset in marks[0].xs if onset > start - DAY)])
        x_range = start - (now - start) / 50, now
        return line_chart(trend.title, times, trend.lines, marks, covering=trend.covering, x_range=x_range)

    return list(map(chart, drawn))


def _onsets(verdict: Verdict) -> Marks:
    """One mark for each change. A signal that has a lasting sudden shift's start only roughly adds none."""
    sudden = [one.start for one in verdict.incidents if one.over is None]
    others = {
        began: signal.may_have_begun_earlier
        for signal in verdict.signals.values()
        if (began := signal.began)
        and not any(abs(began - start) < DAY or (signal.may_have_begun_earlier and start < began) for start in sudden)
    }
    times = sorted({*others, *(one.start for one in verdict.incidents)})
    return Marks("change began" + " by" * any(others.values()), times, RED)


def trends(verdict: Verdict, model: Model) -> list[Trend]:
    """Those that have anything to show."""
    if (kept := verdict.evidence_kept) is None:
        return []
    settings = VerdictSettings.of(model)
    rhythm = Rhythm.of(kept.baseline, kept.reading, kept.now, settings.rhythm)
    rhythm = rhythm and (rhythm.with_unseen_incident() or rhythm)
    is_old = rhythm is not None and rhythm.hours.volume[:-_FEWEST_HOURS].any()
    found = [
        *(_hourly(rhythm, model, verdict) if rhythm and is_old else _in_window(kept, model)),
        *_outcomes(kept, verdict, rhythm is not None and rhythm.works_in_batches),
    ]
    for detector in settings.detectors:
        if (signal := verdict.signals.get(detector.name)) and signal.known and (past := detector.past_figures(kept)):
            times, figure = np.array([*past]), Line(detector.display.headings[1], [*past.values()])
            limit = _level("limit", signal.threshold, times, ORANGE)
            found.append(Trend(detector.display.chart_title, times, [limit, figure]))
    return [trend for trend in found if np.isfinite(np.array(trend.lines[-1].values, float)).any()]


def _hourly(rhythm: Rhythm, model: Model, verdict: Verdict) -> Iterator[Trend]:
    hours = rhythm.hours
    first = int((hours.volume > 0).argmax())
    reach = _SHOWN_HOURS_OF_BATCHES if rhythm.works_in_batches else _SHOWN_HOURS
    shown = np.arange(max(first, hours.volume.size - reach), hours.volume.size)
    ends = np.minimum(hours.starts[shown] + HOUR, hours.now)
    if not hours.draft_start:
        yield from _window_psi(rhythm, shown, model, verdict)
        yield from _recent_psi(rhythm, ends, model.thresholds.psi, verdict.shift)
    # The running hour is not whole yet.
    usual = Line("usual", usual_volume(hours.volume, shown[:-1], first).tolist(), GREY, "wide")
    is_shared = hours.own[shown].sum() < 0.999 * hours.volume[shown].sum()
    volume = Line("all versions" if is_shared else "predictions", hours.volume[shown[:-1]].tolist())
    yield Trend("Predictions per hour", ends[:-1], [usual, volume])


def _window_psi(rhythm: Rhythm, shown: Ints, model: Model, verdict: Verdict) -> Iterator[Trend]:
    """A point for each hour, or for each batch. The last is the verdict's."""
    hours, length = rhythm.hours, model.window / HOUR
    is_young = bool(hours.own.any(axis=1).argmax() > shown[0] - length + DAY_HOURS)
    span = f"over {'up to ' * is_young}{duration(max(model.window, HOUR))}"
    if rhythm.works_in_batches:
        if not (filled := shown[hours.own[shown].any(axis=1)]).size:
            return
        _, shown = _batches(filled, HOUR)
        span = "per batch" if (shown[1:] - shown[:-1] >= length).all() else f"{span} at each batch"
    # A borrowed baseline says nothing of the window until the verdict takes it to.
    is_judged = verdict.psi.known or not verdict.learning_until
    values = [window_psi(rhythm, row, model, verdict.psi) if is_judged else None for row in shown.tolist()]
    if verdict.psi.known or not rhythm.works_in_batches:
        values[-1] = verdict.psi.score
    ends = np.minimum(hours.starts[shown] + HOUR, hours.now)
    lines = [_level("limit", model.thresholds.psi, ends, ORANGE), Line("PSI", values)]
    yield Trend(f"PSI {span}, against the baseline", ends, lines)


def _recent_psi(rhythm: Rhythm, ends: Floats, threshold: float, shift: ShiftSignal | None) -> Iterator[Trend]:
    psi, limit = recent_psi(rhythm.hours, threshold, ends.size)
    served = np.flatnonzero(rhythm.hours.own[-ends.size :].any(axis=1))
    # The running hour has rules of its own, so the verdict says whether the last point is over its limit.
    if shift and shift.known and served.size:
        if shift.state is State.DRIFT:
            psi[served[-1]], limit[served[-1]] = shift.recent_psi, shift.threshold
        elif psi[served[-1]] > limit[served[-1]]:
            psi[served[-1]] = limit[served[-1]] = np.nan
    lines = [Line("limit", limit.tolist(), ORANGE, "dashed"), Line("recent PSI", psi.tolist())]
    trend = Trend("PSI of the last hours, against the usual", ends, lines)
    yield trend.without_gaps() if rhythm.works_in_batches else trend


def _in_window(kept: Evidence, model: Model) -> Iterator[Trend]:
    summary = kept.reading.predictions
    if not isinstance(summary, PredictionSummary) or not summary.output.rows:
        return
    reference, window = kept.baseline.reference_for(summary.output), summary.window
    if bool(summary.output.names) != (reference.grid is None):
        return
    comparison = Comparison.of(reference, summary.output, summary.histogram_bounds)
    buckets = range(int(summary.output.buckets[0]), window.buckets.stop)
    counts, ends = comparison.by_bucket(buckets), np.array([window.end_of(bucket) for bucket in buckets])
    if not (kept.baseline.period and kept.baseline.period.is_draft):
        length = _pooling(counts.sum(axis=1))
        pools = [counts[stop - length : stop].sum(axis=0) for stop in range(length, len(counts) + 1)]
        psi = Line("PSI", [_psi(comparison.shares[0], pool, model.epsilon) for pool in pools])
        yield Trend(f"PSI over {duration(length * window.width)}, against the baseline", ends[length - 1 :], [psi])
    yield Trend(
        f"Predictions per {_length(window.width)}", ends[:-1], [Line("predictions", counts.sum(axis=1)[:-1].tolist())]
    )


def _outcomes(kept: Evidence, verdict: Verdict, in_batches: bool) -> Iterator[Trend]:
    """Of mature labels, by the time of the prediction. The weeks before the window are read only in case of doubt."""
    outcome, held_out = verdict.outcome, kept.baseline.outcomes
    summary = past if isinstance(past := kept.reading.get(OWN_PAST), OutcomeSummary) else kept.reading.outcomes
    if not (outcome and outcome.known and outcome.window and held_out and isinstance(summary, OutcomeSummary)):
        return
    held_out, width = held_out.as_seen_by(summary), summary.window.width
    reach = (_SHOWN_HOURS_OF_BATCHES if in_batches else _SHOWN_HOURS) * HOUR
    oldest = min(outcome.window.start, max(summary.window.start, outcome.window.end - reach))
    # A loss of ranking shows in labels that are not mature yet.
    stop = (summary.window if outcome.lost_ranking else outcome.window).buckets.stop
    losses = summary.losses.within(range(int(oldest // width), stop))
    if not losses.rows:
        return
    # Where one label is rare, it alone decides how much a point swings.
    rate = held_out.positive_rate or 0.5
    length = _pooling(sum_by(losses.buckets - losses.buckets[0], losses.counts) * min(1, 4 * rate, 4 - 4 * rate))
    stops = np.arange(stop, losses.buckets[0], -length)[::-1]
    starts = stops - length
    if in_batches:
        starts, lasts = _batches(np.unique(losses.buckets), width)
        stops = lasts + 1
    parts = [losses.within(range(*ends)) for ends in zip(starts.tolist(), stops.tolist(), strict=True)]
    each = [quality_of(held_out.kind, part) if part.rows >= FEWEST_LABELS else None for part in parts]
    ends, usual = np.minimum(stops * width, kept.now), MeanLoss.of(held_out.losses, held_out.kind).divisor
    is_mature = (stops <= outcome.window.buckets.stop).tolist()
    ratios = [
        (one.mean_loss or 0) / usual if one and mature else None for one, mature in zip(each, is_mature, strict=True)
    ]
    per = "per batch" if in_batches else f"per {_length(length * width)}"
    goes_on = any(one and not mature for one, mature in zip(each, is_mature, strict=True))
    loss, of_loss = Line("loss", ratios), ", on mature labels" * goes_on
    yield Trend(f"Loss over the baseline's, {per}{of_loss}", ends, [_level("baseline", 1.0, ends), loss])
    aucs = Line("AUC", [one.auc if one else None for one in each])
    title = f"AUC, {per}" + ", on all labels that have come" * goes_on
    yield Trend(title, ends, [_level("baseline", held_out.quality.auc, ends), aucs], covering=(0.5, 1))


def _batches(filled: Ints, width: float) -> tuple[Ints, Ints]:
    """The first and the last bucket of each, from the sorted buckets that have rows."""
    is_apart = np.diff(filled) > max(1, _PAUSE_IN_A_BATCH / width)
    return filled[np.append(True, is_apart)], filled[np.append(is_apart, True)]


def _psi(expected: Floats, counts: Floats, epsilon: float) -> float | None:
    rows = counts.sum()
    return float(psi_terms(expected, counts / rows, epsilon).sum()) if rows >= FEWEST_PREDICTIONS else None


def _pooling(rows: Floats) -> int:
    typical = float(np.median(rows[rows > 0])) if rows.any() else 0.0
    return next((length for length in _POOLINGS if length * typical >= _ROWS_PER_POINT), _POOLINGS[-1])


def _length(seconds: float) -> str:
    return duration(seconds).removeprefix("1 ")


def _level(name: str, value: float | None, times: Floats, colour: str = GREY) -> Line:
    return Line(name, [value] * times.size, colour, "dashed")
