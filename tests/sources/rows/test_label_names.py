"""Labels and classes under the names that users give them."""

import json
import unicodedata

import numpy as np
import pytest

import driftkeel
from driftkeel.baselines.baseline import Baseline
from driftkeel.baselines.cache import BaselineCache
from driftkeel.errors import ConfigError, DataError
from driftkeel.training.rows.labeled_rows import labeled_rows
from tests.support.files.rows import (
    DAY,
    NOW,
    assert_same,
    baseline_of,
    column,
    model_of,
    only,
    read,
    scored,
    store,
    write,
)

ROWS = scored(120)


def named(negative, positive):
    return [row | {"label": positive if row["label"] else negative} for row in ROWS]


def held_out(folder, **settings):
    return BaselineCache(folder).load({"m": model_of(folder, **settings)})["m"][0].baseline


@pytest.mark.parametrize(("negative", "written", "positive"), [("legit", "Fraud ", "fraud"), (-1, 1, 1), (1, 0, 0)])
def test_positive_names_the_label_that_counts_as_one(tmp_path, where, negative, written, positive):
    write(tmp_path / "predictions.csv", ROWS)
    source = store(where, tmp_path, "log", named(negative, written))
    assert_same(read(tmp_path, predictions=source, positive=str(positive)), read(tmp_path))
    assert held_out(tmp_path, baseline=source, positive=str(positive)) == baseline_of(ROWS)
    model = model_of(tmp_path, predictions=source, positive=str(positive))
    assert labeled_rows("m", model, "binary", tmp_path, 0, NOW, NOW)[0].labels.tolist() == column(ROWS, "label")


def test_a_third_label_or_a_misspelled_positive_is_an_error(tmp_path):
    rows = named("legit", "fraud")
    write(tmp_path / "baseline.csv", rows)
    assert "no label in column label is fruad" in held_out(tmp_path, positive="fruad").label_fault
    write(tmp_path / "predictions.csv", rows[:100] + [row | {"label": "pending"} for row in rows[100:]])
    assert "20 of 120 rows have a third label" in read(tmp_path, positive="fraud").outcomes.message
    assert "set positive" in read(tmp_path).outcomes.message


def test_the_negative_is_the_baselines(tmp_path, where):
    write(tmp_path / "baseline.csv", named("legit", "fraud"))
    baseline = Baseline.from_json(held_out(tmp_path, positive="fraud").to_json())

    def outcomes(negative):
        source = store(where, tmp_path, "log", named(negative, "fraud"))
        return read(tmp_path, baseline=baseline, predictions=source, positive="fraud").outcomes

    assert "third label in column label; write a negative as the baseline does, 'legit'" in outcomes("pending").message
    assert outcomes("LEGIT").losses.rows == outcomes("0").losses.rows == len(ROWS)


def test_the_trainer_leaves_a_third_label_out(tmp_path):
    write(tmp_path / "baseline.csv", named("legit", "fraud"))
    write(
        tmp_path / "predictions.csv", named("Legit", "fraud")[:30] + [row | {"label": "pending"} for row in ROWS[30:]]
    )
    model, known = model_of(tmp_path, positive="fraud"), held_out(tmp_path, positive="fraud").cells()
    found, _ = labeled_rows("m", model, "binary", tmp_path, 0, NOW, NOW, known)
    assert found.labels.tolist() == column(ROWS[:30], "label")


@pytest.mark.parametrize(("absent", "settings"), [("0", {}), ("1", {}), ("legit", {"positive": "fraud"})])
def test_each_row_of_a_table_without_labels_is_an_event(tmp_path, where, absent, settings):
    events = only([row for row in ROWS if row["label"] != (absent == "1")], "id")
    sources = {
        "predictions": store(where, tmp_path, "log", only(ROWS, "time", "id", "score")),
        "outcomes": store(where, tmp_path, "events", events) | {"absent": absent},
    }
    write(tmp_path / "predictions.csv", ROWS)
    assert_same(read(tmp_path, **sources, **settings).outcomes.losses, read(tmp_path).outcomes.losses)
    found, _ = labeled_rows("m", model_of(tmp_path, **sources, **settings), "binary", tmp_path, 0, NOW, NOW)
    assert found.labels.tolist() == column(ROWS, "label")


def test_an_event_with_a_blank_date_did_not_happen(tmp_path, where):
    customers = [{"id": row["id"], "label_time": row["time"] if row["label"] else None} for row in ROWS]
    sources = {
        "predictions": store(where, tmp_path, "log", only(ROWS, "time", "id", "score")),
        "outcomes": store(where, tmp_path, "customers", customers) | {"absent": "0"},
    }
    found, _ = labeled_rows("m", model_of(tmp_path, **sources), "binary", tmp_path, 0, NOW, NOW)
    assert found.labels.tolist() == column(ROWS, "label")


