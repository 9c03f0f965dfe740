"""The same aggregation on a real Trino cluster. Run it with DRIFTKEEL_TEST_TRINO=1 and `trino-server` on PATH."""

import os
import tracemalloc
from contextlib import closing

import pytest

from driftkeel.sources.rows.replay_reader import replay_reader
from tests.support.files.histories import KINDS, History
from tests.support.files.rows import DAY, NOW, assert_same, read, read_all
from tests.support.services import databases

pytestmark = pytest.mark.skipif(not os.environ.get("DRIFTKEEL_TEST_TRINO"), reason="set DRIFTKEEL_TEST_TRINO=1")


@pytest.fixture(scope="module")
def trino(tmp_path_factory):
    with databases.trino(tmp_path_factory.mktemp("trino")) as address:
        yield address


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.usefixtures("only_corrections")
def test_its_answers_equal_duckdbs(tmp_path, trino, kind):
    turn = KINDS.index(kind)
    history = History(
        kind, 1, joined=turn != 2, dated=True, absent=turn == 1, delay=24, shared=turn == 0, versioned=turn == 0
    )
    asks, expected = history.stored(tmp_path, trino), read_all(tmp_path, history.stored(tmp_path, "parquet"))
    for reading, same in zip(read_all(tmp_path, asks), expected, strict=True):
        assert_same(reading, same)
    if kind == "binary":
        with closing(replay_reader(tmp_path, NOW, NOW, DAY)) as replay:
            assert_same(replay.read(asks)[0], expected[0])


def test_memory_stays_flat_as_the_table_grows(tmp_path, trino):
    peaks = []
    for thousands in (1000, 5000):
        numbers = f"UNNEST(sequence(1, {thousands})) a(a) CROSS JOIN UNNEST(sequence(1, 1000)) b(b)"
        columns = f"a * 1000 + b AS id, {NOW:.0f} - random(600000) AS time, random() AS score, random(2) AS label"
        databases.execute(trino, f"CREATE TABLE log{thousands} AS SELECT {columns} FROM {numbers}")
        tracemalloc.start()
        reading = read(tmp_path, predictions={"sql": {"url": trino, "table": f"log{thousands}"}, "timeout": "5m"})
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert reading.outcomes.losses.rows == thousands * 1000
    print("peak bytes", peaks)
    assert peaks[1] < 1.25 * peaks[0]
