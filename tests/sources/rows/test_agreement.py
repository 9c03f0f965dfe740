"""The same rows give the same summaries wherever they are stored, and however they are read."""

from contextlib import closing
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from driftkeel.sources.rows import aggregation
from driftkeel.sources.rows.reader import RowReader
from driftkeel.sources.rows.replay_reader import replay_reader
from driftkeel.tables import reread_schedule
from driftkeel.tables.files.text import text_files
from tests.support.files.histories import KINDS, History, assert_as_in_memory, histories
from tests.support.files.rows import DAY, HOUR, NOW, ask, assert_same, read_all, scored, write

pytestmark = pytest.mark.usefixtures("only_corrections")


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=4)
@given(data=st.data())
def test_every_engine_agrees_with_the_rows_in_memory(where, kind, tmp_path_factory, data):
    history, folder = data.draw(histories(kind)), tmp_path_factory.mktemp("rows")
    asks = history.stored(folder, where)
    with mock.patch.object(aggregation, "FEW_ROWS", data.draw(st.sampled_from([0, aggregation.FEW_ROWS]))):
        assert_as_in_memory(history, asks, read_all(folder, asks))


@pytest.mark.parametrize("absent", [False, True])
def test_rows_are_joined_across_sources(database, postgresql, tmp_path, absent):
    history = History("binary", 1, joined=True, dated=True, absent=absent, delay=24, shared=True, versioned=True)
    for predictions, labels in [(database, "csv"), ("parquet", database), (database, postgresql)]:
        asks = history.stored(tmp_path, predictions, labels)
        assert_as_in_memory(history, asks, read_all(tmp_path, asks))


CHANGES = ["wait", "append", "late rows", "new file", "rewrite", "delete", "labels", "label file", "relabel", "go back"]


@settings(max_examples=12)
@given(
    histories(),
    st.sampled_from(["csv", "jsonl", "parquet"]),
    st.lists(st.sampled_from(CHANGES), min_size=4, max_size=7),
)
def test_cached_and_fresh_reads_agree(tmp_path_factory, history, suffix, changes):
    folder, now = tmp_path_factory.mktemp("rows"), NOW
    write(folder / "log/0.csv", history.predictions())
    write(folder / "labels/0.csv", history.labels())
    asks = history.asks(folder, {"file": "log"}, {"file": "labels"} if history.joined else {})
    with closing(RowReader(folder, lasting=True)) as reader, mock.patch.object(text_files, "_FEW_APPENDS", -99):
        reader.read(asks)
        for batch, change in enumerate(changes, 1):
            now += -5 * HOUR if change == "go back" else 1700 * batch
            recent, late = history.predictions(9, batch, now - HOUR, now + HOUR), history.predictions(9, batch)
            match change:
                case "append" | "late rows":
                    write(folder / "log/0.csv", recent if change == "append" else late, "a")
                case "new file" | "rewrite":
                    write(folder / f"log/{batch if change == 'new file' else 1}.{suffix}", recent + late)
                case "delete":
                    (folder / f"log/1.{suffix}").unlink(missing_ok=True)
                case "labels" | "relabel":
                    write(folder / "labels/0.csv", history.labels(30, batch), "a" if change == "labels" else "w")
                case "label file":
                    write(folder / f"labels/{batch}.{suffix}", history.labels(30, batch))
            asks = [replace(asked, now=now) for asked in asks]
            for cached, fresh in zip(reader.read(asks), read_all(folder, asks), strict=True):
                assert cached.predictions.output.rows
                assert_same(cached, fresh)


FORMATS = ["csv", "jsonl", "parquet"]
DATES = ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %H:%M:%S"]
VERSIONS = st.tuples(
    st.sampled_from(["a", "b"]),
    st.sampled_from(["replace", "replace", "append", "append junk", "delete"]),
    st.sampled_from(FORMATS),
    st.sampled_from(DATES),
    # Distinct ids, and the days that the rows reach back. Those of 17 to 27 days ago do not tell day from month.
    st.sampled_from([3, 60]),
    st.sampled_from([(25, 0), (25, 17), (120, 100)]),
)


@pytest.mark.parametrize("small", [0, reread_schedule.SMALL])
@settings(max_examples=15, phases=[Phase.generate])
@given(st.lists(VERSIONS, min_size=3, max_size=6))
def test_a_reader_keeps_nothing_that_the_files_no_longer_say(tmp_path_factory, small, versions):
    folder, formats = tmp_path_factory.mktemp("rows"), {}
    write(folder / "log/0.csv", scored(2, first_id=900))
    asks = [ask(folder, predictions={"file": "log"}, window="30d")]
    with closing(RowReader(folder)) as reader, mock.patch.object(reread_schedule, "SMALL", small):
        for name, change, suffix, dates, ids, (first, last) in versions:
            file, rows = folder / "log" / name, scored(60, start=NOW - first * DAY, end=NOW - last * DAY)
            rows = [row | {"id": 100 + row["id"] % ids, "time": row["time"].strftime(dates)} for row in rows]
            if change == "delete":
                formats.pop(name, None)
                file.unlink(missing_ok=True)
            elif change == "replace" or formats.get(name, "parquet") == "parquet":
                formats[name] = suffix
                file.write_bytes(write(folder / f"new.{suffix}", rows).read_bytes())
            else:
                lines = write(folder / f"new.{formats[name]}", rows).read_bytes()
                with file.open("ab") as log:
                    log.write(lines if change == "append" else b"caf\xc3\nTraceback\n")
            [cached], [fresh] = reader.read(asks), read_all(folder, asks)
            # A large window's ids are counted again only once a tenth of it has turned over.
            assert_same(cached, fresh, ignore=["distinct_ids"] * (not small))
            if ids := getattr(fresh.predictions, "distinct_ids", None):
                assert cached.predictions.distinct_ids == pytest.approx(ids, abs=fresh.predictions.output.rows / 9)


@settings(max_examples=4)
@given(histories())
def test_a_replay_reads_what_was_known_at_each_moment(where, tmp_path_factory, history):
    folder, start, step = tmp_path_factory.mktemp("rows"), NOW - 4 * DAY, 29.5 * HOUR
    asks = history.stored(folder, where)
    with closing(replay_reader(folder, start, start + 3 * step, step)) as replay:
        for now in start + step * np.arange(4):
            then = [replace(asked, now=now) for asked in asks]
            for replayed, fresh in zip(replay.read(then), read_all(folder, then), strict=True):
                assert_same(replayed.predictions, fresh.predictions)
                # Which ids repeat is judged by the labels that they end up with.
                assert_same(replayed.outcomes, fresh.outcomes, ignore=["distinct_ids"] * history.dated)
                assert replayed.outcomes.window.end == now - history.delay * HOUR
