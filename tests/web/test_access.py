"""TLS and passwords from a web config file, on the real exporter and trainer."""

import contextlib
import socket
import ssl
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
import yaml

from driftkeel.config.http import Tls
from driftkeel.config.loading import load_config
from driftkeel.errors import DriftkeelError
from driftkeel.trainer.exporter_api import ExporterApi, Unreachable
from driftkeel.trainer.request import RetrainRequest
from driftkeel.training.saved_model import load_model
from driftkeel.web import server
from driftkeel.web.web_config import WebConfigFile
from tests.support.files.churn import write_churn
from tests.support.running.command import DRIFTKEEL
from tests.support.services.certificates import PASSWORD, hashed, issue, write_web_config
from tests.support.services.exporter import TOKEN, Site
from tests.support.services.servers import free_port, running, wait_for

pytestmark = pytest.mark.xdist_group("access")

ANA = (b"ana", PASSWORD.encode())
TLS = "tls_server_config: {cert_file: server.crt, key_file: server.key"


@contextlib.contextmanager
def serving(folder, command, port, *words):
    words = [*DRIFTKEEL, command, "--listen", f"127.0.0.1:{port}", "--web.config.file", "web.yml", *words]
    log = folder / f"{command}.log"

    def call(path, method="GET", **options):
        options = {"verify": folder / "ca.crt", "timeout": 30} | options
        return requests.request(method, f"https://127.0.0.1:{port}{path}", **options)

    with running(words, log, cwd=folder):
        wait_for(lambda: call("/-/healthy").ok)
        yield call
    assert "Traceback" not in log.read_text()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("access")
    Site(folder, "http://127.0.0.1:1").configure(interval="1m")
    issue(folder)
    write_web_config(folder)
    return folder


@pytest.fixture(scope="module")
def call(folder):
    with serving(folder, "serve", free_port()) as call:
        yield call


@pytest.mark.parametrize("path", ["/metrics", "/", "/api/v1/models", "/api/v1/retrains"])
def test_reading_needs_a_password_or_the_token(call, path):
    for wrong in (None, ("ana", "other"), ("bo", PASSWORD.encode()), ("ana", "x" * 100), ("", "")):
        refused = call(path, auth=wrong)
        assert (refused.status_code, refused.headers["WWW-Authenticate"].split()[0]) == (401, "Basic")
    for header in ("Bearer other", "Basic !", "Digest a=b"):
        assert call(path, headers={"Authorization": header}).status_code == 401
    assert call(path, auth=ANA).ok
    assert call(path, headers={"Authorization": f"Bearer {TOKEN}"}).ok


def test_a_readers_password_starts_no_retrain(call):
    assert call("/api/v1/alerts", "POST", json={"alerts": []}, auth=ANA).status_code == 401
    assert call("/api/v1/alerts", "POST", json={"alerts": []}, headers={"Authorization": f"Bearer {TOKEN}"}).ok


def test_certificates_and_passwords_rotate_and_a_bad_file_changes_nothing(call, folder):
    assert call("/metrics", auth=ANA).ok
    issue(folder)
    write_web_config(folder, "new")
    wait_for(lambda: call("/metrics", auth=("ana", "new")).ok)
    assert call("/metrics", auth=ANA).status_code == 401

    def refusals():
        call("/-/healthy")
        return (folder / "serve.log").read_text().count("the old web config stays in force")

    for text in ("", "basic_auth_users: {ana: plain}", f"basic_auth_users: {{ana: '{hashed('x')}'}}"):
        before = refusals()
        (folder / "web.yml").write_text(text)
        wait_for(lambda before=before: refusals() > before)
        assert (call("/metrics").status_code, call("/metrics", auth=("ana", "new")).status_code) == (401, 200)
    write_web_config(folder)
    with (folder / "web.yml").open("a") as file:
        file.write("http_server_config: {http2: false, headers: {X-Frame-Options: deny}}")
    wait_for(lambda: call("/", auth=ANA).headers.get("X-Frame-Options") == "deny")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "give tls_server_config, basic_auth_users or both"),
        ("basic_auth_users: {ana: hunter2}", "basic_auth_users.ana: not a bcrypt hash"),
        ("basic_auth_user: {}", "did you mean basic_auth_users"),
        (TLS + ", client_ca_file: ca.crt}", "give both or neither"),
        (TLS + ", client_auth_type: RequestClientCert}", "RequireAndVerifyClientCert"),
        (TLS + ", client_allowed_sans: [a]}", "client_allowed_sans: unknown key"),
        (TLS.replace("server.key", "client.key") + "}", "not a PEM certificate and its unencrypted key"),
        (TLS.replace("server.key", "absent") + "}", "tls_server_config.key_file: .*absent: No such file"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, message):
    issue(tmp_path)
    (tmp_path / "web.yml").write_text(text)
    with pytest.raises(DriftkeelError, match=message) as refusal:
        WebConfigFile(tmp_path / "web.yml")
    assert "hunter2" not in str(refusal.value)


