"""Numbers and times as people read them: the templates' filters."""

import time
from collections.abc import Callable

from mast_monitor.common.times import nanoseconds, rfc3339
from mast_monitor.findings import RunResult

_UNITS = ((86400, "d"), (3600, "h"), (60, "min"), (1, "s"))


def number(value: int) -> str:
    return f"{value:,}"


def counted(value: int, noun: str) -> str:
    return f"{value:,} {noun}{'' if value == 1 else 's'}"


def percent(share: float) -> str:
    if 0 < share < 0.001:
        return "<0.1%"
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    if 0 < amount < 0.0001:
        return "<$0.0001"
    return f"${amount:,.{4 if 0 < amount < 0.1 else 2}f}"


def duration(span_ns: int) -> str:
    seconds = max(span_ns, 0) / 1e9
    for size, unit in _UNITS:
        if seconds >= size:
            return f"{seconds / size:.{1 if seconds < 10 * size else 0}f}".removesuffix(".0") + f" {unit}"
    return f"{seconds * 1000:.0f} ms"


def run_time(run: RunResult) -> str | None:
    end_ns = time.time_ns() if run.status == "running" else run.ended and nanoseconds(run.ended)
    took_ns = end_ns - nanoseconds(run.started) if run.started and end_ns else 0
    return duration(took_ns) if took_ns >= 10**6 else None  # a replayed transcript has no times of its own


def ago(time_ns: int) -> str:
    seconds = (time.time_ns() - time_ns) // 10**9
    if seconds < -60:
        return utc(time_ns)
    return next((f"{seconds // size} {unit} ago" for size, unit in _UNITS if seconds >= max(size, 5)), "just now")


def utc(time_ns: int) -> str:
    return (rfc3339(time_ns) or "1970-01-01T00:00:00")[:19].replace("T", " ") + " UTC"


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


FILTERS: dict[str, Callable[..., object]] = {
    one.__name__: one
    for one in (number, counted, percent, dollars, duration, run_time, ago, utc, clip, nanoseconds, rfc3339)
}
