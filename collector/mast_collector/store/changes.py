"""What happened to a run, and the interface of the parts that act on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa

from mast_monitor.findings import Finding, RunResult


@dataclass(frozen=True, slots=True)
class Withdrawal:
    id: str
    mode: str
    source: str


@dataclass(slots=True)
class RunChange:
    """Each fact here is reported once for a run, across restarts and across a fleet."""

    result: RunResult
    received_ns: int  # when its newest span arrived
    raised: list[Finding] = field(default_factory=list)  # new, or risen from info to an alarm
    withdrawn: list[Withdrawal] = field(default_factory=list)
    closed: bool = False  # it has just reached `result.status`; an abandoned run may later close as finished
    was_closed: bool = False  # it had been closed before this change
    regressed: list[Finding] = field(default_factory=list)  # those of `raised` that reopen a resolved problem


class Listener:
    """Called on the analysis thread with many runs at once, so each method must be quick."""

    def amend(self, connection: sa.Connection, results: Sequence[RunResult]) -> None:
        """Add to fresh results before they are compared with the stored ones."""

    def record(self, connection: sa.Connection, changes: Sequence[RunChange]) -> None:
        """Write in the transaction that stores the changes."""

    def announce(self, changes: Sequence[RunChange]) -> None:
        """The changes are committed."""
