"""`replay`'s peak memory on a large input, and how its time grows with the steps of one run.

python benchmarks/replay.py [--megabytes 1000] [--via stdin|file|gzip] [--steps 10000]
"""

import argparse
import gzip
import json
import os
import random
import string
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from mast_monitor.inputs.assembly.to_spans import to_spans
from mast_monitor.inputs.otlp.encode import traces_request
from mast_monitor.inputs.readers.transcript import messages_of
from mast_monitor.steps import Run, Transcript

CHANCE = random.Random(0)
WORDS = ["".join(CHANCE.choices(string.ascii_lowercase, k=CHANCE.randint(2, 9))) for _ in range(20_000)]


def prose(words: int) -> str:
    return " ".join(CHANCE.choices(WORDS, k=words))


def messages(steps: int, result_words: int, *, loops: bool) -> list[dict[str, Any]]:
    """An agent that thinks aloud and calls a tool."""
    made: list[dict[str, Any]] = [{"role": "user", "content": prose(40)}]
    for number in range(steps // 2):
        arguments = json.dumps({"page": 1 if loops else number})
        call = {"id": f"call-{number}", "type": "function", "function": {"name": "read", "arguments": arguments}}
        result = "Error: the page is locked" if loops else prose(result_words)
        made.append({"role": "assistant", "name": "reader", "content": prose(30), "tool_calls": [call]})
        made.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return [*made, {"role": "assistant", "name": "reader", "content": prose(60)}]


def transcripts(size: int) -> Iterator[bytes]:
    """Runs of 22 steps, a tenth of them loops."""
    bodies = [json.dumps(messages(20, 600, loops=number % 10 == 0)).encode() for number in range(200)]
    number = 0
    while size > 0:
        line = b'{"id": "run-%d", "messages": %b}\n' % (number, bodies[number % len(bodies)])
        size, number = size - len(line), number + 1
        yield line


def replay(path: Path | str, piped: Iterable[bytes] = ()) -> tuple[float, float, int]:
    """Its CPU seconds, its peak memory in MB, and the number of results."""
    command = [sys.executable, "-m", "mast_cli", "replay", str(path), "--json"]
    with tempfile.TemporaryFile() as output, subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output) as child:
        assert child.stdin
        with child.stdin:
            child.stdin.writelines(piped)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            sys.exit("replay failed")
        output.seek(0)
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return usage.ru_utime + usage.ru_stime, peak / 1e6, sum(1 for _ in output)


def measure_memory(megabytes: int, via: str) -> None:
    lines = transcripts(megabytes * 10**6)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "runs")
        if via != "stdin":
            with gzip.open(path, "wb", compresslevel=1) if via == "gzip" else path.open("wb") as file:
                file.writelines(lines)
        seconds, peak, runs = replay("-", lines) if via == "stdin" else replay(path)
    print(f"{megabytes:,} MB by {via}: {runs:,} runs, peak {peak:.0f} MB, {seconds:.0f} s of CPU")


def measure_growth(steps: int) -> None:
    def seconds(count: int, loops: bool, as_spans: bool) -> float:
        run: Any = {"id": "long", "messages": messages(count, 60, loops=loops)}
        if as_spans:
            run = traces_request(to_spans(Transcript(Run("long"), messages_of(run["messages"])), 10**18))
        return min(replay("-", [json.dumps(run).encode()])[0] for _ in range(3))  # a short run is easily disturbed

    for as_spans in (False, True):
        start_up = seconds(2, False, as_spans)
        for loops in (False, True):
            short, long = (seconds(count, loops, as_spans) - start_up for count in (steps, steps * 10))
            kind = f"{'looping' if loops else 'healthy'} {'spans' if as_spans else 'transcript'}"
            print(f"{kind}: {steps:,} steps {short:.2f} s, {steps * 10:,} steps {long:.2f} s, {long / short:.1f} times")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--via", choices=["stdin", "file", "gzip"], default="file")
    parser.add_argument("--steps", type=int, default=10_000)
    options = parser.parse_args()
    measure_memory(options.megabytes, options.via)  # first: a child's peak counts this process's, at the fork
    measure_growth(options.steps)
