"""Clients that are silent, or have stopped reading, keep nobody else waiting."""

import resource
import socket
from contextlib import ExitStack, suppress

import pytest
import requests

from driftkeel.web import server
from tests.support.services.servers import wait_for

LARGE = b"x" * 20 * 2**20
GET = b"GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n"


def app(request, start):
    parts = [LARGE, b"\n"] if request["PATH_INFO"] == "/metrics" else [b"healthy"]
    start("200 OK", [("Content-Length", str(sum(map(len, parts))))])
    return parts


@pytest.fixture(scope="module")
def address():
    # Both ends of each connection are in this process.
    resource.setrlimit(resource.RLIMIT_NOFILE, 2 * resource.getrlimit(resource.RLIMIT_NOFILE)[1:])
    listener = server.listen("127.0.0.1:0")
    server.serve_in_background(app, listener)
    return listener.getsockname()


@pytest.fixture
def connect(address):
    with ExitStack() as stack:

        def connect(sent):
            client = stack.enter_context(socket.create_connection(address, timeout=20))
            client.sendall(sent)
            return client

        yield connect


def assert_answers(address):
    url = "http://{}:{}".format(*address)
    assert requests.get(f"{url}/-/healthy", timeout=20).text == "healthy"
    assert len(requests.get(f"{url}/metrics", timeout=20).content) == len(LARGE) + 1


def bytes_until_closed(client):
    total = 0
    with suppress(ConnectionResetError):
        while block := client.recv(2**20):
            total += len(block)
    return total


@pytest.mark.parametrize("sent", [b"", b"GET /metr"])
def test_the_oldest_idle_connections_make_room(address, connect, sent):
    clients = [connect(sent) for _ in range(510)]
    assert_answers(address)
    assert bytes_until_closed(clients[0]) == 0


def test_stalled_readers_hold_no_thread_and_little_memory(address, connect):
    clients = [connect(GET) for _ in range(16)]
    for client in clients:
        assert client.recv(1)
    assert_answers(address)
    for client in clients:
        with suppress(OSError):
            client.shutdown(socket.SHUT_WR)
    assert 4 <= sum(bytes_until_closed(client) > len(LARGE) for client in clients) <= 8


def test_a_client_that_asks_without_reading_is_dropped(address, connect):
    client = connect(GET * 200)
    assert_answers(address)
    # A hang-up shows without reading, once the other side answers a further byte with a reset.
    wait_for(lambda: is_reset(client))


def is_reset(client):
    try:
        client.send(b"\n")
    except OSError:
        return True
    return False
