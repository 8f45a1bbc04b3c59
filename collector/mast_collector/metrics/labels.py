"""Caps on the values of labels that senders choose."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable

from mast_monitor.inputs.spans import UNKNOWN_SERVICE

OTHER = "other"
UNKNOWN = "unknown"
IDLE_SECONDS = 3600
_MAX_LENGTH = 100


def label_text(value: str) -> str:
    value = value[:_MAX_LENGTH]
    return value if value.isprintable() else "".join(c if c.isprintable() else "\ufffd" for c in value)


class LabelValues:
    """Admits the first values of a label; later ones count as `other`."""

    def __init__(self, most: int, on_overflow: Callable[[], None]) -> None:
        self.admitted: set[str] = set()
        self._most = most
        self._on_overflow = on_overflow
        self._admitting = threading.Lock()

    def __call__(self, value: str | None) -> str:
        value = label_text(value or UNKNOWN_SERVICE)
        with self._admitting:
            if value in self.admitted or len(self.admitted) < self._most:
                self.admitted.add(value)
                return value
        self._on_overflow()
        return OTHER


class ChurningValues:
    """A label whose values come and go within a service, as versions and agents do.

    When all places are taken, a value that has been idle for long gives up its own, and `on_evict` is told its
    service and value. The cap for each service keeps one that invents names from crowding out the others.
    """

    def __init__(
        self, most: int, most_per_service: int, on_overflow: Callable[[], None], on_evict: Callable[[str, str], None]
    ) -> None:
        self._most = most
        self._most_per_service = most_per_service
        self._on_overflow = on_overflow
        self._on_evict = on_evict
        # Both are in order of last use.
        self._used: OrderedDict[tuple[str, str], float] = OrderedDict()
        self._by_service: dict[str, OrderedDict[str, None]] = {}
        self._admitting = threading.Lock()

    def __call__(self, service: str, value: str | None) -> str:
        if not value:
            return UNKNOWN
        value, now = label_text(value), time.monotonic()
        with self._admitting:
            siblings = self._by_service.setdefault(service, OrderedDict())
            if value in siblings or self._make_room(service, now):
                self._used[service, value] = now
                self._used.move_to_end((service, value))
                siblings[value] = None
                siblings.move_to_end(value)
                return value
        self._on_overflow()
        return OTHER

    def _make_room(self, service: str, now: float) -> bool:
        if len(self._by_service[service]) >= self._most_per_service:
            value = next(iter(self._by_service[service]))
        elif len(self._used) >= self._most:
            service, value = next(iter(self._used))
        else:
            return True
        if now - self._used[service, value] < IDLE_SECONDS:
            return False
        del self._used[service, value], self._by_service[service][value]
        self._on_evict(service, value)
        return True
