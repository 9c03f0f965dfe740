"""From a model version's tallies to its summaries, or to what is wrong with its rows."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from driftkeel import limits
from driftkeel.errors import DataError
from driftkeel.sources.label_silence import silent_since
from driftkeel.sources.rows.label_freshness import mature_until
from driftkeel.sources.rows.labeled_predictions import Labels, Rows
from driftkeel.sources.rows.loss_sql import Fault
from driftkeel.sources.rows.read_plan import WindowRead
from driftkeel.sources.rows.tallies import (
    ALL_VERSIONS,
    BY_LABEL,
    FEATURE,
    LOSSES,
    OUTPUT,
    ROWS,
    UNREADABLE,
    VERSIONS,
    Tallies,
)
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.cells import Cells
from driftkeel.summaries.names import NO_VERSION, OTHER, class_mismatch
from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.output_history import OutputHistory
from driftkeel.summaries.readings import Failure, OutcomeSummary, PredictionSummary
from driftkeel.summaries.tally import Counts, Losses, Tally
from driftkeel.summaries.window import Window
from driftkeel.tables.fields import Role, Slice
from driftkeel.tables.tolerance import tolerate

T = TypeVar("T", bound=Tally)


NUMBER_MEND = "if it has a decimal comma, set decimal"
LABEL_MEND = "write 1 and 0, true and false, or yes and no, or set task"
RANGE_MEND = "divide percentages by 100, or set task to regression"


def prediction_summary(read: WindowRead, tallies: Tallies) -> PredictionSummary:
    request, rows, window, output = read.plan.request, read.rows, read.window, tallies.tally(Counts, OUTPUT)
    notes = _output_notes(rows, _faults(tallies.tally(Counts, ROWS)))
    if rows.predicted and len(output.by_name()) > limits.CLASSES:
        many = f"column {rows.predicted.name} has more than {limits.CLASSES:,} classes"
        raise DataError(f"{rows.table.place}: {many}; check columns.class")
    earliest, length = rows.table.earliest(rows.time), window.end - window.start
    versions = tallies.tally(Counts, VERSIONS).by_name() if rows.version else {}
    features = {name: _feature(read, tallies, name, notes) for name in request.cells.features}
    return PredictionSummary(
        window,
        output,
        distinct_ids=_distinct(output.rows, tallies.repeated),
        coverage=0.0 if earliest is None or not length else float(np.clip((window.end - earliest) / length, 0, 1)),
        newest=float(tallies.newest) if output.rows else None,
        oldest=max(window.start_of(int(output.buckets[0])), earliest or -math.inf) if output.rows else None,
        all_versions=tallies.tally(Counts, VERSIONS) if rows.version else None,
        features=features,
        segments={
            name: _split(Counts, tallies, OUTPUT, name, values)
            if name in read.segments
            else _lacks(rows, "segment", name)
            for name, values in request.cells.segments.items()
        },
        unmatched_versions=_unless_ids(
            {name or NO_VERSION: n for name, n in versions.items() if request.is_unmatched(name)}
        ),
        mixes_versions=rows.version is None,
        has_labels=read.plan.mapping.has_labels(),
        notes=tuple(notes),
    )


def output_history(read: WindowRead, tallies: Tallies) -> OutputHistory:
    """A faulty row of weeks ago is no reason to doubt today's verdict, so none is looked for."""
    rows, window, own = read.rows, read.window, tallies.tally(Counts, OUTPUT).within(read.window.buckets)
    everything = tallies.tally(Counts, ALL_VERSIONS).within(window.buckets) if rows.version else own
    grid = read.cells.output.grid
    history = OutputHistory.of(window, everything, own if rows.version else None, read.plan.request.since, grid)
    if grid and (fine := read.plan.request.cells.output.grid) != grid and fine:
        history = replace(history, columns=replace(history.columns, cells=fine.first_cell_of_bin))
    if not everything.rows or read.lookback.is_distant:
        return history
    interval = rows.table.delivery_interval(rows.time, window.end_of(int(everything.buckets[-1])))
    return replace(history, delivery_interval=interval) if interval else history


