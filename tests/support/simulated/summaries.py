"""Readings made in memory, for tests of the verdict that need no source."""

import numpy as np

from driftkeel.summaries.distribution import Coded, count_numbers
from driftkeel.summaries.outcomes import Graded
from driftkeel.summaries.readings import OutcomeSummary, PredictionSummary, Reading
from driftkeel.summaries.window import Window

HOUR, DAY = 3600, 86400
NOW = 1_793_145_600.0
WEEK = Window.ending(NOW, 7 * DAY)


def calibrated(random, rows, shift=0.0):
    """Scores, and labels that come true as often as the scores say."""
    scores = 1 / (1 + np.exp(-random.normal(shift - 0.8, 1.3, rows)))
    return scores, (random.random(rows) < scores).astype(float)


def spread_over(rows, window=WEEK):
    return np.linspace(window.start, window.end, rows + 1)[1:]


def tally(distribution, values, buckets):
    if distribution.grid is None:
        return Coded.of(values).counted(buckets)
    return count_numbers(np.asarray(values, float), distribution.grid, buckets)


def reading(baseline, outputs, labels=None, *, times=None, features=None, segments=None, window=WEEK, **facts):
    outputs = np.asarray(outputs)
    times = spread_over(len(outputs), window) if times is None else times
    buckets = np.ceil(times / window.width).astype(int) - 1
    parts = {
        name: {value: column == value for value in baseline.segments[name]} for name, column in (segments or {}).items()
    }
    predictions = PredictionSummary(
        window,
        tally(baseline.output, outputs, buckets),
        features={name: tally(baseline.features[name], column, buckets) for name, column in (features or {}).items()},
        segments={
            name: {value: tally(baseline.output, outputs[rows], buckets[rows]) for value, rows in values.items()}
            for name, values in parts.items()
        },
        **facts,
    )
    if labels is None:
        return Reading(predictions=predictions)
    graded, grid = Graded.binary(outputs, labels), baseline.outcomes.grid
    by_segment = {
        name: {value: graded.tally(grid, buckets, rows) for value, rows in values.items()}
        for name, values in parts.items()
    }
    return Reading(
        predictions=predictions,
        outcomes=OutcomeSummary(window, graded.tally(grid, buckets), segments=by_segment),
    )
