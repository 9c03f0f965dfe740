from hypothesis import settings

pytest_plugins = ["tests.support.row_fixtures", "tests.support.site_fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
