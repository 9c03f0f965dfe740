"""Labels that are loaded now and then. `serve` holds fewer of a log's rows than `check`, and must say the same."""

import numpy as np
import pytest

from driftkeel.times import iso_time
from tests.support.files.logs import write_config
from tests.support.running.owner import Owner
from tests.support.simulated.traffic import DAY, HOUR, Traffic, at, verdict

STEADY = Traffic.of(100, per_hour=40).times
MONTHLY = np.repeat([at(day, 2) for day in (0, 31, 61, 92)], 1500)


def loaded_every(days):
    return at(0) + np.ceil((STEADY - at(0)) / (days * DAY)) * days * DAY + HOUR


def write_log(path, times, label_times, now, inverted_from=np.inf):
    random = np.random.default_rng(0)
    scores = random.beta(1, 2, times.size)
    labels = random.random(times.size) < np.where(times > inverted_from, 1 - scores, scores)
    lines = (
        f"{time},{score:.4f}," + (f"{label:d},{given}" if given <= now else ",")
        for time, score, label, given in zip(times, scores, labels.tolist(), label_times, strict=True)
        if time <= now
    )
    path.write_text("\n".join(["time,score,label,label_time", *lines, ""]))


@pytest.mark.parametrize(
    ("times", "label_times", "now", "inverted_from", "expected"),
    [
        (STEADY, loaded_every(7), at(68.5), np.inf, ("stable", False)),
        (STEADY, loaded_every(14), at(68.5), np.inf, ("stable", False)),
        (STEADY, loaded_every(14), at(68.5), at(50), ("drift", False)),
        (STEADY, loaded_every(30), at(80), np.inf, ("stable", False)),
        (STEADY, np.where(at(42) > STEADY, loaded_every(7), np.inf), at(60), np.inf, ("insufficient", True)),
        (MONTHLY, MONTHLY + np.resize(np.linspace(20, 28, 1500), MONTHLY.size) * DAY, at(95), at(60), ("drift", False)),
    ],
    ids=["weekly", "fortnightly", "fortnightly and inverted", "monthly", "weekly and stalled", "batches"],
)
def test_a_usual_pause_is_no_stall_and_hides_no_drift(tmp_path, times, label_times, now, inverted_from, expected):
    write_log(tmp_path / "log.csv", times, label_times, now, inverted_from)
    write_log(tmp_path / "baseline.csv", STEADY[:8000], STEADY[:8000], np.inf)
    config = write_config(tmp_path, {"m": {"baseline": {"file": "baseline.csv"}, "predictions": {"file": "log.csv"}}})
    checked, owner = verdict(config, now).outcome, Owner(config, now)
    owner.settle()
    owner.close()
    (served,) = (one.outcome for one in owner.exporter.snapshot.verdicts["m"])
    assert (checked.state, checked.feed_stalled) == expected
    assert (served.state, served.feed_stalled, served.samples) == (*expected, checked.samples)


def with_labels_apart(folder, now, renamed_from, times=STEADY):
    """Labels come after an hour. From a time on, the predictions' ids have another form than theirs."""
    random = np.random.default_rng(0)
    scores = random.beta(1, 2, times.size)
    rows = list(enumerate(zip(times, scores, random.random(times.size) < scores, strict=True)))
    log = (f"{'req-' * int(time > renamed_from)}a{id_},{time},{score:.4f}" for id_, (time, score, _) in rows)
    labels = (f"a{id_},{int(label)},{time + HOUR}" for id_, (time, _, label) in rows)
    (folder / "log.csv").write_text("\n".join(["id,time,score", *log, ""]))
    (folder / "labels.csv").write_text("\n".join(["id,label,label_time", *labels, ""]))
    write_log(folder / "baseline.csv", STEADY[:8000], STEADY[:8000], np.inf)
    files = {"baseline": "baseline.csv", "predictions": "log.csv", "outcomes": "labels.csv"}
    return verdict(write_config(folder, {"m": {role: {"file": name} for role, name in files.items()}}), now)


@pytest.mark.parametrize(("days", "is_stalled"), [(0, False), (0.5, False), (2, True), (9, True)])
def test_labels_that_go_on_and_match_nothing_are_a_stall(tmp_path, days, is_stalled):
    found = with_labels_apart(
        tmp_path, at(40), at(40 - days) if days else np.inf, STEADY[: STEADY.searchsorted(at(41))]
    )
    assert found.outcome.feed_stalled is is_stalled
    assert ("or its ids no longer match" in found.explanation) is is_stalled


@pytest.mark.parametrize(
    ("label_times", "first_warning"),
    [
        (np.where(at(44) > STEADY, loaded_every(1), np.inf), 48),
        (loaded_every(1), None),
        (loaded_every(7), None),
    ],
    ids=["nightly and stopped", "nightly", "weekly"],
)
def test_serve_sees_a_feed_without_times_stop(tmp_path, label_times, first_warning):
    write_log(tmp_path / "baseline.csv", STEADY[:8000], STEADY[:8000], np.inf)
    model = {"baseline": {"file": "baseline.csv"}, "predictions": {"file": "log.csv"}}
    log, days, stalled = tmp_path / "log.csv", range(41, 58), []
    owner, thinned = Owner(write_config(tmp_path, {"m": model}), at(40, 12)), slice(None, None, 4)
    for day in days:
        write_log(log, STEADY[thinned], label_times[thinned], at(day, 12))
        log.write_text(log.read_text().replace("label_time", "loaded", 1))
        owner.settle(after=DAY)
        stalled += [day] * owner.exporter.snapshot.verdicts["m"][0].outcome.feed_stalled
    owner.close()
    assert stalled == [day for day in days if day >= (first_warning or np.inf)]


def test_labels_that_are_not_mature_are_not_called_missing(tmp_path):
    write_log(tmp_path / "baseline.csv", STEADY[:8000], STEADY[:8000], np.inf)
    waits = np.random.default_rng(1).exponential(2 * DAY, STEADY.size)
    write_log(tmp_path / "log.csv", STEADY, STEADY + waits, at(40))
    baseline = {"file": "baseline.csv", "effective_from": iso_time(at(37))}
    found = verdict(write_config(tmp_path, {"m": {"baseline": baseline, "predictions": {"file": "log.csv"}}}), at(40))
    assert found.outcome.reason == "warming_up"
    assert "are of predictions that are not mature yet" in found.explanation
