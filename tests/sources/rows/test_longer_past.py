"""One model that comes to need a longer past."""

from contextlib import closing

import pytest

from driftkeel.sources.rows import incremental_summary
from driftkeel.sources.rows.reader import RowReader
from tests.support.files.rows import DAY, NOW, ask, assert_same, read, scored, write

LOG = {"predictions": {"file": "log"}}


@pytest.mark.parametrize(("suffix", "counted_days"), [("parquet", [20]), ("csv", [2, 20])])
def test_it_gets_the_older_rows_and_parquet_is_not_counted_again(tmp_path, monkeypatch, suffix, counted_days):
    write(tmp_path / f"log/0.{suffix}", scored(300, start=NOW - 30 * DAY))
    short, long = (ask(tmp_path, window=window, **LOG) for window in ("2d", "20d"))
    tabulate, days = incremental_summary.tabulate, []

    def noted(rows, tabulations, slices, *more):
        days.append(round((NOW - min(start for part in slices for start, _ in part.spans)) / DAY))
        return tabulate(rows, tabulations, slices, *more)

    with closing(RowReader(tmp_path, lasting=True)) as reader:
        reader.read([short])
        with monkeypatch.context() as patch:
            patch.setattr(incremental_summary, "tabulate", noted)
            readings = reader.read([short, long])
    assert sorted(set(days)) == counted_days
    for reading, window in zip(readings, ("2d", "20d"), strict=True):
        assert_same(reading, read(tmp_path, window=window, **LOG))
