"""The periods that people pick from. A run belongs to the time at which its first span arrived."""

import time
from typing import Literal

Period = Literal["1h", "24h", "7d", "30d", "all"]

_HOUR_NS = 3600 * 10**9
PERIODS: dict[Period, int | None] = {
    "1h": _HOUR_NS,
    "24h": 24 * _HOUR_NS,
    "7d": 7 * 24 * _HOUR_NS,
    "30d": 30 * 24 * _HOUR_NS,
    "all": None,
}


def start_of(period: Period) -> int:
    length_ns = PERIODS[period]
    return time.time_ns() - length_ns if length_ns else 0
