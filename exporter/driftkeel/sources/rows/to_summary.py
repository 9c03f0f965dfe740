"""From a model version's tallies to its summaries, or to what is wrong with its rows."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from driftkeel import limits
from driftkeel.errors import DataError
from driftkeel.sources.rows.labeled_predictions import Labels, Rows
from driftkeel.sources.rows.labels.freshness import Written, mature_until
from driftkeel.sources.rows.labels.loss_sql import Fault
from driftkeel.sources.rows.labels.negative import third_labels
from driftkeel.sources.rows.read_plan import WindowRead
from driftkeel.sources.rows.tallies import (
    ALL_VERSIONS,
    BY_LABEL,
    FEATURE,
    LOSSES,
    NEGATIVES,
    OUTPUT,
    ROWS,
    UNLABELED,
    UNREADABLE,
    VERSIONS,
    WAITS,
    WEIGHTS,
    Tallies,
)
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.cells import Cells
from driftkeel.summaries.label_silence import UNMISSABLE, silent_since
from driftkeel.summaries.names import NO_VERSION, OTHER, class_mismatch
from driftkeel.summaries.outcomes import LossKind
from driftkeel.summaries.output_history import OutputHistory
from driftkeel.summaries.readings import Failure, OutcomeSummary, PredictionSummary
from driftkeel.summaries.tally import Counts, Losses, Tally, Waits
from driftkeel.summaries.window import HOUR, Window
from driftkeel.tables.fields import Slice
from driftkeel.tables.misdated import misdated_notes
from driftkeel.tables.source_table import SourceTable
from driftkeel.tables.tolerance import is_few, tolerate

T = TypeVar("T", bound=Tally)


NUMBER_MEND = "check that it holds numbers, and if they have a decimal comma, set decimal"
LABEL_MEND = "write 1 and 0, true and false, or yes and no, or set positive or task"
WEIGHT_MEND = "give each row a weight of 0 or more, or check columns.weight"
RANGE_MEND = "divide percentages by 100, or set task to regression"


def prediction_summary(read: WindowRead, tallies: Tallies) -> PredictionSummary:
    tallies = tallies.scaled(tallies.scale())
    request, rows, window, output = read.plan.request, read.rows, read.window, tallies.tally(Counts, OUTPUT)
    notes = _output_notes(read, _faults(tallies.tally(Counts, ROWS)))
    if rows.predicted and len(output.by_name()) > limits.CLASSES:
        many = f"column {rows.predicted.name} has more than {limits.CLASSES:,} classes"
        raise DataError(f"{rows.table.place}: {many}; check columns.class")
    earliest, length = rows.table.earliest(rows.time), window.end - window.start
    versions = tallies.tally(Counts, VERSIONS).by_name() if rows.version else {}
    if tallies.newest < window.end - HOUR:
        notes += misdated_notes(rows.table, rows.time, request.now)
    if not (tallies.rows or versions) and rows.table.size([Slice(rows.time, [(window.start, window.end)])]):
        notes += _where_notes(rows.table, "prediction in the window")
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
    tallies = tallies.scaled(tallies.scale(*[ALL_VERSIONS] * bool(read.rows.version)))
    rows, window, own = read.rows, read.window, tallies.tally(Counts, OUTPUT).within(read.window.buckets)
    everything = tallies.tally(Counts, ALL_VERSIONS).within(window.buckets) if rows.version else own
    grid = read.cells.output.grid
    history = OutputHistory.of(window, everything, own if rows.version else None, read.plan.request.since, grid)
    if grid and (fine := read.plan.request.cells.output.grid) != grid and fine:
        history = replace(history, columns=replace(history.columns, cells=fine.first_cell_of_bin))
    if not everything.rows or read.lookback.is_distant:
        return history
    interval = rows.table.delivery_interval(rows.time, window.end_of(int(everything.buckets[-1])))
    return replace(history, delivery_interval=interval, backfilled_at=tallies.backfilled_at)


def outcome_summary(read: WindowRead, tallies: Tallies, feed: Written | None) -> OutcomeSummary:
    """There is a `feed` where labels have times."""
    times = feed.times if feed else None
    request, labels, window, everything = read.plan.request, read.rows.labels, read.window, tallies.tally(Counts, ROWS)
    assert labels is not None
    notes = _output_notes(read, _faults(everything)) + _label_notes(labels, everything, request.cells)
    notes += read.rows.check_labels((window.start, window.end))
    tallies.recurring_ids.check(read.rows)
    if labels.positive is not None:
        others, known = tallies.tally(Counts, NEGATIVES).by_name(), request.cells.negative_label
        notes += third_labels(labels.table.place, labels.label.name, others, _given(everything), known)
    wait = _label_wait(labels, everything, tallies.tally(Counts, WEIGHTS))
    caught_up = feed.caught_up(window, request.now, everything, tallies.tally(Counts, WEIGHTS)) if feed else ()
    tallies = tallies.scaled(tallies.scale(labeled=labels.absent is None))
    predictions = tallies.tally(Counts, WEIGHTS) if read.rows.weight else everything
    until = None
    if labels.absent is not None:
        until = mature_until(window, read.lookback.delay, times, everything, _usual_label_rate(request.cells, labels))
    elif times is not None:
        until = silent_since(window, read.lookback.delay, times, everything)
    mature = window.buckets if until is None else Window(window.start, until, window.width).buckets
    losses, written = tallies.tally(Losses, LOSSES).within(mature), labels.table.modified if labels.id else None
    written = feed.newest if feed else written
    return OutcomeSummary(
        window,
        losses,
        predictions=Counts.of(predictions.buckets, predictions.cells % 2, predictions.counts).within(mature),
        by_label=tallies.tally(Counts, BY_LABEL).within(mature),
        label_wait=wait,
        waits=tallies.tally(Waits, WAITS).within(mature),
        unlabeled=tallies.tally(Counts, UNLABELED).within(mature),
        has_earlier=(read.rows.table.earliest(read.rows.time) or math.inf) <= window.start,
        distinct_ids=_distinct(losses.rows, tallies.repeated_labels),
        newest_label=None if written is None else min(written, request.now),
        newest_label_date=feed.newest_date if feed else None,
        caught_up=caught_up,
        mature_until=until,
        feed_is_on_time=times is not None and times.size > 0 and until is None,
        segments={
            name: {
                category: part.within(mature)
                for category, part in _split(Losses, tallies, LOSSES, name, request.cells.segments[name]).items()
            }
            for name in read.segments
        },
        notes=tuple(notes),
    )


def _label_wait(labels: Labels, rows: Counts, weights: Counts) -> float | None:
    """Where a missing label is a value and labels have no times, a late one cannot be told from that value."""
    if not labels.change_with_time:
        return None if labels.absent is None else 0.0
    return math.sqrt(rows.value_sums.sum() / (_given(weights) or _given(rows) or 1))


def _usual_label_rate(cells: Cells, labels: Labels) -> float:
    """The share of predictions for which the feed should write a label, where that is known."""
    if cells.losses is None or labels.kind is not LossKind.BINARY:
        return 0.05
    return 1 - cells.losses.hit_rate if labels.absent else cells.losses.hit_rate


def _split(kind: type[T], tallies: Tallies, of: str, name: str, categories: Collection[str]) -> dict[str, T]:
    return {category: tallies.tally(kind, of, name, category) for category in categories}


def _unless_ids(versions: Mapping[str, float]) -> dict[str, float]:
    """A value that few rows have may be a torn row's id. Where the column holds ids by mistake, none is named."""
    named = {name: rows for name, rows in versions.items() if rows >= limits.ROWS_FOR_A_NAME or name == NO_VERSION}
    named = named if len(named) <= limits.VERSIONS else {}
    return named | ({OTHER: rest} if (rest := sum(versions.values()) - sum(named.values())) else {})


