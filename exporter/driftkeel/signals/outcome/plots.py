"""What a backtest draws of the outcome signal."""

from driftkeel.signals.detector import Plot
from driftkeel.signals.outcome.signal import OutcomeSignal

# A plain change has a hundred times the evidence, beside which the limit could not be seen.
_MOST_EVIDENCE = 3.0


def outcome_plots(outcome: OutcomeSignal) -> dict[str, Plot]:
    """It is the evidence that pages, or one of the user's limits. The loss and the skill show how bad it is."""
    evidence = outcome.evidence and min(outcome.evidence, _MOST_EVIDENCE)
    losses = {"in the window": outcome.ratio, "since the change": outcome.ratio_since_onset}
    skill = {"since a change, or in the window": outcome.skill_ratio}
    plots = {
        "Evidence of worse outcomes": Plot(
            {f"evidence ({_MOST_EVIDENCE:g} means {_MOST_EVIDENCE:g} or more)": evidence},
            1.0,
            decides=(evidence or 0) >= 1,
        ),
        "Loss over the baseline's": Plot(losses, guides={"baseline": 1.0}),
        "Ranking skill over the baseline's": Plot(skill, guides={"baseline": 1.0}),
    }
    return plots | {
        f"Your limit on {one.name}": Plot({one.name: one.value}, one.least, decides=one.is_missed)
        for one in outcome.limits
    }
