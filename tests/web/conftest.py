import pytest

from tests.support.services.browser import driven_browser


@pytest.fixture(scope="module")
def browser():
    with driven_browser() as browser:
        yield browser
