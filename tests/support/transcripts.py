"""Small transcripts, and a way to read bytes as a file."""

import io
import json
import sys
from unittest.mock import patch

from mast_monitor.inputs.readers.files import STANDARD_INPUT, Reader


def calling(run_id, *, pages, result):
    messages = [{"role": "user", "content": "Fetch the report."}]
    for number, page in enumerate(pages):
        function = {"name": "fetch", "arguments": json.dumps({"page": page})}
        call = {"id": f"call_{number}", "type": "function", "function": function}
        messages.append({"role": "assistant", "name": "clerk", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return {"id": run_id, "messages": [*messages, {"role": "assistant", "name": "clerk", "content": "That is all."}]}


def healthy(run_id="healthy"):
    return calling(run_id, pages=[1], result="Sales rose.")


def looping(run_id="looping"):
    return calling(run_id, pages=[1] * 6, result="Error: locked")


def jsonl(*documents):
    return "".join(json.dumps(document) + "\n" for document in documents).encode()


def read(content, format=None):
    """The recordings in `content`, and its problems as `(line, cause)`."""
    problems = []
    with patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(content))):
        found = [recording for _, recording in Reader(problems.append, format).read([STANDARD_INPUT])]
    return found, [(problem.line, problem.cause) for problem in problems]
