"""Two real exporters on one PostgreSQL."""

import contextlib
import os
import random
import signal
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from driftkeel.store.postgres import Postgres
from driftkeel.store.shard import Shard
from driftkeel.store.store import Store
from tests.support.running.owner import Owner
from tests.support.services.databases import execute
from tests.support.services.exporter import SHIFTED, USUAL, baseline_of
from tests.support.services.launcher import killed_afterwards, launcher_in
from tests.support.services.servers import wait_for
from tests.support.services.target import answer

KILLS = 100


def stored(address):
    with contextlib.closing(Store(Postgres(address))) as store:
        return {model: retrains.requests for model, retrains in store.retrains.all().items()}


def post_alerts(served, models, accepted):
    with contextlib.suppress(requests.RequestException):
        results = served.alert(*models).json()["results"]
        accepted.update(model for model, one in zip(models, results, strict=True) if one in ("accepted", "duplicate"))


def test_kills_and_restarts_lose_no_request_and_repeat_only_a_dead_senders(site, target, cluster):
    (address, serving), chance, accepted = cluster, random.Random(16), set()

    def configure(kill, undelivered=()):
        """Only the models that are about to be needed, so that a start is quick."""
        names = [*undelivered, *(f"m{number}" for number in range(kill, kill + 6))]
        site.configure(
            {name: site.model() for name in names}, store=address, fleet={"max_retrains": 999}, interval="1h"
        )

    configure(0)
    target.usual = answer(202, after=0.03)
    # The requests that a process had in flight as it was killed.
    cut_off = Counter()
    with contextlib.ExitStack() as stack:
        database, *lives = (stack.enter_context(contextlib.ExitStack()) for _ in range(3))
        database.enter_context(serving())
        launchers = [stack.enter_context(launcher_in(site.folder)) for _ in lives]
        lives = [stack.enter_context(life) for life in lives]
        replicas = [life.enter_context(killed_afterwards(one)) for life, one in zip(lives, launchers, strict=True)]
        for kill in range(KILLS):
            posters = [threading.Thread(target=post_alerts, args=(one, [f"m{kill}"], accepted)) for one in replicas]
            for poster in posters:
                poster.start()
            time.sleep(chance.uniform(0, 0.1))
            lives[victim := chance.randrange(2)].close()
            cut_off.update({model for model, (request,) in stored(address).items() if request.in_flight})
            if kill % 25 == 10:
                database.close()
                database.enter_context(serving())
            for poster in posters:
                poster.join()
            configure(
                kill + 1, [model for model, (request,) in stored(address).items() if request.state != "delivered"]
            )
            replicas[victim] = lives[victim].enter_context(killed_afterwards(launchers[victim]))
        wait_for(lambda: {request.state for (request,) in stored(address).values()} == {"delivered"})
        final = stored(address)

    received = defaultdict(list)
    for call in target.calls:
        received[call.body["model"]].append(call.content)
    assert len(accepted) > KILLS / 2
    assert accepted <= final.keys() == received.keys()
    for model, (request,) in final.items():
        assert set(received[model]) == {request.body.encode()}
        assert len(received[model]) == 1 or (request.in_doubt and model in cut_off)
    print(f"{len(received)} requests, of which {len(target.calls) - len(received)} came twice with the same id")


def test_a_slow_delivery_is_not_repeated_while_the_database_restarts(site, target, cluster):
    address, serving = cluster
    site.configure(store=address)
    target.script.append(answer(202, after=4))
    with contextlib.ExitStack() as database:
        database.enter_context(serving())
        with site.serve() as first, site.serve() as second:
            assert [first.result_of("m"), second.result_of("m")] == ["accepted", "duplicate"]
            wait_for(lambda: target.calls)
            database.close()
            for replica in (first, second):
                replica.await_value("driftkeel_store_healthy", 0)
                replica.await_cycles()
                assert replica.value("psi_score") > 0.2
                assert replica.put(baseline_of(SHIFTED, "v2")).status_code == 503
            # Longer than a sender counts as alive.
            time.sleep(11)
            database.enter_context(serving())
            assert first.await_request("delivered") == second.await_request("delivered")
            assert second.put(baseline_of(SHIFTED, "v2")).ok
            first.await_state("insufficient", version="v2")
            first.await_request("promoted")
    assert len(target.calls) == 1
    assert not site.state.exists()


