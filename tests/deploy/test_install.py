"""The product installed away from the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.collector import eventually, free_port
from tests.support.paths import ROOT

pytestmark = pytest.mark.slow

UV = Path(sys.executable).with_name("uv")
DOCUMENTED_NAMES = """
import mast_monitor.detectors, mast_monitor.evaluation.training, mast_monitor.steps, mast_tracer.testing

def test_the_fixture(mast):
    with mast_tracer.run("Greet Ann"):
        mast_tracer.message("greeter", "Hello, Ann.")
    assert len(mast.runs) == 1
"""


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_what_the_docs_show_works_from_an_install(tmp_path, source):
    target = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([UV, "build", "--quiet", "--out-dir", tmp_path, ROOT], check=True)
        (target,) = tmp_path.glob("*.whl")
    subprocess.run([UV, "venv", "--quiet", "--python", sys.executable, "env"], cwd=tmp_path, check=True)
    install = [UV, "pip", "install", "--quiet", "--python", "env", "--constraint", ROOT / "constraints.txt", target]
    subprocess.run(install, cwd=tmp_path, check=True)
    demo = subprocess.run(["env/bin/mast-monitor", "demo", "--port=0"], cwd=tmp_path, capture_output=True, text=True)
    assert "3 of 4 runs raised an alarm." in demo.stdout, demo.stderr

    subprocess.run([*install[:-1], "pytest"], cwd=tmp_path, check=True)
    (tmp_path / "test_installed.py").write_text(DOCUMENTED_NAMES)
    subprocess.run(["env/bin/mast-trace", "env/bin/pytest", "test_installed.py"], cwd=tmp_path, check=True)


@pytest.mark.timeout(900)
def test_the_images_own_steps_install_a_collector_that_starts(tmp_path):
    """The Dockerfile's commands, on the files that .dockerignore lets in, with its paths moved under `tmp_path`."""
    for name in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        (tmp_path / "src").mkdir(exist_ok=True)
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, tmp_path / "src" / name)
    dockerfile = re.sub(r"(?=/opt/|/data)", str(tmp_path), (ROOT / "deploy/Dockerfile").read_text().replace("\\\n", ""))
    steps = dict(reversed(re.findall(r"^([A-Z]+) (.+)", dockerfile, re.MULTILINE)))  # the first of each kind
    python = f'python() {{ "{sys._base_executable}" "$@"; }}'
    subprocess.run(["bash", "-c", f"{python}; {steps['RUN']}"], cwd=tmp_path / "src", check=True)
    shutil.rmtree(tmp_path / "src")

    env = dict(pair.split("=") for pair in steps["ENV"].replace("$PATH", os.defpath).split())
    env |= {"MAST_HOST": "127.0.0.1", "MAST_PORT": str(free_port()), "MAST_GRPC_PORT": "0", "MAST_TOKEN": "secret"}
    health_check = json.loads(steps["HEALTHCHECK"].removeprefix("CMD"))
    with subprocess.Popen(json.loads(steps["ENTRYPOINT"]) + json.loads(steps["CMD"]), env=env, cwd=tmp_path) as server:
        try:
            eventually(lambda: subprocess.run(health_check, env=env, capture_output=True).returncode == 0)
        finally:
            server.terminate()
    assert (tmp_path / "data" / "mast.db").exists()
