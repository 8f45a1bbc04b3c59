"""Times are nanoseconds since the epoch inside, and RFC 3339 outside."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache

MAX_TIME_NS = 2**63 - 1
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def rfc3339(time_ns: int | None) -> str | None:
    if not time_ns:
        return None
    seconds, microseconds = divmod(time_ns // 1000, 10**6)
    return f"{_second(seconds)}.{microseconds:06d}Z"


@lru_cache(maxsize=256)
def _second(seconds: int) -> str:
    return (_EPOCH + timedelta(seconds=seconds)).isoformat()[:-6]


def nanoseconds(moment: datetime | str) -> int:
    """A time without a zone is taken as UTC, and one that 64 bits can't hold as the nearest that they can."""
    if isinstance(moment, str):
        moment = datetime.fromisoformat(moment)
    exact = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000
    return max(-MAX_TIME_NS, min(exact, MAX_TIME_NS))
