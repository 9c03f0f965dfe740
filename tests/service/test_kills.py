"""kill -9 at random moments around accepting and delivering alerts."""

import contextlib
import random
import sqlite3
import threading
import time
from collections import defaultdict

import requests

from driftkeel.store.store import Store
from tests.support.services.launcher import killed_afterwards, launcher_in

KILLS = 200


def post_alerts(served, models, accepted):
    with contextlib.suppress(requests.RequestException):
        for model in models:
            if served.result_of(model) in ("accepted", "duplicate"):
                accepted.add(model)


def stored_requests(site):
    with (
        contextlib.closing(Store(site.state)) as store,
        contextlib.closing(sqlite3.connect(site.state / "driftkeel.db")) as file,
    ):
        assert file.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return {model: retrains.requests for model, retrains in store.retrains.all().items()}


def test_no_accepted_request_is_lost_and_none_gets_a_second_id(site, target):
    chance, accepted, pending, span = random.Random(8), set(), [], 0.02
    site.configure()
    with launcher_in(site.folder) as launcher:
        for kill in range(KILLS):
            pending += [f"m{kill}-{number}" for number in range(2 - len(pending))]
            site.configure({name: site.model() for name in pending}, fleet={"max_retrains": 1000}, interval="1h")
            with killed_afterwards(launcher) as served:
                poster = threading.Thread(target=post_alerts, args=(served, pending, accepted))
                poster.start()
                time.sleep(chance.uniform(0, span))
            poster.join()
            stored = stored_requests(site)
            assert accepted <= stored.keys()
            pending = [name for name in pending if name not in stored or stored[name][0].state != "delivered"]
            # Whatever the machine's speed, about half of the kills come before all has been delivered.
            span *= 1.1 if pending else 0.9
        site.configure({name: site.model() for name in stored_requests(site)})
        with killed_afterwards(launcher) as served:
            for name in stored_requests(site).keys() & set(pending):
                served.await_request("delivered", name)

    received = defaultdict(set)
    for call in target.calls:
        received[call.body["model"]].add(call.content)
    assert len(accepted) > KILLS / 4
    assert accepted <= received.keys()
    for model, (request,) in stored_requests(site).items():
        assert (request.state, received[model]) == ("delivered", {request.body.encode()})
    print(f"{len(received)} requests, of which {len(target.calls) - len(received)} came twice with the same id")
