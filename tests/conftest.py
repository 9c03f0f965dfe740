import os

import pytest
from hypothesis import settings

# Tests share the cores, and scikit-learn's threads would spin while they wait for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")

pytest_plugins = ["tests.support.files.row_fixtures", "tests.support.running.site_fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _without_deadlines():
    """A cycle leaves what takes too long for the next. On a clock that a test sets, a busy machine must not."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("driftkeel.evaluate.distant_past._PATIENCE", 120.0)
        patch.setattr("driftkeel.evaluate.evaluator._LEARNING_SECONDS", 120.0)
        yield
