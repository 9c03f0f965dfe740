"""A `label_time` that is only a date stands for its whole day, in the model's zone."""

from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

from driftkeel.training.rows.labeled_rows import labeled_rows
from tests.support.files.rows import DAY, HOUR, NOW, at, model_of, only, read, scored, store, write
from tests.support.services.databases import execute

# Berlin's clocks go back on this day, and Santiago's skip its midnight.
LONG_DAY, SHORT_DAY = date(2026, 10, 25), date(2026, 9, 6)


def predictions(day):
    """Local times around an event on the day, each with whether the event counts for it under a delay of a day."""
    start = datetime.combine(day, time())
    minutes = {-25 * 60: 0, -60: 1, 90: 1, 12 * 60: 1, 24 * 60 - 1: 1, 24 * 60: 0, 24 * 60 + 30: 0}
    return [
        {"id": index, "time": start + timedelta(minutes=minute), "score": 0.5, "expected": counts}
        for index, (minute, counts) in enumerate(minutes.items())
    ]


def assert_counted(folder, rows, day, zone, **settings):
    now = datetime.combine(day + timedelta(2), time(3), ZoneInfo(zone)).timestamp()
    expected = [row["expected"] for row in rows]
    found, _ = labeled_rows("m", model_of(folder, timezone=zone, **settings), "binary", folder, 0, now, now)
    assert found.labels.tolist() == expected
    losses = read(folder, now=now - 4 * HOUR + DAY / 4, timezone=zone, **settings).outcomes.losses
    assert losses.counts @ losses.hits == sum(expected)


@pytest.mark.parametrize(
    ("zone", "day"), [("UTC", LONG_DAY), ("Europe/Berlin", LONG_DAY), ("America/Santiago", SHORT_DAY)]
)
@pytest.mark.parametrize("joined", [True, False])
def test_an_event_counts_for_predictions_of_its_own_day(tmp_path, where, zone, day, joined):
    rows, rule = predictions(day), {"absent": "0", "delay": "1d"}
    # A later event shows that the feed is alive.
    alive = {"id": 99, "time": rows[0]["time"], "score": 0.5, "expected": 0, "label_time": str(day + timedelta(2))}
    rows = [row | {"label": 1} for row in [alive, *(row | {"label_time": str(day)} for row in rows)]]
    if joined:
        log = store(where, tmp_path, "log", only(rows, "id", "time", "score"))
        rule |= store(where, tmp_path, "events", only(rows, "id", "label_time"))
    else:
        log = store(where, tmp_path, "log", rows)
    assert_counted(tmp_path, rows, day, zone, predictions=log, outcomes=rule)


def test_columns_whose_type_is_a_date(tmp_path, postgresql):
    rows = predictions(LONG_DAY)
    write(tmp_path / "predictions.csv", only(rows, "id", "time", "score"))
    events = [{"id": row["id"], "label_time": LONG_DAY} for row in rows] + [
        {"id": 99, "label_time": date(2026, 10, 27)}
    ]
    pd.DataFrame(events).to_parquet(tmp_path / "events.parquet")
    table = store(postgresql, tmp_path, "events", [row | {"label_time": str(row["label_time"])} for row in events])
    execute(
        postgresql, f"ALTER TABLE {table['sql']['table']} ALTER label_time TYPE DATE USING CAST(label_time AS DATE)"
    )
    for source in ({"file": "events.parquet"}, table):
        assert_counted(tmp_path, rows, LONG_DAY, "Europe/Berlin", outcomes=source | {"absent": "0", "delay": "1d"})


def test_an_event_with_a_clock_time_counts_for_no_later_prediction(tmp_path):
    rows = [row | {"expected": int(0 < row["id"] < 3)} for row in predictions(LONG_DAY)]
    write(tmp_path / "predictions.csv", only(rows, "id", "time", "score"))
    events = [{"id": row["id"], "label_time": "2026-10-25 06:00"} for row in rows]
    write(tmp_path / "events.csv", [*events, {"id": 99, "label_time": "2026-10-27 00:30"}])
    assert_counted(tmp_path, rows, LONG_DAY, "UTC", outcomes={"file": "events.csv", "absent": "0", "delay": "1d"})


@pytest.mark.parametrize(("hours", "is_stalled"), [(23, False), (40, True)])
def test_a_feed_of_dates_is_silent_from_the_end_of_its_last_day(tmp_path, hours, is_stalled):
    rows = scored(400, start=NOW - 12 * DAY, end=NOW + 2 * DAY)
    write(tmp_path / "predictions.csv", only(rows, "id", "time", "score"))
    labels = [row | {"label_time": row["time"].date()} for row in rows if row["time"] < at(NOW)]
    write(tmp_path / "labels.csv", only(labels, "id", "label", "label_time"))
    summary = read(tmp_path, now=NOW + hours * HOUR, outcomes={"file": "labels.csv"}).outcomes
    assert (summary.newest_label, summary.mature_until) == (NOW - DAY, NOW if is_stalled else None)
    assert summary.newest_label_date == str(at(NOW - DAY).date())


@pytest.mark.parametrize(("written", "is_day"), [("2026-10-25 00:00:00", False), ("2026-10-25", True)])
@pytest.mark.parametrize("joined", [True, False])
def test_among_timestamps_a_midnight_is_a_moment_and_a_date_is_a_day(tmp_path, where, written, is_day, joined):
    rows = [row | {"label_time": written} for row in predictions(LONG_DAY)]
    rows = [row | {"expected": row["expected"] * (is_day or row["id"] == 1)} for row in rows]
    rows[:0] = [rows[0] | {"id": 90 + hour, "label_time": f"2026-10-27 0{hour % 2}:30:00"} for hour in range(8)]
    rows, rule = [row | {"label": 1} for row in rows], {"absent": "0", "delay": "1d"}
    log = store(where, tmp_path, "log", only(rows, "id", "time", "score") if joined else rows)
    rule |= store(where, tmp_path, "events", only(rows, "id", "label_time")) if joined else {}
    assert_counted(tmp_path, rows, LONG_DAY, "UTC", predictions=log, outcomes=rule)


def test_dates_that_were_saved_as_timestamps_are_days(tmp_path, where):
    rows, midnight = predictions(LONG_DAY), datetime.combine(LONG_DAY, time())
    write(tmp_path / "predictions.csv", only(rows, "id", "time", "score"))
    events = [{"id": row["id"], "label_time": midnight} for row in rows]
    source = store(where, tmp_path, "events", [*events, {"id": 99, "label_time": midnight + timedelta(2)}])
    assert_counted(tmp_path, rows, LONG_DAY, "Europe/Berlin", outcomes=source | {"absent": "0", "delay": "1d"})


def test_midnights_are_moments_even_where_they_are_most_of_a_column(tmp_path, where):
    rows = [row | {"expected": int(row["id"] == 1)} for row in predictions(LONG_DAY)]
    midnight = datetime.combine(LONG_DAY, time())
    write(tmp_path / "predictions.csv", only(rows, "id", "time", "score"))
    events = [{"id": index, "label_time": midnight} for index in range(1100)]
    events += [{"id": -index, "label_time": midnight + timedelta(2, index)} for index in range(1, 100)]
    source = store(where, tmp_path, "events", events)
    assert_counted(tmp_path, rows, LONG_DAY, "Europe/Berlin", outcomes=source | {"absent": "0", "delay": "1d"})
