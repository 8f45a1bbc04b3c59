"""With this folder on PYTHONPATH, a span with the attribute `test.poison` breaks the analysis in the way it names."""

import os
import signal
import time

from mast_monitor.engine.traced_run import TracedRun

WAYS = {
    "raise": lambda: 1 / 0,
    "crash": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "spin": lambda: sum(range(10**15)),  # in C, where no Python signal handler gets a turn
    "sleep": lambda: time.sleep(3600),
}
add = TracedRun.add


def add_or_break(self, spans):
    spans = list(spans)
    for span in spans:
        if way := span.attributes.get("test.poison"):
            WAYS[way]()
    add(self, spans)


TracedRun.add = add_or_break
