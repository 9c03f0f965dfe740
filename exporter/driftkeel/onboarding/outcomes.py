"""Labels in a table of their own: what they are joined on, and the label of each prediction."""

import math

import numpy as np

from driftkeel.errors import DataError
from driftkeel.onboarding.columns.names import words
from driftkeel.onboarding.columns.roles import Roles
from driftkeel.onboarding.columns.values import classes_of, could_be_id, holding, seconds
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.distribution import Coded
from driftkeel.summaries.names import POSITIVE_LABELS
from driftkeel.summaries.window import DAY
from driftkeel.tables.load_columns import Column, taken
from driftkeel.tables.tolerance import is_few
from driftkeel.wording import listed


def find_ids(log: Roles, outcomes: Roles, is_named: bool) -> None:
    """Columns of one name, unless another pair has values in common and they have none."""
    name = log.names.get("id", "id")
    if shared := {words(own): own for own in outcomes.table}.get(words(name)):
        outcomes.names.setdefault("id", shared)
    outcomes.find_context()
    logged, labeled = (_id_values(roles, is_named) for roles in (log, outcomes))
    overlaps = {(one, other): len(logged[one] & labeled[other]) for one in logged for other in labeled}
    if any(overlaps.values()) and not overlaps.get((name, outcomes.names.get("id", ""))):
        log.names["id"], outcomes.names["id"] = max(overlaps, key=overlaps.__getitem__)


def _id_values(roles: Roles, is_named: bool) -> dict[str, set[object]]:
    own = [roles.names["id"]] if "id" in roles.names else []
    others = [] if own and is_named else [name for name in roles.unused if could_be_id(roles.table[name])]
    columns = {name: roles.table[name] for name in (*own, *others)}
    return {
        name: set[object](column.names if isinstance(column, Coded) else column.tolist()) - {""}
        for name, column in columns.items()
    }


def joined(ids: Floats, label_ids: Floats, labels: Column) -> Column:
    """The last label of each id. A blank id is NaN, which equals no other."""
    row_of = {key: row for row, key in enumerate(label_ids.tolist())}
    rows = np.array([row_of.get(key, -1) for key in ids.tolist()])
    if isinstance(labels, Coded):
        return Coded(np.append(labels.codes, len(labels.names))[rows], (*labels.names, ""))
    return taken(np.append(labels, np.nan), rows)


def find_event_time(outcomes: Roles, ids: Floats, times: Floats, event_ids: Floats, place: str) -> None:
    """Of several dates, such as a customer's signup and cancellation, the one that follows predictions."""
    dates = {name: own for name, column in outcomes.table.items() if (own := seconds(column)) is not None}
    dates.pop(outcomes.names.get("id", ""), None)
    if "label_time" in outcomes.names or not dates:
        return
    found = list(dates)
    if len(found) > 1:
        waits = {name: _waits(ids, times, event_ids, own) for name, own in dates.items()}
        found = [name for name, own in waits.items() if (own >= 0).sum() > (own < 0).sum()]
        found = [name for name in found if np.isnan(dates[name]).any()] or found
    if len(found) != 1:
        raise DataError(f"{place}: say with --label-time which of {listed(list(dates))} is the time of the event")
    outcomes.names["label_time"] = found[0]


def find_label_time(outcomes: Roles, ids: Floats, times: Floats, label_ids: Floats, now: float) -> None:
    """A time that every label has, after its prediction. It shows a feed that stops, and what a backtest may know."""
    column = outcomes.column("time")
    if column is not None and (own := seconds(column)) is not None and (own <= now + DAY).all():
        waits = _waits(ids, times, label_ids, own)
        if (waits > 1).sum() > 0.9 * np.isfinite(waits).sum():
            outcomes.names.setdefault("label_time", outcomes.names["time"])


def doubt_label(outcomes: Roles, place: str) -> None:
    """For a label that was not known by its name. Beside a date with blanks, it may be any fact about a customer."""
    label = outcomes.table[outcomes.names["label"]]
    is_true, is_given = holding(label, *POSITIVE_LABELS), holding(label, *classes_of(label))
    dated = {name: ~np.isnan(own) for name, column in outcomes.table.items() if (own := seconds(column)) is not None}
    partly = [name for name, rows in dated.items() if not is_few(float((is_given & ~rows).sum()), rows.size)]
    if partly and not any((dated[name] == is_true).mean() > 0.99 for name in partly):
        raise DataError(
            f"{place}: either {outcomes.names['label']} is the label, or a date in {partly[0]} marks an event; "
            "name the one with --label, or the other with --label-time"
        )


def _waits(ids: Floats, times: Floats, event_ids: Floats, event_times: Floats) -> Floats:
    """From each prediction to its id's event. A blank date is no event, and a date lasts for its whole day."""
    happened = ~np.isnan(event_times)
    waits = np.asarray(joined(ids, event_ids[happened], event_times[happened]), np.float64) - times
    are_dates = is_few(int((event_times % DAY > 0).sum()), int(np.isfinite(event_times).sum()))
    return np.where(waits > -DAY, waits.clip(0), waits) if are_dates else waits


def from_events(
    ids: Floats, times: Floats, event_ids: Floats, events: Column | None, delay: float | None, place: str
) -> tuple[Floats, float]:
    """1 for each prediction that an event follows within the delay, and that delay."""
    event_times = None if events is None else seconds(events)
    waits = _waits(ids, times, event_ids, np.zeros(event_ids.size) if event_times is None else event_times)
    if delay is None:
        # Where an id is scored again and again, only the user knows how far ahead a score looks.
        if event_times is None or np.unique(ids).size < 0.95 * ids.size or not (waits >= 0).any():
            raise DataError(
                f"{place} has no label column; name it with --label, or if each row is an event, "
                "say with --delay how long after a prediction one counts"
            )
        delay = max(math.ceil(np.quantile(waits[waits >= 0], 0.99) / DAY), 1) * DAY
    followed = ~np.isnan(waits) if event_times is None else (waits >= 0) & (waits <= delay)
    if is_few(float((~followed).sum()), followed.size):
        raise DataError(f"{place} has no label column, and nearly every prediction has a row; name it with --label")
    return followed.astype(float), delay
