"""Novelty: how much of a step is new to its run, since the last real change."""

from mast_monitor.meaning.novelty.attempts import Attempts
from mast_monitor.meaning.novelty.messages import Messages
from mast_monitor.meaning.novelty.progress import Progress
from mast_monitor.steps import NEW, Novelty, Step


class Memory:
    """A bounded sketch of all that a run has seen."""

    def __init__(self, similarity: float) -> None:
        self._progress = Progress()
        self._attempts = Attempts(self._progress, similarity)
        self._messages = Messages(self._progress, similarity)

    def begin_turn(self, index: int) -> None:
        self._progress.person = index
        self._attempts.forget_what_worked()

    def add(self, step: Step) -> Novelty:
        self._progress.enter(step.branch)
        if step.kind == "result":
            return self._attempts.add(step)
        if step.kind == "person":
            return self._messages.add_request(step)
        return self._messages.add(step) if step.kind == "speech" else NEW
