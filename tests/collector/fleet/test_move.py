import subprocess

import pytest

from tests.support.collector import MAST_MONITOR, Collector
from tests.support.runs import healthy, looping, trace_id

pytestmark = pytest.mark.services


def test_a_moved_store_serves_the_same_runs_and_goes_on(tmp_path, postgres):
    url, open_run = postgres.new_database(), looping("open")
    command = [MAST_MONITOR, "move", "--data-dir", tmp_path / "old", "--database-url", url]
    with Collector(tmp_path / "old") as old:
        old.send(healthy("good") + looping("bad"))
        before = old.finished_runs(2)
        assert "another collector is using" in subprocess.run(command, capture_output=True, text=True).stderr
        old.send(open_run[:4])
        old.kill()
    subprocess.run(command, check=True)
    assert "already holds spans" in subprocess.run(command, capture_output=True, text=True).stderr

    with Collector(tmp_path / "new", database_url=url) as new:
        assert new.runs(status="finished") == before
        assert new.run(trace_id("open"))["spans"] == 4
        new.send(open_run)
        assert new.wait_for(trace_id("open"))["spans"] == len(open_run)
        assert new.metric("mast_findings_total") == 0  # its loop was counted before the move
