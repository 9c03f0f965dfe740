"""A server that is down, slow or wrong, and the ways to log in to one."""

import base64
import json
import socket
import ssl
import subprocess
import time
import tracemalloc

import pytest

from tests.support.services.proxy import proxy
from tests.support.services.servers import debian_program
from tests.support.simulated.counters import DAY, NOW, Monitor, counter

STEADY = {"m": counter("steady_total")}
SECRET = "s3cret"


def with_keys(**keys):
    def fault(request):
        status, body = request.upstream()
        return request.answer(status, json.dumps(json.loads(body) | keys).encode())

    return fault


def half_a_body(request):
    status, body = request.upstream()
    return request.answer(status, body[: len(body) // 2], {"Content-Length": len(body)})


def trickle(request):
    request.answer(200, headers={"Content-Length": 10**6})
    while not request.server.closing.wait(0.05):
        request.wfile.write(b" ")
    return True


def refusal(status, **body):
    return lambda request: request.answer(status, json.dumps(body | {"status": "error"}).encode())


FAULTS = {
    "500": (refusal(500, error=SECRET), "answered 500"),
    "429": (refusal(429), "answered 429"),
    "401": (refusal(401), "check prometheus.bearer_token_file"),
    "404": (refusal(404), "check prometheus.url"),
    "422": (refusal(422, errorType="execution", error=SECRET), "past its limits"),
    "html": (lambda request: request.answer(200, b"<html>Log in</html>"), "did not answer as the query API does"),
    "other-json": (with_keys(data={"result": [{"value": 7}]}), "did not answer as the query API does"),
    "half": (half_a_body, "cut short"),
    "closed": (lambda request: True, "the connection failed"),
    "warnings": (with_keys(warnings=[f"remote_read: http://u:{SECRET}@store"]), "partial answer"),
    "isPartial": (with_keys(isPartial=True), "partial answer"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named_and_leaves_nothing_behind(front, scrapes, name):
    fault, message = FAULTS[name]
    monitor = Monitor(front.url.replace("//", f"//user:{SECRET}@"), {"m": counter("crash_loop_total")})
    monitor.read(NOW - 7200)
    healthy = len(front.requests) + 2
    front.fault = lambda request: len(front.requests) > healthy and fault(request)
    failure = monitor.read(NOW - 1800)
    assert message in failure.message
    assert SECRET not in failure.message
    front.fault = lambda request: False
    assert monitor.read().output.by_name() == scrapes.truth("crash_loop_total", NOW - DAY, NOW)


@pytest.mark.parametrize("fault", [lambda request: request.hang(), trickle], ids=["hung", "trickling"])
def test_a_stuck_server_costs_one_timeout_for_all_models(front, fault):
    front.fault = fault
    models = {f"m{hours}": counter("steady_total", window=f"{hours}h") for hours in range(1, 9)}
    failures = Monitor({"url": front.url, "timeout": "300ms"}, models).read_all()
    assert all("no answer within prometheus.timeout" in failure.message for failure in failures)
    assert len(front.requests) <= 2


def test_a_server_that_is_down():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "the connection failed" in Monitor(f"http://127.0.0.1:{deaf.getsockname()[1]}", STEADY).read().message


def test_a_redirect_to_another_server_is_not_followed(front):
    with proxy(front.upstream) as other:
        front.fault = lambda request: request.answer(307, headers={"Location": other.url + request.path})
        failure = Monitor({"url": front.url, "headers": {"X-Key": SECRET}}, STEADY).read()
    assert "another host" in failure.message
    assert not other.requests


def test_a_passing_error_is_retried_after_the_time_asked_for(front):
    front.fault = lambda request: len(front.requests) == 1 and request.answer(503, headers={"Retry-After": 1})
    began = time.monotonic()
    assert Monitor(front.url, STEADY).read().output.rows > 0
    assert time.monotonic() - began >= 1


def test_a_long_retry_after_holds_later_cycles_too(front):
    front.fault = lambda request: request.answer(429, headers={"Retry-After": 600})
    monitor = Monitor(front.url, STEADY)
    assert all("Retry-After" in monitor.read(now).message for now in (NOW - 60, NOW))
    assert len(front.requests) == 1


def test_notices_are_not_partial_answers(front):
    front.fault = with_keys(infos=["metric might not be a counter"], isPartial=False)
    assert Monitor(front.url, STEADY).read().output.rows > 0
    assert {request.form["partial_response"] for request in front.requests} == {"false"}


@pytest.mark.parametrize("fault", [refusal(422, errorType="execution"), lambda request: request.hang()])
def test_one_heavy_metric_is_split_off_from_the_others(front, fault):
    front.fault = lambda request: "own3_" in request.form["query"] and fault(request)
    monitor = Monitor({"url": front.url, "timeout": "2s"}, {f"m{n}": counter(f"own{n}_total") for n in (2, 3)})
    assert [hasattr(summary, "output") for summary in monitor.read_all()] == [True, False]


def test_large_answers_are_fetched_in_parts_and_too_large_ones_refused(real_prometheus, scrapes, monkeypatch):
    monkeypatch.setattr("driftkeel.sources.prometheus.client.RESPONSE_BYTES", 3000)
    counts = Monitor(real_prometheus, {"m": counter("restarts_total")}).read().output.by_name()
    assert counts == scrapes.truth("restarts_total", NOW - DAY, NOW)
    assert "over the limit" in Monitor(real_prometheus, {"m": counter("shared_total")}).read().message


def test_tokens_tenants_and_a_path_prefix(front, tmp_path):
    settings = {"url": f"{front.url}/mimir/", "bearer_token_file": "token", "headers": {"X-Scope-OrgID": "ml"}}
    monitor = Monitor(settings, STEADY, tmp_path)
    assert "token: No such file" in monitor.read().message
    for token, now in (("first", NOW - 60), ("rotated", NOW)):
        (tmp_path / "token").write_text(token + "\n")
        assert monitor.read(now).output.rows > 0
        last = front.requests[-1]
        assert (last.path, last.headers["X-Scope-OrgID"]) == ("/mimir/api/v1/query", "ml")
        assert last.headers["Authorization"] == f"Bearer {token}"


def test_basic_auth(front, tmp_path):
    (tmp_path / "password").write_text(SECRET)
    Monitor({"url": front.url, "basic_auth": {"username": "ml", "password_file": "password"}}, STEADY, tmp_path).read()
    assert front.requests[0].headers["Authorization"] == "Basic " + base64.b64encode(b"ml:s3cret").decode()


def test_a_private_authority_and_a_client_certificate(real_prometheus, tmp_path):
    make = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key -out cert"
    openssl = debian_program("openssl", package="openssl")
    subprocess.run([openssl, *make.split()], cwd=tmp_path, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tmp_path / "cert")
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    context.verify_mode = ssl.CERT_REQUIRED
    with proxy(real_prometheus, context) as front:

        def read(**tls):
            return Monitor({"url": front.url, "tls": tls}, STEADY, tmp_path).read()

        assert read(ca_file="cert", cert_file="cert", key_file="key").output.rows > 0
        assert "check tls.ca_file" in read().message
        assert "Prometheus at https://" in read(ca_file="cert").message
        assert "prometheus.tls cannot be read" in read(ca_file="missing").message


def test_no_query_has_a_regular_expression_on_the_name(front, scrapes):
    front.fault = lambda request: "__name__=~" in request.form["query"] and refusal(400, errorType="bad_data")(request)
    metrics = ["restarts_total", "pods_total", "crash_loop_total", "own1_total", "own2_total"]
    summaries = Monitor(front.url, {metric: counter(metric) for metric in metrics}).read_all()
    assert [one.output.by_name() for one in summaries] == [scrapes.truth(one, NOW - DAY, NOW) for one in metrics]


@pytest.mark.parametrize("metric", ["replicas", "haprometheus_replica", "ha__replica__", "workers"])
def test_the_servers_replicas_are_merged_by_default_and_the_apps_own_are_not(server, scrapes, metric):
    counts = Monitor(server, {"m": counter(f"{metric}_total")}).read().output.by_name()
    assert counts == pytest.approx(scrapes.truth(f"{metric}_total", NOW - DAY, NOW), abs=1)


STORE_DOWN = (
    "expanding series: proxy Series(): rpc error: code = Aborted desc = fetch series for {replica='a'} "
    f"Addr: {SECRET}:10901: rpc error: code = Unavailable desc = connection error"
)
SERIES_LIMIT = "rpc error: code = ResourceExhausted desc = exceeded series limit: limit 1000 violated"


@pytest.mark.parametrize(("error", "message"), [(STORE_DOWN, "stores is down"), (SERIES_LIMIT, "past its limits")])
def test_after_an_outage_models_share_their_queries_again(front, scrapes, error, message):
    monitor = Monitor(front.url, {f"m{n}": counter(f"own{n}_total") for n in range(8)})
    monitor.read_all(NOW - 240)
    front.fault = refusal(422, errorType="execution", error=error)
    assert all(message in one.message and SECRET not in one.message for one in monitor.read_all(NOW - 180))
    front.fault = lambda request: False
    for now in (NOW - 120, NOW - 60, NOW):
        front.requests.clear()
        summaries = monitor.read_all(now)
    assert len(front.requests) == 2
    assert summaries[3].output.by_name() == scrapes.truth("own3_total", NOW - DAY, NOW)


def test_models_that_are_too_large_together_are_seldom_tried_together(front):
    def together(request):
        return "own1_" in request.form["query"] and "own2_" in request.form["query"]

    front.fault = lambda request: together(request) and refusal(422, error="too many samples")(request)
    monitor = Monitor(front.url, {f"m{n}": counter(f"own{n}_total", window="1h") for n in (1, 2)})
    assert all(one.output.rows for now in range(NOW - 20, NOW) for one in monitor.read_all(now))
    assert sum(map(together, front.requests)) == 3


@pytest.mark.parametrize("point", [b'[1,"1"],', b"{},", b"[[[[]]]],"])
def test_a_dense_answer_is_refused_before_it_is_parsed(front, point):
    points = point * (31 * 2**20 // len(point))
    body = b'{"status":"success","data":{"result":[{"metric":{},"values":[%s[1,"1"]]}]}}' % points
    front.fault = lambda request: request.answer(200, body)
    monitor = Monitor(front.url, STEADY)
    tracemalloc.start()
    try:
        assert "over the limit" in monitor.read().message
        assert tracemalloc.get_traced_memory()[1] < 32 * 2**20
    finally:
        tracemalloc.stop()
