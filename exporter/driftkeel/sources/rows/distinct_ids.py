"""How many rows repeat an id, since a customer who is scored every day is still one sample."""

from collections.abc import Mapping, Sequence

import numpy as np

from driftkeel.sources.rows.aggregation import GroupedRows, bucket_of
from driftkeel.sources.rows.summary_queries import SummaryQueries
from driftkeel.tables.fields import Slice
from driftkeel.tables.sql.text import Query, listed

_SAMPLED_IDS = 1000


def repeated_shares(
    queries: SummaryQueries, slices: Sequence[Slice], sizes: Sequence[float] | None = None
) -> list[float]:
    """Each version's share of rows whose id came before. Given their sizes, a sample of the ids may answer."""
    one_in = int(min((size for size in sizes or () if size), default=0) // _SAMPLED_IDS)
    if sizes and one_in > 1 and (scatter := queries.rows.table.engine.dialect.scatter):
        counts = _counts(queries, slices, f"{scatter.format('id')} % {one_in} = 0")
        # Too few rows in the sample mean that a few ids, which it missed, have most of them.
        enough = (
            rows >= 0.8 * size / one_in and ids >= _SAMPLED_IDS / 2
            for (rows, ids), size in zip(counts, sizes, strict=True)
            if size
        )
        if all(enough):
            return [1 - ids / rows if rows else 0.0 for rows, ids in counts]
    return [1 - ids / rows if rows else 0.0 for rows, ids in _counts(queries, slices, "1 = 1")]


def repeats(
    queries: SummaryQueries, slices: Sequence[Slice], now: float | None, keys: Mapping[str, str]
) -> GroupedRows:
    """The `rows` whose id came before, by the `bucket` in which it last did. With labels, only labeled rows count."""
    rows, who = queries.rows, queries.version_keys
    assert rows.id is not None
    earlier = f"lag(t) OVER (PARTITION BY {', '.join([*who, 'id'])} ORDER BY t)"
    counted = "id IS NOT NULL" + " AND label IS NOT NULL" * bool(rows.labels)
    query = Query()
    source = rows.add_to(query, slices, now, {"id": rows.id})
    paired = query.stage(f"SELECT *, {earlier} AS earlier FROM {source} WHERE {counted}")
    named = {**who, **keys, "bucket": bucket_of("earlier", queries.width)}
    aliases = {f"c{index}": sql for index, sql in enumerate(named.values())}
    repeated = query.stage(f"SELECT {listed(aliases)} FROM {paired} WHERE earlier IS NOT NULL")
    groups = ", ".join(aliases)
    return _cells(
        queries, [*named, "rows"], query.ending(f"SELECT {groups}, count(*) FROM {repeated} GROUP BY {groups}")
    )


def _counts(queries: SummaryQueries, slices: Sequence[Slice], among: str) -> list[tuple[float, float]]:
    """Each version's rows and distinct ids. A row without an id is one of its own."""
    rows, who = queries.rows.bare(), queries.version_keys
    assert rows.id is not None
    columns = ", ".join([*who, "count(*)", "count(DISTINCT id) + count(*) - count(id)"])
    groups = f" GROUP BY {', '.join(who)}" * bool(who)
    query = Query()
    sql = query.ending(
        f"SELECT {columns} FROM {rows.add_to(query, slices, None, {'id': rows.id})} WHERE {among}{groups}"
    )
    cells = _cells(queries, [*who, "rows", "ids"], sql)
    return [(float(np.sum(own["rows"])), float(np.sum(own["ids"]))) for *_, own in queries.split(cells)]


def _cells(queries: SummaryQueries, names: Sequence[str], sql: str) -> GroupedRows:
    return GroupedRows.of(dict(zip(names, queries.rows.table.engine.columns(sql), strict=True)), ["version"])