def echo(request, start):
    content = request["wsgi.input"].read()
    start("200 OK", [("Content-Length", str(len(content)))])
    return [content]


def echo_server(folder, **settings):
    issue(folder)
    listener = server.listen("127.0.0.1:0", WebConfigFile(write_web_config(folder, **settings)))
    server.serve_in_background(echo, listener)
    return listener.getsockname()


def test_large_bodies_pass_both_ways_beside_clients_that_stall_or_speak_no_tls(tmp_path):
    address, content = echo_server(tmp_path), bytes(range(256)) * 40_000
    with contextlib.ExitStack() as stack:
        for start in [b"", b"\x16\x03\x01\x02\x00\x01", b"GET / HTTP/1.1\r\n\r\n"] * 10:
            stack.enter_context(socket.create_connection(address)).sendall(start)
            with socket.create_connection(address) as reset:
                reset.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

        def echoed(size):
            url, options = f"https://127.0.0.1:{address[1]}/", {"verify": tmp_path / "ca.crt", "timeout": 30}
            with requests.Session() as session:
                return all(session.post(url, content[:size], **options).content == content[:size] for _ in range(2))

        with ThreadPoolExecutor(4) as pool:
            assert all(pool.map(echoed, [1, 9000, 16_384, 70_000, len(content), len(content)]))


def test_a_client_certificate_can_be_required(tmp_path):
    url = f"https://127.0.0.1:{echo_server(tmp_path, clients=True)[1]}/"
    (tmp_path / "other").mkdir()
    issue(tmp_path / "other")

    def get(folder):
        certificate = folder and (folder / "client.crt", folder / "client.key")
        return requests.get(url, verify=tmp_path / "ca.crt", cert=certificate, timeout=30)

    assert get(tmp_path).ok
    for folder in (None, tmp_path / "other"):
        with pytest.raises((requests.ConnectionError, ssl.SSLError)):
            get(folder)


def test_exporter_and_trainer_close_the_loop_over_tls(tmp_path):
    exporter, trainer = free_port(), free_port()
    write_churn(tmp_path, f"https://127.0.0.1:{trainer}")
    config = yaml.safe_load((tmp_path / "driftkeel.yml").read_text())
    config["api"]["tls"] = config["models"]["churn"]["retrain"]["tls"] = {"ca_file": "ca.crt"}
    (tmp_path / "driftkeel.yml").write_text(yaml.safe_dump(config))
    issue(tmp_path)
    write_web_config(tmp_path)
    with (
        serving(tmp_path, "trainer", trainer, "--exporter", f"https://127.0.0.1:{exporter}") as call_trainer,
        serving(tmp_path, "serve", exporter) as call,
    ):
        assert call_trainer("/retrain", "POST", json={}, auth=ANA).status_code == 401
        wait_for(lambda: load_model(tmp_path / "state" / "models", "churn"))
        wait_for(
            lambda: [one["state"] for one in call("/api/v1/retrains", auth=ANA).json()["retrains"]] == ["promoted"]
        )


def test_a_pipeline_is_told_of_a_missing_authority(tmp_path):
    write_churn(tmp_path)
    config = load_config(tmp_path / "driftkeel.yml")
    api = config.api.model_copy(update={"tls": Tls(ca_file=tmp_path / "absent")})
    client = ExporterApi([f"https://127.0.0.1:{free_port()}"], config.model_copy(update={"api": api}))
    with pytest.raises(Unreachable, match=r"api\.tls cannot be read"):
        client.report(RetrainRequest.model_construct(id="a", model="churn"), "failed", "")
