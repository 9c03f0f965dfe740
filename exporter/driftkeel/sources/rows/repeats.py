"""How many rows repeat an id, since a customer who is scored every day is still one sample."""

from collections.abc import Mapping, Sequence

import numpy as np

from driftkeel.sources.rows.aggregation import Cells, bucket_of
from driftkeel.sources.rows.census import Census
from driftkeel.sources.rows.sql import Query, listed
from driftkeel.sources.rows.table import Slice

_SAMPLED_IDS = 1000


def repeated_shares(census: Census, slices: Sequence[Slice], sizes: Sequence[float] | None = None) -> list[float]:
    """Each member's share of rows whose id came before. Given their sizes, a sample of the ids may answer."""
    one_in = int(min((size for size in sizes or () if size), default=0) // _SAMPLED_IDS)
    if sizes and one_in > 1 and (scatter := census.rows.table.engine.dialect.scatter):
        counts = _counts(census, slices, f"{scatter.format('id')} % {one_in} = 0")
        # Too few rows in the sample mean that a few ids, which it missed, have most of them.
        enough = (
            rows >= 0.8 * size / one_in and ids >= _SAMPLED_IDS / 2
            for (rows, ids), size in zip(counts, sizes, strict=True)
            if size
        )
        if all(enough):
            return [1 - ids / rows if rows else 0.0 for rows, ids in counts]
    return [1 - ids / rows if rows else 0.0 for rows, ids in _counts(census, slices, "1 = 1")]


def repeats(census: Census, slices: Sequence[Slice], now: float | None, keys: Mapping[str, str]) -> Cells:
    """The `rows` whose id came before, by the `bucket` in which it last did. With labels, only labeled rows count."""
    rows, who = census.rows, census.member_keys
    assert rows.id is not None
    earlier = f"lag(t) OVER (PARTITION BY {', '.join([*who, 'id'])} ORDER BY t)"
    counted = "id IS NOT NULL" + " AND label IS NOT NULL" * bool(rows.labels)
    query = Query()
    source = rows.add_to(query, slices, now, {"id": rows.id})
    paired = query.stage(f"SELECT *, {earlier} AS earlier FROM {source} WHERE {counted}")
    named = {**who, **keys, "bucket": bucket_of("earlier", census.width)}
    aliases = {f"c{index}": sql for index, sql in enumerate(named.values())}
    found = query.stage(f"SELECT {listed(aliases)} FROM {paired} WHERE earlier IS NOT NULL")
    groups = ", ".join(aliases)
    return _cells(census, [*named, "rows"], query.ending(f"SELECT {groups}, count(*) FROM {found} GROUP BY {groups}"))


def _counts(census: Census, slices: Sequence[Slice], among: str) -> list[tuple[float, float]]:
    """Each member's rows and distinct ids. A row without an id is one of its own."""
    rows, who = census.rows.bare(), census.member_keys
    assert rows.id is not None
    columns = ", ".join([*who, "count(*)", "count(DISTINCT id) + count(*) - count(id)"])
    groups = f" GROUP BY {', '.join(who)}" * bool(who)
    query = Query()
    sql = query.ending(
        f"SELECT {columns} FROM {rows.add_to(query, slices, None, {'id': rows.id})} WHERE {among}{groups}"
    )
    cells = _cells(census, [*who, "rows", "ids"], sql)
    return [(float(np.sum(own["rows"])), float(np.sum(own["ids"]))) for *_, own in census.split(cells)]


def _cells(census: Census, names: Sequence[str], sql: str) -> Cells:
    return Cells.of(dict(zip(names, census.rows.table.engine.columns(sql), strict=True)), ["version"])
