"""Makes .envs/NAME for each agent framework, with mast-tracer in it. Needs uv.

python examples/make_envs.py [NAME...]           with the versions in examples/pins/
python examples/make_envs.py --repin [NAME...]   with the newest that fit, which it writes there
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PINS = ROOT / "examples" / "pins"
ENVS = ROOT / ".envs"

# Name: Python, then packages.
ENVIRONMENTS = {
    "ag2": ("3.11", "ag2[openai]==1.2.1"),
    "autogen": ("3.11", "autogen-agentchat==0.7.5", "autogen-ext[openai]==0.7.5"),
    "chatdev": ("3.12", "chatdev==0.1.0"),
    "crewai": ("3.11", "crewai==1.15.44"),
    "langgraph": ("3.11", "langgraph==1.3.6", "langchain", "langchain-openai"),
    "metagpt": ("3.11", "metagpt==0.8.2", "semantic-kernel==0.4.3.dev0"),
    # With other instrumentations, for the tests of the advice on them, and that they and the tracer live together.
    "openai-agents": (
        "3.11",
        "openai-agents==0.28.0",
        "openinference-instrumentation-openai",
        "opentelemetry-instrumentation>=0.60b0",
        "opentelemetry-instrumentation-openai==0.62.4",
        "opentelemetry-instrumentation-openai-v2==2.4b0",
        "opentelemetry-util-genai==0.4b0",
        "httpx",  # which openai-v2 imports and does not declare
    ),
    # These live together.
    "stacks": (
        "3.11",
        "agent-framework-core==1.26.0",
        "agent-framework-openai",
        "anthropic==2.25.0",
        "claude-agent-sdk==0.2.205",
        "google-adk==2.17.1",
        "google-genai==3.12.0",
        "langfuse==5.3.0",
        "litellm==1.115.1",
        "mlflow-tracing==3.19.0",
        "pydantic-ai-slim[openai]==2.84.0",
        "smolagents[openai]==1.26.0",
        "sqlparse",  # which mlflow-tracing imports and does not declare
        "strands-agents[openai]==1.70.0",
    ),
    "oldest": (
        "3.10",
        "anthropic==0.49.0",
        "autogen==0.9.10",
        "google-genai==1.20.0",
        "langgraph==1.0.0",
        "langgraph-prebuilt==1.0.0",
        "langchain==1.0.0",
        "langchain-openai==1.0.0",
        "openai<2",
        "opentelemetry-sdk==1.20.0",
        "wrapt==1.14.1",
    ),
}


def uv(*arguments):
    program = [shutil.which("uv")] if shutil.which("uv") else [sys.executable, "-m", "uv"]
    done = subprocess.run([*program, "--no-config", *map(str, arguments)], stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"uv {arguments[0]} failed. If uv is missing: pip install uv")
    return done.stdout


def find_python(version):
    """One that is installed, else conda-forge's, else the version's name, which has uv fetch it."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    conda = ENVS / f"python{version}"
    found = [sys.executable, shutil.which(f"python{version}"), *pyenv.glob(f"versions/{version}.*/bin/python")]
    for python in filter(None, [*found, shutil.which(conda / "bin" / "python")]):
        if subprocess.run([python, "-V"], capture_output=True, text=True).stdout.startswith(f"Python {version}."):
            return python
    if shutil.which("micromamba"):
        subprocess.run(
            ["micromamba", "create", "-qy", "-p", conda, "-c", "conda-forge", f"python={version}"], check=True
        )
        return conda / "bin" / "python"
    return version


def make(name, repin):
    version, *packages = ENVIRONMENTS[name]
    env, pins = ENVS / name, PINS / f"{name}.txt"
    if repin or not env.exists():
        uv("venv", "--quiet", "--clear", "--python", find_python(version), env)
    options = [] if repin else ["--constraint", pins]
    if (overrides := PINS / f"{name}-overrides.txt").exists():
        options += ["--override", overrides]
    uv("pip", "install", "--quiet", "--python", env, *options, *packages, "--editable", ROOT / "instrumentation")
    if repin:
        pins.write_text(uv("pip", "freeze", "--quiet", "--python", env, "--exclude-editable"))
    print(f"{env.relative_to(ROOT)} is ready")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(ENVIRONMENTS)} (default: all)")
    parser.add_argument("--repin", action="store_true")
    given = parser.parse_args()
    if unknown := set(given.names) - set(ENVIRONMENTS):
        parser.error(f"no environment is named {', '.join(sorted(unknown))}: choose from {', '.join(ENVIRONMENTS)}")
    for name in given.names or ENVIRONMENTS:
        make(name, given.repin)
