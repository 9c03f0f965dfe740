"""Whether worse outcomes came with a version, so that the mend is a rollback and not a retrain."""

from dataclasses import replace

from driftkeel.baselines.parts import BaselineOutcomes
from driftkeel.signals.detector import Evidence
from driftkeel.signals.outcome.diagnosis import skill_ratio
from driftkeel.signals.outcome.labels import OWN_PAST, WHOLE_PAST
from driftkeel.stats.noise import FEWEST_PREDICTIONS
from driftkeel.stats.ratio import MeanLoss
from driftkeel.stats.stretches import from_each
from driftkeel.summaries.readings import OutcomeSummary
from driftkeel.summaries.tally import Losses
from driftkeel.summaries.window import HOUR
from driftkeel.verdict.verdict import Verdict

# An onset this soon after a deploy cannot be told from it.
_FIRST_HOURS = 3 * HOUR
# The version before it is known by so many of its last labels. More would dilute a drift that it was replaced for.
_LAST_LABELS = 500


def with_deploy(verdict: Verdict, evidence: Evidence) -> Verdict:
    """They did if it was never seen to be good, and the version before it was. One that drifted is no way back."""
    outcome, held_out = verdict.outcome, evidence.baseline.outcomes
    if not (outcome and outcome.onset and outcome.diagnosis and outcome.remedy and held_out and evidence.rhythm):
        return verdict
    if (deploy := evidence.rhythm.took_over) is None:
        return verdict
    verdict = replace(verdict, signals={**verdict.signals, "outcome": replace(outcome, needs_further_windows=True)})
    own, every = evidence.reading.get(OWN_PAST), evidence.reading.get(WHOLE_PAST)
    if not (isinstance(own, OutcomeSummary) and isinstance(every, OutcomeSummary)):
        return verdict
    held_out, buckets = held_out.as_seen_by(own), own.window.buckets
    began, changed = (int(time // own.window.width) for time in (deploy, outcome.onset))
    earlier = every.losses.within(range(began))
    last = earlier.buckets[from_each(earlier.counts) >= min(_LAST_LABELS, earlier.rows)].max(initial=0)
    before, at_first, since = (
        _shortfall(held_out, losses, outcome.lost_ranking)
        for losses in (
            earlier.within(range(last, began)),
            own.losses.within(range(began, changed)),
            own.losses.within(range(changed, buckets.stop)),
        )
    )
    if before is None or since is None:
        return verdict
    was_good = outcome.onset > deploy + _FIRST_HOURS and at_first is not None and at_first < since / 2
    return replace(verdict, worse_from_the_start=before < since / 2 and not was_good)


def _shortfall(held_out: BaselineOutcomes, losses: Losses, of_ranking: bool) -> float | None:
    """0 for labels that are as good as the baseline's."""
    if losses.rows < FEWEST_PREDICTIONS:
        return None
    if of_ranking and (skill := skill_ratio(held_out, losses)) is not None:
        return 1 - skill
    return losses.mean_loss / MeanLoss.of(held_out.losses, held_out.kind).divisor - 1
