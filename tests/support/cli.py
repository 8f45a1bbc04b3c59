"""The command line, run in this process."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest.mock import patch

import pytest

from mast_cli.main import main


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def results(self):
        return [json.loads(line) for line in self.out.splitlines()]


def mast_monitor(*arguments, stdin=b""):
    out, err = io.StringIO(), io.StringIO()
    with (
        patch.object(sys, "argv", ["mast-monitor", *map(str, arguments)]),
        patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin))),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as exited,
    ):
        main()
    return Outcome(exited.value.code, out.getvalue(), err.getvalue())
