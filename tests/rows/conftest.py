import pytest

from tests.support import databases


@pytest.fixture(scope="session")
def postgresql():
    with databases.postgresql() as address:
        yield address


@pytest.fixture(scope="session")
def mariadb():
    with databases.mariadb() as address:
        yield address


@pytest.fixture(scope="session")
def sqlite(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('sqlite')}/log.db"


@pytest.fixture(scope="session", params=["sqlite", "postgresql", "mariadb"])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session", params=["csv", "jsonl", "parquet", "sqlite", "postgresql", "mariadb"])
def where(request):
    """A file's suffix, or a database's address."""
    return request.param if request.param in ("csv", "jsonl", "parquet") else request.getfixturevalue(request.param)
