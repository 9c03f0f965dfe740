"""Real databases, on loopback or in this process. Each gives its address in SQLAlchemy's form."""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import sqlalchemy

from tests.support.services.servers import debian_program, free_port, program, running, wait_for


def execute(address, *statements):
    """Run statements, and give the rows of the last."""
    engine = engine_for(address)
    with engine.begin() as connection:
        for statement in statements:
            result = connection.exec_driver_sql(statement)
        return result.fetchall() if result.returns_rows else None


def engine_for(address):
    with_driver = address.replace("postgresql:", "postgresql+psycopg:").replace("mariadb:", "mariadb+pymysql:")
    with_driver = re.sub("^mysql:", "mysql+pymysql:", with_driver)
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
def postgresql_cluster():
    """Yields its address, and a context in which its server runs."""
    installed = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin/initdb")))
    initdb = Path(debian_program(*installed, "initdb", package="postgresql"))
    port = free_port()
    with _home() as (folder, options):
        create = [initdb, *["--no-sync", "-U", "tester", "-A", "trust", "-E", "UTF8", "--locale=C", "data"]]
        subprocess.run(create, check=True, capture_output=True, **options)
        settings = ["fsync=off", "timezone=Asia/Tokyo", "unix_socket_directories=", "listen_addresses=127.0.0.1"]
        command = [initdb.with_name("postgres"), "-D", "data", "-p", port, *(f"--{setting}" for setting in settings)]
        address = f"postgresql://tester@127.0.0.1:{port}/postgres"

        @contextlib.contextmanager
        def serving():
            with running(command, folder / "log", **options) as server:
                wait_until_ready(address)
                try:
                    yield
                finally:
                    # Otherwise it would wait for pooled connections.
                    server.send_signal(2)

        yield address, serving


@contextlib.contextmanager
def postgresql():
    with postgresql_cluster() as (address, serving), serving():
        yield address


@contextlib.contextmanager
def mariadb():
    server = debian_program("mariadbd", "/usr/sbin/mariadbd", package="mariadb-server")
    port = free_port()
    with _home() as (folder, options):
        # A starting server deletes the temporary tables that it finds, those of other servers too.
        shared = ["--no-defaults", f"--datadir={folder}/data", f"--tmpdir={folder}", "--innodb-log-file-size=8M"]
        installer = debian_program("mariadb-install-db", package="mariadb-server")
        create = [installer, *shared, "--auth-root-authentication-method=normal", "--skip-name-resolve"]
        subprocess.run(create, check=True, capture_output=True, **options)
        own = [f"--port={port}", "--bind-address=127.0.0.1", f"--socket={folder}/socket", "--default-time-zone=+09:00"]
        address = f"mariadb://root@127.0.0.1:{port}/test"
        with running([server, *shared, *own, "--innodb-flush-log-at-trx-commit=0"], folder / "log", **options):
            wait_until_ready(address)
            yield address


@contextlib.contextmanager
def mysql(folder):
    """Its user has a password, and the default way of logging in."""
    install = "micromamba create -p DIR -c conda-forge mysql-server, and set DRIFTKEEL_TEST_MYSQLD to DIR/bin/mysqld"
    server, port = (
        program(os.environ.get("DRIFTKEEL_TEST_MYSQLD", "MySQL"), install=install),
        free_port(),
    )
    command = [server, "--no-defaults", f"--datadir={folder}/data", f"--tmpdir={folder}", "--skip-log-bin"]
    command += ["--innodb-flush-method=nosync", "--innodb-doublewrite=OFF", "--innodb-redo-log-capacity=8M"]
    command += ["--user=root"] * (os.geteuid() == 0)
    subprocess.run([*command, "--initialize-insecure"], check=True, capture_output=True)
    (folder / "init.sql").write_text(
        "CREATE DATABASE test;\nCREATE USER tester IDENTIFIED BY 'hunter2';\nGRANT ALL ON test.* TO tester;\n"
    )
    command += [f"--port={port}", "--bind-address=127.0.0.1", "--socket=socket", "--mysqlx=OFF"]
    address = f"mysql://tester:hunter2@127.0.0.1:{port}/test"
    with running([*command, f"--init-file={folder}/init.sql", "--default-time-zone=+09:00"], folder / "log"):
        wait_until_ready(address)
        yield address


def firebird(folder):
    """An engine that driftkeel has no dialect for. It has no LIMIT, and its names are in upper case."""
    installed = map(str, Path("/usr/lib").glob("*/firebird/*/plugins/libEngine*.so"))
    if not any(installed):
        debian_program("Firebird's engine", package="firebird3.0-server-core")
    from firebird.driver import create_database

    os.environ["FIREBIRD_LOCK"] = str(folder)
    create_database(str(folder / "log.fdb"), user="sysdba", charset="UTF8").close()
    return f"firebird+firebird://sysdba@/{folder}/log.fdb?charset=UTF8"


@contextlib.contextmanager
def trino(folder):
    """A coordinator and a worker, whose catalog `memory` takes tables."""
    from trino.exceptions import Error as TrinoError

    launcher = program("trino-server", install="micromamba create -p DIR -c conda-forge trino-server")
    port = free_port()
    address = f"trino://tester@127.0.0.1:{port}/memory/default"
    with contextlib.ExitStack() as nodes:
        for name, own_port in [("coordinator", port), ("worker", free_port())]:
            etc = _trino_settings(folder / name, own_port, port)
            # The script has no #! line.
            command = ["sh", launcher, "run", f"--etc-dir={etc}", f"--data-dir={etc.parent}"]
            nodes.enter_context(running(command, folder / f"{name}.log"))

        def has_worker():
            with contextlib.suppress(sqlalchemy.exc.DBAPIError, TrinoError):
                return len(execute(address, "SELECT * FROM system.runtime.nodes WHERE state = 'active'")) == 2

        wait_for(has_worker, seconds=400, what="Trino")
        yield address


def _trino_settings(home, port, coordinator):
    # Only the plugin in use, which starts in a fraction of the time.
    plugin = next(Path(shutil.which("trino-server")).parents[1].glob("opt/*/plugin/memory"))
    shutil.copytree(plugin, home / "plugins/memory")
    role = "coordinator=true\nnode-scheduler.include-coordinator=false" if port == coordinator else "coordinator=false"
    files = {
        "config.properties": f"{role}\nhttp-server.http.port={port}\ndiscovery.uri=http://127.0.0.1:{coordinator}\n"
        f"plugin.dir={home}/plugins",
        "node.properties": f"node.environment=test\nnode.id={home.name}\n"
        "node.bind-ip=127.0.0.1\nnode.internal-address=127.0.0.1",
        "jvm.config": "-Xmx3G\n-XX:+UseG1GC\n-XX:TieredStopAtLevel=1\n-Djdk.attach.allowAttachSelf=true",
        "catalog/memory.properties": "connector.name=memory\nmemory.max-data-per-node=1GB",
    }
    (home / "etc/catalog").mkdir(parents=True)
    for name, content in files.items():
        (home / "etc" / name).write_text(content + "\n")
    return home / "etc"
