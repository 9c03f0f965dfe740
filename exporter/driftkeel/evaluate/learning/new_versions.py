"""The first baseline of each version that has none."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from driftkeel import limits
from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.period import LabelOrigin, Origin, Period, Retraining
from driftkeel.evaluate.learning.labels import with_lent_labels
from driftkeel.evaluate.learning.past import Unsound
from driftkeel.evaluate.learning.periods import TOO_FEW, NoTraffic, Periods
from driftkeel.evaluate.learning.reference import Predecessor, References, after_retraining
from driftkeel.summaries.names import class_name
from driftkeel.summaries.window import HOUR
from driftkeel.verdict.verdict import Verdict


def next_first_baseline(
    periods: Periods, baselines: Sequence[Baseline | None], verdicts: Sequence[Verdict]
) -> tuple[Baseline | None, bool]:
    """One at a time, since what it borrows depends on the verdicts before it. With whether more versions wait."""
    known = {class_name(one.version) or None: one for one in baselines if one}
    new = [version for version in periods.traffic.serving if version not in known and (version or not known)]
    if not (new or known):
        raise NoTraffic(TOO_FEW)
    pooled = known[None].period if None in known else None
    new = [] if pooled and _stays_pooled(pooled, verdicts) else new[: max(limits.VERSIONS - len(verdicts), 0)]
    if not new:
        return None, False
    # A version that was judged before they were pooled needs a baseline of a new identity.
    key = pooled.key if pooled else periods.model.baseline[0].recipe or ""
    since = 0 if pooled is None else periods.last_day(verdicts) if pooled.follows_drift else pooled.start
    start = periods.first_start(new[0], since)
    period = Period(Origin.LEARNED, key, start, start + periods.length, periods.now)
    return _first_of(periods, new[0], period, _predecessor(periods, known, verdicts, period)), len(new) > 1


def _stays_pooled(period: Period, verdicts: Sequence[Verdict]) -> bool:
    """While their common drift lasts or, once it is accepted, until that baseline has seen a whole period."""
    if period.origin is Origin.ACCEPTED:
        return not period.is_whole
    return period.follows_drift and any(one.drifting or not one.psi.known for one in verdicts)


def _predecessor(
    periods: Periods, known: Mapping[str | None, Baseline], verdicts: Sequence[Verdict], period: Period
) -> Predecessor | None:
    before = period.start - periods.day, period.start
    # A version that is back from long ago does not follow those that came after it.
    earlier = [
        name
        for name, one in known.items()
        if period.end > periods.now or one.period is None or one.period.start <= period.start
    ]
    if not earlier:
        return None
    last = known[max(earlier, key=lambda one: (one is not None, periods.traffic.rows(one, *before)))]
    verdict = next((one for one in verdicts if one.version == last.label), None)
    if not (verdict and verdict.psi.samples):
        # The window has moved on to the new version's batch.
        verdict = next((one for one in periods.judged_at(period.start - HOUR) if one.version == last.label), verdict)
    return Predecessor(last, verdict, period.start)


def _first_of(periods: Periods, version: str | None, period: Period, before: Predecessor | None) -> Baseline:
    """A version's first baseline, which is its own only if there is nothing to hold it against."""
    period = replace(period, shifted_at=before.shifted_at if before else None)
    if before and before.needed_retraining:
        answer = replace(period, retraining=Retraining(period.start, before.unmended_ratio))
        if version and before.was_harmed:
            period = answer
        else:
            # One that is broken from the start is no answer to the drift.
            with suppress(Unsound):
                return after_retraining(periods, version, answer, before.baseline)
    references = References(periods)
    if version and (borrowed := references.lent_to(version, period, before)):
        return references.with_labels_pooled(borrowed, before) if before else borrowed
    if before and (theirs := before.baseline.period) and theirs.is_draft:
        draft = periods.first_sound(version, replace(period, short_reference=theirs.short_reference))
        return with_lent_labels(draft, before.baseline, periods.model) if theirs.labels is LabelOrigin.LENT else draft
    return periods.first_sound(version, period)
