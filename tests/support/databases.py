"""Real PostgreSQL, MariaDB and Trino servers on loopback. Each yields its address in SQLAlchemy's form."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import sqlalchemy

from tests.support.servers import debian_program, free_port, running, wait_for


def execute(address, *statements):
    """Run statements, and give the rows of the last."""
    engine = engine_for(address)
    with engine.begin() as connection:
        for statement in statements:
            result = connection.exec_driver_sql(statement)
        return result.fetchall() if result.returns_rows else None


def engine_for(address):
    with_driver = address.replace("postgresql:", "postgresql+psycopg:").replace("mariadb:", "mariadb+pymysql:")
    return sqlalchemy.create_engine(with_driver, poolclass=sqlalchemy.NullPool)


def wait_until_ready(address):
    def answers():
        with contextlib.suppress(sqlalchemy.exc.DBAPIError):
            return execute(address, "SELECT 1")

    wait_for(answers, what="the database")


@contextlib.contextmanager
def _home():
    """A folder, and the options to run a server in it. Neither server runs as root."""
    with tempfile.TemporaryDirectory(prefix="driftkeel-test-") as folder:
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
        yield Path(folder), {"cwd": folder} | ({"user": "nobody"} if os.geteuid() == 0 else {})


@contextlib.contextmanager
def postgresql():
    installed = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin/initdb")))
    initdb = Path(debian_program(*installed, "initdb", package="postgresql"))
    port = free_port()
    with _home() as (folder, options):
        create = [initdb, *["--no-sync", "-U", "tester", "-A", "trust", "-E", "UTF8", "--locale=C", "data"]]
        subprocess.run(create, check=True, capture_output=True, **options)
        settings = ["fsync=off", "timezone=Asia/Tokyo", "unix_socket_directories=", "listen_addresses=127.0.0.1"]
        command = [initdb.with_name("postgres"), "-D", "data", "-p", port, *(f"--{setting}" for setting in settings)]
        address = f"postgresql://tester@127.0.0.1:{port}/postgres"
        with running(command, folder / "log", **options) as server:
            wait_until_ready(address)
            yield address
            # Otherwise it would wait for pooled connections.
            server.send_signal(2)


@contextlib.contextmanager
def mariadb():
    server = debian_program("mariadbd", "/usr/sbin/mariadbd", package="mariadb-server")
    port = free_port()
    with _home() as (folder, options):
        shared = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M"]
        create = ["mariadb-install-db", *shared, "--auth-root-authentication-method=normal", "--skip-name-resolve"]
        subprocess.run(create, check=True, capture_output=True, **options)
        own = [f"--port={port}", "--bind-address=127.0.0.1", f"--socket={folder}/socket", "--default-time-zone=+09:00"]
        address = f"mariadb://root@127.0.0.1:{port}/test"
        with running([server, *shared, *own, "--innodb-flush-log-at-trx-commit=0"], folder / "log", **options):
            wait_until_ready(address)
            yield address
