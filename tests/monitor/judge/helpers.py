import io
import json
import sys
from typing import NamedTuple
from unittest.mock import patch

import pytest

from mast_cli.main import main
from mast_monitor.engine.analysis import Engine
from mast_monitor.engine.replay import analyse
from mast_monitor.steps import Message, Run, Transcript
from tests.support.judge import Seen, completion

CLAIM = "I have sent the refund"
REFUND = [("user", "Please refund order 7."), ("clerk", f"{CLAIM},\n  so you will see it soon."), ("user", "Thanks!")]


def transcript(turns, run_id="r1", service=None):
    messages = [Message("user" if name == "user" else "assistant", text, name) for name, text in turns]
    return Transcript(Run(run_id, service, turns[0][1]), messages)


def run_of(turns=REFUND, run_id="r1", service=None):
    return analyse(transcript(turns, run_id, service), Engine(), "a test")


def long_turns(count, size=600):
    return [
        (("ann", "bob")[n % 2], f"note {n} " + " ".join(f"w{n}x{k}" for k in range(size // 8))) for n in range(count)
    ]


def write_runs(path, runs):
    def messages(turns):
        return [
            {"role": "user" if name == "user" else "assistant", "name": name, "content": text} for name, text in turns
        ]

    path.write_text(
        "".join(json.dumps({"id": name, "messages": messages(turns)}) + "\n" for name, turns in runs.items())
    )
    return path


def command(*arguments, typed=""):
    """`mast-monitor` in this process."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    argv = ["mast-monitor", *map(str, arguments)]
    streams = patch.multiple(sys, argv=argv, stdin=io.StringIO(typed), stdout=out, stderr=err)
    with streams, pytest.raises(SystemExit) as exited:
        main()
    return Ran(exited.value.code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


def answer_batch(requests, script, folder):
    """The output file that a batch service would make."""
    lines = []
    for request in map(json.loads, requests.splitlines()):
        body = completion(script(Seen(request["url"], {}, request["body"])))
        response = {"status_code": 200, "request_id": "req", "body": body}
        lines.append(json.dumps({"id": "b", "custom_id": request["custom_id"], "response": response, "error": None}))
    path = folder / "answers.jsonl"
    path.write_text("\n".join(lines))
    return path
