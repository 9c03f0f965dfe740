"""A WSGI application on a socket."""

import logging
import socket
import sys
import threading
from collections.abc import Callable
from typing import Any

from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.server import create_server

from driftkeel import limits
from driftkeel.errors import ConfigError
from driftkeel.web.tls import TlsChannel, TlsListener
from driftkeel.web.web_config import WebConfigFile

_CONNECTIONS = 500
# Of answers that their clients have not read yet. So many clients may always read, however large the answers are.
_UNREAD_BYTES, _READERS = 128 * 2**20, 4


def listen(address: str, web: WebConfigFile | None = None) -> socket.socket:
    """A listening socket on HOST:PORT. As with Prometheus, :PORT means every interface."""
    host, colon, port = address.rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise ConfigError(f'--listen: "{address}" is not an address; try 127.0.0.1:9794')
    host = host.strip("[]")
    try:
        listener = socket.create_server((host, int(port)), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ConfigError(f"cannot listen on {address}: {error.strerror}; choose another with --listen") from None
    return TlsListener(listener, web.tls_context) if web and web.has_tls else listener


def serve_in_background(app: Callable[..., Any], listener: socket.socket) -> threading.Thread:
    # It warns of every request that has to wait for a thread.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    sockets: dict[int, Any] = {}
    is_tls = isinstance(listener, TlsListener)
    server: Any = create_server(
        app,
        map=sockets,
        sockets=[listener],
        threads=8,
        ident="driftkeel",
        url_scheme="https" if is_tls else "http",
        log_socket_errors=not is_tls,
        max_request_body_size=limits.REQUEST_BYTES,
        max_request_header_size=2**16,
        # At these two limits, waitress makes every client wait for the silent ones. `_drop_the_silent` holds them.
        connection_limit=sys.maxsize,
        outbuf_high_watermark=sys.maxsize,
        # Large answers would otherwise pass through a temporary file, and a full disk would fail every scrape.
        outbuf_overflow=sys.maxsize,
    )
    if is_tls:
        server.channel_class = TlsChannel

    def run() -> None:
        while sockets:
            wasyncore.loop(timeout=1, use_poll=True, map=sockets, count=1)
            _drop_the_silent([one for one in sockets.values() if isinstance(one, HTTPChannel)])

    thread = threading.Thread(target=run, name="http", daemon=True)
    thread.start()
    return thread


def _drop_the_silent(channels: list[HTTPChannel]) -> None:
    """Past a limit, close the connections that have been silent for longest. One that awaits its answer goes last."""
    channels.sort(key=lambda channel: (bool(channel.requests), channel.last_activity), reverse=True)
    unread = readers = 0
    for rank, channel in enumerate(channels):
        own = channel.total_outbufs_len
        unread, readers = unread + own, readers + bool(own)
        # A client may ask many times without reading once.
        is_spared = readers <= _READERS and len(channel.requests) < 2
        if rank >= _CONNECTIONS or (own and unread > _UNREAD_BYTES and not is_spared):
            channel.handle_close()
