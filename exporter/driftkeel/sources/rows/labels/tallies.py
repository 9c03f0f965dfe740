"""Groups of labeled rows as tallies."""

import numpy as np

from driftkeel.sources.rows.aggregation import GroupedRows
from driftkeel.sources.rows.labeled_predictions import Rows
from driftkeel.summaries.arrays import Array, Bools, Floats, floats
from driftkeel.summaries.cells import Cells
from driftkeel.summaries.grid import Grid
from driftkeel.summaries.names import MISSING
from driftkeel.summaries.outcomes import BINARY_CLASSES, LossKind
from driftkeel.summaries.tally import Counts, Losses, Waits


def losses(groups: GroupedRows, on_grid: Array) -> Losses:
    known = ~np.isnan(groups["hit"])
    columns = [
        groups["bucket"],
        2 * on_grid + groups["hit"],
        *map(groups.__getitem__, ("rows", "loss", "score", "squared_error")),
    ]
    return Losses.of(*(columns if known.all() else [column[known] for column in columns]))


def class_losses(groups: GroupedRows, grid: Grid) -> Losses:
    rows, hit = _compared(groups)
    return Losses.of(groups["bucket"], 2 * grid.cells(floats(~hit)) + hit, rows, rows * ~hit)


def by_label(rows: Rows, cells: Cells, groups: GroupedRows) -> Counts:
    if rows.predicted:
        counts, hit = _compared(groups)
        # A label that is none of the model's classes may be an id.
        names = [name if name in cells.output.names else MISSING for name in groups.names["label"]]
        return Counts.of(groups["bucket"], groups["label"], counts, counts * hit, names=names)
    hit = np.nan_to_num(groups["hit"])
    counts = groups["rows"] * ~np.isnan(groups["hit"])
    if rows.probabilities:
        names = [*(name for name, _ in rows.probabilities), MISSING]
        return Counts.of(
            groups["bucket"], np.nan_to_num(groups["truth"], nan=len(names) - 1), counts, counts * hit, names=names
        )
    if "error" in groups.columns:
        return Counts.of(groups["bucket"], hit, counts, np.nan_to_num(groups["error"]))
    right = (groups["binned"] > cells.cutoff) == hit
    return Counts.of(groups["bucket"], hit, counts, counts * right, names=BINARY_CLASSES)


def waits(kind: LossKind, groups: GroupedRows, is_large: Bools) -> Waits:
    """Whether an error `is_large` stands in for a regression's hit."""
    if kind is LossKind.CLASSES:
        rows, hit = _compared(groups)
    else:
        rows = groups["rows"] * ~np.isnan(groups["hit"])
        hit = is_large if kind is LossKind.REGRESSION else groups["hit"] == 1
    seconds = (np.nan_to_num(groups[name]) * (rows > 0) for name in ("wait", "squared_wait", "cubed_wait"))
    return Waits.of(groups["bucket"], hit + 2 * (groups.columns.get("corrects", 0) == 1), rows, *seconds)


def _compared(groups: GroupedRows) -> tuple[Floats, Bools]:
    """The rows that have both a class and a label, and whether these are the same."""
    index: dict[str, int] = {MISSING: 0}
    guess, label = (
        np.array([index.setdefault(name, len(index)) for name in groups.names[key]], int)[groups[key]]
        for key in ("guess", "label")
    )
    return groups["rows"] * ((guess > 0) & (label > 0)), guess == label
