"""Tables as data lakes keep them."""

from arro3.core import Array, DataType, Table
from deltalake import write_deltalake

from tests.support.files.rows import column, scored, seconds


def write_delta(folder, count=30, **options):
    """A table in two partitions, whose folder also holds as many rows that were overwritten."""
    rows = scored(count)
    columns = {
        "time": Array([seconds(time) for time in column(rows, "time")], DataType.float64()),
        "score": Array(column(rows, "score"), DataType.float64()),
        "day": Array(["1 a:b", "2"] * (count // 2), DataType.string()),
    }
    for _ in range(2):
        write_deltalake(folder, Table.from_pydict(columns), mode="overwrite", partition_by=["day"], **options)
