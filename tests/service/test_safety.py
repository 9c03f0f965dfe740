"""Tokens, limits and secrets on the real process."""

import http.client
import resource
import sys

import pytest

from driftkeel import limits
from driftkeel.web.api import ALERTS_BYTES, RESULT_BYTES
from tests.support.services.exporter import SHIFTED, TOKEN, Site, baseline_of
from tests.support.services.servers import wait_for
from tests.support.services.target import Target, answer

ALERTS, BASELINE, RESULT = "/api/v1/alerts", "/api/v1/models/m/baseline", "/api/v1/retrains/x/result"
WRITE_ROUTES = [("POST", ALERTS), ("PUT", BASELINE), ("POST", f"{BASELINE}/rollback"), ("POST", RESULT)]
LIMITS = [("POST", ALERTS, ALERTS_BYTES), ("PUT", BASELINE, limits.BASELINE_BYTES), ("POST", RESULT, RESULT_BYTES)]
MEMORY_CAP = 2**30


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Target() as target, Site(tmp_path_factory.mktemp("safety"), target.url).serve() as process:
        if sys.platform == "linux":
            resource.prlimit(process.process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        yield process
        assert process.metrics().state("psi", version="v1") == "drift"
        assert target.calls == []


@pytest.mark.parametrize(("method", "path"), WRITE_ROUTES)
@pytest.mark.parametrize("token", [None, "wrong", TOKEN[:-1], "é"])
def test_writing_needs_the_token(served, method, path, token):
    refusal = served.call(method, path, token, data=baseline_of(SHIFTED).to_json())
    assert (refusal.status_code, refusal.headers["WWW-Authenticate"]) == (401, "Bearer")


@pytest.mark.parametrize(("method", "path"), [route[:2] for route in LIMITS])
@pytest.mark.parametrize(
    "body",
    [b"", b"null", b"[]", b"<html>", b"\xff\xfe", b'{"alerts": [{"labels": 1}], "status": 1}', b"[" * 60_000],
    ids=lambda body: repr(body[:12]),
)
def test_a_body_that_makes_no_sense_is_refused_with_a_reason(served, method, path, body):
    refusal = served.call(method, path, data=body)
    assert refusal.status_code == 400
    assert 0 < len(refusal.json()["error"]) < 300


@pytest.mark.parametrize(("method", "path", "most"), LIMITS[::2])
def test_a_body_past_its_routes_limit_is_refused(served, method, path, most):
    assert served.call(method, path, data=b" " * (most + 1)).status_code == 413
    assert served.call(method, path, data=iter([b" " * most, b" "])).status_code == 413


def test_a_wrong_method_is_told_the_right_one(served):
    refusal = served.call("GET", ALERTS)
    assert (refusal.status_code, "POST" in refusal.headers["Allow"], list(refusal.json())) == (405, True, ["error"])


def test_huge_headers_are_refused(served):
    assert served.call("GET", "/metrics", token="x" * 2**16).status_code == 431


def test_a_huge_body_is_refused_before_it_is_sent(served):
    connection = http.client.HTTPConnection(served.url.removeprefix("http://"), timeout=30)
    connection.request("PUT", BASELINE, headers={"Content-Length": str(2**40)})
    assert connection.getresponse().status == 413


@pytest.mark.parametrize(("method", "path", "most"), LIMITS)
def test_the_costliest_body_within_the_limit_fits_under_a_memory_cap(served, method, path, most):
    body = b'{"alerts": [' + b"{}," * (most // 3 - 10) + b"{}]}"
    assert served.call(method, path, data=body).status_code == 400


def test_no_secret_reaches_a_log_metric_page_or_the_store(site, target):
    secret = "hunter2"
    (site.folder / "target-token").write_text(f"{secret}-bearer")
    target.usual = answer(500, f"echo {secret}".encode(), Location=f"/{secret}")
    retrain = {
        "url": target.url.replace("//", f"//user:{secret}@") + f"/{secret}?key={secret}",
        "headers": {"X-Key": secret},
        "bearer_token_file": "target-token",
        "body": {"password": secret, "model": "{{ model }}"},
    }
    site.configure({"m": site.model(**retrain)})
    with site.serve() as served:
        served.alert()
        wait_for(lambda: served.retrains()[0]["failures"])
        pages = [served.call("GET", path).text for path in ("/", "/metrics", "/api/v1/retrains", "/api/v1/models")]
    assert target.calls[0].headers["X-Key"] == secret
    for text in [*pages, served.log.read_text(), (site.state / "driftkeel.db").read_text("latin-1")]:
        assert secret not in text
        assert TOKEN not in text
