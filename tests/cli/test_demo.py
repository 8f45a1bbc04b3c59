import re
import subprocess

from tests.support.collector import MAST_MONITOR


def test_the_demo_flags_three_of_its_four_teams_and_exits_outside_a_terminal(tmp_path):
    done = subprocess.run([MAST_MONITOR, "demo", "--port=0"], cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert (done.returncode, done.stderr) == (0, "")
    assert "scripted" in done.stdout
    assert re.findall(r"(?:WARNING|CRITICAL) (\d\.\d)", done.stdout) == ["1.3", "2.1", "3.1"]
    assert "3 of 4 runs raised an alarm." in done.stdout
    assert list(tmp_path.iterdir()) == []
