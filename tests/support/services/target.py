"""A retrain target that keeps what it gets, and misbehaves on request."""

import contextlib
import json
import threading
import time
from dataclasses import dataclass
from http.client import HTTPMessage
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    headers: HTTPMessage
    content: bytes
    at: float

    @property
    def body(self):
        return json.loads(self.content)


def answer(status, content=b"", after=0.0, **headers):
    """A behaviour for `Target.script`. Underscores in the names of headers become hyphens."""

    def behave(handler, _call):
        time.sleep(after)
        handler.send_response(status)
        for name, value in ({"Content_Length": len(content)} | headers).items():
            handler.send_header(name.replace("_", "-"), str(value))
        handler.end_headers()
        handler.wfile.write(content)

    return behave


def hang(handler, _call):
    handler.server.released.wait()


def hang_up(_handler, _call):
    """Close the connection without a word."""


class Target(ThreadingHTTPServer):
    """Each call takes the next behaviour from `script`, and after those, `usual`."""

    request_queue_size = 128

    def __init__(self, *script, usual=None, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = list(script)
        self.usual = usual or answer(202)
        self.calls = []
        self.released = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.released.set()
        self.shutdown()
        self.server_close()

    def bodies(self, model=None):
        return [call.body for call in self.calls if model in (None, call.body.get("model"))]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        length = int(self.headers.get("Content-Length", 0))
        with contextlib.suppress(ConnectionError):
            call = Call(self.command, self.path, self.headers, self.rfile.read(length), time.monotonic())
            if len(call.content) == length:
                behave = self.server.script.pop(0) if self.server.script else self.server.usual
                self.server.calls.append(call)
                behave(self, call)

    do_GET = do_POST

    def log_message(self, *_):
        pass
