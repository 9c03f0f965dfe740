"""A version's last weeks, worked out on request from the summaries that its verdict rests on. Nothing is recorded."""

from collections.abc import Sequence

import numpy as np
from markupsafe import Markup

from driftkeel.baselines.history import BaselineHistory
from driftkeel.charts import GREEN, ORANGE, PURPLE, RED, Line, Marks, line_chart
from driftkeel.config.model import Model
from driftkeel.rhythm.rhythm import Rhythm
from driftkeel.store.request import Request
from driftkeel.summaries.window import DAY
from driftkeel.verdict.settings import VerdictSettings
from driftkeel.verdict.verdict import Verdict
from driftkeel.web.status.outcome_trends import outcome_trends
from driftkeel.web.status.prediction_trends import hourly_trends, window_trends
from driftkeel.web.status.trend import Trend, level

# A model with fewer hours than this is drawn from its window's own, finer buckets.
_FEWEST_HOURS = 6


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
        *(hourly_trends(rhythm, model, verdict) if rhythm and is_old else window_trends(kept, model)),
        *outcome_trends(kept, verdict, rhythm is not None and rhythm.works_in_batches),
    ]
    for detector in settings.detectors:
        if (signal := verdict.signals.get(detector.name)) and signal.known and (past := detector.past_figures(kept)):
            times, figure = np.array([*past]), Line(detector.display.headings[1], [*past.values()])
            limit = level("limit", signal.threshold, times, ORANGE)
            found.append(Trend(detector.display.chart_title, times, [limit, figure]))
    return [trend for trend in found if np.isfinite(np.array(trend.lines[-1].values, float)).any()]
