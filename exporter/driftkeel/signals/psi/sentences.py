"""The PSI signal in plain sentences."""

from collections.abc import Iterator

from driftkeel.insight.insight import Insight
from driftkeel.signals.psi.bin_names import MISSING_BIN
from driftkeel.signals.psi.signal import Bin, PsiSignal
from driftkeel.signals.signal import State
from driftkeel.wording import counted, listed, percent


def psi_sentences(psi: PsiSignal, insight: Insight, now: float) -> Iterator[str]:
    subject = "The class mix" if psi.of_classes else "Scores"
    verb = {
        State.STABLE: "is steady" if psi.of_classes else "are steady",
        State.WATCH: "moved a little",
        State.DRIFT: f"shifted{psi.since(now)}",
    }[psi.state]
    sample = counted(psi.samples or 0, "prediction")
    yield f"{subject} {verb}: PSI {psi.score:.2f}, limit {psi.threshold:.2f}, {sample}."
    if psi.state is not State.STABLE:
        yield from _biggest_move(psi)
    if segments := [f"{one.segment} {one.value} (PSI {one.psi:.2f})" for one in insight.segments if one.moved]:
        yield f"Segments that moved: {listed(segments)}."
    if features := [f"{one.name} (PSI {one.psi:.2f})" for one in insight.features if one.moved]:
        yield f"Features that moved: {listed(features)}."


def _biggest_move(psi: PsiSignal) -> Iterator[str]:
    def subject(part: Bin) -> str:
        if part.name == MISSING_BIN:
            return "Missing values"
        span = part.name.partition(": ")[2]
        return f"Class {part.name}" if psi.of_classes else f"Scores {span if span[0].isalpha() else 'of ' + span}"

    # Where the predictions went says more than where they left, which is everywhere else.
    grown = [part for part in psi.bins if part.current > part.baseline and not part.unseen]
    if top := max(grown, key=lambda part: part.psi, default=None):
        yield f"{subject(top)} went from {percent(top.baseline)} to {percent(top.current)}."
    if gone := [part.name for part in psi.bins if psi.of_classes and not part.current and part.baseline >= 0.01]:
        yield f"No longer predicted: {listed(gone)}."
    if unseen := sorted((part for part in psi.bins if part.unseen), key=lambda part: -part.current):
        yield f"Never seen in training: {listed([f'{part.name} ({percent(part.current)})' for part in unseen])}."
