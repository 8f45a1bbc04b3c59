"""Runs an example, or any Python program, in a framework's environment."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.paths import ROOT

EXAMPLES = ROOT / "examples"

NO_TELEMETRY = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_TRACKING": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
}


def python_of(environment):
    if environment is None:
        return Path(sys.executable)
    python = ROOT / ".envs" / environment / "bin" / "python"
    assert python.exists(), f"run: python examples/make_envs.py {environment}"
    return python


def run_program(command, home, endpoint, model=None, **variables):
    """With `home` as the working and home directory, since frameworks leave files in both."""
    # No key or setting of the developer's own agents may reach these.
    inherited = {name: os.environ[name] for name in ("PATH", "LANG", "TMPDIR") if name in os.environ}
    env = inherited | NO_TELEMETRY | {"HOME": str(home), "MAST_ENDPOINT": endpoint, "PYTHONPATH": str(EXAMPLES)}
    if model is not None:
        env |= model.env | {"METAGPT_PROJECT_ROOT": str(home)}
        (home / ".metagpt").mkdir(exist_ok=True)
        # Counting tokens would make MetaGPT download a vocabulary.
        llm = {"model": "gpt-4o-mini", "api_key": "sk-x", "base_url": model.url, "calc_usage": False, "stream": False}
        (home / ".metagpt" / "config2.yaml").write_text(json.dumps({"llm": llm}))
    return subprocess.run(
        command,
        cwd=home,
        env=env | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        timeout=240,
    )
