import json
import shutil
import subprocess

import pytest

from tests.support.paths import ROOT

CALL = {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": "find", "arguments": "{}"}}]}
LOOP = [{"role": "user", "content": "Find it."}, *[CALL, {"role": "tool", "content": "Error: no such order"}] * 6]


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_it_lists_what_a_change_does_to_the_findings(tmp_path):
    clone, runs = tmp_path / "clone", tmp_path / "runs.json"
    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
    shutil.copy(ROOT / "benchmarks/diff_findings.py", clone / "benchmarks")
    runs.write_text(json.dumps({"id": "looping", "messages": LOOP}))

    def diff(commit="HEAD"):
        return subprocess.run([clone / "dev", "diff", commit, runs], capture_output=True, text=True)

    same = diff()
    assert (same.returncode, same.stdout) == (0, ""), same.stderr

    taxonomy = clone / "mast_monitor/taxonomy.py"
    taxonomy.write_text(taxonomy.read_text().replace("Step repetition", "Going in circles"))
    changed = diff()
    assert changed.returncode == 1
    assert changed.stdout.startswith("~ 'looping' 1.3 ")
    assert "name 'Step repetition' -> 'Going in circles'" in changed.stdout

    assert diff("no-such-commit").returncode == 2
