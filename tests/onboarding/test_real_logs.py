"""`init` on logs as libraries and serving platforms write them. Its verdict must be that of the true scores."""

import base64
import json
import time

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import driftkeel
from driftkeel import Baseline
from driftkeel.cli.main import main
from driftkeel.onboarding import database
from tests.support.files.rows import at, store
from tests.support.simulated.summaries import DAY, calibrated

ROWS = 2000
RANDOM = np.random.default_rng(3)
(HELD_OUT, HELD_OUT_LABELS), (SCORES, LABELS) = (
    (scores.round(5), labels.astype(int)) for scores, labels in (calibrated(RANDOM, ROWS) for _ in range(2))
)
TIMES = np.linspace(-6 * DAY, 0, ROWS).round() + int(time.time()) - 60
STAMPS = pd.to_datetime(TIMES, unit="s")
IDS = [f"r-{number}" for number in range(ROWS)]
AGES = RANDOM.integers(18, 90, ROWS)


def ratio(scores=SCORES, labels=LABELS):
    return pytest.approx(log_loss(labels, scores) / log_loss(HELD_OUT_LABELS, HELD_OUT), rel=1e-4)


def halves():
    """The ratio of the log's later half to its earlier one."""
    half = ROWS // 2
    return pytest.approx(log_loss(LABELS[half:], SCORES[half:]) / log_loss(LABELS[:half], SCORES[:half]), rel=0.01)


def words(labels, positive="fraud", negative="legit"):
    return np.where(labels, positive, negative)


def confidence(scores):
    return np.maximum(scores, 1 - scores)


OUTPUTS = {
    "two columns": lambda p, y: {"prediction_score_0": 1 - p, "prediction_score_1": p, "label": y},
    "H2O": lambda p, y: {"predict": p > 0.5, "p0": 1 - p, "p1": p, "label": y},
    "numbered": lambda p, y: {"0": 1 - p, "1": p, "label": y},
    "named": lambda p, y: {"churn_probability": p, "stay_probability": 1 - p, "label": y},
    "only class 0": lambda p, y: {"prediction_score_0": 1 - p, "label": y},
    "positive first": lambda p, y: {"scores": [json.dumps([one, 1 - one]) for one in p], "label": y},
    "numbered, words": lambda p, y: {"proba_0": p, "proba_1": 1 - p, "label": words(y)},
    "confidence": lambda p, y: {"prediction": (p > 0.5) * 1, "confidence": confidence(p), "label": y},
    "PyCaret": lambda p, y: {"prediction_label": words(p > 0.5), "prediction_score": confidence(p), "y": words(y)},
    "words": lambda p, y: {"score": p, "label": words(y)},
    "the commoner word": lambda p, y: {"score": 1 - p, "label": words(y)},
    "signs": lambda p, y: {"score": p, "label": 2 * y - 1},
}


@pytest.mark.parametrize("output", OUTPUTS.values(), ids=OUTPUTS)
def test_a_model_that_has_inverted_drifts(save, init, output):
    save("baseline.csv", **output(HELD_OUT, HELD_OUT_LABELS))
    save(time=TIMES, **output(1 - SCORES, LABELS))
    _, verdict = init("log.csv", "--baseline", "baseline.csv", exits=1)
    assert (verdict["outcome"]["state"], verdict["outcome"]["ratio"]) == ("drift", ratio(1 - SCORES))


@pytest.mark.parametrize("output", OUTPUTS.values(), ids=OUTPUTS)
def test_the_logs_own_early_rows_settle_the_score(save, init, output):
    save(time=TIMES, **output(SCORES, LABELS))
    keys, verdict = init("log.csv")
    assert (verdict["outcome"]["ratio"], keys.get("features")) == (halves(), None)


@pytest.mark.parametrize("name", ["two columns", "confidence", "numbered, words"])
def test_a_plain_baseline_beside_such_a_log(save, init, name):
    save("baseline.csv", score=HELD_OUT, label=OUTPUTS[name](HELD_OUT, HELD_OUT_LABELS)["label"])
    save(time=TIMES, **OUTPUTS[name](1 - SCORES, LABELS))
    assert init("log.csv", "--baseline", "baseline.csv", exits=1)[1]["outcome"]["ratio"] == ratio(1 - SCORES)


