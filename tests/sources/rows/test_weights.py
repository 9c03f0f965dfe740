"""A row of weight 3 counts as three rows do, in a sample of the effective size."""

import json
from contextlib import closing
from unittest import mock

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from driftkeel.baselines.cache import BaselineCache
from driftkeel.baselines.from_arrays import weighted
from driftkeel.errors import ConfigError
from driftkeel.sources.rows import aggregation
from driftkeel.sources.rows.replay_reader import replay_reader
from driftkeel.training import logistic
from driftkeel.training.estimator import Labeled, fit
from driftkeel.training.recalibration import Recalibrated, logged_model
from driftkeel.training.rows.labeled_rows import labeled_rows
from driftkeel.training.target import BINARY
from tests.support.files.rows import (
    DAY,
    NOW,
    ask,
    assert_same,
    baseline_of,
    column,
    model_of,
    read,
    scored,
    store,
    write,
)
from tests.support.simulated.traffic import kinds

ROWS = [
    row | {"id": None, "w": 1 if row["label"] else 3 + at % 2, "age": at % 9, "plan": "ab"[at % 2]}
    for at, row in enumerate(scored(120))
]
REPEATED = [row for row in ROWS for _ in range(row["w"])]
WEIGHTS = np.array(column(ROWS, "w"))
SCALE = WEIGHTS.sum() / (WEIGHTS @ WEIGHTS)
WATCHED = {"features": ["age", "plan"], "segments": ["plan"]}


def loaded(folder, **settings):
    return BaselineCache(folder).load({"m": model_of(folder, **settings)})["m"][0]


@pytest.mark.parametrize("few_rows", [0, aggregation.FEW_ROWS])
def test_a_window_is_weighted(tmp_path, where, few_rows):
    write(tmp_path / "baseline.csv", ROWS)
    write(tmp_path / "predictions.csv", REPEATED)
    settings = WATCHED | {"baseline": loaded(tmp_path, **WATCHED).baseline}
    expected = read(tmp_path, **settings)
    settings |= {"predictions": store(where, tmp_path, "log", ROWS), "columns": {"weight": "w"}}
    with (
        mock.patch.object(aggregation, "FEW_ROWS", few_rows),
        closing(replay_reader(tmp_path, NOW, NOW, DAY)) as replay,
    ):
        readings = [read(tmp_path, **settings), *replay.read([ask(tmp_path, **settings)])]
    for reading in readings:
        assert reading.predictions.output.rows == pytest.approx(WEIGHTS.sum() * SCALE)
        for name, parts in [("predictions", "output features segments"), ("outcomes", "losses by_label predictions")]:
            for part in parts.split():
                assert_same(getattr(reading[name], part), weighted(getattr(expected[name], part), SCALE))


def test_a_baseline_is_weighted(tmp_path):
    write(tmp_path / "baseline.csv", ROWS)
    baseline, expected = loaded(tmp_path, columns={"weight": "w"}, **WATCHED).baseline, baseline_of(REPEATED)
    assert [part.counts.rows for part in (baseline.output, *baseline.features.values())] == pytest.approx(
        [WEIGHTS.sum() * SCALE] * 3
    )
    assert sum(part.losses.rows for part in baseline.segments["plan"].values()) == pytest.approx(WEIGHTS.sum() * SCALE)
    assert baseline.outcomes.losses.mean_loss == pytest.approx(expected.outcomes.losses.mean_loss)
    assert baseline.outcomes.positive_rate == pytest.approx(expected.outcomes.positive_rate)
    assert baseline.output.grid.cuts == pytest.approx(expected.output.grid.cuts, abs=0.02)


@pytest.mark.parametrize(
    ("names", "own", "words"),
    [
        ({}, {}, "column sample_weight is not used; set columns.weight"),
        ({"weight": "wt"}, {}, "no column wt, so its rows are not weighted"),
        ({}, {"weight": "wt"}, "no column wt (it has"),
        ({"weight": "plan"}, {}, "120 of 120 rows have no weight in column plan"),
    ],
)
def test_a_weight_is_never_ignored_without_a_word(tmp_path, names, own, words):
    source = store("csv", tmp_path, "log", [row | {"sample_weight": 1} for row in ROWS]) | {"columns": own}
    summary = read(tmp_path, predictions=source, columns=names).predictions
    assert words in (getattr(summary, "message", None) or summary.notes[0])
    held_out = loaded(tmp_path, baseline=source, columns=names)
    assert words in (getattr(held_out.baseline, "message", None) or held_out.notes[0])


def test_a_stray_weight_leaves_its_row_out(tmp_path):
    write(tmp_path / "predictions.csv", [row | {"w": -1 if at == 5 else 2} for at, row in enumerate(ROWS)])
    summary = read(tmp_path, columns={"weight": "w"}).predictions
    assert (summary.output.rows, "1 of 120 rows have no weight" in summary.notes[0]) == (119, True)


@pytest.mark.parametrize(
    "factory",
    [
        logistic.LogisticRegression,
        lambda: make_pipeline(LogisticRegression()),
        lambda: Recalibrated(logged_model(BINARY)),
    ],
)
def test_the_trainer_fits_on_the_weights(tmp_path, factory):
    write(tmp_path / "predictions.csv", ROWS)
    found, _ = labeled_rows("m", model_of(tmp_path, columns={"weight": "w"}), "binary", tmp_path, 0, NOW, NOW)
    X = found.scores if isinstance(factory(), Recalibrated) else found.scores[:, None]
    rows = Labeled(X, found.labels, weights=found.weights)
    scores = rows.scored_by(fit(factory, rows))
    assert np.average(scores, weights=WEIGHTS) == pytest.approx(np.mean(column(REPEATED, "label")), abs=0.01)
    assert rows.losses(found.scores).mean() == pytest.approx(baseline_of(REPEATED).outcomes.losses.mean_loss)
    with pytest.raises(ConfigError, match="takes no sample_weight"):
        fit(KNeighborsClassifier, rows)


def test_a_log_that_starts_to_keep_fewer_negatives_raises_no_alert(tmp_path):
    rows = scored(12_000, start=NOW - 24 * DAY)
    rows = [row | {"w": 4 if at > 7000 and not row["label"] else 1} for at, row in enumerate(rows)]
    write(tmp_path / "log.csv", [row for at, row in enumerate(rows) if at % row["w"] == 0])
    baseline_of(scored(3000, seed=1)).save(tmp_path / "baseline.json")

    def alerts(columns):
        model = {"baseline": {"file": "baseline.json"}, "predictions": {"file": "log.csv"}, "columns": columns}
        (tmp_path / "driftkeel.yml").write_text(json.dumps({"models": {"m": model}}))
        return kinds(tmp_path / "driftkeel.yml", NOW - 12 * DAY, NOW, DAY / 2)

    assert alerts({"weight": "w"}) == []
    assert alerts({}) != []
