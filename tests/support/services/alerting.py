"""The shipped stack on real servers, and a place for its notifications to land."""

import contextlib
import json
import threading
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests

from tests.support.services.servers import debian_program, running


@dataclass(frozen=True)
class Post:
    path: str
    headers: dict
    body: dict


class Inbox(ThreadingHTTPServer):
    """Keeps every POST. A GET is answered with `page()`."""

    def __init__(self, page=lambda: ""):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.address}"
        self.posts = []
        self.page = page

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def bodies(self, path):
        return [post.body for post in self.posts if post.path == path]

    def alerts(self, path, status="firing"):
        return [alert for body in self.bodies(path) for alert in body["alerts"] if alert["status"] == status]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append(Post(self.path, dict(self.headers), body))
        self._answer(b"ok")

    def do_GET(self):
        self._answer(self.server.page().encode())

    def _answer(self, content):
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def alertmanager(stack, folder, address):
    binary = debian_program("alertmanager", "prometheus-alertmanager", package="prometheus-alertmanager")
    with running([binary, *stack.alertmanager_flags], folder / "alertmanager.log", f"http://{address}/-/ready"):
        yield f"http://{address}"


def silence(alertmanager_url, **labels):
    now = datetime.now(UTC)
    body = {
        "matchers": [{"name": name, "value": value, "isRegex": False} for name, value in labels.items()],
        "startsAt": now.isoformat(),
        "endsAt": (now + timedelta(hours=1)).isoformat(),
        "createdBy": "test",
        "comment": "expected",
    }
    return requests.post(f"{alertmanager_url}/api/v2/silences", json=body, timeout=10).json()["silenceID"]


@contextlib.contextmanager
def alertmanager_on(config_file, port):
    """Yield the process of an Alertmanager on this config, which keeps its data beside it."""
    binary = debian_program("alertmanager", "prometheus-alertmanager", package="prometheus-alertmanager")
    flags = [f"--config.file={config_file}", f"--storage.path={config_file.parent}/data", "--cluster.listen-address="]
    command = [binary, *flags, f"--web.listen-address=127.0.0.1:{port}"]
    with running(command, config_file.with_suffix(".log"), f"http://127.0.0.1:{port}/-/ready") as process:
        yield process