def test_monitoring_goes_on_beside_a_frozen_database(site, address):
    site.configure(store=address)
    with site.serve() as served:
        [(backend,)] = execute(address, "SELECT pid FROM pg_stat_activity WHERE application_name = 'driftkeel'")
        os.kill(backend, signal.SIGSTOP)
        try:
            served.await_value("driftkeel_store_healthy", 0)
            served.await_cycles()
        finally:
            os.kill(backend, signal.SIGCONT)
        served.await_value("driftkeel_store_healthy", 1)


def test_shards_share_the_cap_and_the_pause(site, target, address):
    names = [next(name for name in "abcdefgh" if Shard(index, 2).owns(name)) for index in range(2)]
    site.configure({name: site.model() for name in names}, store=address, fleet={"max_retrains": 1})
    with site.serve("--shard", "0/2") as first, site.serve("--shard", "1/2") as second:
        assert [first.result_of(names[0]), second.result_of(names[1])] == ["accepted", "held"]
        assert second.retrains(names[1])[0]["hold"] == "fleet_cap"
        site.command("retrain", "pause")
        for shard in (first, second):
            shard.await_value("driftkeel_retrain_paused", 1)
        assert site.command("retrain", "send", names[1]).returncode == 0
    assert Counter(body["model"] for body in target.bodies()) == dict.fromkeys(names, 1)


def test_a_replica_with_the_earlier_config_undoes_nothing(site, address):
    baseline_of(SHIFTED, "v2").save(site.folder / "next.json")
    site.configure(store=address, interval="1m")
    old = Owner(site.config)
    old.settle()
    site.configure({"m": site.model() | {"baseline": {"file": "next.json"}}}, store=address, interval="1m")
    new = Owner(site.config)
    for replica in (new, old, new, old, old):
        replica.settle(61)
    assert [one.metrics().value("driftkeel_baseline_changes_total") for one in (old, new)] == [1, 1]
    assert (old.metrics().state("psi", version="v1"), new.metrics().state("psi", version="v2")) == (
        "drift",
        "insufficient",
    )


def test_a_staged_change_is_made_on_top_of_anothers(address):
    one, other = Store(Postgres(address)), Store(Postgres(address))
    one.baselines.stage("m", lambda history: history.following([baseline_of(USUAL, "v1")], 0))
    with other.transaction():
        history = other.baselines["m"].following([baseline_of(USUAL, "v1")], 0)
        other.baselines.put("m", history.pushing(baseline_of(SHIFTED, "v2"), 0, 5))
    one.save()
    other.refresh()
    assert [store.baselines["m"].in_force[0].stamp.label for store in (one, other)] == ["v2", "v2"]


def test_moving_from_sqlite_loses_nothing(site, target, address):
    with site.serve() as served:
        served.result_of("m")
        served.await_request("delivered")
        served.put(baseline_of(SHIFTED, "v2"))
        served.await_request("promoted")
        site.command("retrain", "pause")
        site.configure(store=address)
        assert "another driftkeel process" in site.command("migrate").stderr
    assert "run `driftkeel migrate`" in site.command("serve", "--listen", "127.0.0.1:0").stderr
    for _ in range(2):
        assert "records of 1 model" in site.command("migrate").stdout
    before, after = Store(site.state), Store(Postgres(address))
    assert (after.baselines.all(), after.retrains.all()) == (before.baselines.all(), before.retrains.all())
    assert "v2" in site.command("check").stdout
    site.command("retrain", "pause", "m")
    assert "'m' would lose other records" in site.command("migrate").stderr


@pytest.mark.parametrize(
    ("spoil", "message"),
    [("/postgres", "does not exist"), ("tester@", "does not exist"), ("postgresql://", "not a postgresql://")],
)
def test_a_wrong_address_is_named_without_its_password(site, address, spoil, message):
    wrong = {"/postgres": "/nothing", "tester@": "nobody:hunter2@", "postgresql://": "mysql://hunter2"}[spoil]
    site.configure(store=wrong.join(address.rsplit(spoil, 1)))
    result = site.command("serve", "--listen", "127.0.0.1:0")
    assert (result.returncode, message in result.stderr, "hunter2" in result.stderr) == (2, True, False)


def test_a_newer_format_is_refused(address):
    Store(Postgres(address)).check()
    execute(address, "UPDATE driftkeel_store SET format = 99")
    with pytest.raises(Exception, match="upgrade driftkeel"):
        Store(Postgres(address))


def test_replicas_that_start_together_on_an_empty_database_all_come_up(address):
    together = threading.Barrier(6)

    def start(_):
        with contextlib.closing(Store(Postgres(address))) as store:
            together.wait()
            with store.transaction():
                return store.fault

    with ThreadPoolExecutor(together.parties) as pool:
        assert list(pool.map(start, range(together.parties))) == [None] * together.parties
