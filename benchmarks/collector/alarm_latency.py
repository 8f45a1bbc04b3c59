"""The top rate with many clients, loops and growing histories; then, at half of it, how soon alarms are visible.

python benchmarks/collector/alarm_latency.py [SECONDS]
"""

import json
import os
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count

from loads import CHANCE, Run, mixed_runs, request
from servers import MB, Mast

from mast_monitor.engine.analysis import Engine
from mast_monitor.engine.traced_run import TracedRun
from mast_monitor.inputs.otlp.decode import decode_traces

CLIENTS, RUNS_PER_CLIENT, TURNS = 50, 8, 12
SPANS_PER_REQUEST = 2 * RUNS_PER_CLIENT  # a turn of each of a client's runs


def deciding_turn(run: Run) -> int | None:
    """The turn whose spans bring the run's first alarm, by the engine itself."""
    spans = decode_traces(request((b"t" * 16, span) for span in run), "protobuf").spans
    traced = TracedRun("run", Engine())
    for turn in range(TURNS):
        traced.add(spans[2 * turn : 2 * turn + 2])
        if traced.result("running").alarms:
            return turn
    return None


class Clients:
    def __init__(self, mast: Mast, runs: list[tuple[Run, int | None]], seconds: float, rate: float | None) -> None:
        self.awaited: dict[str, float] = {}  # for each run, when its deciding span was due to be sent
        self._mast = mast
        self._runs = runs
        self._pause = CLIENTS * SPANS_PER_REQUEST / rate if rate else 0
        self._until = time.perf_counter() + seconds
        threads = ThreadPoolExecutor(CLIENTS)
        self.sending: list[Future[None]] = [threads.submit(self._send) for _ in range(CLIENTS)]

    def _send(self) -> None:
        due, group = time.perf_counter() + CHANCE.random() * self._pause * (TURNS + 1), []
        for number in count():
            if not (turn := number % (TURNS + 1)):
                group = [(os.urandom(16), *CHANCE.choice(self._runs)) for _ in range(RUNS_PER_CLIENT)]
            time.sleep(max(0, due - time.perf_counter()))
            if time.perf_counter() > self._until:
                return
            self._mast.send(request((key, span) for key, run, _ in group for span in run[2 * turn : 2 * turn + 2]))
            # From when it was due, so that a server that holds up its senders does not look quick.
            self.awaited.update({key.hex(): due for key, _, deciding in group if deciding == turn})
            due += self._pause


def top_rate(runs: list[tuple[Run, int | None]], seconds: float) -> float:
    with Mast() as mast:
        before, started = sum(mast.cpu_seconds()), time.perf_counter()
        for client in Clients(mast, runs, seconds, None).sending:
            client.result()
        mast.wait_until_analysed()
        elapsed, spans = time.perf_counter() - started, mast.metric("mast_spans_total")
        cpu = (sum(mast.cpu_seconds()) - before) / spans
    size = sum(map(len, runs[1][0])) / len(runs[1][0])
    print(f"Top rate: {spans / elapsed:,.0f} spans a second of {size / 1000:.1f} KB, {cpu * 1e6:.0f} µs of CPU each")
    print(f"Peak memory: {mast.peak_memory / MB:.0f} MB")
    return spans / elapsed


def latencies(runs: list[tuple[Run, int | None]], seconds: float, rate: float) -> list[float]:
    seen = []
    with Mast() as mast:
        clients = Clients(mast, runs, seconds, rate)
        while clients.awaited or not all(client.done() for client in clients.sending):
            asked = json.dumps({"run_ids": list(clients.awaited)[:1000]}).encode()
            for run_id, findings in json.loads(mast.request("POST", "/v1/findings", asked)[1])["runs"].items():
                if any(finding["severity"] != "info" for finding in findings):
                    seen.append(time.perf_counter() - clients.awaited.pop(run_id))
            time.sleep(0.05)
        for client in clients.sending:
            client.result()
    return sorted(seen)


def main(seconds: float) -> None:
    runs = [(run, deciding_turn(run)) for run in mixed_runs(TURNS, history=True)]
    rate = top_rate(runs, seconds / 2) / 2
    seen = latencies(runs, seconds, rate)
    median, p99, within = seen[len(seen) // 2], seen[len(seen) * 99 // 100], sum(one <= 1 for one in seen) / len(seen)
    print(
        f"At {rate:,.0f} a second: {len(seen):,} alarms, median {median:.2f} s, 99% in {p99:.2f} s, {within:.1%} in 1 s"
    )


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 40)
