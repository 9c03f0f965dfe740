"""Baselines from a model's own log: which days they are made of, and what is said meanwhile."""

import json
from dataclasses import replace

import numpy as np
import pytest

import driftkeel
from driftkeel.errors import ConfigError
from tests.support.running import command
from tests.support.running.owner import Owner
from tests.support.simulated.traffic import DAY, HOUR, Traffic, at, configure, events, kinds, verdict, write_parquet

USUAL = Traffic.of(28)
LEARN = {"learn": "7d"}
OUTPUTS = ["class", "score", "regression"]


def spam_share(one):
    return next(part.baseline for part in one.psi.bins if part.name == "spam")


@pytest.mark.parametrize("output", OUTPUTS)
def test_the_first_week_is_the_baseline(tmp_path, output):
    config = configure(tmp_path, USUAL.spoiled(USUAL.between(at(14))), output=output, baseline=LEARN)
    learning, steady, changed = (verdict(config, at(day)) for day in (3, 14, 22))
    assert (learning.psi.state, learning.psi.reason, learning.psi.score) == ("insufficient", "warming_up", None)
    assert (steady.state, changed.drifting) == ("stable", ("psi", "shift"))
    assert steady.psi.score < 0.005
    assert learning.version == steady.version == changed.version


def test_a_period_is_the_baseline(tmp_path):
    log = USUAL.spoiled(USUAL.between(at(0), at(14)))
    config = configure(tmp_path, log, baseline={"from": "2025-02-17", "to": "2025-02-24"})
    assert verdict(config, at(28)).psi.score < 0.005
    assert verdict(config, at(17)).psi.reason == "warming_up"
    assert verdict(config, at(10)).psi.reason == "no_data"


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_healthy_first_month_is_quiet(tmp_path, output):
    assert kinds(configure(tmp_path, USUAL, output=output, baseline=LEARN), at(0, 2), at(21), 5 * HOUR) == []


@pytest.mark.parametrize("hours", [(58, 63), (58, 100), (110, 178), (140, 400), (0, 20), (0, 58)])
def test_an_incident_in_the_first_week_is_not_learned(tmp_path, hours):
    config = configure(tmp_path, USUAL.spoiled(USUAL.between(at(0, hours[0]), at(0, hours[1]))), baseline=LEARN)
    assert spam_share(verdict(config, at(28))) == pytest.approx(0.1, abs=0.006)
    assert bool(verdict(config, at(9)).drifting) == (hours[1] > 9 * 24)


def test_scores_that_were_stuck_for_most_of_a_week_put_it_off(tmp_path):
    config = configure(tmp_path, USUAL, output="score", baseline=LEARN)
    columns = USUAL.columns("score")
    write_parquet(tmp_path / "log.parquet", columns | {"score": np.where(USUAL.times < at(5), 0.5, columns["score"])})
    assert (verdict(config, at(3)).psi.state, verdict(config, at(9)).psi.reason) == ("error", "warming_up")
    assert verdict(config, at(21)).psi.score < 0.01


def test_a_smoke_test_before_the_go_live_is_no_baseline(tmp_path):
    smoke = Traffic(at(-20) + np.arange(60.0), np.zeros(60, int))
    assert verdict(configure(tmp_path, smoke + USUAL, baseline=LEARN), at(14)).psi.score < 0.005


def test_a_model_that_stops_while_it_is_learned_warns(tmp_path):
    config = configure(tmp_path, USUAL.where(USUAL.times < at(3, 12)), baseline=LEARN)
    assert verdict(config, at(4, 12)).psi.reason == "predictions_stopped"


def test_a_broken_new_version_pages_and_is_not_learned(tmp_path):
    deployed = USUAL.between(at(14, 10))
    config = configure(tmp_path, USUAL.spoiled(deployed).served_by_v2(deployed), baseline=LEARN)
    (new,) = (one for one in driftkeel.check(config, at(14, 13)) if one.version == "v2")
    assert (new.drifting, new.psi.reason) == (("shift",), "warming_up")
    found = events(config, at(14), at(27), 4 * HOUR)
    assert found[0] == ("page:shift", 12)
    assert not [kind for kind, _ in found if kind.startswith(("resolved", "retrain"))]


