"""A WSGI application on a socket."""

import logging
import socket
import sys
import threading
from collections.abc import Callable
from typing import Any

from waitress.server import create_server

from driftkeel import limits
from driftkeel.errors import ConfigError


def listen(address: str) -> socket.socket:
    """A listening socket on HOST:PORT. As with Prometheus, :PORT means every interface."""
    host, colon, port = address.rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise ConfigError(f'--listen: "{address}" is not an address; try 127.0.0.1:9794')
    host = host.strip("[]")
    try:
        return socket.create_server((host, int(port)), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ConfigError(f"cannot listen on {address}: {error.strerror}; choose another with --listen") from None


def serve_in_background(app: Callable[..., Any], listener: socket.socket) -> threading.Thread:
    # It warns of every request that has to wait for a thread.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    server = create_server(
        app,
        sockets=[listener],
        threads=8,
        ident="driftkeel",
        max_request_body_size=limits.REQUEST_BYTES,
        max_request_header_size=2**16,
        connection_limit=500,
        asyncore_use_poll=True,
        # Large answers would otherwise pass through a temporary file, and a full disk would fail every scrape.
        outbuf_overflow=sys.maxsize,
    )
    thread = threading.Thread(target=server.run, name="http", daemon=True)
    thread.start()
    return thread
