"""One incident, one request, on the real process."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import driftkeel
from tests.support.services.exporter import SHIFTED, USUAL, baseline_of
from tests.support.services.servers import wait_for
from tests.support.services.target import answer


def test_repeats_resolved_notices_concurrent_posts_and_a_restart_add_no_request(site, target):
    with site.serve() as served:
        with ThreadPoolExecutor(16) as pool:
            results = list(pool.map(lambda _: served.result_of(), range(32)))
        assert sorted(results) == ["accepted"] + ["duplicate"] * 31
        served.await_request("delivered")
        assert served.alert(status="resolved").json() == {"results": []}
        assert served.result_of() == "duplicate"
        assert served.value("driftkeel_alerts_received_total", result="duplicate") == 32
    with site.serve() as served:
        assert served.result_of() == "duplicate"
        assert served.value("driftkeel_retrain_state", state="delivered") == 1
        assert served.value("driftkeel_retrain_requests_total", state="delivered") == 1
        assert "delivered" in served.call("GET", "/").text

    (call,) = target.calls
    assert call.headers["Idempotency-Key"] == call.body["id"]
    assert call.body["psi_score"] == pytest.approx(driftkeel.psi(USUAL, SHIFTED))
    assert call.body["train_window"]["rows"] is None
    assert "PSI" in call.body["explanation"]
    expected = {"model": "m", "version": "v1", "reason": "drift", "signals": ["psi"], "outcome_logloss_ratio": None}
    assert expected.items() <= call.body.items()


def test_an_alert_that_the_verdict_does_not_bear_out_starts_nothing(site, target):
    watched_only = {key: value for key, value in site.model().items() if key != "retrain"}
    site.configure({"m": site.model(), "steady": site.model("steady.csv"), "watched": watched_only})
    with site.serve() as served:
        assert served.result_of("steady") == "not_drifting"
        assert served.result_of(alertname="ModelOutcomeDrift") == "not_drifting"
        assert served.result_of(version="v0") == "superseded"
        assert served.result_of(baseline="0123456789ab") == "superseded"
        assert served.result_of(alertname="ModelMonitorBlind") == "ignored"
        assert served.alert("watched", "unheard-of").json() == {"results": ["ignored", "ignored"]}
        served.await_cycles()
        assert served.retrains() == target.calls == []


def test_the_direct_trigger_needs_no_api_and_the_loop_closes_with_a_new_file(site, target):
    site.configure({"m": site.model(trigger="direct", cooldown="0")}, api={})
    with site.serve() as served:
        served.await_request("delivered")
        assert served.alert().status_code == 403
        baseline_of(SHIFTED, "v2").save(site.folder / "baseline.json")
        served.await_request("promoted")
        served.await_value("driftkeel_signal_reason", 1, version="v2", signal="psi", reason="warming_up")
        site.log("drifted.csv", SHIFTED, between=(0, 0.1), append=True)
        served.await_state("stable", version="v2")
        assert not served.metrics().find("driftkeel_model_info", version="v1")
    assert len(target.calls) == 1


def test_a_rejected_retrain_is_tried_again_only_on_new_evidence(site, target):
    site.configure({"m": site.model(cooldown="0")})
    with site.serve() as served:
        served.alert()
        first = served.await_request("delivered")
        assert served.report(first["id"], "rejected", detail="no\x1bbetter").json()["detail"] == "no better"
        assert served.report(first["id"], "rejected").status_code == 200
        assert served.report(first["id"], "failed").status_code == 409
        assert served.report("0" * 32, "failed").status_code == 404
        assert served.result_of() == "no_new_evidence"
        assert served.value("driftkeel_retrain_state", state="rejected") == 1

        for shares, state in ((USUAL, "stable"), (SHIFTED, "drift")):
            site.log("drifted.csv", shares)
            served.await_state(state)
        assert served.result_of() == "accepted"
        assert served.await_request("delivered")["attempt"] == 2
    assert len({body["id"] for body in target.bodies()}) == len(target.calls) == 2


def test_a_pipeline_may_post_its_baseline_before_it_answers(site, target):
    with site.serve() as served:
        target.usual = lambda handler, call: served.put(baseline_of(SHIFTED, "v2")) and answer(200)(handler, call)
        served.alert()
        served.await_request("promoted")
        assert served.result_of() == "superseded"
        served.await_cycles()
        assert [request["state"] for request in served.retrains()] == ["promoted"]
    assert len(target.calls) == 1


def test_a_request_with_no_word_expires(site):
    site.configure({"m": site.model(trigger="direct", expires_after="200ms")})
    with site.serve() as served:
        served.await_value("driftkeel_retrain_state", 1, state="expired")
        served.await_cycles()
        assert len(served.retrains()) == 1


def test_the_fleet_cap_holds_the_rest_and_only_a_fresh_alert_ends_a_hold(site, target):
    models = {name: site.model() for name in "abc"}
    site.configure(models, fleet={"max_retrains": 2})
    with site.serve() as served:
        assert served.alert(*models).json()["results"] == ["accepted", "accepted", "held"]
        assert served.value("driftkeel_retrain_held", model="c", reason="fleet_cap") == 1
        site.configure(models, fleet={"max_retrains": 3})
        served.await_value("driftkeel_retrain_held", 1, model="c", reason="awaiting_alert")
        served.await_cycles(model="c")
        assert not target.bodies("c")
        released = time.time()
        assert served.result_of("c") == "accepted"
        (body,) = wait_for(lambda: target.bodies("c"))
    assert body["train_window"]["end"] >= time.strftime("%FT%TZ", time.gmtime(released - 10))


def test_a_waiting_request_is_not_sent_once_a_restart_finds_its_baseline_replaced(site, target):
    target.usual = answer(503)
    with site.serve() as served:
        served.alert()
        wait_for(lambda: target.calls)
    # Until the next try is due.
    time.sleep(2 ** (len(target.calls) - 1))
    target.calls.clear()
    # Rows, since they take longer to read than a request does to go out.
    site.configure({"m": site.model() | {"baseline": {"file": "drifted.csv"}}})
    with site.serve() as served:
        served.await_request("cancelled")
    assert target.calls == []