def test_a_healthy_new_version_gets_its_own_baseline_in_silence(tmp_path):
    deployed = USUAL.between(at(14, 10))
    config = configure(tmp_path, USUAL.spoiled(deployed, 0.06).served_by_v2(deployed), baseline=LEARN)
    assert kinds(config, at(13), at(27), 5 * HOUR) == []
    assert spam_share(verdict(config, at(27))) == pytest.approx(0.154, abs=0.01)


def test_versions_that_never_last_a_week_are_still_judged(tmp_path):
    slowly = USUAL.spoiled(np.random.default_rng(0).random(USUAL.times.size) < (USUAL.times - at(7)) / (25 * DAY))
    daily = replace(
        slowly, versions=np.char.add("build-", ((USUAL.times - at(0)) // (2 * DAY)).astype(int).astype(str))
    )
    owner = Owner(configure(tmp_path, daily, baseline=LEARN), at(0, 12))
    for _ in range(55):
        owner.settle(DAY / 2)
    assert owner.metrics().state("psi") == "drift"


def test_a_broken_version_goes_on_paging_when_its_shift_has_become_the_rhythm(tmp_path):
    weeks = Traffic.of(42, per_hour=100)
    deployed = weeks.between(at(14, 10))
    config = configure(tmp_path, weeks.spoiled(deployed).served_by_v2(deployed), baseline=LEARN)
    found = kinds(config, at(14), at(42), DAY)
    assert "page:psi" in found
    assert not [kind for kind in found if kind.startswith("retrain") or kind.startswith("resolved:psi")]


@pytest.mark.parametrize("step", [6 * HOUR, DAY])
def test_the_version_that_follows_a_drift_is_its_answer(tmp_path, step):
    log = USUAL.spoiled(USUAL.between(at(12, 10))).served_by_v2(USUAL.between(at(16, 10)))
    config = configure(tmp_path, log, baseline=LEARN)
    found = events(config, at(11), at(27), step)
    assert [kind for kind, _ in found].count("retrain:psi") == 1
    assert [kind.partition(":")[0] for kind, hours in found if hours > 5 * 24 + 10] == ["resolved"]
    assert [verdict(config, at(day)).state for day in (19, 27)] == ["insufficient", "stable"]


def test_a_version_that_comes_back_mended_is_not_judged_by_its_broken_hours(tmp_path):
    weeks = Traffic.of(42, per_hour=200)
    tried = weeks.between(at(15, 10), at(15, 15))
    config = configure(tmp_path, weeks.spoiled(tried).served_by_v2(tried | weeks.between(at(27, 10))), baseline=LEARN)
    assert [kind for kind, hours in events(config, at(14, 14), at(41), 12 * HOUR) if hours > 3 * 24] == []


def test_a_thin_canary_is_learned_after_its_rollout(tmp_path):
    weeks = Traffic.of(42, per_hour=100)
    log = weeks.served_by_v2((weeks.between(at(14)) & weeks.some(0.02)) | weeks.between(at(26)))
    owner = Owner(configure(tmp_path, log, baseline=LEARN), at(8))
    for _ in range(33):
        owner.settle(DAY)
    (latest,) = owner.exporter.snapshot.verdicts["m"]
    assert (latest.state, latest.baseline.output.counts.rows > 4000) == ("stable", True)


def test_serve_does_not_learn_a_smoke_test(tmp_path):
    smoke = Traffic(at(-12) + np.arange(55.0), np.zeros(55, int))
    found = kinds(configure(tmp_path, smoke + USUAL, baseline=LEARN), at(-11), at(16), DAY)
    assert not [kind for kind in found if kind.startswith(("page", "retrain"))]


def load_test(day, rows, hours=2):
    return Traffic(np.linspace(at(day, 10), at(day, 10 + hours), rows), np.resize([0, 0, 0, 4], rows))


@pytest.mark.parametrize(
    "trials",
    [[(-12, 600)], [(-20, 900_000), (-9, 5000, 0.1)], [(-5, 50_000)], [(-2, 3000)], [(-14, 20_000, 30)]],
    ids=["small", "two", "five days before", "two days before", "soak test"],
)
def test_a_load_test_is_no_baseline(tmp_path, trials):
    log = sum((load_test(*trial) for trial in trials), USUAL)
    config = configure(tmp_path, log, baseline=LEARN)
    assert spam_share(verdict(config, at(16))) == pytest.approx(0.1, abs=0.006)
    owner, states = Owner(config, at(trials[0][0] + 1)), set()
    for day in [*np.arange(trials[0][0] + 1, 0), *np.arange(0, 1, 1 / 16), *np.arange(1, 10, 0.5)]:
        owner.settle(at(day) - owner.clock.now())
        (served,) = owner.exporter.snapshot.verdicts["m"]
        states.add(served.state if day >= 0 else None)
    assert ("drift" in states, served.state, spam_share(served)) == (False, "stable", pytest.approx(0.1, abs=0.006))


@pytest.mark.parametrize(("day", "hours"), [(-2, 7), (-4, 48)])
def test_a_long_load_test_just_before_the_go_live_is_no_baseline(tmp_path, day, hours):
    config = configure(tmp_path, load_test(day, 400 * hours, hours) + USUAL, baseline=LEARN)
    assert kinds(config, at(0, hours + 8), at(12), 12 * HOUR) == []
    assert spam_share(verdict(config, at(12))) == pytest.approx(0.1, abs=0.006)


def test_an_outage_after_the_first_days_does_not_make_them_a_load_test(tmp_path):
    log = USUAL.spoiled(USUAL.between(at(9))).where(~USUAL.between(at(8), at(9)))
    assert verdict(configure(tmp_path, log, baseline=LEARN), at(27)).psi.state == "drift"


def test_a_batch_model_is_judged_by_its_first_batch(tmp_path):
    log = Traffic.batches([0, 31, 59, 90])
    log = replace(log, times=log.times + np.resize(np.arange(2000) * 3.0, log.times.size))
    config = configure(tmp_path, log.spoiled(log.between(at(90))), baseline=LEARN)
    assert [verdict(config, at(day, 8)).psi.state for day in (31, 59, 90)] == ["stable", "stable", "drift"]


def test_two_long_batches_in_one_window_are_no_go_live(tmp_path):
    log = Traffic.batches([0, 7, 14, 19])
    log = replace(log, times=log.times + np.resize(np.arange(2000) * 9.0, log.times.size))
    config = configure(tmp_path, log.spoiled(log.between(at(14))), baseline=LEARN)
    assert verdict(config, at(19, 14)).psi.state == "drift"


def deployed(log, *days):
    builds = np.searchsorted([at(day, 10) for day in days], log.times)
    return replace(log, versions=np.char.add("v", builds.astype(str)))


WEEKS = Traffic.of(56, per_hour=100)
PASTS = {
    "a bad deploy": (lambda: deployed(WEEKS.spoiled(WEEKS.between(at(14, 10))), 14), "drift"),
    "two more that do not mend it": (lambda: deployed(WEEKS.spoiled(WEEKS.between(at(14, 10))), 14, 28, 42), "drift"),
    "one that mends it": (lambda: deployed(WEEKS.spoiled(WEEKS.between(at(14, 10), at(28, 10))), 14, 28), "stable"),
    "a retrain after a drift": (lambda: deployed(WEEKS.spoiled(WEEKS.between(at(12))), 16), "stable"),
    "one among daily deploys": (lambda: deployed(WEEKS.spoiled(WEEKS.between(at(14, 10))), *range(1, 55)), "drift"),
}


@pytest.mark.parametrize("past", PASTS)
def test_check_and_a_late_start_of_serve_see_what_serve_would_have_seen(tmp_path, past):
    log, expected = PASTS[past]
    config = configure(tmp_path, log(), baseline=LEARN)
    assert verdict(config, at(55, 20)).psi.state == expected
    owner = Owner(config, at(55, 20))
    owner.settle()
    owner.settle(60)
    assert [one.psi.state for one in owner.exporter.snapshot.verdicts["m"]] == [expected]


def test_a_change_that_outlives_daily_deploys_is_one_alert_until_it_is_mended(tmp_path):
    weeks = Traffic.of(34)
    log = deployed(weeks.spoiled(weeks.between(at(14, 10), at(22, 10)) | weeks.between(at(31, 10))), *range(1, 32))
    owner, paged = Owner(configure(tmp_path, log, baseline=LEARN), at(13)), {}
    for day in np.arange(13.25, 31.8, 0.25):
        owner.settle(at(day) - owner.clock.now())
        owner.settle(60)
        paged[day] = next((one.version for one in owner.exporter.snapshot.verdicts["m"] if one.drifting), None)
    assert paged[14.5] == "v14"
    assert all(paged[day] for day in paged if 14.5 <= day <= 22.25), paged
    assert len({paged[day] for day in paged if 15.75 <= day <= 22.25}) == 1
    assert ({paged[day] for day in paged if 23 <= day <= 31.25}, paged[31.75]) == ({None}, "v31")


def test_a_change_that_outlives_deploys_can_be_accepted(tmp_path):
    config = configure(tmp_path, deployed(USUAL.spoiled(USUAL.between(at(14, 10))), *range(2, 28, 2)), baseline=LEARN)
    owner = Owner(config, at(15))
    for days in (0, 2, 0.01, 2):
        owner.settle(days * DAY)
    assert [(one.named_version, bool(one.drifting)) for one in owner.exporter.snapshot.verdicts["m"]] == [(None, True)]
    assert command.driftkeel("accept", "m", "-c", config, "--at", int(owner.clock.now())).returncode == 0
    for _ in range(8):
        owner.settle(DAY)
        assert not any(one.drifting for one in owner.exporter.snapshot.verdicts["m"])
    assert [one.version for one in owner.exporter.snapshot.verdicts["m"]] == ["v13"]


def test_a_version_that_follows_a_drift_is_watched_for_a_shift_from_its_second_day(tmp_path):
    log = USUAL.spoiled(USUAL.between(at(10, 10))).spoiled(USUAL.between(at(16, 10)), 0.6, answer=0)
    config = configure(tmp_path, deployed(log, 14), baseline=LEARN)
    assert [verdict(config, at(16, hour)).drifting for hour in (9, 12)] == [(), ("shift",)]


def test_a_version_that_follows_a_drift_keeps_the_quality_that_had_held_up(tmp_path):
    log = deployed(USUAL.spoiled(USUAL.between(at(10, 10))), 14)
    config, columns = configure(tmp_path, log, output="score", baseline=LEARN), log.columns("score")
    chances = np.where(log.versions == "v1", 1 - columns["score"], columns["score"])
    labels = np.random.default_rng(1).random(chances.size) < chances
    write_parquet(tmp_path / "log.parquet", columns | {"label": labels})
    assert verdict(config, at(16)).drifting == ("outcome",)


def test_a_model_that_is_too_small_to_learn_says_so(tmp_path):
    config = configure(tmp_path, USUAL.where(slice(None, None, 1500)), baseline=LEARN)
    assert "30 predictions" in verdict(config, at(27)).psi.detail
    assert "warning:psi" in kinds(config, at(1), at(27), DAY)


def test_one_change_under_frequent_deploys_is_not_blamed_on_each(tmp_path):
    builds = ((USUAL.times - at(0)) // (2 * DAY)).astype(int).astype(str)
    log = replace(USUAL.spoiled(USUAL.between(at(18, 10))), versions=np.char.add("build-", builds))
    owner = Owner(configure(tmp_path, log, baseline=LEARN), at(0, 12))
    for _ in range(46):
        owner.settle(DAY / 2)
    (latest,) = owner.exporter.snapshot.verdicts["m"]
    assert (latest.differs_from_lender, "Roll this version back" in latest.explanation) == (True, False)


def labeled(folder, waits=0.0, labeled_from=0, inverted_from=99, **model):
    config = configure(folder, USUAL, output="score", baseline=LEARN, **model)
    columns, random = USUAL.columns("score"), np.random.default_rng(1)
    chances = np.where(USUAL.times > at(inverted_from), 1 - columns["score"], columns["score"])
    labels = random.random(chances.size) < chances
    delay = waits * DAY * np.where(labels, 0.1, 1) * random.uniform(0.5, 1, chances.size)
    known = np.where(USUAL.times >= at(labeled_from), labels, np.nan)
    write_parquet(folder / "log.parquet", columns | {"label": known, "label_time": USUAL.times + delay})
    return config


@pytest.mark.parametrize("labels", [{}, {"waits": 4}, {"labeled_from": 9}])
def test_outcomes_are_learned_once_their_labels_have_come(tmp_path, labels):
    config = labeled(tmp_path, inverted_from=22, **labels)
    assert verdict(config, at(5)).outcome.reason == "warming_up"
    assert verdict(config, at(21)).outcome.ratio == pytest.approx(1, abs=0.03)
    found = events(config, at(1), at(27), 12 * HOUR)
    assert found[0][0] == "page:outcome"
    assert found[0][1] > 21 * 24


def test_serve_stores_it_and_it_outlives_the_log(tmp_path):
    config = configure(tmp_path, USUAL.spoiled(USUAL.between(at(14))), baseline=LEARN)
    owner = Owner(config, at(3))
    owner.settle()
    assert owner.metrics().value("driftkeel_signal_reason", signal="psi", reason="warming_up") == 1
    owner.settle(5 * DAY)
    assert owner.metrics().state("psi") == "stable"
    assert owner.metrics().value("driftkeel_baseline_readable") == 1
    owner.close()

    later = USUAL.where(USUAL.between(at(14)))
    configure(tmp_path, later.spoiled(True), baseline=LEARN)
    restarted = Owner(config, at(28))
    restarted.settle()
    assert restarted.metrics().state("psi") == verdict(config, at(28)).psi.state == "drift"

    configure(tmp_path, later.spoiled(True), baseline={"from": "2025-02-17", "to": "2025-02-24"})
    restarted.reload()
    restarted.settle()
    assert restarted.metrics().state("psi") == "stable"


@pytest.mark.parametrize(
    "baseline", [LEARN, {"file": "baseline.parquet"}, {"file": "baseline.parquet", "version": "v1"}]
)
@pytest.mark.parametrize("versioned", [False, True])
def test_accept_makes_the_change_the_baseline(tmp_path, baseline, versioned):
    log = USUAL.spoiled(USUAL.between(at(15, 10.5)))
    config = configure(
        tmp_path, log.served_by_v2(np.zeros(log.times.size, bool)) if versioned else log, baseline=baseline
    )
    owner = Owner(config, at(15, 20))
    owner.settle()
    assert owner.metrics().state("shift") == "drift"
    result = command.driftkeel("accept", "m", "-c", config, "--at", int(at(15, 20)))
    assert "since 2025-02-18T11:00:00Z are now the baseline" in result.stdout, result.stderr
    owner.settle(1)
    for _ in range(24):
        owner.settle(11 * HOUR)
        assert "drift" not in (owner.metrics().state("psi"), owner.metrics().state("shift"))
    assert owner.metrics().value("psi_score") < 0.005
    assert spam_share(verdict(config, at(27))) == pytest.approx(0.595, abs=0.01)
    (record,) = owner.exporter.snapshot.baselines["m"].in_force
    assert json.loads(record.content)["period"]["read_at"] < at(23, 12)


def test_a_loss_of_quality_soon_after_an_accept_pages(tmp_path):
    config = labeled(tmp_path, inverted_from=19)
    command.driftkeel("accept", "m", "-c", config, "--at", int(at(16)), "--since", int(at(15)))
    owner = Owner(config, at(16))
    for _ in range(12):
        owner.settle(DAY)
    assert owner.metrics().state("outcome") == "drift"


@pytest.mark.parametrize(("worse_from", "state"), [(99, "stable"), (18, "drift")])
def test_an_accepted_change_does_not_page_again_when_its_slow_labels_come(tmp_path, worse_from, state):
    log = USUAL.spoiled(USUAL.between(at(15, 10)))
    config, columns = configure(tmp_path, log, output="regression", baseline=LEARN), log.columns("regression")
    errors = np.random.default_rng(1).normal(0, 1 + log.between(at(15, 10)) + 3 * log.between(at(worse_from)))
    labels = {"label": columns["score"] + errors, "label_time": log.times + DAY}
    write_parquet(tmp_path / "log.parquet", columns | labels)
    assert command.driftkeel("accept", "m", "-c", config, "--at", int(at(15, 15))).returncode == 0
    assert [verdict(config, at(day)).outcome.state == "drift" for day in (17, 21)] == [False, state == "drift"]
    assert verdict(config, at(27)).outcome.state == state


def test_a_second_shift_soon_after_an_accept_pages(tmp_path):
    log = USUAL.spoiled(USUAL.between(at(15, 10))).spoiled(USUAL.between(at(18, 10)), 0.6, answer=0)
    config = configure(tmp_path, log, baseline=LEARN)
    command.driftkeel("accept", "m", "-c", config, "--at", int(at(16, 12)))
    assert [verdict(config, at(18, hour)).shift.state for hour in (10, 12)] == ["stable", "drift"]


def test_an_accept_leaves_the_limit_of_a_shift_as_it_was(tmp_path):
    config = configure(tmp_path, USUAL, output="regression", baseline=LEARN)
    scores = np.random.default_rng(0).normal(1.2 * USUAL.between(at(14, 10)) + 0.3 * (USUAL.answers == 3))
    write_parquet(tmp_path / "log.parquet", {"time": USUAL.times, "score": scores})
    assert command.driftkeel("accept", "m", "-c", config, "--at", int(at(15, 10))).returncode == 0
    healthy = verdict(config, at(19, 12))
    scores -= 1.2 * USUAL.between(at(19, 10))
    write_parquet(tmp_path / "log.parquet", {"time": USUAL.times, "score": scores})
    assert (healthy.drifting, verdict(config, at(19, 12)).drifting) == ((), ("shift",))


def test_there_is_nothing_to_accept_without_a_change(tmp_path):
    result = command.driftkeel("accept", "m", "-c", configure(tmp_path, USUAL), "--at", int(at(20)))
    assert (result.returncode, "does not drift" in result.stderr) == (2, True)
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize(
    ("baseline", "message"),
    [
        ({"from": "2025-02-03"}, "a period needs from, and a later to"),
        ({"from": "2025-02-10", "to": "2025-02-03"}, "a period needs from, and a later to"),
        ({"learn": "7d", "file": "x.csv"}, "give exactly one of"),
        ({"learn": "7d", "version": "v1"}, "remove version"),
        ([LEARN, {"file": "x.csv", "version": "v1"}], "cannot be one of a list"),
    ],
)
def test_a_baseline_that_makes_no_sense_is_refused(tmp_path, baseline, message):
    with pytest.raises(ConfigError, match=message):
        driftkeel.check(configure(tmp_path, USUAL.where(slice(9)), baseline=baseline))
