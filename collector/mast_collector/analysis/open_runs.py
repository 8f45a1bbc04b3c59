"""The open runs that are kept in memory. Any other is rebuilt from its stored spans."""

from collections import OrderedDict, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from mast_collector.analysis.checkpoints import CheckpointWriter
from mast_collector.analysis.jobs import Outcome
from mast_collector.analysis.new_words import NewWords, common_length
from mast_collector.store.packing.format import Packed
from mast_collector.store.packing.steps import LONG_RUN_STEPS, pack_step
from mast_monitor.engine.traced_run import TracedRun
from mast_monitor.steps import Step

# As measured on runs of model and tool spans.
_EMPTY_RUN_BYTES = 35_000
_BYTES_PER_STORED_BYTE = 3
_OUTCOME_BYTES = 8000


@dataclass(slots=True)
class OpenRun:
    traced: TracedRun | Outcome  # of a short run that only waits out its grace, the final outcome is enough
    revision: int = 0
    size: int = 0  # of its spans and messages
    waiting: deque[bytes] = field(default_factory=deque)  # spans that its turns have not reached
    is_preparing: bool = False  # its next result is partly worked out
    words: NewWords = field(default_factory=NewWords)
    checkpoints: CheckpointWriter = field(default_factory=CheckpointWriter)
    _saved: list[Step] = field(default_factory=list)
    _saved_from: list[Step] | None = None  # the analysis's own list, which a rebuild replaces

    @classmethod
    def resumed(cls, traced: TracedRun, checkpoints: CheckpointWriter) -> "OpenRun":
        """The steps so far were saved and indexed before its checkpoint was."""
        steps = traced.steps
        size = checkpoints.stored_size
        return cls(
            traced, size=size, words=NewWords(steps), checkpoints=checkpoints, _saved=steps[:], _saved_from=steps
        )

    @property
    def memory(self) -> int:
        is_done = isinstance(self.traced, Outcome)
        return _OUTCOME_BYTES if is_done else _EMPTY_RUN_BYTES + _BYTES_PER_STORED_BYTE * self.size

    def save_steps(self, steps: list[Step], outcome: Outcome, has_time: Callable[[], bool]) -> bool:
        """Adds a long run's unsaved steps to the outcome, and returns whether that was all of them."""
        if len(steps) < LONG_RUN_STEPS:
            return True
        if steps is not self._saved_from:
            self._saved = steps[: common_length(self._saved, steps)]
            self._saved_from = steps
        outcome.first_step = len(self._saved)
        packed: list[Packed] = []
        while len(self._saved) < len(steps) and has_time():
            self._saved.append(step := steps[len(self._saved)])
            packed.append(pack_step(step))
            self.checkpoints.note_stored(step)
        outcome.steps = packed
        return len(self._saved) == len(steps)

    def save_ending(self, steps: list[Step], outcome: Outcome) -> None:
        """It changes the last step, or is one more."""
        outcome.first_step = min(len(self._saved) - len(outcome.steps), len(steps) - 1)
        outcome.steps = list(map(pack_step, steps[outcome.first_step :]))


class OpenRuns:
    def __init__(self) -> None:
        self.max_bytes = 0
        self._runs: OrderedDict[str, OpenRun] = OrderedDict()
        self._behind: dict[str, OpenRun] = {}  # these stay, or two large ones would put each other out for ever
        self._bytes = 0

    def __contains__(self, run_id: str) -> bool:
        """One that is behind has other spans to read first."""
        return run_id in self._runs

    def drop(self, run_id: str) -> OpenRun | None:
        run = self._runs.pop(run_id, None) or self._behind.pop(run_id, None)
        self._bytes -= run.memory if run else 0
        return run

    def keep(self, run_id: str, run: OpenRun, is_behind: bool) -> None:
        (self._behind if is_behind else self._runs)[run_id] = run
        self._bytes += run.memory
        while self._bytes > self.max_bytes and len(self._runs) > 1:
            self._bytes -= self._runs.popitem(last=False)[1].memory