def test_a_baseline_without_labels_gets_the_logs_choice(save, init):
    save("baseline.csv", proba_0=HELD_OUT, proba_1=1 - HELD_OUT)
    save(time=TIMES, **OUTPUTS["numbered, words"](SCORES, LABELS))
    keys, verdict = init("log.csv", "--baseline", "baseline.csv")
    assert (keys["columns"], keys["positive"], verdict["psi"]["state"]) == ({"score": "proba_0"}, "fraud", "stable")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"score": 1 - SCORES, "label": LABELS}, "ranks the labels backwards"),
        ({"prob_0": SCORES, "prob_1": 1 - SCORES, "label": LABELS}, "ranks the labels backwards"),
        ({"score": SCORES, "label": words(LABELS[::-1])}, "name it with --positive"),
        ({"confidence": confidence(SCORES)}, "--class and --confidence"),
        ({"score": confidence(SCORES) ** 0.3, "label": words(SCORES > 0.5)}, "--class and --confidence"),
    ],
)
def test_a_score_of_unknown_meaning_is_asked_about(save, capsys, columns, message):
    save(time=TIMES, **columns)
    assert main(["init", "log.csv"]) == 2
    assert message in capsys.readouterr().err


def test_the_answers_are_taken(save, init):
    save(time=TIMES, score=1 - SCORES, label=LABELS)
    assert init("log.csv", "--positive", "0")[1]["outcome"]["ratio"] == halves()
    save("b.csv", time=TIMES, a=words(SCORES > 0.5), b=confidence(SCORES), label=words(LABELS))
    assert init("b.csv", "--class", "a", "--confidence", "b", config="b.yml")[1]["outcome"]["ratio"] == halves()


def test_a_confidence_is_read_alike_everywhere(where, tmp_path):
    rows = [
        {"time": at(moment), "class": str(words(p > 0.5)), "sure": float(max(p, 1 - p)), "label": str(words(y))}
        for moment, p, y in zip(TIMES, SCORES[:300], LABELS, strict=False)
    ]
    rows[0]["class"] = None
    baseline = pd.DataFrame({"score": HELD_OUT, "label": words(HELD_OUT_LABELS)})
    predictions = store(where, tmp_path, "log", rows) | {"columns": {"confidence": "sure"}}
    (verdict,) = driftkeel.check(
        {"models": {"m": {"baseline": baseline, "predictions": predictions, "positive": "fraud"}}}
    )
    assert verdict.outcome.ratio == ratio(SCORES[1:300], LABELS[1:300])
    assert verdict.psi.bins[0].current == pytest.approx(1 / 300)


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def sagemaker(output):
    return lambda p, age, stamp, key: {
        "captureData": {
            "endpointInput": {"mode": "INPUT", "data": f"{age},0.5,1", "encoding": "CSV"},
            "endpointOutput": {"mode": "OUTPUT", "data": output(p)},
        },
        "eventMetadata": {"eventId": key[::-1] + "x", "inferenceId": key, "inferenceTime": stamp},
        "eventVersion": "0",
    }


def logged(name, answer):
    return lambda p, age, stamp, key: {"request_id": key, "logging_time": stamp, name: answer(p)}


def ranked(p):
    order = [1, 0] if p > 0.5 else [0, 1]
    return {"classes": list(map(str, order)), "scores": [[1 - p, p][at] for at in order]}


def tensors(p):
    label = {"name": "predict", "shape": [1, 1], "datatype": "INT64", "data": [int(p > 0.5)]}
    return {"model_name": "m", "outputs": [label, {"name": "predict_proba", "shape": [1, 2], "data": [1 - p, p]}]}


def vector(*values):
    return {"type": 1, "size": None, "indices": None, "values": values}


PLATFORMS = {
    "SageMaker CSV": sagemaker(lambda p: f"{p}\n"),
    "SageMaker two numbers": sagemaker(lambda p: f"{int(p > 0.5)},{p}\n"),
    "SageMaker base64": sagemaker(lambda p: encoded(f"{p}\n")),
    "SageMaker JSON": sagemaker(lambda p: encoded(json.dumps({"predictions": [{"score": p, "predicted_label": 1}]}))),
    "KServe 1": logged("data", lambda p: {"predictions": [[1 - p, p]]}),
    "KServe 2": logged("data", tensors),
    "Vertex": logged("response_payload", lambda p: [json.dumps({"classes": ["1", "0"], "scores": [p, 1 - p]})]),
    "Vertex ranked": logged("prediction", ranked),
    "Databricks": lambda p, age, stamp, key: {
        "databricks_request_id": key,
        "timestamp_ms": pd.Timestamp(stamp).value // 10**6,
        "execution_time_ms": age,
        "request": json.dumps({"dataframe_records": [{"risk_score": age / 100}]}),
        "response": json.dumps({"predictions": [p]}),
    },
    "Spark ML": lambda p, age, stamp, key: {
        "id": key,
        "time": stamp,
        "features": vector(age, 1.5),
        "rawPrediction": vector(20 - 20 * p, 20 * p),
        "probability": vector(1 - p, p),
        "prediction": float(p > 0.5),
    },
}


