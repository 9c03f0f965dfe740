"""Logs in which the likeliest guess gives a wrong verdict. `init` must find the right one, or refuse."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import driftkeel
from driftkeel.cli.main import main
from tests.onboarding.test_real_logs import (
    HELD_OUT,
    HELD_OUT_LABELS,
    IDS,
    LABELS,
    ROWS,
    SCORES,
    STAMPS,
    TIMES,
    confidence,
    encoded,
    halves,
    ratio,
    words,
)
from tests.support.simulated.summaries import DAY

RANDOM = np.random.default_rng(4)
IS_LATE = np.arange(ROWS) >= ROWS // 2
INVERTED = np.where(IS_LATE, 1 - SCORES, SCORES)
PSI = pytest.approx(driftkeel.psi(HELD_OUT, SCORES), abs=1e-4)


@pytest.fixture
def refusal(folder, capsys):
    def refusal(*words):
        assert (main(["init", *words]), (folder / "driftkeel.yml").exists()) == (2, False)
        return capsys.readouterr().err

    return refusal


def log(**columns):
    pd.DataFrame({"time": TIMES} | {name: list(cells) for name, cells in columns.items()}).to_json(
        "log.jsonl", orient="records", lines=True
    )


def objects(chances, names=("legit", "fraud"), sign=-1):
    listed = [{"label": name, "score": float(p)} for name, p in zip(names, chances, strict=True)]
    return sorted(listed, key=lambda one: sign * one["score"])


LISTS = {
    "sorted": lambda p: objects([1 - p, p]),
    "ascending": lambda p: objects([1 - p, p], sign=1),
    "fixed": lambda p: objects([1 - p, p], sign=0),
    "in a batch": lambda p: [objects([1 - p, p])],
    "pairs": lambda p: [list(one.values()) for one in objects([1 - p, p])],
}


@pytest.mark.parametrize("answer", LISTS.values(), ids=LISTS)
def test_a_list_of_classes_is_read_by_its_labels(init, answer):
    log(label=words(LABELS), response=map(answer, INVERTED))
    keys, verdict = init("log.jsonl", exits=1)
    expected = log_loss(LABELS[IS_LATE], INVERTED[IS_LATE]) / log_loss(LABELS[~IS_LATE], SCORES[~IS_LATE])
    assert (verdict["outcome"]["ratio"], keys.get("features")) == (pytest.approx(expected, rel=0.01), None)


def test_a_list_is_sorted_although_one_class_has_always_won(init):
    log(response=[objects([1 - p, p]) for p in SCORES / 2.1])
    keys, _ = init("log.jsonl")
    assert keys["columns"] == {"class": "response[0].label", "confidence": "response[0].score"}
    assert keys["positive"] == "fraud"


@pytest.mark.parametrize(("classes", "top"), [(3, 3), (8, 8), (8, 2), (8, 1)])
def test_the_first_of_many_sorted_classes_is_the_prediction(init, classes, top):
    chances = RANDOM.dirichlet(np.linspace(2, 0.3, classes), ROWS)
    chances[IS_LATE] = chances[IS_LATE, ::-1]
    log(response=[objects(row, "abcdefgh"[:classes])[:top] for row in chances])
    keys, verdict = init("log.jsonl", exits=1)
    assert (keys["columns"], verdict["psi"]["state"]) == ({"class": "response[0].label"}, "drift")


def test_many_classes_in_a_fixed_order_keep_their_names(init):
    log(response=[objects(row, "fedcba", sign=0) for row in RANDOM.dirichlet([1] * 6, ROWS)])
    assert init("log.jsonl")[0]["columns"]["probabilities"]["a"] == "response[5].score"


def test_a_position_in_a_sorted_list_is_refused(refusal):
    log(response=map(LISTS["sorted"], SCORES))
    assert "--class 'response[0].label'" in refusal("log.jsonl", "--score", "response[1].score")
    log(probabilities=np.sort(RANDOM.dirichlet([1, 1, 1], ROWS))[:, ::-1].tolist())
    assert "sorted by value" in refusal("log.jsonl")


def test_the_class_of_a_plain_baseline_is_asked_for(save, init, refusal):
    log(response=map(LISTS["sorted"], 1 - SCORES))
    save("baseline.csv", score=HELD_OUT)
    given = "log.jsonl", "--baseline", "baseline.csv"
    assert "--positive" in refusal(*given)
    assert init(*given, "--positive", "fraud", exits=1)[1]["psi"]["state"] == "drift"


def tensor(scores, has_shape=True):
    data = {"data": [one for p in scores for one in (1 - p, p)]}
    return {"outputs": [data | ({"shape": [len(scores), 2]} if has_shape else {})]}


BATCHES = {
    "a few tensors": lambda p, row: tensor([p, 0.1, 0.3] if row % 100 == 99 else [p]),
    "all tensors": lambda p, row: tensor([p, 0.1, 0.3]),
    "no shape": lambda p, row: tensor([p, 0.1] if row % 4 == 0 else [p], has_shape=False),
    "lines": lambda p, row: f"{p}\n" + "0.1\n0.2\n" * (row % 100 == 99),
    "lines in base64": lambda p, row: encoded(f"{p}\r\n0.1\r\n"),
    "lines with a word": lambda p, row: f"{words(p > 0.5)},{p}\n" + "legit,0.1\n" * (row % 3 == 0),
    "objects": lambda p, row: [{"label": str(words(one > 0.5)), "score": one} for one in (p, 0.1)],
}
LINES = {
    "a word": lambda p, row: f"{p > 0.5}.,{p}\n",
    "quotes": lambda p, row: f'"{"yes, sure" if p > 0.5 else "no"}","{p}"\n',
    "base64 of late": lambda p, row: encoded(str(p)) if row > 1900 else str(p),
    "NumPy": lambda p, row: str(np.array([1 - p, p])),
}


@pytest.mark.parametrize("name", [*BATCHES, *LINES])
def test_the_score_is_found_in_a_batch_or_a_line(save, init, name):
    log(response=map((BATCHES | LINES)[name], SCORES.tolist(), range(ROWS)))
    save("baseline.csv", score=HELD_OUT)
    assert init("log.jsonl", "--baseline", "baseline.csv")[1]["psi"]["score"] == PSI


def test_a_line_may_hold_the_confidence(init):
    lines = [f"{name},{sure}\n" for name, sure in zip(words(SCORES > 0.5), confidence(SCORES), strict=True)]
    log(label=words(LABELS), response=lines)
    assert init("log.jsonl")[1]["outcome"]["ratio"] == halves()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([], "column prediction holds text with too many values for a class"),
        (["--class", "prediction"], "column prediction holds text with too many values for a class"),
        (["--score", "prediction.p"], "prediction.p leads to no value"),
    ],
)
def test_text_that_differs_in_most_rows_is_no_class(save, refusal, given, message):
    save(time=TIMES, prediction=[{"p": p} for p in SCORES.tolist()])
    assert message in refusal("log.csv", *given)


def test_a_rounded_score_among_words_is_no_class(save, refusal):
    save(time=TIMES, prediction=[f"risk is {p:.2f}" for p in SCORES])
    assert "column prediction holds text" in refusal("log.csv")


@pytest.mark.parametrize(
    "columns",
    [
        {"time": TIMES.tolist(), "response": [f"legit,{p}" for p in SCORES]},
        {"time": STAMPS.strftime("%Y%m%d%H"), "score": SCORES.tolist()},
    ],
)
def test_what_a_database_cannot_read_needs_a_select(refusal, columns):
    with closing(sqlite3.connect("log.db")) as database:
        pd.DataFrame(columns).to_sql("log", database, index=False)
    assert "in a SELECT" in refusal("log.db")


def customers(save, **others):
    times = TIMES - 3 * DAY
    save(id=IDS, time=times, score=SCORES)
    save("baseline.csv", score=HELD_OUT, label=HELD_OUT_LABELS)
    cancelled = pd.to_datetime(times + DAY / 2, unit="s").where(LABELS == 1)
    pd.DataFrame({"id": IDS, **others, "cancelled_at": cancelled}).to_csv("customers.csv", index=False)
    return "log.csv", "--baseline", "baseline.csv", "--outcomes", "customers.csv"


@pytest.mark.parametrize("others", [{}, {"created_at": TIMES - 99 * DAY, "updated_at": TIMES}])
def test_a_blank_date_is_no_event(save, init, others):
    keys, verdict = init(*customers(save, **others))
    assert keys["outcomes"]["columns"] == {"label_time": "cancelled_at"}
    assert verdict["outcome"]["ratio"] == pytest.approx(
        log_loss(LABELS, SCORES) / log_loss(HELD_OUT_LABELS, HELD_OUT), rel=0.03
    )


def test_another_fact_about_a_customer_is_no_label(save, init, refusal):
    given = customers(save, premium=HELD_OUT_LABELS)
    assert "--label-time" in refusal(*given)
    assert init(*given, "--label-time", "cancelled_at")[0]["outcomes"]["absent"] == 0


@pytest.mark.parametrize("first", [300, 1400])
def test_a_broken_version_is_not_its_own_baseline(save, init, capsys, first):
    is_new = np.arange(ROWS) >= first
    save(time=TIMES, score=np.where(is_new, SCORES**0.3, SCORES), version=np.where(is_new, "v2", "v1"))
    _, verdict = init("log.csv", exits=1)
    assert (verdict["version"], verdict["psi"]["state"]) == ("v2", "drift")
    assert main(["init", "log.csv", "--name", "again", "-c", "again.yml"]) == 0
    assert f"rows of version v1, from {STAMPS[0]:%Y-%m-%dT%H:%M:%SZ} to" in capsys.readouterr().out


def test_a_broken_canary_is_judged_alone(save):
    is_new = IS_LATE & (np.arange(ROWS) % 2 == 0)
    save(time=TIMES, score=np.where(is_new, SCORES**0.3, SCORES), version=np.where(is_new, "v2", "v1"))
    assert main(["init", "log.csv"]) == 0
    assert {one.version: one.psi.state for one in driftkeel.check("driftkeel.yml")} == {"v1": "stable", "v2": "drift"}


def test_a_third_label_is_named(save, refusal, capsys):
    labels, message = np.where(IS_LATE, "pending", words(LABELS)), "more than two labels (fraud, legit and pending)"
    save(id=IDS, time=TIMES, score=SCORES, label=labels)
    save("labels.csv", id=IDS[::2], label=labels[::2])
    assert message in refusal("log.csv", "--label", "label", "--positive", "fraud")
    assert message in refusal("log.csv", "--outcomes", "labels.csv", "--delay", "1d")
    assert main(["init", "log.csv"]) == 0
    assert message in capsys.readouterr().out


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("form", ["%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S"])
def test_times_in_digits_get_their_format(save, init, form, suffix):
    rows = pd.DataFrame({"time": STAMPS.strftime(form).astype(int), "score": SCORES, "label": LABELS})
    getattr(rows, f"to_{suffix}")(f"log.{suffix}", index=False)
    save("baseline.csv", score=HELD_OUT, label=HELD_OUT_LABELS)
    keys, verdict = init(f"log.{suffix}", "--baseline", "baseline.csv")
    assert (keys["predictions"]["time_format"], verdict["outcome"]["ratio"]) == (form, ratio())


def test_an_exact_time_wins_over_its_hour(save, init):
    save(event_hour=STAMPS.strftime("%Y%m%d%H"), ts=TIMES, score=SCORES)
    keys, _ = init("log.csv")
    assert (keys["columns"], keys["predictions"]) == ({"time": "ts"}, {"file": "log.csv"})


@pytest.mark.parametrize("decided", [INVERTED > 0.5, words(INVERTED > 0.3)], ids=["numbers", "words"])
def test_the_models_own_decision_gives_way_to_the_truth(save, init, decided):
    save(time=STAMPS, score=INVERTED, label=decided, actual=LABELS)
    keys, verdict = init("log.csv", exits=1)
    expected = log_loss(LABELS[IS_LATE], INVERTED[IS_LATE]) / log_loss(LABELS[~IS_LATE], SCORES[~IS_LATE])
    assert (keys["columns"], verdict["outcome"]["ratio"]) == ({"label": "actual"}, pytest.approx(expected, rel=0.01))


def test_a_copy_of_the_predicted_class_gives_way_to_the_truth(save, init):
    predicted, other = RANDOM.choice(["cat", "dog", "eel"], (2, ROWS))
    save(time=STAMPS, prediction=predicted, label=predicted, actual=np.where(LABELS, other, predicted))
    assert init("log.csv")[0]["columns"] == {"class": "prediction", "label": "actual"}


@pytest.mark.parametrize("given", [[], ["--baseline", "baseline.csv"]])
@pytest.mark.parametrize("is_confidence", [False, True])
def test_without_the_truth_a_decision_is_no_outcome(save, init, given, is_confidence):
    save(time=STAMPS, score=confidence(SCORES) if is_confidence else SCORES, label=(SCORES > 0.5) * 1)
    save("baseline.csv", score=HELD_OUT, label=HELD_OUT_LABELS)
    _, verdict = init(
        "log.csv", *given, *["--class", "label", "--confidence", "score"] * is_confidence, exits=3 * bool(given)
    )
    assert verdict["psi"]["state"] == "stable"
    assert "has no column actual" in verdict["explanation"] if given else verdict.get("outcome") is None


@pytest.mark.parametrize("skew", [0.5, 2, 6])
def test_a_flat_class_and_confidence_are_no_label_and_score(save, refusal, skew):
    scores = RANDOM.beta(0.5, skew, ROWS)
    save(time=STAMPS, label=np.where(scores > 0.5, "POSITIVE", "NEGATIVE"), score=confidence(scores))
    assert "--class and --confidence" in refusal("log.csv")


@pytest.mark.parametrize(
    ("name", "shift", "given", "expected"),
    [
        ("timestamp_ms", 0, [], "timestamp_ms"),
        ("made", 0, [], "made"),
        ("renewed_at", -9 * DAY, [], "date"),
        ("timestamp_ms", 0, ["--time", "date"], "date"),
    ],
)
def test_the_finer_time_of_the_same_rows_is_taken(save, folder, name, shift, given, expected):
    save(date=[str(stamp)[:10] for stamp in STAMPS], **{name: (TIMES + shift) * 1000}, score=SCORES)
    assert main(["init", "log.csv", *given]) == 0
    assert f"time: {expected}" in (folder / "driftkeel.yml").read_text()


def test_times_that_disagree_are_not_chosen_by_their_order(refusal, init):
    opened = np.asarray(TIMES) - RANDOM.uniform(30, 900, ROWS) * DAY
    pd.DataFrame({"created_at": opened, "run_ts": TIMES, "score": SCORES}).to_csv("log.csv", index=False)
    assert "created_at and run_ts" in refusal("log.csv")
    assert init("log.csv", "--time", "run_ts")[0]["columns"] == {"time": "run_ts"}


@pytest.mark.parametrize(("other", "later"), [("updated_at", 9 * DAY), ("loaded_at", 600)])
def test_a_time_of_bookkeeping_leaves_no_doubt(init, other, later):
    pd.DataFrame({"created_at": TIMES, other: np.add(TIMES, later), "score": SCORES}).to_csv("log.csv", index=False)
    assert init("log.csv")[0]["columns"] == {"time": "created_at"}


@pytest.mark.parametrize("key", ["event", "status"])
def test_an_apps_other_events_are_no_predictions_but_its_failures_are(init, key):
    is_other = np.arange(ROWS) % 4 == 0
    log(score=np.where(is_other, np.nan, SCORES), **{key: np.where(is_other, "other", "scored")})
    assert init("log.jsonl")[0]["predictions"].get("where") == ({"event": "scored"} if key == "event" else None)


def test_a_copy_of_the_predicted_class_is_no_label(init):
    predicted = RANDOM.choice(["a", "b", "c"], ROWS)
    log(prediction=predicted, label=predicted)
    keys, verdict = init("log.jsonl")
    assert (keys["columns"]["label"], verdict["outcome"]) == ("actual", None)


def test_a_place_in_a_queue_is_no_feature(init):
    log(score=SCORES, offset=range(ROWS), partition=np.arange(ROWS) % 3, age=RANDOM.normal(40, 9, ROWS))
    assert init("log.jsonl")[0]["features"] == ["age"]


def test_a_log_with_unreadable_times_is_not_dated_by_its_file(refusal):
    log(time=[f"day {row // 60} at 9:{row % 60:02}" for row in range(ROWS)], score=SCORES)
    assert "column time cannot be read as times" in refusal("log.jsonl")


@pytest.mark.parametrize(("wait", "columns"), [(600, {"label_time": "created_at"}), (0, None), (9999 * DAY, None)])
def test_a_time_that_follows_each_prediction_is_its_labels(init, wait, columns):
    log(id=IDS, score=SCORES)
    pd.DataFrame({"id": IDS, "label": LABELS, "created_at": np.add(TIMES, wait)}).to_csv("labels.csv", index=False)
    assert init("log.jsonl", "--outcomes", "labels.csv")[0]["outcomes"].get("columns") == columns
