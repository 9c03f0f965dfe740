"""An id's later label corrects its earlier one, unless each is for a prediction of its own."""

from contextlib import closing
from datetime import timedelta

import pytest

from driftkeel.errors import DataError
from driftkeel.sources.rows.reader import RowReader
from driftkeel.sources.rows.replay_reader import replay_reader
from driftkeel.tables import reread_schedule
from driftkeel.training.rows.labeled_rows import labeled_rows
from tests.support.files.rows import DAY, NOW, ask, assert_same, model_of, only, read, scored, store, write

# Each of 100 customers is scored four times.
ROWS = [row | {"id": row["id"] % 100} for row in scored(400, start=NOW - 7 * DAY, end=NOW - 3 * DAY)]
AMBIGUOUS = "ids in column id have several predictions and labels that differ"


def labels_of(rows, **wait):
    return [{"id": row["id"], "label": row["label"], "label_time": row["time"] + timedelta(**wait)} for row in rows]


def sources(where, folder, labels, rows=ROWS):
    predictions = store(where, folder, "log", only(rows, "id", "time", "score"))
    return {"predictions": predictions, "outcomes": store(where, folder, "labels", labels)}


def test_a_label_for_each_prediction_is_an_error_for_every_reader(tmp_path, where):
    settings = sources(where, tmp_path, labels_of(ROWS, minutes=1))
    differing = sum(len({row["label"] for row in ROWS[id_::100]}) > 1 for id_ in range(100))
    reading = read(tmp_path, **settings)
    assert reading.predictions.output.rows == 400
    assert f"{differing} of 100 {AMBIGUOUS}" in reading.outcomes.message
    with closing(replay_reader(tmp_path, NOW, NOW, DAY)) as replay:
        assert replay.read([ask(tmp_path, **settings)])[0].outcomes == reading.outcomes
    with pytest.raises(DataError, match=AMBIGUOUS):
        labeled_rows("m", model_of(tmp_path, **settings), "binary", tmp_path, NOW - 7 * DAY, NOW, NOW)


@pytest.mark.parametrize(
    "labels",
    [labels_of(ROWS, days=3), only(ROWS, "id", "label"), labels_of(ROWS[:100] + ROWS[300:], minutes=1)],
    ids=["after the last prediction", "without times", "for some predictions"],
)
def test_it_is_one_however_the_labels_come(tmp_path, labels):
    assert AMBIGUOUS in read(tmp_path, **sources("csv", tmp_path, labels)).outcomes.message


@pytest.mark.parametrize(("corrected", "days"), [(0, 2), (8, 2), (50, 4)])
def test_a_recurring_id_has_one_label_which_may_be_corrected(tmp_path, where, corrected, days):
    truth = [row | {"label": ROWS[row["id"]]["label"]} for row in ROWS]
    wrong = labels_of([row | {"label": 1 - row["label"]} for row in ROWS[:corrected]], days=days - 0.5)
    summary = read(tmp_path, **sources(where, tmp_path, wrong + labels_of(ROWS[:100], days=days))).outcomes
    write(tmp_path / "predictions.csv", truth)
    assert_same(summary.losses, read(tmp_path).outcomes.losses)


def test_a_large_window_follows_its_labels(tmp_path, monkeypatch):
    monkeypatch.setattr(reread_schedule, "SMALL", 0)
    asks = [ask(tmp_path, **sources("csv", tmp_path, labels_of(ROWS[:100])))]
    with closing(RowReader(tmp_path, lasting=True)) as reader:
        for labeled in (100, 400, 100):
            write(tmp_path / "labels.csv", labels_of(ROWS[::-1][:labeled], minutes=1))
            summary = reader.read(asks)[0].outcomes
            assert summary.losses.rows == 400 if labeled == 100 else AMBIGUOUS in summary.message
