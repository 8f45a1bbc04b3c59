"""CPU time of the collector for one turn, early and late in a session of 1,000.

python benchmarks/sessions.py
"""

import json
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil

from mast_collector.analysis.analyser import Analyser
from mast_collector.settings import CollectorSettings
from mast_collector.store.database import Database
from mast_collector.store.packing.packer import Packer
from mast_collector.store.spans import StoredSpan, store_spans
from mast_monitor.engine.analysis import Engine
from mast_monitor.inputs.assembly.to_spans import to_spans
from mast_monitor.steps import Message, Run, ToolCall, Transcript

TURNS, MEASURED = 1000, 40


def turn(session: str, number: int) -> Transcript:
    order = f"A-{1000 + number}"
    messages = [
        Message("user", f"Where is my order {order}?"),
        Message("assistant", "", "support", calls=(ToolCall("get_order", json.dumps({"id": order}), order),)),
        Message("tool", f"{order} is at depot {number}, and is due on Monday.", call_id=order, tool="get_order"),
        Message("assistant", f"Order {order} is at depot {number}. It should reach you on Monday.", "support"),
    ]
    return Transcript(Run(f"{session}-{number}", "shop", session_id=session), messages, "answer")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        settings, packer = CollectorSettings(data_dir=Path(folder)), Packer()
        with (
            closing(Database(settings)) as database,
            closing(Analyser(database, Engine(), settings, [], print)) as analyser,
        ):
            now_ns = time.time_ns()

            def cost_of(session: str, numbers: range) -> float:
                nonlocal now_ns
                before = _cpu_seconds()
                for number in numbers:
                    spans = [packer.span(span) for span in to_spans(turn(session, number), now_ns)]
                    store_spans(database, spans)
                    analyser.take([StoredSpan.of(span, now_ns) for span in spans], now_ns)
                    analyser.settle(now_ns)
                    analyser.settle(now_ns := now_ns + 60 * 10**9)
                return (_cpu_seconds() - before) / len(numbers)

            cost_of("long", range(TURNS - 3 * MEASURED))
            early, late = [], []
            for round_ in range(3):  # in turns, so that a busy machine slows both alike
                cost_of(f"short {round_}", range(9))
                early.append(cost_of(f"short {round_}", range(9, 9 + MEASURED)))
                late.append(cost_of("long", range(first := TURNS - (3 - round_) * MEASURED, first + MEASURED)))
    print(f"From the tenth turn on: {statistics.median(early) * 1000:.1f} ms of CPU a turn")
    print(f"Up to the thousandth:   {statistics.median(late) * 1000:.1f} ms of CPU a turn")


def _cpu_seconds() -> float:
    return sum(sum(each.cpu_times()[:2]) for each in (psutil.Process(), *psutil.Process().children()))


if __name__ == "__main__":
    main()
