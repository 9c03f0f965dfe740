"""Which label counts for a prediction, and when none does."""

from contextlib import closing

import pytest

from driftkeel.baselines.baseline import Baseline
from driftkeel.sources.rows.replay_reader import replay_reader
from tests.support.files.rows import (
    DAY,
    NOW,
    ask,
    assert_same,
    at,
    baseline_of,
    only,
    read,
    read_all,
    scored,
    seconds,
    store,
    write,
)

MATURE = scored(600, start=NOW - 37 * DAY, end=NOW - 30 * DAY)
POSITIVES_ONLY = {"delay": "30d", "absent": 0}


def outcomes_of(folder, predictions, labels, where="csv", labels_where=None, baseline=None, **outcomes):
    sources = {
        "predictions": store(where, folder, "predictions", only(predictions, "time", "id", "score")),
        "outcomes": store(labels_where or where, folder, "outcomes", labels) | outcomes,
    }
    return read(folder, **sources, **({"baseline": baseline} if baseline else {})).outcomes


def positives(losses):
    return losses.where(losses.hits).rows


def cancellations(until=NOW):
    """Each positive some days after its prediction, and other customers' every six hours."""
    own = [
        {"id": row["id"], "label": 1, "label_time": at(seconds(row["time"]) + 5 * DAY)}
        for row in MATURE
        if row["label"]
    ]
    times = range(int(NOW - 40 * DAY), int(until), DAY // 4)
    return own + [{"id": -time, "label": 1, "label_time": at(time)} for time in times]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_without_times_the_last_label_in_the_last_file_counts(tmp_path, suffix):
    write(tmp_path / "predictions.csv", only(scored(2), "time", "id", "score"))
    write(tmp_path / f"labels/part-2.{suffix}", [{"id": 0, "label": 0}, {"id": 1, "label": 0}])
    write(tmp_path / f"labels/part-10.{suffix}", [{"id": 0, "label": label} for label in (0, 1, None)])
    losses = read(tmp_path, outcomes={"file": "labels/*"}).outcomes.losses
    assert (losses.rows, positives(losses)) == (2, 1)


@pytest.mark.parametrize(
    ("logged", "labeled"), [(int, str), (float, int), (int, "{:05}".format), (str, "{}.0 ".format)]
)
def test_ids_match_across_types(tmp_path, where, logged, labeled):
    rows = scored(20)
    predictions = [row | {"id": logged(row["id"])} for row in rows]
    labels = [{"id": labeled(row["id"]), "label": row["label"]} for row in rows]
    # A database compares ids of one type as they are, so that it can use their index.
    labels_where = "parquet" if where in ("csv", "jsonl") or logged is str else where
    predictions_where, labels_where = ("parquet", where) if where in ("csv", "jsonl") else (where, labels_where)
    assert outcomes_of(tmp_path, predictions, labels, predictions_where, labels_where).losses.rows == 20


def test_ids_that_are_text_keep_their_zeros_and_case(tmp_path):
    predictions = [row | {"id": name} for row, name in zip(scored(4), ["007", "7", "abcde", "ABCDE"], strict=True)]
    assert outcomes_of(tmp_path, predictions, [{"id": "7", "label": 1}, {"id": "abcde", "label": 1}]).losses.rows == 2


def test_a_feed_of_positives_labels_every_mature_prediction(tmp_path, where):
    summary = outcomes_of(tmp_path, MATURE, cancellations(), where, **POSITIVES_ONLY)
    assert (summary.losses.rows, positives(summary.losses)) == (600, sum(row["label"] for row in MATURE))
    assert (summary.mature_until, summary.newest_label) == (None, NOW - DAY / 4)


@pytest.mark.parametrize(("days_ago", "mature_days"), [(1, 7), (4, 2.75), (10, 0)])
def test_a_stalled_feed_leaves_later_predictions_immature(tmp_path, days_ago, mature_days):
    summary = outcomes_of(tmp_path, MATURE, cancellations(NOW - days_ago * DAY), **POSITIVES_ONLY)
    assert summary.losses.rows == summary.predictions.rows == pytest.approx(600 * mature_days / 7, abs=1)
    assert (summary.mature_until is None) == (mature_days == 7)


def test_a_weekly_feed_is_not_stalled_between_its_loads(tmp_path):
    weekly = [row | {"label_time": at(NOW - (6 + 7 * (index % 4)) * DAY)} for index, row in enumerate(cancellations())]
    assert outcomes_of(tmp_path, MATURE, weekly, **POSITIVES_ONLY).mature_until is None


def test_a_feed_without_times_shows_its_end_by_the_labels_that_are_missing(tmp_path):
    early = only([row for row in MATURE[:300] if row["label"]], "id", "label")
    assert 280 < outcomes_of(tmp_path, MATURE, early, **POSITIVES_ONLY).losses.rows < 305


@pytest.mark.parametrize("columns", [("id", "label"), ("id", "label", "label_time")])
def test_ids_that_match_nothing_are_not_good_news(tmp_path, columns):
    strangers = [row | {"id": f"customer-{row['id']}"} for row in cancellations()]
    summary = outcomes_of(tmp_path, MATURE, only(strangers, *columns), **POSITIVES_ONLY)
    assert summary.losses.rows == 0
    assert "no id in column id" in summary.notes[0]


def test_bad_labels_fail_only_the_outcomes(tmp_path, where):
    rows = [row | {"label": ["stayed", "left"][row["label"]]} for row in scored(50)]
    reading = read(tmp_path, predictions=store(where, tmp_path, "predictions", rows))
    assert reading.predictions.output.rows == 50
    assert "no readable label in column label" in reading.outcomes.message


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"outcomes": {"file": "gone.csv"}}, "gone.csv: no such file"),
        ({"columns": {"label": "churned"}}, "no column churned"),
        ({"outcomes": {"absent": "never"}}, "outcomes.absent"),
    ],
)
def test_a_fault_in_the_outcomes_leaves_the_predictions(tmp_path, settings, words):
    write(tmp_path / "predictions.csv", scored(50))
    reading = read(tmp_path, **settings)
    assert reading.predictions.output.rows == 50
    assert words in reading.outcomes.message


