"""Labels that are loaded now and then. `serve` holds fewer of a log's rows than `check`, and must say the same."""

import numpy as np
import pytest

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
