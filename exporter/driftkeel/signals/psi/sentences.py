"""The PSI signal in plain sentences."""

from collections.abc import Iterator

from driftkeel.insight.insight import Insight, moved_sentences
from driftkeel.signals.bins import biggest_move
from driftkeel.signals.psi.signal import RECOVERY_SHARE, PsiSignal
from driftkeel.signals.signal import State
from driftkeel.wording import counted


def psi_sentences(psi: PsiSignal, insight: Insight, now: float) -> Iterator[str]:
    subject = "The class mix" if psi.of_classes else "Scores"
    verb = {
        State.STABLE: "is steady" if psi.of_classes else "are steady",
        State.WATCH: "moved a little",
        State.DRIFT: f"shifted{psi.since(now)}",
    }[psi.state]
    sample = counted(psi.samples or 0, "prediction") + " against what these hours are usually like" * psi.is_partial
    span = psi.span(now)
    if psi.state is not State.DRIFT and psi.beside_shift:
        subject = f"Over the whole window, {subject.lower()}"
    yield f"{subject} {verb}: PSI {psi.score:.2f} {span}, limit {psi.threshold:.2f}, {sample}."
    if psi.is_just_under_limit:
        yield f"If it has paged, the page lasts until PSI is down to {RECOVERY_SHARE * psi.threshold:.2f}."
    # A sudden shift's own sentence says where the predictions went.
    if psi.state is not State.STABLE and not psi.beside_shift:
        since_onset = bool(psi.bins_since_onset) and psi.is_dated
        yield from biggest_move(psi.bins_since_onset or psi.bins, psi.of_classes, "since then" if since_onset else span)
    if psi.has_passed:
        yield "The last day is like the baseline again, so this starts no retrain."
    since = insight.since_onset
    yield from since.sentences(now) if since else moved_sentences(insight.features, insight.segments, span)
