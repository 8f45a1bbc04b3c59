import pytest

from tests.support.collector import Collector


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """One collector for many tests, each with a service of its own."""
    with Collector(tmp_path_factory.mktemp("pages") / "data") as running:
        yield running
        assert "Traceback" not in running.log
