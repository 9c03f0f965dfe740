"""Makes a change the new normal."""

from dataclasses import replace

from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.period import LabelOrigin, Origin, Period
from driftkeel.config.root import Config
from driftkeel.errors import DataError
from driftkeel.evaluate.learning.past import Past
from driftkeel.evaluate.learning.periods import Periods
from driftkeel.stats.noise import FEWEST_PREDICTIONS
from driftkeel.summaries.window import HOUR, bucket_width
from driftkeel.verdict.verdict import Verdict
from driftkeel.wording import counted


def onset_of(verdict: Verdict, width: float) -> float | None:
    """From when on every change that pages has been whole. A change begins somewhere inside its first bucket."""
    onsets = {name: onset for name in verdict.drifting if (onset := verdict.signals[name].onset) is not None}
    if "shift" in onsets:
        # It sees the same change, and dates it better.
        onsets.pop("psi", None)
        width = HOUR
    onset = max(onsets.values(), default=None)
    return onset + width if onset is not None and onset + 2 * width <= verdict.at else onset


def accepted(config: Config, verdict: Verdict, since: float | None) -> Baseline:
    """A baseline from the version's traffic since the change began. It grows until it covers a whole period."""
    model, now = config.models[verdict.model], verdict.at
    start = onset_of(verdict, bucket_width(model.window)) if since is None else since
    if start is None:
        raise DataError(f"{verdict.model} does not drift, so there is nothing to accept; --since names a time yourself")
    if start >= now:
        raise DataError("--since is in the future")
    incidents = tuple(one.left_out for one in verdict.incidents if one.left_out)
    with Past(config, now) as past:
        periods = Periods(verdict.model, model, past, now)
        period = Period(Origin.ACCEPTED, f"accepted {start}", start, max(now, start + periods.length), now, incidents)
        baseline = periods.baseline(verdict.named_version, period)
    if (rows := baseline.output.counts.rows) < FEWEST_PREDICTIONS:
        raise DataError(f"{counted(rows, 'prediction')} since the change are too few for a baseline; try again later")
    outcome, read = verdict.outcome, baseline.period
    assert read is not None
    if outcome is None:
        return baseline
    # The accepted traffic's outcomes are the measure of a further loss, as soon as their labels are mature.
    if baseline.outcomes and outcome.label_delay is not None and outcome.label_delay < (now - start) / 2:
        return replace(baseline, period=replace(read, labels=LabelOrigin.LENT, labels_end=None, labels_from=start))
    return replace(baseline, period=replace(read, awaited_labels=(start, now), labels_from=start))
