"""A request that is turned away."""

import logging
from collections.abc import Callable

import sqlalchemy as sa
from prometheus_client import Counter

log = logging.getLogger(__name__)

RETRY_AFTER_SECONDS = 1
REASONS = (
    *("unauthenticated", "forbidden", "cross-site", "unknown host"),
    *("unsupported", "undecodable", "too large", "zip ratio", "too many items", "headers too large"),
    *("busy", "disk full", "store unavailable", "too many connections", "slow client"),
)


class RefusalError(Exception):
    """`reason` is one of `REASONS`."""

    def __init__(self, status: int, reason: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason


def refusal_counter(counter: Counter) -> Callable[[str], None]:
    for reason in REASONS:  # Prometheus sees no increase in a series that is born at 1
        counter.labels(reason)
    return lambda reason: counter.labels(reason).inc()


def too_large(limit: int) -> RefusalError:
    return RefusalError(413, "too large", f"the body is over the limit of {limit:,} bytes")


def store_unavailable(error: sa.exc.SQLAlchemyError) -> RefusalError:
    log.error("The store is unavailable: %s", getattr(error, "orig", error))
    return RefusalError(503, "store unavailable", "the store is unavailable; the collector's log has the cause")
