"""Labels in a table of their own: what they are joined on, and the label of each prediction."""

import math

import numpy as np

from driftkeel.errors import DataError
from driftkeel.onboarding.names import words
from driftkeel.onboarding.roles import Roles, could_be_id, seconds
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.distribution import Coded
from driftkeel.summaries.window import DAY
from driftkeel.tables.load_columns import Column, taken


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


def from_events(
    ids: Floats, times: Floats, event_ids: Floats, events: Column | None, delay: float | None, place: str
) -> tuple[Floats, float]:
    """1 for each prediction that an event follows within the delay, and that delay."""
    event_times = None if events is None else seconds(events)
    waits = np.asarray(joined(ids, event_ids, np.zeros(event_ids.size) if event_times is None else event_times)) - times
    if delay is None:
        # Where an id is scored again and again, only the user knows how far ahead a score looks.
        if event_times is None or np.unique(ids).size < 0.95 * ids.size or not (waits >= 0).any():
            raise DataError(
                f"{place} has no label column; name it with --label, or if each row is an event, "
                "say with --delay how long after a prediction one counts"
            )
        delay = max(math.ceil(np.quantile(waits[waits >= 0], 0.99) / DAY), 1) * DAY
    return (~np.isnan(waits) if event_times is None else (waits >= 0) & (waits <= delay)).astype(float), delay
