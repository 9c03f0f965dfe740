"""New baselines, by file and by API, on the real process."""

import contextlib
import json
import sqlite3
import time

import numpy as np

from driftkeel.baselines.baseline import Baseline
from tests.support.running.owner import Owner
from tests.support.services.exporter import SHIFTED, USUAL, baseline_of
from tests.support.services.servers import wait_for

EFFECTIVE = "driftkeel_baseline_effective_timestamp_seconds"


def checked(site, *flags):
    (verdict,) = json.loads(site.command("check", "--format", "json", *flags).stdout)["models"]
    return verdict["version"], verdict["state"]


def test_the_later_change_wins_a_restart_is_none_and_check_agrees(site):
    with site.serve() as served:
        assert served.value(EFFECTIVE) is None
        before = time.time()
        assert served.put(baseline_of(SHIFTED, "v2")).json()["in_force"][0]["origin"] == "api"
        served.await_state("insufficient", version="v2")
        since = served.value(EFFECTIVE)
        assert before < since < time.time()
        assert served.put(baseline_of(SHIFTED, "v2")).ok

    stored = {path.name: path.read_bytes() for path in site.state.iterdir()}
    assert checked(site) == ("v2", "insufficient")
    assert checked(site, "--at", before) == ("v1", "drift")
    assert stored == {path.name: path.read_bytes() for path in site.state.iterdir()}

    baseline_of(USUAL, "v1").save(site.folder / "baseline.json")
    with site.serve() as served:
        assert served.value(EFFECTIVE, version="v2") == since
        assert served.value("driftkeel_baseline_changes_total") == 1
        baseline_of({"a": 0.5, "b": 0.5}, "v3").save(site.folder / "baseline.json")
        served.await_value("driftkeel_baseline_changes_total", 2)
        history = served.call("GET", "/api/v1/models/m/baselines").json()
    assert [kept["version"] for kept in history["in_force"] + history["past"]] == ["v3", "v2", "v1"]


def test_a_rollback_gets_the_old_baseline_back_but_not_the_other_models_predictions(site):
    baseline_of(USUAL, "v1", effective_from=time.time() - 7200).save(site.folder / "baseline.json")
    with site.serve() as served:
        assert served.call("POST", "/api/v1/models/m/baseline/rollback").status_code == 409
        served.put(baseline_of(SHIFTED, "v2"))
        served.await_state("insufficient", version="v2")
        assert served.call("POST", "/api/v1/models/m/baseline/rollback").ok
        served.await_value("driftkeel_signal_reason", 1, version="v1", signal="psi", reason="warming_up")
        site.log("drifted.csv", USUAL, rows=500, between=(0, 0.1), append=True)
        served.await_value("driftkeel_samples", 500, version="v1", signal="psi")
        served.await_state("stable")


