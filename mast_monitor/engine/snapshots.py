"""Copies of a long run's fold, so that a late span sends it back a little way, and not to its start."""

import logging
from collections.abc import Collection, Mapping
from typing import NamedTuple

from mast_monitor.common.forgetting import Forgotten
from mast_monitor.engine.fold import Fold
from mast_monitor.engine.freezing import Frozen, freeze, thaw

log = logging.getLogger(__name__)

_BYTES_A_SPAN = 4000  # a snapshot that is larger for the spans between two is taken less often
_NEVER = 2**62


class Snapshot(NamedTuple):
    spans: int  # that were folded
    until_ns: int  # when the last of them ended
    steps: int  # that were analysed
    fold: Frozen


class Snapshots:
    """Only those that still hold. The older they are, the fewer are kept."""

    def __init__(self, every: int | None) -> None:
        self.all: list[Snapshot] = []
        self.every = every or 0
        self._lag = self.every // 2  # the newest spans are the ones that a late span revises
        self._gap = self.every
        self._first_due = every or _NEVER

    def next_due(self, total: int) -> int:
        """After how many spans the next is taken, on the way to `total`."""
        after_last = self.all[-1].spans + self._gap if self.all else 0
        return max(self._first_due, after_last, total - self._lag)

    def put_off(self, spans: int) -> None:
        """One that was taken before these many spans would be undone again."""
        self._first_due = max(self._first_due, spans)

    def take(self, fold: Fold, spans: int, until_ns: int, shared: Mapping[str, object]) -> None:
        fold.prepare_for_snapshot()
        try:
            frozen = freeze(fold, shared)
        except Exception as error:
            self._give_up(error)
            return
        self._gap = max(self.every, len(frozen.pickled) // _BYTES_A_SPAN)
        self.all.append(Snapshot(spans, until_ns, len(fold.analysed), frozen))
        for place in range(len(self.all) - 3, 0, -1):
            before, after = self.all[place - 1].spans, self.all[place + 1].spans
            if after - before <= spans - after:
                del self.all[place]

    def last_fold(self, shared: Mapping[str, object], modules: Collection[str]) -> Fold:
        try:
            fold: Fold = thaw(self.all[-1].fold, shared, modules)
        except Exception as error:
            self._give_up(error)
            raise Forgotten from error
        return fold

    def _give_up(self, error: Exception) -> None:
        log.info("A detector's state can't be copied, so a long run has no snapshots: %r", error)
        self.all, self._first_due = [], _NEVER

    def drop_from_time(self, end_ns: int) -> None:
        self.all = [each for each in self.all if each.until_ns < end_ns]

    def drop_from_step(self, step: int) -> None:
        self.all = [each for each in self.all if each.steps <= step]

    def only(self, snapshot: Snapshot) -> "Snapshots":
        other = Snapshots(self.every)
        other.all, other._gap = [snapshot], self._gap
        return other

    def settled(self, spans: int) -> Snapshot | None:
        """The newest that is unlikely to be undone."""
        return next((each for each in reversed(self.all) if each.spans <= spans - self._lag), None)
