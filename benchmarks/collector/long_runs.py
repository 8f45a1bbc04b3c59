"""What coding agents cost, whose every model span carries a history of up to 600 KB.

PYTHONPATH=. python benchmarks/collector/long_runs.py [AGENTS [CALLS [DIALECT]]]
"""

import argparse
import json
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from loads import request
from opentelemetry.proto.trace.v1 import trace_pb2
from servers import MB, Mast, wait_until

from mast_monitor.inputs.spans import Span
from tests.support.long_runs import Coder
from tests.support.runs import looping

TIMED_CALLS = 40
NAMES = count()
LATE_NAME = "named late"


def send(mast: Mast, spans: Iterable[Span]) -> None:
    encoded = []
    for span in spans:
        ids = {"span_id": bytes.fromhex(span.span_id), "parent_span_id": bytes.fromhex(span.parent_id or "")}
        raw = trace_pb2.Span(**ids, name=span.name, start_time_unix_nano=span.start_ns, end_time_unix_nano=span.end_ns)
        for key, value in span.attributes.items():
            raw.attributes.add(key=key).value.string_value = value
        encoded.append((bytes.fromhex(span.trace_id), raw.SerializeToString()))
    mast.send(request(encoded))


def result(mast: Mast, run_id: str) -> dict:
    return json.loads(mast.request("GET", f"/api/v1/runs/{run_id}")[1])


def seconds(work: Callable[[], object]) -> float:
    started = time.monotonic()
    work()
    return time.monotonic() - started


def raise_alarm(mast: Mast) -> None:
    """In a small run beside the long ones."""
    send(mast, spans := looping(next(NAMES))[:-2])
    wait_until(lambda: result(mast, spans[0].run_id).get("findings"), 0.02)


def slowest_alarm(mast: Mast, is_over: Callable[[], bool]) -> float:
    delays = [seconds(lambda: raise_alarm(mast))]
    while not is_over():
        delays.append(seconds(lambda: raise_alarm(mast)))
    return max(delays)


def named_root(coder: Coder) -> Span:
    """It changes the agent of every step."""
    root = coder.root()
    root.attributes["gen_ai.agent.name"] = LATE_NAME
    return root


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("agents", type=int, nargs="?", default=10)
    parser.add_argument("calls", type=int, nargs="?", default=300)
    parser.add_argument(
        "dialect", nargs="?", default="genai", choices=["genai", "openinference", "openllmetry", "vercel"]
    )
    given = parser.parse_args()
    coders = [Coder(number - given.agents, given.dialect) for number in range(given.agents)]
    first = coders[0]
    with Mast() as mast:
        for coder in coders:
            while coder.calls < given.calls:
                send(mast, coder.work(10))
        mast.wait_until_analysed()
        before, delays = sum(mast.cpu_seconds()), []
        for number in range(TIMED_CALLS):
            send(mast, coders[number % given.agents].work(1))
            delays.append(seconds(lambda: raise_alarm(mast)))
        cpu = (sum(mast.cpu_seconds()) - before) / TIMED_CALLS
        assert all(result(mast, coder.run_id)["tool_calls"] == coder.calls for coder in coders)
        print(f"One more call and another run's alarm: {cpu * 1000:.0f} ms of CPU, within {max(delays):.2f} s")
        print(f"Peak memory: {mast.peak_memory / MB:.0f} MB, now", *(f"{one / MB:.0f}" for one in mast.memory()))

        mast.restart()
        distinct = sum(coder.distinct_bytes for coder in coders)
        print(f"Stored: {mast.disk() / MB:.1f} MB, for {distinct / MB:.1f} MB of distinct text")
        before = sum(mast.cpu_seconds())
        page = seconds(lambda: mast.request("GET", f"/runs/{first.run_id}"))
        print(f"A run's page, the first time: {page:.2f} s, {sum(mast.cpu_seconds()) - before:.2f} s of CPU")
        for what, spans, shows in (
            ("A call after a restart", first.work(1), lambda run: run["tool_calls"] == first.calls),
            ("A late parent", [named_root(first)], lambda run: LATE_NAME in run["agents"]),
        ):
            started = time.monotonic()
            send(mast, spans)
            slowest = slowest_alarm(mast, lambda shows=shows: shows(result(mast, first.run_id)))
            print(f"{what} shows in {time.monotonic() - started:.1f} s, other alarms meanwhile within {slowest:.2f} s")
        with ThreadPoolExecutor() as beside:
            deleting = beside.submit(seconds, lambda: mast.request("DELETE", f"/api/v1/runs/{first.run_id}"))
            slowest = slowest_alarm(mast, deleting.done)
        print(f"Deleting it: {deleting.result():.2f} s, other alarms meanwhile within {slowest:.2f} s")


if __name__ == "__main__":
    main()