def test_without_labels_on_either_side_there_is_no_outcome_signal(tmp_path):
    write(tmp_path / "predictions.csv", scored(50))
    reading = read(tmp_path, baseline=Baseline.from_predictions([0.1, 0.2]))
    assert reading.outcomes is None
    assert reading.predictions.has_labels
    write(tmp_path / "predictions.csv", only(scored(50), "time", "score"))
    assert read(tmp_path).outcomes is None


@pytest.mark.parametrize("predictions", [{"counter": "requests_total", "by": "intent"}, {"file": "gone.csv"}])
def test_a_golden_set_needs_no_predictions(tmp_path, where, predictions):
    golden = [{"time": at(NOW), "class": "a", "label": label} for label in "aaab"]
    baseline = Baseline.from_predictions(classes=["a", "b"], labels=["a", "a"])
    reading = read(
        tmp_path, baseline=baseline, predictions=predictions, outcomes=store(where, tmp_path, "golden", golden)
    )
    assert reading.outcomes.losses.mean_loss == 0.25
    assert (reading.predictions is None) == ("counter" in predictions)


def test_labels_spelled_unlike_any_class_are_a_mistake_and_no_drift(tmp_path):
    write(tmp_path / "predictions.csv", [{"time": at(NOW), "class": "spam", "label": 1}] * 40)
    baseline = Baseline.from_predictions(classes=["spam", "ham"], labels=["spam", "spam"])
    assert "column label have no class in common" in read(tmp_path, baseline=baseline).outcomes.message


def test_a_source_may_name_its_own_columns(tmp_path):
    rows = scored(30)
    labels = [{"customer": row["id"], "churned": row["label"]} for row in rows]
    summary = outcomes_of(tmp_path, rows, labels, columns={"id": "customer", "label": "churned"})
    assert summary.losses.mean_loss == pytest.approx(baseline_of(rows).outcomes.losses.mean_loss)


@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize("beside", [True, False])
def test_labels_that_differ_and_have_no_order_are_stray_rows(tmp_path, database, dated, beside):
    rows = [row | {"label_time": row["time"]} for row in scored(100)]
    log = store(database if beside else "csv", tmp_path, "log", only(rows, "id", "time", "score"))
    write(tmp_path / "predictions.csv", only(rows[2:], "id", "time", "score", "label"))

    def outcomes(corrected):
        labels = [*rows, *rows[50:], *(row | {"label": 1 - row["label"]} for row in rows[:corrected])]
        source = store(database, tmp_path, "labels", only(labels, "id", "label", *["label_time"] * dated))
        asked = ask(tmp_path, predictions=log, outcomes=source)
        with closing(replay_reader(tmp_path, NOW, NOW, DAY)) as replay:
            return read_all(tmp_path, [asked])[0].outcomes, replay.read([asked])[0].outcomes

    for few in outcomes(2):
        assert_same(few.losses, read(tmp_path).outcomes.losses)
        assert "2 of 100 rows have labels that differ" in few.notes[0]
    assert all("set columns.label_time" in many.message for many in outcomes(10))
