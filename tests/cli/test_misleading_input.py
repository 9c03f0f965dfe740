"""Input that could pass for drift, or for health, and is neither."""

import json

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import driftkeel as library
from driftkeel.config.loading import load_config
from driftkeel.errors import DataError
from driftkeel.evaluate.registry import ModelRegistry
from driftkeel.times import iso_time
from tests.support.files.logs import write_config, write_csv, write_held_out
from tests.support.running.command import driftkeel
from tests.support.simulated.summaries import DAY, NOW, calibrated, spread_over

SCORES, LABELS = calibrated(np.random.default_rng(1), 2000)
TIMES, IDS = spread_over(2000), np.arange(2000)


@pytest.fixture
def folder(tmp_path):
    write_held_out(tmp_path)
    write_csv(tmp_path / "predictions.csv", time=TIMES, id=IDS, score=SCORES, label=LABELS)
    return tmp_path


def check(folder, at=NOW, **model):
    return library.check(write_config(folder, {"m": model}), at).verdicts


def test_a_feed_of_positives_alone_names_absent_instead_of_paging(folder):
    write_csv(folder / "labels.csv", id=IDS[LABELS == 1], label=LABELS[LABELS == 1])
    (verdict,) = check(folder, outcomes={"file": "labels.csv"})
    assert (verdict.psi.state, verdict.outcome.state, verdict.outcome.ratio) == ("stable", "error", None)
    assert "outcomes.absent" in verdict.outcome.detail
    assert check(folder, outcomes={"file": "labels.csv", "absent": 0})[0].outcome.state == "stable"


def test_a_window_in_which_every_prediction_came_true_still_pages(folder):
    write_csv(folder / "labels.csv", id=IDS, label=np.ones(2000))
    assert check(folder, outcomes={"file": "labels.csv"})[0].outcome.state == "drift"


def test_a_baseline_of_a_few_labels_vouches_for_nothing(folder):
    write_csv(folder / "baseline.csv", score=SCORES, label=[*LABELS[:10], *[""] * 1990])
    (verdict,) = check(folder)
    assert (verdict.psi.state, verdict.outcome.state) == ("stable", "insufficient")
    assert verdict.outcome.detail == "the baseline has 10 labels, and 30 are needed"


def test_a_baselines_unreadable_labels_stop_only_the_outcome_signal(folder):
    write_csv(folder / "baseline.csv", score=SCORES, label=np.where(LABELS, "left", "stayed"))
    (verdict,) = check(folder)
    assert (verdict.psi.state, verdict.outcome.state, verdict.notes) == ("stable", "error", ())
    assert "baseline.csv: 2,000 of 2,000 rows have no readable label" in verdict.outcome.detail
    assert driftkeel("baseline", "baseline.csv", "-o", "b.json", cwd=folder).returncode == 2


def versions(*starts):
    return [
        {"file": "baseline.csv", "version": f"v{number}", "effective_from": start and iso_time(start)}
        for number, start in enumerate(starts, 1)
    ]


def test_versions_that_nothing_tells_apart_are_not_pooled(folder):
    verdicts = check(folder, baseline=versions(None, None))
    assert [(verdict.psi.state, verdict.outcome.state) for verdict in verdicts] == [("error", "error")] * 2
    assert "columns.version" in verdicts[0].psi.detail


def test_a_version_is_not_judged_on_its_successors_predictions(folder):
    baselines = versions(None, NOW - 2 * DAY)
    assert [verdict.version for verdict in check(folder, baseline=baselines)] == ["v2"]
    old, new = check(folder, NOW - 3 * DAY, baseline=baselines)
    assert (old.psi.state, new.psi.reason) == ("stable", "warming_up")


@pytest.mark.parametrize("spelling", ["{}", "customer-{}"])
def test_a_baseline_of_a_few_customers_scored_daily_is_a_small_sample(folder, spelling):
    few = np.random.default_rng(5).choice(2000, 40).repeat(50)
    write_csv(folder / "baseline.csv", id=[spelling.format(row) for row in few], score=SCORES[few], label=LABELS[few])
    write_csv(folder / "predictions.csv", time=TIMES, score=SCORES**1.2)
    (verdict,) = check(folder)
    assert (verdict.psi.estimate > 0.2, verdict.psi.state) == (True, "insufficient")
    assert f"against {len(set(few))} baseline rows" in verdict.psi.detail


def test_long_ids_in_a_baseline_stay_distinct(folder):
    write_csv(folder / "baseline.csv", id=IDS + 2**62, score=SCORES, label=LABELS)
    assert check(folder)[0].psi.state == "stable"


@pytest.mark.parametrize(("before", "now"), [(bool, int), (int, bool)])
@pytest.mark.parametrize("probabilities", [False, True])
def test_booleans_match_the_numbers_that_a_database_makes_of_them(folder, before, now, probabilities):
    def columns(kind):
        flags = {"class": SCORES > 0.5, "label": LABELS, "vip": IDS % 3 == 0}
        return {"no": 1 - SCORES, "yes": SCORES} | {name: flag.astype(kind) for name, flag in flags.items()}

    write_csv(folder / "baseline.csv", **columns(before))
    write_csv(folder / "predictions.csv", time=TIMES, **columns(now))
    named = {"probabilities": {"0": "no", "1": "yes"}} if probabilities else {}
    (verdict,) = check(folder, columns=named, features={"vip": "categorical"}, segments=["vip"])
    assert (verdict.psi.score, verdict.outcome.ratio) == pytest.approx((0, 1))
    assert [one.psi for one in (*verdict.insight.features, *verdict.insight.segments)] == pytest.approx([0] * 3)


