"""Spans a second, CPU time and memory of the collector and of Arize Phoenix, on one load, one after the other.

    python benchmarks/collector/beside_phoenix.py TOOLS [PHOENIX_PYTHON] [--earlier PYTHON]

TOOLS is a folder with load.py (`requests(runs)`, `send(url, bodies)`) and phoenix_on_loopback.py (PORT DIR).
"""

import argparse
import runpy
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from servers import MB, Mast, Server, wait_until


class Phoenix(Server):
    def __init__(self, python: str, launcher: Path) -> None:
        super().__init__()
        self._command = [python, str(launcher), str(self.port), str(self.folder)]

    def command(self) -> tuple[list[str], dict[str, str]]:
        return self._command, {}

    def stored_spans(self) -> int:
        with closing(sqlite3.connect(self.folder / "phoenix.db", timeout=60)) as store:
            return int(store.execute("SELECT count(*) FROM spans").fetchone()[0])


def measure(name: str, server: Server, load: dict[str, Any], runs: int, wait: Callable[[int], None]) -> float:
    bodies, spans = load["requests"](runs), runs * load["SPANS_PER_RUN"]
    before, started = server.cpu_seconds(), time.perf_counter()
    load["send"](server.url, bodies, 1800)
    wait(spans)
    rate = spans / (time.perf_counter() - started)
    cpu = " + ".join(
        f"{(now - then) / spans * 1e6:,.0f}" for then, now in zip(before, server.cpu_seconds(), strict=False)
    )
    print(f"{name}: {spans:,} spans, {rate:,.0f} a second, {cpu} µs of CPU each, {server.peak_memory / MB:,.0f} MB")
    return rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tools", type=Path)
    parser.add_argument("phoenix_python", nargs="?", help="a Python that has arize-phoenix")
    parser.add_argument("--earlier", help="a Python that has an earlier mast-monitor, to measure too")
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--phoenix-runs", type=int, default=300, help="fewer, as it takes far longer")
    given = parser.parse_args()
    load = runpy.run_path(str(given.tools / "load.py"))

    # The clock stops when the last run has its final result, which includes the grace after its root.
    with Mast() as mast:
        ours = measure("mast-monitor", mast, load, given.runs, lambda _: mast.wait_until_finished(given.runs))
        assert mast.metric("mast_spans_total") == given.runs * load["SPANS_PER_RUN"]
    if given.earlier:
        with Mast(given.earlier) as earlier:
            then = measure("earlier", earlier, load, given.runs, lambda _: earlier.wait_until_finished(given.runs))
        print(f"{ours / then:.2f} times the earlier version's spans a second")
    if given.phoenix_python:
        with Phoenix(given.phoenix_python, given.tools / "phoenix_on_loopback.py") as phoenix:

            def wait(spans: int) -> None:
                wait_until(lambda: phoenix.stored_spans() >= spans, 0.5)

            theirs = measure("Phoenix", phoenix, load, given.phoenix_runs, wait)
        memory = mast.peak_memory / phoenix.peak_memory
        print(f"{ours / theirs:.0f} times the spans a second, in {memory:.0%} of the memory")


if __name__ == "__main__":
    main()
