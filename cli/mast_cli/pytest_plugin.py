"""The `mast` fixture. pytest loads this module on every run, so it imports nothing else of ours until it is used."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from mast_cli.watch import Watch

_WATCH = pytest.StashKey["Watch"]()
_NO_AGENT = """Say once, in conftest.py, how to start your agent for saved tests:

@pytest.fixture
def mast_agent():
    return lambda recording: my_agent(recording.task, tools=recording.tools)"""


@pytest.fixture
def mast(request: pytest.FixtureRequest) -> Iterator["Watch"]:
    """Fails the test if the agents that it runs raise an alarm. `mast.allow("1.3")` excuses a mode."""
    from mast_cli.watch import Watch

    watch = request.node.stash[_WATCH] = Watch()
    yield watch
    watch.stop()
    del request.node.stash[_WATCH]


@pytest.fixture
def mast_agent() -> None:
    """Starts your agent for a test that `mast-monitor save-test` wrote. Define it in your conftest.py."""
    pytest.fail(_NO_AGENT, pytrace=False)


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """After the test's body has passed. In the fixture's teardown, an alarm would count as an error."""
    if watch := item.stash.get(_WATCH, None):
        watch.stop()
        for doubt in watch.doubts:
            item.warn(pytest.PytestWarning(doubt))
        if report := watch.report():
            pytest.fail(report, pytrace=False)
