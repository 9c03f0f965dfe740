"""Spares judging again when nothing is new but the time."""

from collections.abc import Mapping
from dataclasses import replace

from driftkeel.baselines.baseline import Baseline
from driftkeel.signals.signal import VerdictSettings
from driftkeel.summaries.readings import OutcomeSummary, PredictionSummary, Reading
from driftkeel.summaries.tally import Tally
from driftkeel.summaries.window import Window
from driftkeel.verdict.judge import judge
from driftkeel.verdict.verdict import Verdict

_Key = tuple[str, Baseline, VerdictSettings, bool]


class Memo:
    """Remembers the last cycle's verdicts, and no older ones."""

    def __init__(self) -> None:
        self._last: dict[_Key, tuple[Reading, Verdict]] = {}
        self._this: dict[_Key, tuple[Reading, Verdict]] = {}

    def next_cycle(self) -> None:
        self._last, self._this = self._this, {}

    def judge(
        self, model: str, baseline: Baseline, reading: Reading, rules: VerdictSettings, now: float, insight: bool
    ) -> Verdict:
        """What `judge` would return."""
        key = model, baseline, rules, insight
        last = self._last.pop(key, None)
        if last and _same(last[0].predictions, reading.predictions) and _same(last[0].outcomes, reading.outcomes):
            verdict = _moved_on(last[1], reading, now)
        else:
            verdict = judge(model, baseline, reading, rules, now, insight)
        # Warming up, a stalled feed and a broken stretch all depend on the time itself.
        stalled = verdict.outcome is not None and verdict.outcome.feed_stalled
        if all(signal.known for signal in verdict.signals.values()) and not verdict.broken_input and not stalled:
            self._this[key] = reading, verdict
        return verdict


def _same(one: object, other: object) -> bool:
    """Equal, but for a window's end that has moved within its last bucket, and the coverage that moves with it."""
    if isinstance(one, Tally) and isinstance(other, Tally):
        return one.same_as(other)
    if isinstance(one, Window) and isinstance(other, Window):
        return (one.start, one.buckets) == (other.start, other.buckets)
    if isinstance(one, PredictionSummary | OutcomeSummary) and type(one) is type(other):
        return _same(vars(one) | {"coverage": None}, vars(other) | {"coverage": None})
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    return one == other


def _moved_on(verdict: Verdict, reading: Reading, now: float) -> Verdict:
    predictions, outcomes = reading.predictions, reading.outcomes
    assert isinstance(predictions, PredictionSummary)
    verdict = replace(
        verdict, at=now, psi=replace(verdict.psi, window=predictions.window, coverage=predictions.coverage)
    )
    if not (verdict.outcome and isinstance(outcomes, OutcomeSummary)):
        return verdict
    labels = verdict.mature_labels and replace(verdict.mature_labels, end=outcomes.window.end)
    return replace(verdict, outcome=replace(verdict.outcome, window=outcomes.window), mature_labels=labels)
