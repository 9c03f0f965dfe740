"""Spares judging again when nothing is new but the time."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from driftkeel.baselines.baseline import Baseline
from driftkeel.signals.detector import Evidence
from driftkeel.summaries.output_history import OutputHistory
from driftkeel.summaries.readings import OutcomeSummary, PredictionSummary, Reading
from driftkeel.summaries.tally import Tally
from driftkeel.summaries.window import HOUR, Window
from driftkeel.verdict.judge import judge
from driftkeel.verdict.settings import VerdictSettings
from driftkeel.verdict.verdict import Verdict

_Key = tuple[str, Baseline, VerdictSettings, bool, float]


class Memo:
    """Remembers the last cycle's verdicts, and no older ones."""

    def __init__(self) -> None:
        self._last: dict[_Key, tuple[Reading, Verdict]] = {}
        self._this: dict[_Key, tuple[Reading, Verdict]] = {}

    def next_cycle(self) -> None:
        self._last, self._this = self._this, {}

    def judge(self, model: str, evidence: Evidence, settings: VerdictSettings, insight: bool) -> Verdict:
        """What `judge` would return."""
        key = model, evidence.baseline, settings, insight, evidence.now // HOUR
        last = self._last.pop(key, None)
        verdict = _at_later_time(last[1], evidence, settings) if last and _same(last[0], evidence.reading) else None
        verdict = verdict or judge(model, evidence, settings, insight)
        self._this[key] = evidence.reading, verdict
        return verdict


def _same(one: object, other: object) -> bool:
    """Equal, but for a window's end that has moved within its last bucket, and the coverage that moves with it."""
    if isinstance(one, Tally) and isinstance(other, Tally):
        return one.same_as(other)
    if isinstance(one, Window) and isinstance(other, Window):
        return (one.start, one.buckets) == (other.start, other.buckets)
    if isinstance(one, PredictionSummary | OutcomeSummary | OutputHistory) and type(one) is type(other):
        return _same(vars(one) | {"coverage": None}, vars(other) | {"coverage": None})
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
        return one is other or np.array_equal(one, other)
    return one == other


def _at_later_time(verdict: Verdict, evidence: Evidence, settings: VerdictSettings) -> Verdict | None:
    """None where the verdict depends on the time itself."""
    own = [detector for detector in settings.detectors if detector.name in verdict.signals]
    signals = {one.name: moved for one in own if (moved := one.at_later_time(verdict.signals[one.name], evidence))}
    if len(signals) < len(own) or verdict.broken_input or verdict.incidents:
        return None
    labels, window = verdict.mature_labels, signals["outcome"].window if "outcome" in signals else None
    labels = replace(labels, end=window.end) if labels and window else labels
    return replace(verdict, at=evidence.now, signals=signals, mature_labels=labels)
