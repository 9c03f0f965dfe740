"""The owning thread's logic, with every order of events chosen by the test."""

import pytest

from driftkeel.service.alerts import AlertLabels
from driftkeel.web.app import create_app
from tests.support.running.owner import Owner
from tests.support.services.exporter import SHIFTED, baseline_of


def started(site, models=None):
    site.configure(models, interval="1m")
    return Owner(site.config)


def teams(owner):
    return [info.labels["team"] for info in owner.metrics().find("driftkeel_model_info")]


@pytest.mark.parametrize("pieces_done", [0, 1], ids=["while loading", "while judging"])
def test_an_evaluation_that_a_reload_overtakes_does_not_bring_the_old_labels_back(site, pieces_done):
    owner = started(site, {"m": site.model() | {"labels": {"team": "old"}}})
    owner.settle()
    owner.clock.advance(60)
    owner.exporter.step()
    for _ in range(pieces_done):
        owner.work()
    site.configure({"m": site.model() | {"labels": {"team": "new"}}})
    owner.reload()
    assert teams(owner) == ["new"]
    while owner.inbox.background:
        owner.work()
        assert teams(owner) == ["new"]


@pytest.mark.parametrize("pieces_done", [0, 1], ids=["while loading", "while judging"])
@pytest.mark.parametrize(("change", "verdicts"), [({"labels": {"team": "new"}}, 1), ({"thresholds": {"psi": 5}}, 0)])
def test_a_running_evaluation_outlives_new_labels_but_no_other_change(site, pieces_done, change, verdicts):
    owner = started(site)
    owner.exporter.step()
    for _ in range(pieces_done):
        owner.work()
    site.configure({"m": site.model() | change})
    owner.reload()
    for _ in range(2 - pieces_done):
        owner.work()
    assert len(owner.exporter.snapshot.verdicts["m"]) == verdicts


def test_a_model_that_is_removed_during_its_evaluation_leaves_no_series_and_no_request(site, target):
    owner = started(site, {"gone": site.model(trigger="direct")})
    owner.exporter.step()
    owner.work()
    site.configure({"m": site.model("steady.csv")})
    owner.reload()
    owner.settle()
    assert {sample.labels.get("model") for sample in owner.metrics().samples} == {"m", None}
    assert target.calls == []


def test_a_change_to_one_model_reads_no_other_models_rows_again(site, queries):
    rows = (site.folder / "drifted.csv").read_text().splitlines()[1:]
    (site.folder / "all.csv").write_text("time,class,model\n" + "".join(f"{row},{m}\n" for m in "abc" for row in rows))
    shared = site.model("all.csv") | {"columns": {"model": "model"}}
    owner = started(site, {"a": shared, "b": shared, "own": site.model()})
    owner.settle()
    queries.clear()
    site.configure({"a": shared | {"thresholds": {"psi": 5}}, "b": shared, "c": shared, "own": site.model()})
    owner.reload()
    owner.settle()
    # The new model's rows are read twice: for its window, and for its past.
    assert sum(size for _, size in queries) == pytest.approx(2 * len(rows), abs=20)
    assert [owner.metrics().state("psi", model=model) for model in "abc"] == ["watch", "drift", "drift"]


def test_overdue_scores_are_withdrawn_and_a_reload_starts_the_stuck_model_afresh(site):
    owner = started(site)
    owner.settle()
    owner.clock.advance(60)
    owner.exporter.step()
    owner.work()
    stuck = owner.inbox.background.pop()
    owner.settle(after=239)
    assert owner.metrics().state("psi") == "drift"
    owner.settle(after=2)
    assert (owner.metrics().state("psi"), owner.metrics().value("psi_score")) == ("error", None)
    assert owner.exporter.act_on([AlertLabels("ModelDataDrift", "m")]) == ["unavailable"]
    owner.reload()
    owner.settle()
    (fresh,) = owner.exporter.snapshot.verdicts["m"]
    owner.inbox.background.append(stuck)
    owner.settle()
    assert (fresh.psi.state, owner.exporter.snapshot.verdicts["m"]) == ("drift", (fresh,))


def test_a_verdict_on_a_baseline_that_was_replaced_meanwhile_starts_no_retrain(site, target):
    owner = started(site, {"m": site.model(trigger="direct")})
    owner.exporter.step()
    owner.work()
    owner.exporter.change_baseline("m", baseline_of(SHIFTED, "v2"), None)
    owner.settle()
    assert ([verdict.version for verdict in owner.exporter.snapshot.all_verdicts()], target.calls) == (["v2"], [])


def test_a_snapshot_never_changes(site):
    owner = started(site, {"m": site.model(trigger="direct")})
    before = owner.exporter.snapshot
    owner.settle()
    assert (before.verdicts, before.retrains, before.ready, b"psi_score" in before.exposition) == (
        {"m": ()},
        {},
        False,
        False,
    )
    assert [request.state for request in owner.exporter.snapshot.retrains["m"].requests] == ["delivered"]


def test_the_scores_of_a_stuck_owner_are_not_served(site):
    owner = started(site)
    owner.settle()
    client = create_app(owner.exporter).test_client()
    assert client.get("/metrics").status_code == 200
    owner.clock.advance(301)
    assert [client.get(path).status_code for path in ("/metrics", "/-/healthy")] == [503, 503]


def test_a_shorter_interval_does_not_make_the_scores_at_hand_overdue(site):
    site.configure(interval="1h")
    owner = Owner(site.config)
    owner.settle()
    owner.clock.advance(1000)
    site.configure(interval="5s")
    owner.reload()
    assert owner.metrics().state("psi") == "drift"


def test_a_reload_does_not_take_up_a_file_of_rows_that_is_still_being_written(site):
    path, lines = site.folder / "held-out.csv", ["class\n", *["a\n"] * 600, *["b\n"] * 300, *["c\n"] * 100]
    path.write_text("".join(lines))
    owner = started(site, {"m": site.model() | {"baseline": {"file": path.name}}})
    owner.settle()
    path.write_text("".join(lines[:700]))
    site.configure({"m": site.model() | {"baseline": {"file": path.name}, "bins": 8}})
    owner.reload()
    owner.settle()
    assert owner.metrics().value("driftkeel_baseline_changes_total") == 0
