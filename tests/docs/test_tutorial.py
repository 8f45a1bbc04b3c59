import os
import re
import subprocess

import pytest

from tests.support.collector import free_port
from tests.support.paths import ROOT


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_the_tutorials_commands_print_what_it_shows(tmp_path):
    tracked = subprocess.check_output(["git", "ls-files", "--cached", "--others", "--exclude-standard"], cwd=ROOT)
    archive = subprocess.check_output(["tar", "-c", "-T", "-"], input=tracked, cwd=ROOT)
    (clone := tmp_path / "clone").mkdir()
    subprocess.run(["tar", "-x"], input=archive, cwd=clone, check=True)
    page = (ROOT / "docs/tutorial.md").read_text().replace("8400", str(free_port()))
    blocks = re.findall(r"```(sh|text)\n(.*?)```", page, re.DOTALL)
    script = "".join(f"echo NEXT BLOCK\n{text if kind == 'sh' else ''}" for kind, text in blocks)
    port = free_port()
    env = {"MAST_PORT": str(port), "MAST_GRPC_PORT": "0", "MAST_ENDPOINT": f"http://127.0.0.1:{port}"}
    env |= {"PIP_CONSTRAINT": str(ROOT / "constraints.txt"), "COLUMNS": "120"}

    command = ["timeout", "500", "bash", "-ec", f"trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n{script}"]
    done = subprocess.run(command, cwd=clone, env=os.environ | env, stdout=subprocess.PIPE, text=True)

    assert done.returncode == 0, done.stdout
    printed_before = done.stdout.split("NEXT BLOCK")[:-1]
    for (kind, shown), printed in zip(blocks, printed_before, strict=True):
        assert kind == "sh" or " ".join(shown.split()) in " ".join(printed.split())