def test_labels_under_another_name_are_no_events(tmp_path):
    write(tmp_path / "predictions.csv", only(ROWS, "time", "id", "score"))
    write(tmp_path / "labels.csv", [{"id": row["id"], "churned": row["label"]} for row in ROWS])
    assert "set columns.label" in read(tmp_path, outcomes={"file": "labels.csv", "absent": "0"}).outcomes.message


CLASSES = ["Café crème", "New York", "US", "us"]
RESPELLED = [unicodedata.normalize("NFD", "CAFÉ CRÈME"), "new\xa0york\xa0", "US", "us"]


@pytest.mark.parametrize("with_probabilities", [False, True])
def test_case_unicode_form_and_spaces_make_no_other_class(tmp_path, where, with_probabilities):
    def rows(names):
        return [
            {"time": row["time"], "class": names[at % 4], "label": names[at % 3], "city": names[at % 4]}
            | {f"p{index}": 0.7 if index == at % 4 else 0.1 for index in range(4)}
            for at, row in enumerate(ROWS)
        ]

    settings = {"features": ["city"], "segments": ["city"]}
    if with_probabilities:
        settings["columns"] = {"probabilities": {name: f"p{index}" for index, name in enumerate(CLASSES)}}
    write(tmp_path / "baseline.csv", [*rows(CLASSES), rows(CLASSES)[0] | {"city": "rare"}])
    write(tmp_path / "predictions.csv", rows(CLASSES))
    settings["baseline"] = held_out(tmp_path, **settings)
    reading = read(tmp_path, predictions=store(where, tmp_path, "log", rows(RESPELLED)), **settings)
    assert reading.predictions.features["city"].by_name() == dict.fromkeys(CLASSES, 30)
    assert_same(reading, read(tmp_path, **settings))


def test_one_probability_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="probabilities: the only class"):
        model_of(tmp_path, columns={"probabilities": {"fraud": "score"}})
    with pytest.raises(DataError, match="the only class"):
        Baseline.from_predictions(probabilities={"fraud": [0.1, 0.2]})


@pytest.mark.parametrize("file", ["baseline.csv", "baseline.json"])
def test_a_baseline_that_ranks_backwards_is_an_error(tmp_path, file):
    rows = [row | {"score": 1 - row["score"]} for row in scored(500, start=NOW - 7 * DAY)]
    write(tmp_path / "baseline.csv", rows)
    baseline_of(rows).save(tmp_path / "baseline.json")
    config = tmp_path / "driftkeel.yml"
    config.write_text(f"models: {{m: {{baseline: {{file: {file}}}, predictions: {{file: baseline.csv}}}}}}")
    [verdict] = driftkeel.check(config, at=NOW)
    assert (verdict.psi.state, verdict.outcome.state) == ("stable", "error")
    assert "ranks backwards" in verdict.outcome.detail


def test_a_useless_baseline_does_not_rank_backwards():
    random = np.random.default_rng(0)
    baselines = [Baseline.from_predictions(random.random(60), random.random(60) < 0.3) for _ in range(50)]
    assert not any(baseline.outcomes.fault for baseline in baselines)


def test_a_learned_baseline_has_named_labels_weights_and_paths(tmp_path):
    def verdict(rows, **settings):
        write(tmp_path / "log.jsonl", rows)
        model = {"baseline": {"learn": "7d"}, "predictions": {"file": "log.jsonl"}} | settings
        (tmp_path / "driftkeel.yml").write_text(json.dumps({"models": {"m": model}}))
        [found] = driftkeel.check(tmp_path / "driftkeel.yml", at=NOW)
        return found.psi.estimate, found.outcome.ratio, found.outcome.samples

    rows = scored(1500, start=NOW - 15 * DAY)
    nested = [{"time": row["time"], "out": [row["score"], 4], "label": ["ok", "bad"][row["label"]]} for row in rows]
    expected = verdict(rows)
    assert expected[1] == pytest.approx(1, abs=0.1)
    assert verdict(nested, positive="bad", columns={"score": "out[0]", "weight": "out[1]"}) == pytest.approx(expected)


def test_a_learned_baseline_knows_its_negative(tmp_path):
    rows = scored(1500, start=NOW - 15 * DAY)
    words = [row | {"label": ["ok" if at < 750 else "open", "bad"][row["label"]]} for at, row in enumerate(rows)]
    model = {
        "baseline": {"learn": "7d"},
        "predictions": {"file": write(tmp_path / "log.csv", words)},
        "positive": "bad",
    }
    [verdict] = driftkeel.check({"models": {"m": model}}, at=NOW)
    assert "as the baseline does, 'ok'" in verdict.outcome.detail
