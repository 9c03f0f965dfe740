"""`driftkeel retrain`, with the exporter running and without."""

import json

from tests.support.services.target import answer


def test_a_pause_holds_a_running_exporter_and_an_operator_can_still_send(site, target):
    with site.serve() as served:
        assert site.command("retrain", "pause").stdout == "paused retraining of all models\n"
        assert served.result_of() == "held"
        served.await_value("driftkeel_retrain_paused", 1)
        assert served.value("driftkeel_retrain_held", reason="paused") == 1
        assert "still paused" in site.command("retrain", "resume", "m").stdout
        held = served.retrains()[0]["id"]

        sent = site.command("retrain", "send", "m")
        assert (sent.returncode, sent.stdout) == (0, f"request {held} is delivered: {target.url} answered 202\n")
        assert "`retry` starts another" in site.command("retrain", "send", "m").stderr
        assert site.command("retrain", "retry", held).returncode == 0
        site.command("retrain", "resume")
        served.await_value("driftkeel_retrain_paused", 0)
        assert json.loads(site.command("retrain", "--format", "json").stdout)["retrains"] == served.retrains()
        assert [request["state"] for request in served.retrains()] == ["delivered", "failed"]
    assert [body["attempt"] for body in target.bodies()] == [1, 2]


def test_with_no_exporter_it_delivers_by_itself_and_keeps_a_request_that_failed(site, target):
    site.configure({"m": site.model("steady.csv")})
    target.script.append(answer(503, Retry_After=3600))
    failed = site.command("retrain", "send")
    assert (failed.returncode, "answered 503" in failed.stdout) == (1, True)
    assert site.command("retrain", "retry").returncode == 0
    first, second = target.bodies()
    assert first == second
    assert (first["reason"], first["signals"]) == ("manual", [])


def test_a_dry_run_hides_secrets_and_changes_nothing(site, target):
    (site.folder / "signing").write_text("whsec_aHVudGVyMg==")
    retrain = {
        "url": f"{target.url}/hunter2",
        "headers": {"X-Key": "hunter2"},
        "bearer_token_file": "token",
        "signing_secret_file": "signing",
        "body": {"token": "hunter2", "extra": ["x ${FROM_ENV}"], "idempotency_key": "{{ id }}", "of": "{{ model }}"},
    }
    site.configure({"m": site.model(**retrain)})
    printed = site.command("retrain", "send", "--dry-run", "m", env={"FROM_ENV": "hunter2"}).stdout
    head, body = printed.split("\n\n")
    request_id = json.loads(body)["idempotency_key"]
    assert json.loads(body) == {"token": "<hidden>", "extra": ["<hidden>"], "idempotency_key": request_id, "of": "m"}
    assert {"Authorization: <hidden>", "webhook-signature: <hidden>", f"Idempotency-Key: {request_id}"} < set(
        head.splitlines()
    )
    assert "hunter2" not in printed
    assert (target.calls, site.state.exists()) == ([], False)


def test_it_says_what_is_missing(site):
    site.configure({"m": site.model("missing.csv"), "other": site.model() | {"retrain": None}})
    assert site.command("retrain").stdout == "No retrain requests yet.\n"
    mistakes = {"": "name the model", "n": "has no model 'n'", "other": "retrain.url is missing", "m": "missing.csv"}
    for model, message in mistakes.items():
        result = site.command("retrain", "send", *model.split())
        assert (result.returncode, message in result.stderr) == (2, True), result.stderr
