"""A model's versions beside each other: which of them serve, and whether one is sound while another drifts."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from driftkeel.signals.detector import Evidence
from driftkeel.signals.signal import State
from driftkeel.stats.noise import FEWEST_PREDICTIONS
from driftkeel.summaries.arrays import Floats, sum_by
from driftkeel.summaries.readings import Failure, PredictionSummary, Reading
from driftkeel.summaries.window import DAY, WEEK
from driftkeel.verdict.verdict import Verdict
from driftkeel.wording import counted, listed

_RECENT_BUCKETS = 24
_ROWS_TO_BE_SOUND = 100


def to_be_judged(versions: Sequence[Evidence], version_column: str) -> list[Evidence]:
    """A version whose traffic has gone to another is retired. One that is new is shown while it waits."""
    if len(versions) < 2:
        return list(versions)
    if any(isinstance(own := one.reading.predictions, PredictionSummary) and own.mixes_versions for one in versions):
        return list(_told_apart_by_time(versions, version_column))
    serving = [one for one in versions if not has_handed_over(one)]
    if not serving:
        # The traffic has gone to a version without a baseline. The last one to serve is there to say so.
        return [max(versions, key=lambda one: getattr(one.reading.predictions, "newest", None) or 0)]
    return [one for one in versions if one in serving or _is_waiting(one) or _has_stopped_alone(one)]


def has_handed_over(evidence: Evidence) -> bool:
    """Whether other versions have made, since this one's last prediction, far more than its share would leave them."""
    summary = evidence.reading.predictions
    if not isinstance(summary, PredictionSummary) or summary.all_versions is None:
        return False
    buckets = summary.window.buckets
    own, total = (
        sum_by(one.buckets - buckets.start, one.counts, len(buckets)) for one in (summary.output, summary.all_versions)
    )
    if not total.any() and evidence.rhythm:
        own, total = evidence.rhythm.hours.own.sum(axis=1), evidence.rhythm.hours.volume
    return _has_stopped(own, total)


def with_siblings(verdicts: Sequence[Verdict], unmatched: Mapping[str, float]) -> list[Verdict]:
    """Each verdict with what the model's other versions say about it. The first reports those that have no baseline."""
    marked = [_with_sound_version(one, verdicts) if one.drifting else one for one in verdicts]
    if unmatched and marked:
        versions = listed([repr(version[:40]) for version in unmatched])
        note = f"{counted(sum(unmatched.values()), 'prediction')} of {versions} have no baseline"
        marked[0] = replace(marked[0], unmatched_versions=unmatched, notes=(*marked[0].notes, note))
    return marked


def _has_stopped(own: Floats, total: Floats) -> bool:
    if not own.any():
        return bool(total.any())
    active = np.flatnonzero(own)
    last = int(active[-1])
    recent = slice(max(int(active[0]), last - _RECENT_BUCKETS), last + 1)
    # The next bucket is spared, since one version's log may arrive before another's.
    missed = own[recent].sum() / total[recent].sum() * total[last + 2 :].sum()
    # A version that serves only at some hours has paused before, and more than once.
    busy = np.cumsum(total > 0)
    pauses = np.sort(np.diff(busy[active]) - 1)
    return bool(missed >= FEWEST_PREDICTIONS and busy[-1] - busy[last] > 1.5 * pauses[-2:-1].sum())


def _has_stopped_alone(evidence: Evidence) -> bool:
    return evidence.rhythm is not None and evidence.rhythm.stopped_alone_since is not None


def _is_waiting(evidence: Evidence) -> bool:
    since = evidence.baseline.effective_from
    has_served = evidence.rhythm is not None and evidence.rhythm.hours.own.any()
    return since is not None and evidence.now - since < WEEK and not has_served


def _with_sound_version(verdict: Verdict, verdicts: Sequence[Verdict]) -> Verdict:
    """It must have been judged on what this one fails. Where it has no shift signal, its window speaks for it."""
    for other in verdicts:
        alike = [other.signals.get(name, other.psi if name == "shift" else None) for name in verdict.drifting]
        is_stable = not other.drifting and all(signal and signal.state is State.STABLE for signal in alike)
        if is_stable and not _may_follow(other, verdict):
            return replace(verdict, sound_version=other.version, sound_is_newer=_age(other) < _age(verdict))
    return verdict


def _age(verdict: Verdict) -> tuple[float, float]:
    """By its first prediction. A baseline may be put anew for an old version, so that only decides a tie."""
    return -(verdict.serving_since or 0), -(verdict.effective_from or 0)


def _may_follow(other: Verdict, verdict: Verdict) -> bool:
    """In a shift's first day, whether another version has too few predictions to show it, or begins to."""
    shift, theirs = verdict.shift, other.shift
    if shift is None or shift.onset is None or verdict.at - shift.onset >= DAY:
        return False
    their_rows = (shift.samples or 0) * (other.psi.samples or 0) / max(verdict.psi.samples or 0, 1)
    return their_rows < _ROWS_TO_BE_SOUND or bool(theirs and 2 * (theirs.recent_psi or 0) > (shift.recent_psi or 0))


def _told_apart_by_time(versions: Sequence[Evidence], version_column: str) -> Iterator[Evidence]:
    """Where the data does not say which version made a prediction, each one retires when the next takes effect."""
    starts = [-math.inf if one.baseline.effective_from is None else one.baseline.effective_from for one in versions]
    for evidence, start in zip(versions, starts, strict=True):
        summary = evidence.reading.predictions
        if any(start < later <= evidence.now for later in starts):
            continue
        if starts.count(start) > 1 and isinstance(summary, PredictionSummary) and summary.output.rows:
            failure = Failure(
                f"the predictions have no column or label {version_column} to tell the versions apart; "
                "set columns.version, or give each baseline its effective_from"
            )
            yield replace(evidence, reading=Reading(dict.fromkeys(evidence.reading, failure)), rhythm=None)
        else:
            yield evidence
