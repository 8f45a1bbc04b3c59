import os
from collections import Counter

import pytest
from hypothesis import HealthCheck, settings

from tests.support.paths import SHARED

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")

# The developer's own settings must not reach the tests, nor the programs that they start.
for name in [name for name in os.environ if name.startswith(("MAST_", "OTEL_"))]:
    del os.environ[name]
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command does


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Long files start first, so that no worker is left with one at the end. A raised timeout marks them."""
    seconds = Counter()
    for item in items:
        timeout = item.get_closest_marker("timeout")
        seconds[item.path] += timeout.args[0] if timeout else 10
    items.sort(key=lambda item: -seconds[item.path])


def pytest_runtest_setup(item):
    if item.get_closest_marker("shared") and not SHARED.is_dir():
        pytest.fail(f"This test reads {SHARED}, which is missing.", pytrace=False)


@pytest.fixture
def collector(tmp_path):
    """A real collector process on free ports."""
    from tests.support.collector import Collector

    with Collector(tmp_path / "data") as running:
        yield running


@pytest.fixture
def inbox():
    from tests.support.inbox import Inbox

    with Inbox() as running:
        yield running


@pytest.fixture(scope="session")
def postgres():
    from tests.support.services import Postgres

    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.services)])
def store(request, tmp_path):
    """The settings of an empty store, once for each database."""
    url = {"database_url": request.getfixturevalue("postgres").new_database()} if request.param != "sqlite" else {}
    return {"data_dir": tmp_path / "data"} | url
