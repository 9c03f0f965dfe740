"""Rows for the commands that fit a model or look at a file."""

import numpy as np
import pytest

from driftkeel.errors import DataError
from driftkeel.replay.time_span import time_span
from driftkeel.tables.whole_table import read_table
from driftkeel.training.rows.labeled_rows import labeled_rows
from tests.support.files.histories import KINDS, History
from tests.support.files.rows import DAY, NOW, column, model_of, only, read_all, scored, seconds, store


def texts(coded):
    return [coded.names[code] for code in coded.codes]


def test_an_untidy_table_is_read_with_its_types(tmp_path):
    (tmp_path / "predictions.csv").write_text(
        "Export;;;\nWhen;Charge;ReadPlan;Churn\n27.10.2026;1,5;007 a;Yes\n28.10.2026; ;b;No\n"
    )
    table = read_table(model_of(tmp_path).predictions, tmp_path)
    assert list(table) == ["When", "Charge", "ReadPlan", "Churn"]
    np.testing.assert_equal([table["When"], table["Charge"]], [[NOW - DAY, NOW], [1.5, np.nan]])
    assert (texts(table["ReadPlan"]), texts(table["Churn"])) == (["007 a", "b"], ["Yes", "No"])


def test_a_table_keeps_its_order_and_knows_its_span(tmp_path, where):
    rows = scored(30)[::-1]
    model = model_of(tmp_path, predictions=store(where, tmp_path, "predictions", rows))
    table = read_table(model.predictions, tmp_path)
    assert table["score"].tolist() == column(rows, "score")
    assert table["time"].tolist() == list(map(seconds, column(rows, "time")))
    assert time_span("m", model, tmp_path) == (seconds(rows[-1]["time"]), NOW)


@pytest.mark.parametrize(("kind", "absent"), [("binary", True), *((kind, False) for kind in KINDS)])
@pytest.mark.usefixtures("only_corrections")
def test_the_trainer_gets_the_rows_that_the_monitor_judged(tmp_path, where, kind, absent):
    history = History(kind, 3, joined=True, dated=True, absent=absent, delay=24, shared=True)
    asked = history.stored(tmp_path, where)[0]
    losses = read_all(tmp_path, [asked])[0].outcomes.losses
    model = asked.sources.model_copy(update={"features": {"tenure": None, "plan": None}})
    rows, _ = labeled_rows(
        "a", model, kind if kind in ("binary", "regression") else "multiclass", tmp_path, NOW - 8 * DAY, NOW, NOW
    )
    mean_loss = rows.target.losses(rows.scores, rows.labels).mean()
    assert (len(rows), mean_loss) == pytest.approx((losses.rows, losses.mean_loss))
    assert (np.diff(rows.times) >= 0).all()
    logged = {(seconds(row["time"]), row["tenure"], row["plan"] or "") for row in history.predictions()}
    tenures = [None if np.isnan(tenure) else tenure for tenure in rows.features["tenure"]]
    assert set(zip(rows.times, tenures, texts(rows.features["plan"]), strict=True)) <= logged


def test_training_needs_every_feature(tmp_path):
    model = model_of(tmp_path, predictions=store("csv", tmp_path, "predictions", scored(5)), features=["tenure"])
    with pytest.raises(DataError, match="has no column tenure"):
        labeled_rows("m", model, "binary", tmp_path, 0, NOW, NOW)


def test_an_empty_file_is_no_table(tmp_path):
    (tmp_path / "predictions.csv").touch()
    with pytest.raises(DataError, match="has no rows"):
        read_table(model_of(tmp_path).predictions, tmp_path)


def test_dates_that_could_be_either_are_not_taken_for_categories(tmp_path):
    (tmp_path / "predictions.csv").write_text("day,score\n01/02/2026,0.5\n")
    with pytest.raises(DataError, match="time_format"):
        read_table(model_of(tmp_path).predictions, tmp_path)


@pytest.mark.parametrize("labels_in", ["the same rows", "the same place", "csv"])
@pytest.mark.parametrize("spelled", [lambda number: 7 * 10**18 + number, "customer-{}".format], ids=["long", "text"])
def test_each_row_keeps_its_id(tmp_path, where, labels_in, spelled):
    rows = [row | {"id": spelled(row["id"] % 7)} for row in scored(30)]
    sources = {"predictions": store(where, tmp_path, "predictions", rows)}
    if labels_in != "the same rows":
        place = "csv" if labels_in == "csv" else where
        sources["outcomes"] = store(place, tmp_path, "outcomes", only(rows[:7], "id", "label"))
    found, _ = labeled_rows("m", model_of(tmp_path, **sources), "binary", tmp_path, NOW - 8 * DAY, NOW, NOW)
    assert texts(found.ids) == [str(row["id"]) for row in rows]


def test_the_id_column_is_never_trained_on(tmp_path):
    model = model_of(tmp_path, predictions=store("csv", tmp_path, "predictions", scored(5)), features=["id", "score"])
    assert list(labeled_rows("m", model, "binary", tmp_path, 0, NOW, NOW)[0].features) == ["score"]