@pytest.mark.parametrize("named", ["id", "ID"])
def test_ids_that_repeat_do_not_become_segments(folder, named):
    write_held_out(folder, id=[f"customer-{row % 40}" for row in range(3000)])
    write_csv(folder / "predictions.csv", time=TIMES, score=SCORES, id=[f"customer-{row % 40}" for row in IDS])
    (verdict,) = check(folder, segments=[named])
    assert (verdict.insight.segments, verdict.psi.samples) == ((), 2000)
    assert verdict.notes == (f"{named} is not watched, because ids never become labels",)


@pytest.mark.parametrize("file", ["lines.json", "array.json", "lin*.json"])
def test_held_out_rows_may_be_called_json(folder, file):
    rows = [{"score": score, "label": label} for score, label in zip(SCORES, LABELS, strict=True)]
    (folder / "lines.json").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (folder / "array.json").write_text(json.dumps(rows, indent=1))
    (verdict,) = check(folder, baseline={"file": file})
    assert (verdict.psi.score, verdict.outcome.ratio) == pytest.approx((0, 1))


def test_auc_stays_exact_where_the_baseline_had_few_scores(folder):
    random = np.random.default_rng(2)
    write_csv(folder / "baseline.csv", score=SCORES / 2, label=LABELS)
    scores = random.beta(40, 4, 2000)
    labels = (random.random(2000) < scores).astype(int)
    write_csv(folder / "predictions.csv", time=TIMES, score=scores, label=labels)
    assert check(folder)[0].insight.quality.auc == pytest.approx(roc_auc_score(labels, scores), abs=0.003)


def test_a_time_in_milliseconds_is_refused(folder):
    with pytest.raises(DataError, match="a number counts seconds"):
        check(folder, NOW * 1000)


def test_ids_among_the_classes_are_counted_and_not_named(folder):
    classes = [("a", "b", "new", f"customer-{row}")[row % 4] for row in IDS]
    write_csv(folder / "predictions.csv", time=TIMES, **{"class": classes})
    (verdict,) = check(folder, baseline={"distribution": {"a": 0.5, "b": 0.5}})
    assert {part.name: part.current for part in verdict.psi.bins} == dict.fromkeys(["a", "b", "new", "(other)"], 0.25)
    assert sum(part.psi for part in verdict.psi.bins) == pytest.approx(verdict.psi.score)


def test_a_first_row_that_looks_a_little_like_a_header_is_not_shown(folder):
    (folder / "predictions.csv").write_text("customer-7,2026-10-27,0.4,label\n" * 3)
    (verdict,) = check(folder)
    assert (verdict.psi.state, "customer" in verdict.explanation) == ("error", False)


def test_each_new_category_of_a_feature_is_a_bin(folder):
    write_held_out(folder, plan=np.tile(["basic", "pro"], 1500))
    write_csv(folder / "predictions.csv", time=TIMES, score=SCORES, plan=np.tile(["basic", "pro", "max", "team"], 500))
    expected = library.psi({"basic": 1, "pro": 1}, {"basic": 1, "pro": 1, "max": 1, "team": 1})
    assert check(folder, features=["plan"])[0].insight.features[0].psi == pytest.approx(expected)


@pytest.mark.parametrize(
    ("time", "hours_ago"),
    [
        ("2026-10-28 00:00:00 +0100 CET", 1),
        ("2026-10-25 02:00:00 CEST", 72),
        ("Sun Oct 25 02:00:00 CET 2026", 71),
        ("2026-10-28T07:00+09:00[Asia/Tokyo]", 2),
        ("27/Oct/2026:16:00:00 -0500", 3),
    ],
)
def test_the_models_zone_gives_its_abbreviations_their_meaning(folder, time, hours_ago):
    (folder / "predictions.csv").write_text(f"time,score\n{time},0.4\n")
    assert check(folder, timezone="Europe/Berlin")[0].psi.newest == NOW - hours_ago * 3600


@pytest.mark.parametrize("leaves", [1, 3, 20])
@pytest.mark.parametrize(("before", "now"), [(17, 6), (17, 3), (4, 17), (3, 17), (2, 17)])
def test_a_trees_scores_may_be_rounded_on_either_side(folder, leaves, before, now):
    random = np.random.default_rng(leaves)
    scores = random.choice(random.uniform(0.05, 0.95, leaves), 2000)
    labels = (random.random(2000) < scores).astype(int)
    write_csv(folder / "baseline.csv", score=scores.round(before), label=labels)
    write_csv(folder / "predictions.csv", time=TIMES, score=scores.round(now), label=labels)
    (verdict,) = check(folder)
    assert (verdict.psi.score, verdict.outcome.state, verdict.broken_input) == (pytest.approx(0), "stable", None)


def test_a_label_column_that_vanishes_is_an_error_and_not_a_model_without_labels(tmp_path):
    write_held_out(tmp_path)
    scores, labels = calibrated(np.random.default_rng(1), 2000)
    registry, states = ModelRegistry(load_config(write_config(tmp_path))), []
    for columns in ({"label": labels}, {}, {"label": labels}):
        write_csv(tmp_path / "predictions.csv", time=spread_over(2000), score=scores, **columns)
        states += [verdict.outcome.state for verdict in registry.evaluate(NOW)]
    registry.close()
    assert states == ["stable", "error", "stable"]
