"""The store in PostgreSQL, for replicas and shards. It keeps no session state, so a pooler may stand between."""

import contextlib
import os
import re
import socket
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import psycopg

from driftkeel.store.database import TABLES, Changes
from driftkeel.store.errors import Away, StoreError

# The statements that lead to each format version from the one before.
MIGRATIONS = (
    (
        "CREATE TABLE driftkeel_store (format integer NOT NULL, revision bigint NOT NULL)",
        "INSERT INTO driftkeel_store VALUES (0, 0)",
        "CREATE TABLE driftkeel_processes (id text PRIMARY KEY, alive_until timestamptz NOT NULL)",
        *(
            f"CREATE TABLE driftkeel_{one} (model text PRIMARY KEY, document text NOT NULL, revision bigint NOT NULL)"
            for one in TABLES
        ),
    ),
)
# The exporter's one owning thread waits for the database, so no wait may be long.
CONNECT_SECONDS, ANSWER_SECONDS, LONGEST_PAUSE = 2, 5.0, 5.0
# Reading every baseline takes longer.
_LOAD_SECONDS = 60.0
# After an outage, other processes get this long to come back before they count as dead.
GRACE_SECONDS = 10.0
_WRITERS_LOCK = int.from_bytes(b"driftkee")
_REFUSED = re.compile("FATAL: (?!.*(starting up|shutting down|recovery|too many|not yet accepting))")


class Postgres:
    def __init__(self, url: str) -> None:
        self._url = re.sub(r"^postgres(ql)?(\+\w+)?:", "postgresql:", url)
        self._connection: psycopg.Connection[Any] | None = None
        self._connected_at = self._connect_after = 0.0
        self._last_fault: StoreError | None = None
        # The newest revision that has been read, and that of this transaction's writes.
        self._seen: int | None = None
        self._written: int | None = None

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        with self._session():
            yield

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        with self._session() as connection:
            self._written = None
            with connection.transaction():
                # A process that freezes in here must not hold up the others for good.
                connection.execute(
                    "SET LOCAL idle_in_transaction_session_timeout = '10s'; SET LOCAL lock_timeout = '4s'; "
                    f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})"
                )
                found, _ = self._format_and_revision()
                for version, statements in enumerate(MIGRATIONS[found:], found + 1):
                    for statement in (*statements, f"UPDATE driftkeel_store SET format = {version}"):
                        connection.execute(statement)
                yield
            self._seen = self._written or self._seen

    def changes(self) -> Changes | None:
        found, revision = self._format_and_revision()
        if not found or revision == self._seen:
            return None
        since = self._seen if self._seen is not None and self._seen < revision else -1
        query = "SELECT model, document FROM driftkeel_{} WHERE revision > %s"
        documents = {table: dict(self._rows(query.format(table), since)) for table in TABLES}
        self._seen = revision
        return Changes(documents, is_whole=since < 0)

    def write(self, table: str, documents: Mapping[str, str]) -> None:
        assert self._connection is not None
        if self._written is None:
            [(self._written,)] = self._rows("UPDATE driftkeel_store SET revision = revision + 1 RETURNING revision")
        self._connection.cursor().executemany(
            f"INSERT INTO driftkeel_{table} VALUES (%s, %s, %s) "
            "ON CONFLICT (model) DO UPDATE SET document = excluded.document, revision = excluded.revision",
            [(model, text, self._written) for model, text in documents.items()],
        )

    def report_alive(self, process: str, seconds: float) -> None:
        self._rows(
            "WITH gone AS (DELETE FROM driftkeel_processes WHERE alive_until < now() - interval '7 days' AND id <> %s) "
            "INSERT INTO driftkeel_processes VALUES (%s, now() + make_interval(secs => %s)) "
            "ON CONFLICT (id) DO UPDATE SET alive_until = excluded.alive_until RETURNING id",
            *(process, process, seconds),
        )

    def alive(self) -> Collection[str]:
        is_back = time.monotonic() - self._connected_at < GRACE_SECONDS
        return {
            row[0] for row in self._rows("SELECT id FROM driftkeel_processes WHERE alive_until > now() OR %s", is_back)
        }

    def damaged(self, cause: str) -> StoreError:
        self._seen = None
        return StoreError(f"store: damaged ({cause}); restore a backup, or drop the driftkeel_ tables to start afresh")

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        # It may come back as another database, such as one restored from a backup.
        self._connection = self._seen = None

    def _rows(self, query: str, *values: object) -> list[Any]:
        assert self._connection is not None
        return self._connection.execute(query, values).fetchall()

    def _format_and_revision(self) -> tuple[int, int]:
        # to_regclass answers from a cache, which lacks what another replica made while this one awaited the lock.
        table = "SELECT 1 FROM pg_tables WHERE tablename = %s AND schemaname = ANY(current_schemas(false))"
        if self._seen is None and not self._rows(table, "driftkeel_store"):
            return 0, 0
        [(found, revision)] = self._rows("SELECT format, revision FROM driftkeel_store")
        if found > len(MIGRATIONS):
            raise StoreError(
                f"store: has format version {found}, and this release reads up to {len(MIGRATIONS)}; upgrade driftkeel"
            )
        return found, revision

    @contextlib.contextmanager
    def _session(self) -> Iterator[psycopg.Connection[Any]]:
        began = time.monotonic()
        if self._last_fault and began < self._connect_after:
            raise type(self._last_fault)(str(self._last_fault))
        try:
            if self._connection is None:
                options: dict[str, Any] = {"connect_timeout": CONNECT_SECONDS, "fallback_application_name": "driftkeel"}
                address = psycopg.conninfo.make_conninfo(self._url, **options)
                self._connection = psycopg.connect(address, autocommit=True, prepare_threshold=None)
                self._connected_at = time.monotonic()
            with _cut_after(self._connection, _LOAD_SECONDS if self._seen is None else ANSWER_SECONDS):
                yield self._connection
        except psycopg.Error as error:
            self.close()
            now = time.monotonic()
            self._last_fault, self._connect_after = _fault_of(error), now + min(3 * (now - began), LONGEST_PAUSE)
            raise self._last_fault from None


@contextlib.contextmanager
def _cut_after(connection: psycopg.Connection[Any], seconds: float) -> Iterator[None]:
    """The driver has no timeout of its own for a server that has frozen."""
    with socket.socket(fileno=os.dup(connection.fileno())) as line:

        def cut() -> None:
            with contextlib.suppress(OSError):
                line.shutdown(socket.SHUT_RDWR)

        timer = threading.Timer(seconds, cut)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()


def _fault_of(error: psycopg.Error) -> StoreError:
    if isinstance(error, psycopg.ProgrammingError) and not error.sqlstate:
        # The driver's message would quote the address, with its password.
        return StoreError("store: not an address such as postgresql://user:password@host/database")
    cause = str(error).partition("\n")[0]
    is_away = isinstance(error, psycopg.OperationalError) and not _REFUSED.search(cause) and "password" not in cause
    return Away(f"store: the database is away ({cause})") if is_away else StoreError(f"store: {cause}")
