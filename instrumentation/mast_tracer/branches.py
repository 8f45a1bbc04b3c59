"""Keeps apart the copies of one agent that work side by side in a run, whose likeness is no loop."""

import itertools
from collections.abc import Hashable
from contextvars import ContextVar
from typing import NamedTuple


class Branch(NamedTuple):
    number: int = 0  # 0 is the run's main line of work
    workers: frozenset[Hashable] = frozenset()  # those that this point of the program is inside

    def fork(self, worker: Hashable, copy: int) -> "Branch":
        """The first copy stays on this branch, and each other gets the same one every time, so a loop still shows."""
        number = 1 + hash((self.number, worker, copy)) % 2**30 if copy else self.number
        return Branch(number, self.workers | {worker})


MAIN_BRANCH = Branch()
current_branch: ContextVar[Branch] = ContextVar("mast_tracer.branch", default=MAIN_BRANCH)


class WorkerCopy(NamedTuple):
    branch: int
    worker: Hashable
    number: int


class CopiesAtWork:
    """The copies that are at work in one run."""

    def __init__(self) -> None:
        self._holders: dict[WorkerCopy, object] = {}

    def take(self, branch: Branch, worker: Hashable) -> WorkerCopy:
        holder = object()
        copies = (WorkerCopy(branch.number, worker, copy) for copy in itertools.count())
        # `setdefault` is atomic, so there is no lock for a fork to copy while it is held.
        return next(copy for copy in copies if self._holders.setdefault(copy, holder) is holder)

    def leave(self, copy: WorkerCopy) -> None:
        self._holders.pop(copy, None)
