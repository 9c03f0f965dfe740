"""`check`'s verdicts for people: a table, then each model's explanation and what was found in its data."""

from itertools import chain

from rich.text import Text

from driftkeel.cli.terminal import console, plain, state_text, table
from driftkeel.evaluate.check import Report
from driftkeel.signals.outcome.signal import OutcomeSignal
from driftkeel.signals.registry import DETECTORS
from driftkeel.signals.shift.signal import ShiftSignal
from driftkeel.verdict.verdict import Verdict
from driftkeel.wording import counted, figure, listed, moment, percent


def print_verdicts(report: Report) -> None:
    out = console()
    names = [name for name in DETECTORS if any(name in verdict.signals for verdict in report)]
    headings = [DETECTORS[name].display.headings for name in names]
    rows = [[one.model, one.shown_version, *(cell for name in names for cell in _cells(one, name))] for one in report]
    out.print(table(["model", "version", *chain(*headings)], rows, right=[*chain(*(own[1:] for own in headings))]))
    paragraphs = []
    for verdict in report:
        paragraphs += [Text(), plain(f"{verdict.model} {verdict.shown_version}", "bold"), plain(verdict.explanation)]
        if found := _found(verdict):
            paragraphs.append(plain(f"Found: {'; '.join(found)}.", "dim"))
        paragraphs += [plain(f"Note: {note}", "yellow") for note in verdict.notes]
    out.print(Text("\n").join(paragraphs))


def _cells(verdict: Verdict, name: str) -> list[str | Text]:
    if (signal := verdict.signals.get(name)) is None:
        return ["none", "", ""]
    detector = DETECTORS[name]
    leading = figure(getattr(signal, detector.display.figure), ".3f")
    # The loss may look harmless beside a drift that another figure has caused.
    if isinstance(signal, OutcomeSignal) and (signal.lost_ranking or any(one.is_missed for one in signal.limits)):
        leading = detector.headline(signal, verdict.at).figure.partition(",")[0]
    # Few rows have a higher limit, without which a stable figure may look worse than one that drifts.
    if isinstance(signal, ShiftSignal) and signal.known and signal.threshold > verdict.psi.threshold:
        leading += f" (limit {signal.threshold:.2f})"
    return [state_text(signal.state), leading, figure(signal.samples, ",.0f")]


def _found(verdict: Verdict) -> list[str]:
    psi, outcome = verdict.psi, verdict.outcome
    found = []
    if (covered := psi.covered) and psi.samples is not None:
        span = f"from {moment(covered.start, verdict.at)} to {moment(covered.end, verdict.at)}"
        found.append(f"{counted(psi.samples, 'prediction')} {span}")
    if psi.newest is not None:
        found.append(f"the newest at {moment(psi.newest, verdict.at)}")
    if psi.of_classes and psi.bins:
        commonest = sorted((part for part in psi.bins if part.current), key=lambda part: -part.current)
        found.append("classes " + listed([f"{part.name} ({percent(part.current)})" for part in commonest], most=5))
    if outcome and outcome.label_coverage is not None:
        found.append(f"{percent(outcome.label_coverage)} of mature predictions have a label")
    return found