@pytest.mark.parametrize(
    ("platform", "suffix"),
    [*((name, "jsonl") for name in PLATFORMS), *((name, "parquet") for name in ("Vertex", "Databricks", "Spark ML"))],
)
def test_a_platforms_log(save, init, platform, suffix):
    stamps = STAMPS.strftime("%Y-%m-%dT%H:%M:%SZ")
    log = pd.DataFrame(map(PLATFORMS[platform], SCORES.tolist(), AGES.tolist(), stamps, IDS))
    log.to_parquet("log.parquet") if suffix == "parquet" else log.to_json("log.jsonl", orient="records", lines=True)
    save("baseline.csv", score=HELD_OUT, label=HELD_OUT_LABELS)
    save("labels.csv", event_id=IDS, label=LABELS)
    _, verdict = init(f"log.{suffix}", "--baseline", "baseline.csv", "--outcomes", "labels.csv")
    assert verdict["psi"]["score"] == pytest.approx(driftkeel.psi(HELD_OUT, SCORES), abs=1e-4)
    assert (verdict["outcome"]["ratio"], verdict["notes"]) == (ratio(), [])


def test_one_stray_score_makes_no_regression(save, init):
    save(time=TIMES, score=np.append(-1, SCORES[1:]), label=LABELS)
    keys, verdict = init("log.csv")
    assert (keys.get("task"), verdict["outcome"]["ratio"]) == (None, halves())


def test_many_classes_in_an_array(save, init):
    chances = RANDOM.dirichlet([1, 1, 1], ROWS)
    labels = [RANDOM.choice(["cat", "dog", "eel"], p=row) for row in chances]
    save(time=TIMES, probabilities=map(json.dumps, chances.tolist()), label=labels)
    keys, verdict = init("log.csv")
    assert keys["columns"]["probabilities"]["dog"] == "probabilities[1]"
    assert verdict["outcome"]["state"] == "stable"


def test_requests_of_several_predictions_are_pointed_out(save, capsys):
    save(time=TIMES, predictions=[json.dumps([p, 0.5][: 1 + at % 2]) for at, p in enumerate(SCORES)])
    assert main(["init", "log.csv"]) == 0
    assert "predictions holds several predictions in some rows" in capsys.readouterr().out


def test_a_labels_own_name_holds_for_the_baseline_too(save, init):
    save("baseline.csv", score=HELD_OUT, smokes=LABELS, Employed=HELD_OUT_LABELS)
    save(id=IDS, time=TIMES, score=SCORES)
    save("labels.csv", id=IDS, employed=LABELS)
    assert init("log.csv", "--baseline", "baseline.csv", "--outcomes", "labels.csv")[1]["outcome"]["ratio"] == ratio()


@pytest.mark.parametrize("first", [100, 1000, 1900])
def test_seconds_that_become_milliseconds(save, init, first):
    save(ts=np.where(np.arange(ROWS) < first, TIMES, TIMES * 1000).astype(int), score=SCORES, label=LABELS)
    assert init("log.csv")[1]["outcome"]["ratio"] == halves()


@pytest.mark.parametrize(("name", "step"), [("request", 1), ("event_key", 10**12), ("tweet", 10**12), ("order_no", 1)])
def test_ids_of_nineteen_digits_are_no_times(save, init, name, step):
    ids = [1_790_000_000_000_000_000 + step * row for row in range(ROWS)]
    save(**{name: ids}, created=STAMPS, score=SCORES, age=AGES)
    save("labels.csv", **{name: ids[::-1]}, label=LABELS[::-1])
    keys, verdict = init("log.csv", "--outcomes", "labels.csv")
    assert (keys["columns"], keys["features"]) == ({"time": "created", "id": name}, ["age"])
    assert verdict["outcome"]["ratio"] == halves()


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("dated_by_index", [True, False])
def test_an_index_without_a_name(init, suffix, dated_by_index):
    log = pd.DataFrame({"score": SCORES, "label": LABELS})
    log = log.set_axis(STAMPS) if dated_by_index else log.assign(ts=TIMES.astype(int) * 10**9)
    getattr(log, f"to_{suffix}")(f"log.{suffix}")
    keys, verdict = init(f"log.{suffix}")
    assert (verdict["outcome"]["ratio"], keys.get("features")) == (halves(), None)


