"""What learning hands to the keeper of a model's baselines, and what it remembers itself."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.history import BaselineHistory
from driftkeel.signals.signal import Reason
from driftkeel.verdict.verdict import Verdict


class Lesson(NamedTuple):
    # The entry under the model's `baseline` key that it belongs to.
    slot: int
    baseline: Baseline


@dataclass
class Learning:
    """What is remembered of one model between cycles. It only spares reads."""

    # Why the last attempt failed.
    obstacle: tuple[Reason, str] | None = None
    retry_at: float = 0.0
    surveyed_at: float = 0.0
    # Versions that no longer served when they were last looked at, with their predictions in the window then.
    passed_over: dict[str, float] = field(default_factory=dict)
    # When labels were last looked for: by the purpose, and the baseline's identity.
    looked_at: dict[tuple[str, str], float] = field(default_factory=dict)

    def is_due(self, now: float, baseline: str, purpose: str, pause: float) -> bool:
        """Whether to look for labels. If so, that counts as done."""
        if is_due := now - self.looked_at.get((purpose, baseline), 0) >= pause:
            self.looked_at[purpose, baseline] = now
        return is_due


def after_lessons(
    history: BaselineHistory, lessons: Sequence[Lesson], verdicts: Sequence[Verdict], now: float
) -> BaselineHistory:
    serving = {*(verdict.version for verdict in verdicts), *(lesson.baseline.label for lesson in lessons)}
    for slot, baseline in lessons:
        history = history.learning(baseline, slot, now, serving)
    return history
