"""One try to deliver: what is sent, and what is made of the answer."""

import json
import re
import ssl
import subprocess
import time
from email.utils import formatdate
from pathlib import Path
from urllib.parse import unquote

import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st
from standardwebhooks import Webhook

from driftkeel.config.loading import load_config
from driftkeel.config.retrain import FIELDS
from driftkeel.errors import ConfigError
from driftkeel.retrain.delivery import LONGEST_RETRY_AFTER, compose, deliver
from tests.support.services.servers import debian_program, free_port
from tests.support.services.target import Target, answer, hang, hang_up
from tests.support.simulated.verdicts import START, Story, policy

SIGNING_KEY = "whsec_ZHJpZnRrZWVsIHRlc3Qga2V5"


def request_for(model="m"):
    story = Story()
    story.see(model=model)
    story.alert()
    return story.latest


def tried(*script, **settings):
    with Target(*script) as target:
        return deliver(request_for(), policy(url=target.url, **settings), START), target.calls


@pytest.mark.parametrize(
    ("behaviour", "accepted", "wait"),
    [
        (answer(204), True, 0),
        (answer(200, b"{", Content_Length=2**40), True, 0),
        (answer(303, Location="/runs/1"), True, 0),
        (answer(302, Location="/login"), False, 10),
        (answer(409), False, 10),
        (answer(500), False, 0),
        (answer(429, Retry_After=120), False, 120),
        (answer(503, Retry_After=formatdate(2**32, usegmt=True)), False, LONGEST_RETRY_AFTER),
        (answer(503, Retry_After=formatdate(0, usegmt=True)), False, 0),
        (answer(503, Retry_After="soon"), False, 0),
        (answer(503, Retry_After="9" * 400), False, LONGEST_RETRY_AFTER),
        (lambda handler, _call: handler.wfile.write(b"not HTTP\r\n"), False, 0),
    ],
)
def test_the_status_decides(behaviour, accepted, wait):
    result, calls = tried(behaviour)
    assert (result.accepted, result.retry_after, len(calls)) == (accepted, wait, 1)


def trickle(handler, _call):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\nX: ")
    while not handler.server.released.wait(0.02):
        handler.wfile.write(b"x")


@pytest.mark.parametrize("behaviour", [hang, trickle])
def test_an_answer_that_never_ends_leaves_the_request_in_doubt(behaviour):
    result, _ = tried(behaviour, timeout="300ms")
    assert (result.accepted, result.in_doubt, "within the timeout" in result.detail) == (False, True, True)


def test_a_target_that_hangs_up_may_have_the_request_and_one_that_is_down_has_not():
    assert tried(hang_up)[0].in_doubt
    assert not deliver(request_for(), policy(url=f"http://127.0.0.1:{free_port()}"), START).in_doubt


def test_the_configs_authority_and_header_win_over_those_of_the_environment(tmp_path, monkeypatch):
    make = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key -out cert"
    openssl = debian_program("openssl", package="openssl")
    subprocess.run([openssl, *make.split()], cwd=tmp_path, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    (tmp_path / "netrc").write_text("default login someone password else\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", requests.certs.where())
    target = Target()
    target.socket = context.wrap_socket(target.socket, server_side=True)
    settings = {"url": target.url.replace("http", "https"), "headers": {"authorization": "Token ours"}}
    with target:
        assert "TLS" in deliver(request_for(), policy(**settings), START).detail
        assert deliver(request_for(), policy(tmp_path, tls={"ca_file": "cert"}, **settings), START).accepted
    assert [call.headers["Authorization"] for call in target.calls] == ["Token ours"]


def test_the_body_of_a_redirect_is_not_waited_for():
    def endless(handler, call):
        answer(307, Location="/moved", Content_Length=2**40)(handler, call)
        hang(handler, call)

    assert tried(endless)[0].accepted


def test_a_redirect_is_followed_on_the_same_host_only():
    result, (first, second) = tried(answer(307, Location="/moved/"), headers={"X-Key": "secret"})
    assert (result.accepted, second.method, second.content) == (True, "POST", first.content)
    assert second.headers["X-Key"] == "secret"
    with Target() as elsewhere:
        result, _ = tried(answer(307, Location=elsewhere.url), headers={"X-Key": "secret"})
    assert (result.accepted, elsewhere.calls) == (False, [])
    assert "too many redirects" in tried(*[answer(308, Location="/")] * 9)[0].detail


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bearer_token_file": "absent"}, "absent: No such file"),
        ({"signing_secret_file": "secret"}, "expected whsec_"),
        ({"headers": {"X-Key": "hunter2\nX: y"}}, "a header holds a line break"),
        ({"headers": {"X-Key": "hunter2 ☃"}}, "UnicodeEncodeError"),
    ],
)
def test_an_unusable_secret_is_a_failure_that_does_not_quote_it(tmp_path, settings, message):
    (tmp_path / "secret").write_text("whsec_hunter2ab")
    result, calls = tried(folder=tmp_path, **settings)
    assert (result.accepted, calls, message in result.detail, "hunter2" in result.detail) == (False, [], True, False)


