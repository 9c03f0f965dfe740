"""MySQL itself, where it differs from MariaDB, and the types that both have."""

import uuid

import pytest

from tests.support.files.histories import KINDS, History, assert_as_in_memory
from tests.support.files.rows import assert_same, only, read, read_all, scored, store
from tests.support.services.databases import execute

ROWS = scored(60)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.usefixtures("only_corrections")
def test_it_agrees_with_the_rows_in_memory(mysql, tmp_path, kind):
    history = History(kind, 1, joined=True, dated=True, absent=False, delay=24, shared=True, versioned=True)
    asks = history.stored(tmp_path, mysql)
    assert_as_in_memory(history, asks, read_all(tmp_path, asks))


def test_ids_of_two_types_are_joined(mysql, tmp_path):
    source = store(mysql, tmp_path, "log", only(ROWS, "id", "time", "score"))
    labels = store(mysql, tmp_path, "labels", [{"id": f"{row['id']:03}", "label": row["label"]} for row in ROWS])
    assert read(tmp_path, predictions=source, outcomes=labels).outcomes.losses.rows == len(ROWS)


@pytest.mark.parametrize("engine", ["mysql", "mariadb"])
def test_binary_ids_and_bit_labels(request, tmp_path, engine):
    address = request.getfixturevalue(engine)
    rows = [row | {"id": str(uuid.uuid5(uuid.NAMESPACE_OID, str(row["id"] % 50)))} for row in ROWS]
    parts = only(rows, "id", "time", "score"), only(rows[:50], "id", "label")

    def sources(where):
        return [store(where, tmp_path, name, part) for name, part in zip(("log", "labels"), parts, strict=True)]

    files, texts, tables = sources("csv"), sources(address), sources(address)
    for table in (source["sql"]["table"] for source in tables):
        execute(
            address,
            f"ALTER TABLE {table} MODIFY id VARBINARY(36)",
            f"UPDATE {table} SET id = UNHEX(REPLACE(id, '-', ''))",
            f"ALTER TABLE {table} MODIFY id BINARY(16)",
        )
    execute(address, f"ALTER TABLE {tables[1]['sql']['table']} MODIFY label BIT(1)")
    expected = read(tmp_path, predictions=files[0], outcomes=files[1])
    assert (expected.outcomes.losses.rows, expected.predictions.distinct_ids) == (60, 50)
    for log, labels in [tables, (tables[0], files[1]), (files[0], tables[1]), (texts[0], tables[1])]:
        assert_same(read(tmp_path, predictions=log, outcomes=labels), expected, ignore=["newest_label"])


def test_a_label_for_each_prediction_of_an_id_is_an_error(mysql, tmp_path):
    rows = [row | {"id": row["id"] % 25, "label_time": row["time"]} for row in scored(100)]
    source = store(mysql, tmp_path, "log", only(rows, "id", "time", "score"))
    labels = store(mysql, tmp_path, "labels", only(rows, "id", "label", "label_time"))
    assert "have several predictions" in read(tmp_path, predictions=source, outcomes=labels).outcomes.message
