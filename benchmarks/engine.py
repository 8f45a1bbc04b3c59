"""CPU time of the analysis for each step, on runs of model and tool steps with about 1 KB of text each.

python benchmarks/engine.py [RUNS]
"""

import json
import os
import random
import sys
import time

from mast_monitor.engine.analysis import Engine
from mast_monitor.steps import Message, Run, ToolCall, Transcript


def transcripts(count: int) -> list[Transcript]:
    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshrdlucm", k=rng.randint(2, 10))) for _ in range(5000)]

    def text(length: int) -> str:
        return " ".join(rng.choices(words, k=length))

    runs = []
    for number in range(count):
        messages = [Message("assistant", text(150), "lead")]
        for turn in range(9):
            call = ToolCall(f"tool_{rng.randrange(8)}", json.dumps({"query": text(4)}), str(turn))
            messages.append(Message("assistant", "", "lead", calls=(call,)))
            messages.append(Message("tool", text(150), call_id=call.id))
            messages.append(Message("assistant", text(150), ("analyst", "writer", "lead")[turn % 3]))
        runs.append(Transcript(Run(str(number)), messages))
    return runs


def main(count: int) -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command does
    runs, engine = transcripts(count), Engine()
    started = time.process_time()
    alarms = sum(len(engine.analyse(run).result().alarms) for run in runs)
    seconds = time.process_time() - started
    steps = sum(len(run.messages) for run in runs)
    print(f"{steps:,} steps, {alarms} alarms: {seconds / steps * 1e6:.1f} µs of CPU a step")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