@given(st.text(min_size=1) | st.sampled_from(['", "admin": true', "a\r\nX: y", "../x?y#z", "{{ id }}"]))
def test_a_models_name_stays_text_wherever_it_is_put(name):
    template = {"url": "http://ci/{{model}}", "headers": {"X": "{{ model }}"}, "body": {"a": ["of {{ model }}"]}}
    call = compose(request_for(name), policy(**template), START)
    assert json.loads(call.data) == {"a": [f"of {name}"]}
    assert unquote(re.fullmatch(r"http://ci/([\w%.~-]+)", call.url, re.ASCII)[1]) == name
    assert unquote(re.fullmatch(r"[!-~]+", call.headers["X"])[0]) == name


def test_every_field_can_be_used_and_keeps_its_type():
    request = request_for()
    body = json.loads(compose(request, policy(body={name: f"{{{{ {name} }}}}" for name in FIELDS}), START).data)
    assert body["request"] == json.loads(body["request_json"]) == json.loads(request.body)
    assert body["request"].items() < body.items()
    assert body["train_window.rows"] == 1000


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"body": {"a": [{"b": "{{ modle }}"}]}}, "body: {{ modle }} is not a field; known: id, model"),
        ({"url": "https://{{model}}.example.com/"}, "not in the host"),
        ({"headers": {"X Y": "z"}}, "a name may hold only"),
        ({"accept": [500]}, "less than or equal to 499"),
    ],
)
def test_a_target_that_cannot_work_is_refused_with_the_config(settings, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        policy(**settings)


@pytest.fixture
def documented(tmp_path):
    """Sends a request twice as one of the manual's examples does, with only its hosts changed."""
    manual = (Path(__file__).parents[2] / "docs/retraining.md").read_text()
    example = re.search(r"## Targets.*?```yaml\n(.*?)```", manual, re.DOTALL)[1]
    (tmp_path / "secrets").mkdir()
    for name, secret in {"airflow": "pw", "github": "gh", "prefect": "pnu", "signing": SIGNING_KEY}.items():
        (tmp_path / "secrets" / name).write_text(secret + "\n")

    def send(model, *script):
        with Target(*script) as target:
            (tmp_path / "driftkeel.yml").write_text(re.sub(r"https://[\w.]+", target.url, example))
            settings = load_config(tmp_path / "driftkeel.yml").models[model].retrain
            return [deliver(request_for(), settings, time.time()).accepted for _ in range(2)], target.calls

    return send


def is_airflow_run(call, **more):
    run_id = call.body["dag_run_id"]
    allowed = re.fullmatch(r"(?!(scheduled|manual|backfill)__)[A-Za-z0-9_.~:+-]{1,250}", run_id)
    return allowed and call.body == {"dag_run_id": run_id, "conf": json.loads(request_for().body), **more}


def test_airflow_2_has_the_run_already_when_it_answers_409(documented):
    accepted, (first, second) = documented("airflow-2", answer(200), answer(409))
    assert accepted == [True, True]
    assert (first.path, first.headers["Authorization"]) == ("/api/v1/dags/retrain/dagRuns", "Basic ZHJpZnRrZWVsOnB3")
    assert is_airflow_run(first)
    assert first.body == second.body


def test_airflow_3_is_logged_in_to_for_each_try(documented):
    tokens = [answer(201, json.dumps({"access_token": token}).encode()) for token in ("jwt1", "jwt2")]
    accepted, (login, first, _, second) = documented("airflow-3", tokens[0], answer(200), tokens[1], answer(409))
    assert accepted == [True, True]
    assert (login.path, login.body) == ("/auth/token", {"username": "driftkeel", "password": "pw"})
    assert [call.headers["Authorization"] for call in (first, second)] == ["Bearer jwt1", "Bearer jwt2"]
    assert is_airflow_run(first, logical_date=None)

    accepted, calls = documented("airflow-3", answer(409, b"<html>"), answer(200, b"[]"))
    assert (accepted, {call.path for call in calls}) == ([False, False], {"/auth/token"})


def test_github_gets_inputs_that_are_text(documented):
    accepted, (call, _) = documented("github-actions", answer(204), answer(409))
    assert accepted == [True, False]
    assert (call.headers["Authorization"], call.headers["Accept"]) == ("Bearer gh", "application/vnd.github+json")
    assert call.body == {"ref": "main", "inputs": {"id": request_for().id, "request": request_for().body}}


def test_prefect_refuses_the_parameters_when_it_answers_409(documented):
    assert documented("prefect", answer(201), answer(200))[0] == [True, True]
    accepted, (call, _) = documented("prefect", answer(409), answer(409))
    assert accepted == [False, False]
    assert call.body == {"idempotency_key": request_for().id, "parameters": {"request": json.loads(request_for().body)}}


def test_a_standard_webhooks_receiver_verifies_the_signature(documented):
    _, calls = documented("signed")
    for call in calls:
        assert Webhook(SIGNING_KEY).verify(call.content, dict(call.headers))["id"] == call.headers["webhook-id"]
        assert call.path == "/retrain/m"
