"""The SQLite store: its formats, its transactions, and sharing it."""

import contextlib
import json
import sqlite3
from collections import Counter
from pathlib import Path

import pytest

from driftkeel.baselines.baseline import Baseline
from driftkeel.service.baselines import KEPT_AFTER_LEAVING, forget_departed
from driftkeel.store.errors import StoreError
from driftkeel.store.request import Retrains
from driftkeel.store.shard import Shard
from driftkeel.store.sqlite import FILE_NAME, MIGRATIONS
from driftkeel.store.store import Store

FORMATS = Path(__file__).parent / "formats"
FIRST = Baseline.from_distribution({"a": 0.6, "b": 0.4}, "v1")


def restore(folder, version):
    with contextlib.closing(sqlite3.connect(folder / FILE_NAME)) as connection:
        connection.executescript((FORMATS / f"{version}.sql").read_text())


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))
def test_each_format_version_opens(tmp_path, version):
    restore(tmp_path, version)
    store = Store(tmp_path)
    store.check()
    promoted, sending = store.retrains["m"].requests
    assert (promoted.state, promoted.train_window.rows, json.loads(promoted.body)["id"]) == (
        "promoted",
        1000,
        promoted.id,
    )
    assert (sending.state, sending.failures, store.retrains["m"].paused) == ("sending", 1, True)
    baseline = Store(tmp_path, read_only=True).baselines["m"].as_of([FIRST], 2e9).records[0].baseline()
    assert (baseline.version, baseline.effective_from, baseline.identity) == ("v2", 1_793_149_200, sending.baseline)


def test_a_record_that_cannot_be_read_is_damage(tmp_path):
    restore(tmp_path, 1)
    with contextlib.closing(sqlite3.connect(tmp_path / FILE_NAME)) as connection, connection:
        connection.execute("UPDATE retrains SET document = substr(document, 1, 100)")
    with pytest.raises(StoreError, match=r"damaged .* move the file away"):
        Store(tmp_path)


def test_looking_at_a_folder_with_no_store_leaves_it_empty(tmp_path):
    assert Store(tmp_path, read_only=True).baselines["m"].as_of([FIRST], 0).records == [None]
    assert list(tmp_path.iterdir()) == []


def test_a_transaction_that_fails_changes_nothing(tmp_path):
    store = Store(tmp_path)
    with contextlib.suppress(ZeroDivisionError), store.transaction():
        store.retrains.put("m", Retrains(paused=True))
        raise ZeroDivisionError
    store.check()
    assert store.retrains.all() == Store(tmp_path).retrains.all() == {}


def test_two_stores_on_one_file_see_each_others_changes(tmp_path):
    stores = Store(tmp_path), Store(tmp_path)
    for count in range(6):
        store = stores[count % 2]
        with store.transaction():
            assert store.retrains["m"].paused == count % 2
            store.retrains.put("m", Retrains(paused=not count % 2))


def test_a_model_that_has_left_is_forgotten_late_if_anything_would_be_lost(tmp_path):
    store, shard = Store(tmp_path), Shard.of("plain", 2)
    foreign = next(name for name in "abcdefgh" if not shard.owns(name))
    retrained = next(name for name in "abcdefgh" if shard.owns(name))
    for model in ("plain", foreign, retrained):
        store.baselines.stage(model, lambda history: history.following([FIRST], 0))
    store.retrains.stage(retrained, lambda _: Retrains(dropped_attempt=1))
    for now, kept in ((0, {foreign, retrained}), (KEPT_AFTER_LEAVING, {foreign})):
        forget_departed(store, shard, [], now)
        store.save()
        assert Store(tmp_path).baselines.all().keys() == kept


def test_shards_are_even_and_never_move():
    names = [f"model-{number}" for number in range(7000)]
    assert all(900 < size < 1100 for size in Counter(Shard.of(name, 7).index for name in names).values())
    assert [Shard.of(name, 1000).index for name in ("churn", "é")] == [533, 291]