@pytest.mark.parametrize("name", ["weight", "sample_weight"])
def test_a_baselines_weights_count(save, init, name):
    kept = (HELD_OUT > 0.3) | (np.arange(ROWS) % 4 == 0)
    scores, labels, weights = HELD_OUT[kept], HELD_OUT_LABELS[kept], np.where(HELD_OUT > 0.3, 1, 4)[kept]
    save("baseline.csv", score=scores, label=labels, **{name: weights})
    save(time=TIMES, score=SCORES, label=LABELS)
    _, verdict = init("log.csv", "--baseline", "baseline.csv")
    expected = log_loss(LABELS, SCORES) / log_loss(labels, scores, sample_weight=weights)
    assert (verdict["outcome"]["ratio"], verdict["notes"]) == (pytest.approx(expected), [])


def test_a_logs_weights_count_and_a_patients_do_not(save, init):
    weights = np.where(SCORES > 0.3, 1, 3)
    save(time=TIMES, score=SCORES, sample_weight=weights, weight=AGES)
    keys, _ = init("log.csv")
    assert (keys["predictions"]["columns"], keys["features"]) == ({"weight": "sample_weight"}, ["weight"])
    early = Baseline.from_predictions(SCORES[:1000], weights=weights[:1000])
    assert Baseline.load("log-baseline.json").scores.counts.rows == pytest.approx(early.scores.counts.rows, rel=0.01)


def test_a_table_of_cancellations(save, init, capsys):
    times, cancelled = TIMES - np.linspace(14 * DAY, 0, ROWS), LABELS == 1
    when = times + RANDOM.uniform(0, 2 * DAY, ROWS)
    cancelled &= when < TIMES[-1]
    save("cancelled.csv", customer_id=np.array(IDS)[cancelled], cancelled_at=when[cancelled])
    save(customer_id=IDS, time=times, score=SCORES)
    keys, verdict = init("log.csv", "--outcomes", "cancelled.csv")
    assert (keys["outcomes"]["absent"], keys["outcomes"]["delay"]) == (0, "2d")
    assert verdict["outcome"]["ratio"] == pytest.approx(1, abs=0.1)
    save("daily.csv", customer_id=IDS[:500] * 4, time=times, score=SCORES)
    assert main(["init", "daily.csv", "--outcomes", "cancelled.csv", "-c", "daily.yml"]) == 2
    assert "--delay" in capsys.readouterr().err


def table(address, name, **columns):
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return store(address, None, name, rows)["sql"]["table"]


def answers(address):
    response = [json.dumps({"predictions": [[1 - p, p]]}) for p in SCORES.tolist()]
    return table(address, "log", request_id=IDS, logged_at=map(at, TIMES), response=response)


@pytest.mark.parametrize("engine", ["sqlite", "postgresql", "mariadb", "firebird"])
def test_a_database(request, init, save, monkeypatch, engine):
    address = request.getfixturevalue(engine)
    monkeypatch.setenv("DATABASE_URL", address)
    labels = table(address, "labels", request_id=IDS, churned=LABELS.tolist())
    save("baseline.csv", score=HELD_OUT, churned=HELD_OUT_LABELS)
    given = "--table", answers(address), "--outcomes", f"SELECT * FROM {labels}", "--baseline", "baseline.csv"
    assert init(address, *given)[1]["outcome"]["ratio"] == ratio()


def test_a_large_table_in_a_file_is_known_by_its_newest_rows(init, capsys, monkeypatch):
    monkeypatch.setattr(database, "MOST_ROWS", 1500)
    name = answers("sqlite:///log.db")
    keys, verdict = init("log.db", config="etc/driftkeel.yml")
    assert keys["predictions"] == {"sql": {"url": "sqlite:///../log.db", "table": name}}
    assert verdict["psi"]["samples"] == pytest.approx(750, abs=1)
    other = answers("sqlite:///log.db")
    assert main(["init", "log.db"]) == 2
    assert other in capsys.readouterr().err


def test_a_password_stays_out_of_the_config(postgresql, folder, capsys):
    assert main(["init", postgresql.replace("@", ":hunter2@"), "--table", answers(postgresql)]) == 0
    written = (folder / "driftkeel.yml").read_text() + capsys.readouterr().out
    assert ("${DATABASE_URL}" in written, "hunter2" in written) == (True, False)
