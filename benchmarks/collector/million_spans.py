"""How long the pages and the API take with a million spans stored: alone, and while more arrive at half the top rate.

python benchmarks/collector/million_spans.py [SPANS [DATABASE_URL]]
"""

import json
import sys
import threading
import time
from statistics import median

from loads import WORDS, Run, interleaved, mixed_runs
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from servers import MB, Mast

ROUNDS = 20
VERSIONS = ("1.0", "1.1")
IN_EVERY_RUN, IN_SOME_RUNS = "search", [word for word in WORDS if len(word) > 6][:3]
SEARCHES = ("nomatch", IN_EVERY_RUN, IN_SOME_RUNS[0], "+".join(IN_SOME_RUNS), f"{IN_EVERY_RUN}+nomatch")
PATHS = (
    *("/", "/?service=service-3", "/problems", "/problems/{problem}", "/compare?service=service-3"),
    *("/runs", "/runs?mode=1.3", "/runs?status=finished", "/runs?problem={problem}", "/runs?user_id=user-7"),
    *("/runs?tag=plan-1", *(f"/runs?q={words}" for words in SEARCHES)),
    *("/runs/{run_id}", "/runs/{run_id}?q=locked", "/regression-test?run_id={run_id}", "/services", "/detectors"),
    *("/metrics", "/api/v1/services", "/api/v1/problems", "/api/v1/runs/{run_id}", "/api/v1/runs"),
    *(f"/api/v1/runs?{query}" for query in ("mode=1.3", "mode=2.1", "status=finished", "status=abandoned")),
    "/api/v1/runs?service=service-3&mode=1.3&status=finished",
)


def described_runs() -> list[Run]:
    """With a task, a user, a tag and a priced call each. Two protobuf messages merge when their bytes are joined."""
    runs = mixed_runs(9)
    for number, run in enumerate(runs):
        task = [{"role": "user", "parts": [{"type": "text", "content": " ".join(WORDS[-number - 20 :][:20])}]}]
        run[0] += _with({"gen_ai.input.messages": json.dumps(task)})
        run[-2] += _with({"gen_ai.request.model": "gpt-4o", "gen_ai.usage.input_tokens": "4000"})
        run[-1] += _with({"user.id": f"user-{number}", "tag.tags": f"plan-{number % 3}"})
    return runs


def _with(attributes: dict[str, str]) -> bytes:
    span = Span()
    for key, value in attributes.items():
        span.attributes.add(key=key).value.string_value = value
    return span.SerializeToString()


def fill(mast: Mast, runs: list[Run], spans: int) -> float:
    """Returns the spans a second."""
    started = time.perf_counter()
    for version in VERSIONS:
        for body in interleaved(runs, spans // len(runs[0]) // len(VERSIONS), version=version):
            mast.send(body)
    mast.wait_until_analysed()
    return spans / (time.perf_counter() - started)


def keep_sending(mast: Mast, runs: list[Run], rate: float, stop: threading.Event) -> None:
    started = time.perf_counter()
    for number, body in enumerate(interleaved(runs, 10**9, version=VERSIONS[-1])):
        if stop.wait(started + number * 200 / rate - time.perf_counter()):
            return
        mast.send(body)


def time_paths(mast: Mast, *, is_loaded: bool = False) -> None:
    flagged = [run["run_id"] for run in json.loads(mast.request("GET", "/api/v1/runs?mode=1.3")[1])["runs"]]
    problem = json.loads(mast.request("GET", "/api/v1/problems")[1])["problems"][0]["id"]
    for path in PATHS:
        times, cpu = [], mast.cpu_seconds()[0]
        for run_id in flagged[:ROUNDS]:
            started = time.perf_counter()
            assert mast.request("GET", path.format(run_id=run_id, problem=problem))[0] in (200, 307), path
            times.append((time.perf_counter() - started) * 1000)
            time.sleep(0.05)
        cpu_ms = (mast.cpu_seconds()[0] - cpu) * 1000 / len(times)
        used = "" if is_loaded else f", CPU {cpu_ms:4.0f} ms"
        print(f"{path:60} median {median(times):4.0f} ms, slowest {max(times):4.0f} ms{used}")


def main(spans: str = "1000000", database_url: str = "") -> None:
    runs, stop = described_runs(), threading.Event()
    with Mast(**{"database_url": database_url} if database_url else {}) as mast:
        rate = fill(mast, runs, int(spans))
        print(f"{int(spans):,} spans at {rate:,.0f} a second, {mast.disk() / MB:,.0f} MB in the data folder")
        mast.wait_until_finished(int(spans) // len(runs[0]))
        time_paths(mast)
        print(f"\nWhile {rate / 2:,.0f} more arrive each second")
        sender = threading.Thread(target=keep_sending, args=(mast, runs, rate / 2, stop))
        sender.start()
        try:
            time_paths(mast, is_loaded=True)
        finally:
            stop.set()
            sender.join()
        print(f"Peak memory: {mast.peak_memory / MB:.0f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
