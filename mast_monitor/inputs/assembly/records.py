"""Log records, which carry the content of a span and travel apart from it."""

from collections.abc import Set
from copy import copy

from mast_monitor.inputs.assembly.ledger import Ledger
from mast_monitor.inputs.dialects.observation import Observation
from mast_monitor.steps import Message


class Records:
    def __init__(self) -> None:
        self._by_span: dict[str, list[Observation]] = {}

    def add(self, about: str, record: Observation) -> bool:
        """Whether the record says something."""
        if not (record.inputs or record.outputs):
            return False
        self._by_span.setdefault(about, []).append(record)
        return True

    def ids_apart_from(self, span_ids: Set[str]) -> set[str]:
        """Of the records about other spans than these."""
        return {record.span_id for about in self._by_span.keys() - span_ids for record in self._by_span[about]}

    def completed(self, observation: Observation, ledger: Ledger) -> Observation:
        """What the span itself holds wins over its records."""
        if observation.span_id not in self._by_span:
            return observation
        unordered = self._by_span[observation.span_id]
        sent = tuple(message for record in unordered for message in record.inputs)
        records = sorted(unordered, key=lambda record: (record.end_ns, _place(record, sent, ledger), record.span_id))
        whole = copy(observation)
        whole.outputs = observation.outputs or tuple(message for record in records for message in record.outputs)
        if all(message.role == "system" for message in observation.inputs):
            whole.inputs += tuple(message for record in records for message in record.inputs)
            whole.history_is_cut = any(record.history_is_cut for record in records)
        return whole


def _place(record: Observation, sent: tuple[Message, ...], ledger: Ledger) -> tuple[int, int]:
    """Among records with one time: the role prompt, earlier turns, requests, this run's steps, the reply."""
    if not record.inputs:
        return 5, 0
    message = record.inputs[0]
    if message.role in ("system", "user"):
        return (0 if message.role == "system" else 2), 0
    step = ledger.request_of(message) if message.role == "tool" else ledger.find(message, sent)
    if step is None:
        return 1, 0
    return (4 if message.role == "tool" else 3), step.position