def test_a_baseline_file_caught_half_written_changes_nothing(site):
    path = site.folder / "baseline.json"
    whole = path.read_text()
    with site.serve() as served:
        served.alert()
        path.write_text(whole[: len(whole) // 2])
        served.await_value("driftkeel_baseline_readable", 0)
        assert served.metrics().state("psi", version="v1") == "drift"
    with site.serve() as served:
        assert served.metrics().state("psi", version="v1") == "drift"
        assert "the last good one stays in force" in served.call("GET", "/").text
        path.write_text(whole)
        served.await_value("driftkeel_baseline_readable", 1)
        assert served.value("driftkeel_baseline_changes_total") == 0
        served.await_request("delivered")


def test_half_a_file_of_rows_is_not_taken_for_a_new_baseline(site):
    path, lines = site.folder / "held-out.csv", ["class\n", *["a\n"] * 600, *["b\n"] * 300, *["c\n"] * 100]
    path.write_text("".join(lines))
    site.configure({"m": site.model("steady.csv") | {"baseline": {"file": path.name}}})
    with site.serve() as served:
        for count in (300, 700, len(lines)):
            path.write_text("".join(lines[:count]))
            served.await_cycles(1)
        served.await_cycles()
        assert served.value("driftkeel_baseline_changes_total") == 0

        written = time.time()
        path.write_text("".join(lines[:1] + lines[301:]))
        served.await_value("driftkeel_baseline_changes_total", 1)
        assert wait_for(lambda: served.value(EFFECTIVE)) >= written - 1


def test_a_baseline_in_a_database_changes_on_sighup_and_not_before(site):
    with contextlib.closing(sqlite3.connect(site.folder / "held-out.db", isolation_level=None)) as database:
        database.execute(
            "CREATE TABLE held_out AS SELECT value AS class FROM json_each(?)", [json.dumps([*"ab"] * 200)]
        )
        table = {"url": f"sqlite:///{site.folder}/held-out.db", "table": "held_out"}
        site.configure({"m": site.model() | {"baseline": {"sql": table}}})
        with site.serve() as served:
            database.execute("UPDATE held_out SET class = 'c' WHERE rowid < 100")
            served.await_cycles()
            assert served.value("driftkeel_baseline_changes_total") == 0
            served.reload()
            served.await_value("driftkeel_baseline_changes_total", 1)


def test_with_a_baseline_per_version_a_new_one_replaces_the_version_that_was_retrained(site):
    baselines = [{"distribution": USUAL, "version": "v1"}, {"distribution": SHIFTED, "version": "canary"}]
    rows = (site.folder / "drifted.csv").read_text().splitlines()[1:]
    (site.folder / "versions.csv").write_text("time,class,version\n" + "".join(f"{row},v1\n" for row in rows))
    site.configure({"team/m": site.model("versions.csv") | {"baseline": baselines}})
    newer = {"a": 0.25, "b": 0.25, "c": 0.5}
    with site.serve() as served:
        assert "needs a version" in served.put(baseline_of(newer), "team/m").json()["error"]
        assert "?replaces=VERSION" in served.put(baseline_of(newer, "v2"), "team/m").json()["error"]
        assert served.put(baseline_of(newer, "v2"), "team/m", replaces="v0").status_code == 409
        served.alert("team/m")
        served.await_request("delivered", "team/m")
        in_force = served.put(baseline_of(newer, "v2"), "team/m").json()["in_force"]
        assert [kept["version"] for kept in in_force] == ["v2", "canary"]
        served.await_request("promoted", "team/m")


def test_a_baseline_added_to_the_list_ends_the_request_of_the_one_that_it_retires(site):
    first = {"distribution": USUAL, "version": "v1"}
    site.configure({"m": site.model(trigger="direct") | {"baseline": first}})
    with site.serve() as served:
        served.await_request("delivered")
        second = {"distribution": SHIFTED, "version": "v2"}
        site.configure({"m": site.model(trigger="direct") | {"baseline": [first, second]}})
        served.await_request("promoted")
        assert [info.labels["version"] for info in served.metrics().find("driftkeel_model_info")] == ["v2"]


def test_a_baseline_that_cannot_serve_the_model_is_refused(site):
    site.configure({"m": site.model() | {"task": "multiclass"}})
    with site.serve() as served:
        refusal = served.put(Baseline.from_predictions(np.linspace(0, 1, 100)))
        assert (refusal.status_code, "task" in refusal.text) == (409, True)
        assert served.put(baseline_of(SHIFTED), "other").status_code == 404
        cut = served.call("PUT", "/api/v1/models/m/baseline", data=baseline_of(SHIFTED).to_json()[:80])
        assert (cut.status_code, "not complete JSON" in cut.text) == (400, True)
        assert served.value("driftkeel_baseline_changes_total") == 0


def test_a_baseline_that_is_put_loses_its_id_feature(site):
    ids = [f"customer-{row % 10}" for row in range(300)]
    site.configure()
    with site.serve() as served:
        assert served.put(Baseline.from_predictions(classes=list("abc") * 100, features={"id": ids})).status_code == 200
    assert b"customer-" not in (site.folder / "state" / "driftkeel.db").read_bytes()


def test_a_baseline_that_is_put_keeps_the_spelling_of_a_negative(site):
    baseline_of(USUAL, "v1", negative_label="legit").save(site.folder / "baseline.json")
    site.configure()
    owner = Owner(site.config)
    owner.settle()
    (record,) = owner.exporter.change_baseline("m", baseline_of(SHIFTED, "v2"), None).in_force
    assert record.baseline().negative_label == "legit"
