"""With slow labels, a change is learned only if the first labels of the newest predictions still show it."""

import numpy as np
import pytest

from driftkeel import RetrainJob
from driftkeel.times import iso_time
from tests.support.files.trainer_cases import DAY, Log, reversed_odds, served_odds


def higher_rate(rows, intercept):
    return served_odds(rows, intercept) + 1.2


def lower_rate(rows, intercept):
    return served_odds(rows, intercept) - 1.5


def loaded_nightly(log):
    """The label times are those of the events, and the last day's have not been loaded."""
    log.late_labels(2, 1, spread=True).rows.loc[lambda rows: rows.label_time > log.now - DAY, "label"] = np.nan
    return log


def with_delay(log):
    log.outcomes |= {"delay": "6d"}
    return log


FEEDS = {
    "positives first": lambda log: log.late_labels(1, 6),
    "negatives first": lambda log: log.late_labels(3, 0.5, spread=True),
    "a delay": lambda log: with_delay(log.late_labels(1, 2, spread=True)),
    "events": lambda log: with_delay(log.only_events(2)),
    "a nightly load": lambda log: with_delay(loaded_nightly(log)),
    "undated": lambda log: log.late_labels(1, 6, dated=False),
    "undated events": lambda log: with_delay(log.only_events(2, dated=False)),
}


def job_after(folder, change, feed, lasts, seed=0):
    """The change began ten days ago, and the request is for its first four."""
    log = Log(seed, change, days=10)
    if not lasts:
        log.rows = log.customers(log.size, (log.age < 10) & (log.age > 6)).assign(id=range(log.size))
    request = FEEDS[feed](log).write(folder)
    request["train_window"]["end"] = iso_time(log.now - 6 * DAY)
    return RetrainJob(request, folder / "driftkeel.yml")


@pytest.mark.parametrize("feed", FEEDS)
@pytest.mark.parametrize("change", [reversed_odds, higher_rate, lower_rate])
def test_a_change_that_lasts_keeps_its_rows(tmp_path, feed, change):
    assert "the change is over" not in " ".join(job_after(tmp_path, change, feed, lasts=True).left_out)


@pytest.mark.parametrize(
    ("feed", "change"),
    [(feed, reversed_odds) for feed in FEEDS]
    + [(feed, change) for feed in FEEDS for change in (higher_rate, lower_rate) if "undated" not in feed],
)
def test_a_change_that_is_over_leaves_no_rows(tmp_path, feed, change):
    job = job_after(tmp_path, change, feed, lasts=False)
    assert (len(job.rows()), job.left_out[-1].endswith("so the change is over")) == (0, True)


@pytest.mark.parametrize("days", [4, 12])
def test_labels_that_may_yet_be_corrected_are_not_trained_on(tmp_path, days):
    log = Log(0, higher_rate, days=days)
    charged_back = log.rows.label.astype(bool) & (log.age > (waits := log.random.gamma(3, 0.8, log.size)))
    log.rows = log.rows.assign(
        label=1 * charged_back, label_time=(log.now - (log.age - waits * charged_back) * DAY).round()
    )
    rows = RetrainJob(log.write(tmp_path), tmp_path / "driftkeel.yml").rows()
    assert rows.empty if days == 4 else rows.label.mean() == pytest.approx(log.fresh.label.mean(), abs=0.025)
