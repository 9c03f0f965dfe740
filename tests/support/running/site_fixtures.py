"""Fixtures for an exporter's folder, and the pipeline that it sends retrains to."""

import pytest

from tests.support.services.exporter import Site
from tests.support.services.target import Target


@pytest.fixture
def target():
    with Target() as server:
        yield server


@pytest.fixture
def site(tmp_path, target):
    return Site(tmp_path, target.url)
