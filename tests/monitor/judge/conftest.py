import os

import pytest

from mast_monitor import detectors
from tests.support.judge import ScriptedJudge
from tests.support.paths import ROOT


@pytest.fixture
def model(monkeypatch):
    """A scripted model server, which the settings name as the judge."""
    with ScriptedJudge() as scripted:
        for name, value in scripted.settings.items():
            monkeypatch.setenv(f"MAST_{name.upper()}", value)
        yield scripted


@pytest.fixture
def hunches(tmp_path, monkeypatch):
    """Installs the detector in hunch.py, so that the tests don't depend on what the real ones suspect."""
    package = tmp_path / "site" / "hunch-1.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: hunch\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[mast_monitor.detectors]\nhunch = tests.monitor.judge.hunch:Hunch\n")
    monkeypatch.syspath_prepend(package.parent)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(package.parent), str(ROOT)]))
    detectors.installed.cache_clear()
    yield
    detectors.installed.cache_clear()
