"""Findings that follow from one another are one event, which is listed, counted and ranked once."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from mast_monitor.findings import SEVERITIES, Finding


def rank(finding: Finding) -> int:
    return SEVERITIES.index(finding.severity)


@dataclass(frozen=True, slots=True)
class Event:
    chain: list[Finding]  # causes first

    @property
    def head(self) -> Finding:
        """What the event is filed under: its first alarm, or its first finding if it has none."""
        return next((finding for finding in self.chain if finding.is_alarm), self.chain[0])

    @property
    def worst(self) -> Finding:
        return max(self.chain, key=rank)


def events_of(findings: Iterable[Finding]) -> list[Event]:
    """The worst first, and of equal ones the earliest."""
    by_id = {finding.id: finding for finding in findings}
    depths: dict[str, int] = {}
    chains: defaultdict[str, list[Finding]] = defaultdict(list)
    for finding in by_id.values():
        path = [finding.id]
        while (cause := by_id[path[-1]].follows) in by_id and cause not in path:
            path.append(cause)
        depths[finding.id] = len(path)
        chains[path[-1]].append(finding)
    events = [Event(sorted(chain, key=lambda one: (depths[one.id], one.step))) for chain in chains.values()]
    return sorted(events, key=lambda event: (-rank(event.worst), event.head.step))
