"""What the bins of a comparison are called."""

from driftkeel.stats.comparison import Comparison
from driftkeel.summaries.grid import MISSING_CELL
from driftkeel.summaries.range_names import range_name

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
