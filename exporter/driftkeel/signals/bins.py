"""The classes or score ranges of a comparison: their names, their shares, and the one that moved most."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import fsum

from driftkeel import limits
from driftkeel.stats.comparison import Comparison
from driftkeel.summaries.grid import MISSING_CELL
from driftkeel.summaries.names import OTHER
from driftkeel.summaries.range_names import range_name
from driftkeel.wording import listed, percent


@dataclass(frozen=True)
class Bin:
    """One class or score range: its shares, and its part of the PSI."""

    name: str
    baseline: float
    current: float
    psi: float
    unseen: bool = False


MISSING_BIN = "missing"
_LONGEST_NAME = 80


def bin_names(comparison: Comparison) -> list[str]:
    """A distinct name for each bin. Ranges are numbered, so that they sort in order."""
    if comparison.cuts is None:
        names = [name[:_LONGEST_NAME] for name in comparison.classes]
        names[MISSING_CELL] = MISSING_BIN if MISSING_BIN not in names else f"({MISSING_BIN})"
        return names if len(set(names)) == len(names) else [f"{name} ({at})" for at, name in enumerate(names)]
    cuts = comparison.cuts.tolist()
    ranges = zip([None, *cuts], [*cuts, None], strict=True)
    digits = max(2, len(str(len(cuts) + 1)))
    return [MISSING_BIN, *(f"{at:0{digits}}: {range_name(*ends)}" for at, ends in enumerate(ranges, 1))]


def bins_of(comparison: Comparison, epsilon: float) -> tuple[Bin, ...]:
    """The bins that have rows on either side, in order."""
    columns = (*comparison.shares, comparison.terms(epsilon))
    named = zip(bin_names(comparison), *(column.tolist() for column in columns), strict=True)
    bins = [
        Bin(name, before, now, psi, unseen=bool(comparison.classes) and not before and at != MISSING_CELL)
        for at, (name, before, now, psi) in enumerate(named)
        if before or now
    ]
    # A value that occurs once may be an id that has slipped into the column.
    nameless = {
        part for part in bins if part.unseen and (part.current * comparison.current.rows < 1.5 or part.name == OTHER)
    }
    if not nameless:
        return tuple(bins)
    other = Bin(OTHER, 0.0, fsum(part.current for part in nameless), fsum(part.psi for part in nameless), unseen=True)
    return (*(part for part in bins if part not in nameless), other)


def most_moved(bins: Sequence[Bin]) -> Sequence[Bin]:
    """Those that get series."""
    return bins if len(bins) <= limits.SERIES else sorted(bins, key=lambda part: -part.psi)[: limits.SERIES]


def biggest_move(bins: Sequence[Bin], of_classes: bool, span: str) -> Iterator[str]:
    def subject(part: Bin) -> str:
        if part.name == MISSING_BIN:
            return "Missing values"
        span = part.name.partition(": ")[2]
        return f"Class {part.name}" if of_classes else f"Scores {span if span[0].isalpha() else 'of ' + span}"

    # Where the predictions went says more than where they left, which is everywhere else.
    grown = [part for part in bins if part.current > part.baseline and not part.unseen]
    top = max(grown, key=lambda part: part.psi, default=None)
    # Unless one class has fallen, and the others have only taken its share.
    fallen = [part for part in bins if of_classes and top and part.current and part.psi > 2 * top.psi]
    if top := max((part for part in fallen if not part.unseen), key=lambda part: part.psi, default=top):
        yield f"{subject(top)} went from {percent(top.baseline)} to {percent(top.current)} {span}."
    if gone := [part.name for part in bins if of_classes and not part.current and part.baseline >= 0.01]:
        yield f"No longer predicted: {listed(gone)}."
    if unseen := sorted((part for part in bins if part.unseen), key=lambda part: -part.current):
        yield f"Never seen in training: {listed([f'{part.name} ({percent(part.current)})' for part in unseen])}."