def _distinct(rows: float, repeated: float | None) -> float | None:
    return None if repeated is None else max(float(round(rows * (1 - repeated))), min(rows, 1))


def _faults(rows: Counts) -> Floats:
    return np.bincount(rows.cells // 2, rows.counts, len(Fault)).astype(np.float64)


def _given(rows: Counts) -> float:
    return float(rows.counts @ (rows.cells % 2))


def output_notes(place: str, columns: Sequence[str], faults: Floats, rows: float) -> list[str]:
    """`faults` are the rows that have each `Fault`."""
    column = f"column {' or '.join(columns[:5])}"
    wording = {
        Fault.NO_OUTPUT: (f"are in files that have no {column}", "if it was renamed, give it one name in every file"),
        Fault.UNREADABLE_OUTPUT: (f"have no readable number in {column}", NUMBER_MEND),
        Fault.NESTED_OUTPUT: (
            f"have an array or object in {column}",
            f"name the number in it by a path, such as {''.join(columns[:1])}[0]",
        ),
        Fault.OUT_OF_RANGE: (f"have no probability, since {column} is outside 0 to 1", RANGE_MEND),
    }
    return [
        note
        for fault, words in wording.items()
        for note in tolerate(place, faults[fault], rows, *words, "count as missing")
    ]


def weightless(place: str, column: str, faulty: float, rows: float) -> list[str]:
    return tolerate(place, faulty, rows, f"have no weight in column {column}", WEIGHT_MEND, "are left out")


def _output_notes(read: WindowRead, faults: Floats) -> list[str]:
    rows, place = read.rows, read.rows.table.place
    names = [rows.score.name] if rows.score else [field.name for _, field in rows.probabilities]
    notes = output_notes(place, names, faults, faults.sum())
    notes += weightless(place, rows.weight.name, faults[Fault.NO_WEIGHT], faults.sum()) if rows.weight else []
    return (
        rows.table.check_within(rows.time, (read.window.start, read.window.end))
        + notes
        + read.plan.mapping.weight_notes(rows, read.plan.features)
    )


def _label_notes(labels: Labels, rows: Counts, cells: Cells) -> list[str]:
    place, column, classes = labels.table.place, labels.label.name, cells.output.names
    faults, given = _faults(rows), _given(rows)
    # Otherwise a label column under another name would make every label the same.
    if (
        labels.event is not None
        and is_few(rows.rows - given, rows.rows)
        and rows.rows * (1 - _usual_label_rate(cells, labels)) > UNMISSABLE
    ):
        raise DataError(f"{place} has no column {column}, and nearly every prediction has a row; set columns.label")
    strange = _faults(rows.where(rows.cells % 2 == 1))[Fault.STRANGE_LABEL]
    # The engine counts strange labels and does not name them, since they may be ids.
    if strange and (
        mismatch := class_mismatch(dict.fromkeys(classes, 1), {OTHER: strange, classes[-1]: given - strange})
    ):
        raise DataError(f"{place}: the labels in column {column} have {mismatch}, or check columns.label")
    mend = LABEL_MEND if labels.kind is LossKind.BINARY else NUMBER_MEND
    fault = f"have no readable label in column {column}"
    notes = tolerate(place, faults[Fault.UNREADABLE_LABEL], given, fault, mend, "are left out")
    if labels.id and rows.rows and not given and labels.table.size([Slice()]):
        notes.append(f"{place}: no id in column {labels.id.name} has a label for a prediction in the window")
        notes += _where_notes(labels.table, "label of theirs")
    return notes


def _where_notes(table: SourceTable, what: str) -> list[str]:
    wanted = ", ".join(f"{name}: {text}" for name, text in table.origin.where.items())
    mend = "write each value as the rows do, with its letter case, and in quotes if it has leading zeros"
    return [f"{table.place}: no {what} matches where ({wanted}); {mend}"] if wanted else []


def _lacks(rows: Rows, what: str, name: str) -> Failure:
    return Failure(f"{rows.table.place} has no column {name}; log it, or remove it from {what}s")


def _feature(read: WindowRead, tallies: Tallies, name: str, notes: list[str]) -> Counts | Failure:
    if name not in read.features:
        return _lacks(read.rows, "feature", name)
    counts, unreadable = tallies.tally(Counts, FEATURE, name), tallies.tally(Counts, UNREADABLE, name).rows
    fault, mend = (
        f"have no readable number in column {name}",
        "declare it categorical, or if it has a decimal comma, set decimal",
    )
    try:
        notes += tolerate(read.rows.table.place, unreadable, counts.rows, fault, mend, "count as missing")
    except DataError as error:
        return Failure(str(error))
    return counts
