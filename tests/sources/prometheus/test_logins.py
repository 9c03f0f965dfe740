"""SigV4 and OAuth2, against servers on loopback and with made-up credentials."""

import base64
import hashlib
import hmac
import json
import os
import re

import pytest

from driftkeel.errors import ConfigError
from tests.support.services.proxy import proxy
from tests.support.simulated.counters import NOW, Monitor, counter

STEADY = {"m": counter("steady_total", window="1h")}
SECRET = "s3cret"
ROLE = """<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ROLE</AccessKeyId>
<SecretAccessKey>of-the-role</SecretAccessKey><SessionToken>token</SessionToken>
<Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>"""


@pytest.fixture(autouse=True)
def no_aws_account(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / name))


@pytest.fixture
def issuer():
    with proxy(None) as server:
        yield server


def is_signed(request, key, secret):
    """By Amazon's description of the algorithm."""
    pattern = (
        rf"AWS4-HMAC-SHA256 Credential={key}/(\d+/eu-west-1/aps/aws4_request), SignedHeaders=(\S+), Signature=(\w+)"
    )
    scope, names, signature = re.fullmatch(pattern, request.headers["Authorization"]).groups()
    headers = "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";"))
    canonical = "\n".join(["POST", request.path, "", headers, names, hashlib.sha256(request.body).hexdigest()])
    text = ["AWS4-HMAC-SHA256", request.headers["X-Amz-Date"], scope, hashlib.sha256(canonical.encode()).hexdigest()]
    digest = f"AWS4{secret}".encode()
    for part in [*scope.split("/"), "\n".join(text)]:
        digest = hmac.digest(digest, part.encode(), "sha256")
    return digest.hex() == signature


def test_sigv4_with_keys_from_the_config_or_the_environment(front, monkeypatch):
    url = f"{front.url}/workspaces/ws-1"
    assert "region is missing" in Monitor({"url": url, "sigv4": None}, STEADY).read().message
    assert "no credentials" in Monitor({"url": url, "sigv4": {"region": "eu-west-1"}}, STEADY).read().message
    assert "ProfileNotFound" in Monitor({"url": url, "sigv4": {"profile": "ml"}}, STEADY).read().message
    assert not front.requests
    for name, value in {"ACCESS_KEY_ID": "ENV", "SECRET_ACCESS_KEY": "other", "REGION": "eu-west-1"}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    for sigv4, key, secret in (({}, "ENV", "other"), ({"access_key": "OWN", "secret_key": SECRET}, "OWN", SECRET)):
        front.requests.clear()
        assert Monitor({"url": url, "sigv4": sigv4}, STEADY).read().output.rows
        assert all(is_signed(request, key, secret) for request in front.requests)


def test_sigv4_assumes_a_role_once(front, issuer, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", issuer.url)
    issuer.fault = lambda request: request.answer(200, ROLE.encode())
    sigv4 = {"region": "eu-west-1", "access_key": "OWN", "secret_key": SECRET, "role_arn": "arn:aws:iam::1:role/reader"}
    assert Monitor({"url": front.url, "sigv4": sigv4}, STEADY).read().output.rows
    assert [request.form["RoleArn"] for request in issuer.requests] == [sigv4["role_arn"]]
    assert all(is_signed(request, "ROLE", "of-the-role") for request in front.requests)


def oauth2_monitor(front, issuer, **keys):
    oauth2 = {"client_id": "ml", "client_secret": SECRET, "token_url": f"{issuer.url}/token"} | keys
    return Monitor({"url": front.url, "oauth2": oauth2, "headers": {"X-Scope-OrgID": "ml"}}, STEADY)


def tokens(issuer, **more):
    def answer(request):
        return request.answer(200, json.dumps({"access_token": f"t{len(issuer.requests)}"} | more).encode())

    issuer.fault = answer


def test_an_oauth2_token_is_kept_until_it_is_refused(front, issuer):
    tokens(issuer, expires_in=3600, token_type="Bearer", scope="other")
    monitor = oauth2_monitor(front, issuer, scopes=["read", "metrics"], endpoint_params={"audience": "a&b"})
    assert monitor.read(NOW - 60).output.rows
    (asked,) = issuer.requests
    assert asked.form == {"grant_type": "client_credentials", "scope": "read metrics", "audience": "a&b"}
    assert asked.headers["Authorization"] == "Basic " + base64.b64encode(b"ml:s3cret").decode()
    assert "X-Scope-OrgID" not in asked.headers
    front.fault = lambda request: request.headers["Authorization"] != "Bearer t2" and request.answer(401)
    assert "answered 401" in monitor.read(NOW - 30).message
    assert monitor.read().output.rows


def test_an_oauth2_token_is_renewed_before_it_expires(front, issuer, monkeypatch):
    tokens(issuer, expires_in=60)
    monkeypatch.setattr("driftkeel.sources.prometheus.logins._RENEWED_AT", 0)
    assert oauth2_monitor(front, issuer).read().output.rows
    assert front.requests[-1].headers["Authorization"] == f"Bearer t{len(front.requests)}"


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (401, SECRET, "answered 401"),
        (200, "<html>", "with a token"),
        (200, "[]", "with a token"),
        (200, "{}", "with a token"),
    ],
)
def test_an_issuer_that_gives_no_token(front, issuer, status, body, message):
    issuer.fault = lambda request: request.answer(status, body.encode())
    failure = oauth2_monitor(front, issuer).read()
    assert (message in failure.message, SECRET in failure.message, front.requests) == (True, False, [])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"google_iam": {}}, "google_iam is not supported"),
        ({"sigv4": {"access_key": "a"}}, "together"),
        ({"sigv4": {}, "bearer_token_file": "token"}, "bearer_token_file or sigv4, not both"),
        ({"oauth2": {"client_id": "ml", "token_url": "https://login.invalid"}}, "client_secret"),
    ],
)
def test_a_login_that_cannot_work_is_a_config_error(keys, message):
    with pytest.raises(ConfigError, match=message):
        Monitor({"url": "http://prometheus.invalid"} | keys, STEADY)
