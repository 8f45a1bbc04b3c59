"""`mast-trace COMMAND...` runs a Python program under the tracer, with no change to the program."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from mast_tracer.config import read_config

_OPTIONS = {
    "endpoint": ("MAST_ENDPOINT", "URL", "the collector (default http://127.0.0.1:4318)"),
    "service": ("OTEL_SERVICE_NAME", "NAME", "this program's name in the collector (default: its script's)"),
    "content": ("MAST_CONTENT", "full|fingerprint", "full, the default, sends the text of messages and tool calls"),
    "stop-on": ("MAST_STOP_ON", "MODES", "stop a run that is flagged with one of these modes, such as 1.3,2.1"),
    "nudge-on": ("MAST_NUDGE_ON", "MODES", "tell the agent of a finding in these modes, and stop it if it goes on"),
    "task": ("MAST_TRACE_TASK", "TEXT", "trace the whole program as one run with this task"),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="mast-trace",
        description="Run a Python program with its agents traced for mast-monitor.",
        epilog="example: mast-trace python app.py",
    )
    for option, (variable, metavar, text) in _OPTIONS.items():
        parser.add_argument(f"--{option}", dest=variable, metavar=metavar, help=f"{text} [{variable}]")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="the program and its arguments")
    given = vars(parser.parse_args())
    command = given.pop("command")
    if command[:1] == ["--"]:
        del command[0]
    if not command:
        parser.error("name the program to run, as in: mast-trace python app.py")
    if command[0].endswith(".py") and Path(command[0]).is_file():
        command.insert(0, sys.executable)

    os.environ.update({variable: value for variable, value in given.items() if value is not None})
    try:
        read_config({})
    except ValueError as problem:
        parser.error(str(problem))
    os.environ["_MAST_TRACE_FIRST"] = "1"
    startup = str(Path(__file__).with_name("startup"))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (startup, os.environ.get("PYTHONPATH"))))
    try:
        if os.name == "nt":  # where exec would return to the shell before the program ends
            sys.exit(subprocess.call(command))
        os.execvp(command[0], command)
    except OSError as error:
        parser.exit(127, f"mast-trace: cannot run {command[0]}: {error.strerror}\n")