def outcome_summary(read: WindowRead, tallies: Tallies, times: Floats | None) -> OutcomeSummary:
    """`times` are those at which labels were written, where they have any."""
    request, labels, window, everything = read.plan.request, read.rows.labels, read.window, tallies.tally(Counts, ROWS)
    assert labels is not None
    notes = _output_notes(read.rows, _faults(everything)) + _label_notes(labels, everything, request.cells.output.names)
    until = None
    if labels.absent is not None:
        until = mature_until(window, read.lookback.delay, times, everything, _usual_label_rate(request.cells, labels))
    elif times is not None:
        until = silent_since(window, read.lookback.delay, times, everything)
    mature = window.buckets if until is None else Window(window.start, until, window.width).buckets
    losses, written = tallies.tally(Losses, LOSSES).within(mature), labels.table.modified if labels.id else None
    if times is not None:
        written = float(times[-1]) if times.size else None
    return OutcomeSummary(
        window,
        losses,
        predictions=Counts.of(everything.buckets, everything.cells % 2, everything.counts).within(mature),
        by_label=tallies.tally(Counts, BY_LABEL).within(mature),
        label_wait=_label_wait(labels, everything),
        has_earlier=(read.rows.table.earliest(read.rows.time) or math.inf) <= window.start,
        distinct_ids=_distinct(losses.rows, tallies.repeated_labels),
        newest_label=None if written is None else min(written, request.now),
        mature_until=until,
        segments={
            name: {
                category: part.within(mature)
                for category, part in _split(Losses, tallies, LOSSES, name, request.cells.segments[name]).items()
            }
            for name in read.segments
        },
        notes=tuple(notes),
    )


def _label_wait(labels: Labels, rows: Counts) -> float | None:
    """Where a missing label is a value and labels have no times, a late one cannot be told from that value."""
    if not labels.change_with_time:
        return None if labels.absent is None else 0.0
    return math.sqrt(rows.value_sums.sum() / max(rows.counts @ (rows.cells % 2), 1))


def _usual_label_rate(cells: Cells, labels: Labels) -> float:
    """The share of predictions for which the feed should write a label, where that is known."""
    if cells.losses is None or labels.kind is not LossKind.BINARY:
        return 0.05
    return 1 - cells.losses.hit_rate if labels.absent else cells.losses.hit_rate


def _split(kind: type[T], tallies: Tallies, of: str, name: str, categories: Collection[str]) -> dict[str, T]:
    return {category: tallies.tally(kind, of, name, category) for category in categories}


def _unless_ids(versions: Mapping[str, float]) -> dict[str, float]:
    """Where the version column holds ids by mistake, none of them is named."""
    return dict(versions) if len(versions) <= limits.VERSIONS else {OTHER: sum(versions.values())}


def _distinct(rows: float, repeated: float | None) -> float | None:
    return None if repeated is None else max(float(round(rows * (1 - repeated))), min(rows, 1))


def _faults(rows: Counts) -> Floats:
    return np.bincount(rows.cells // 2, rows.counts, len(Fault)).astype(np.float64)


def _output_notes(rows: Rows, faults: Floats) -> list[str]:
    names = [rows.score.name] if rows.score else [field.name for _, field in rows.probabilities]
    place, columns = rows.table.place, f"column {' or '.join(names[:5])}"
    if outside := faults[Fault.OUT_OF_RANGE]:
        raise DataError(f"{place}: {columns} is outside 0 to 1 in {outside:,.0f} rows; {RANGE_MEND}")
    fault = f"have no readable number in {columns}"
    unreadable = tolerate(place, faults[Fault.UNREADABLE_OUTPUT], faults.sum(), fault, NUMBER_MEND, "count as missing")
    return rows.table.check(rows.time) + unreadable


def _label_notes(labels: Labels, rows: Counts, classes: Sequence[str]) -> list[str]:
    place, column = labels.table.place, labels.label.name
    faults, given = _faults(rows), rows.where(rows.cells % 2 == 1).rows
    strange = _faults(rows.where(rows.cells % 2 == 1))[Fault.STRANGE_LABEL]
    # The engine counts strange labels and does not name them, since they may be ids.
    if strange and (
        mismatch := class_mismatch(dict.fromkeys(classes, 1), {OTHER: strange, classes[-1]: given - strange})
    ):
        raise DataError(f"{place}: the labels in column {column} have {mismatch}, or check columns.label")
    mend = LABEL_MEND if labels.label.role is Role.TRUTH else NUMBER_MEND
    fault = f"have no readable label in column {column}"
    notes = tolerate(place, faults[Fault.UNREADABLE_LABEL], given, fault, mend, "are left out")
    if labels.id and rows.rows and not given and labels.table.size([Slice()]):
        notes.append(f"{place}: no id in column {labels.id.name} has a label for a prediction in the window")
    return notes + labels.table.check(labels.time, blanks=True)


def _lacks(rows: Rows, what: str, name: str) -> Failure:
    return Failure(f"{rows.table.place} has no column {name}; log it, or remove it from {what}s")


def _feature(read: WindowRead, tallies: Tallies, name: str, notes: list[str]) -> Counts | Failure:
    if name not in read.features:
        return _lacks(read.rows, "feature", name)
    counts, unreadable = tallies.tally(Counts, FEATURE, name), tallies.tally(Counts, UNREADABLE, name).rows
    fault, mend = f"have no readable number in column {name}", f"declare it categorical, or {NUMBER_MEND}"
    try:
        notes += tolerate(read.rows.table.place, unreadable, counts.rows, fault, mend, "count as missing")
    except DataError as error:
        return Failure(str(error))
    return counts
