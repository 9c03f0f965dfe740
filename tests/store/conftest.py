import pytest

from tests.support.services.databases import postgresql_cluster


@pytest.fixture
def cluster():
    with postgresql_cluster() as (address, serving):
        yield address, serving


@pytest.fixture
def address(cluster):
    with cluster[1]():
        yield cluster[0]
