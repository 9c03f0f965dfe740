"""An HTTP server in front of a real one, that records requests and can answer in its place."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import requests


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"]))
        self.form = dict(parse_qsl(self.body.decode()))
        self.server.requests.append(self)
        with contextlib.suppress(OSError):
            if not self.server.fault(self):
                self.answer(*self.upstream())

    def upstream(self):
        response = requests.post(self.server.upstream + self.path[self.path.index("/api/") :], self.form, timeout=60)
        return response.status_code, response.content

    def answer(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)
        return True

    def hang(self):
        return self.server.closing.wait(120) or True

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def proxy(upstream, tls=None):
    """Set `fault` to a function of the request, which returns true if it has answered."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.upstream, server.requests, server.fault = upstream, [], lambda request: False
        server.closing = threading.Event()
        server.url = f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
