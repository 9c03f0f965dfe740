import pytest

from tests.support.services.databases import postgresql_cluster
from tests.support.services.exporter import Site
from tests.support.services.target import Target


@pytest.fixture
def target():
    with Target() as server:
        yield server


@pytest.fixture
def site(tmp_path, target):
    return Site(tmp_path, target.url)


@pytest.fixture
def cluster():
    with postgresql_cluster() as (address, serving):
        yield address, serving


@pytest.fixture
def address(cluster):
    with cluster[1]():
        yield cluster[0]
