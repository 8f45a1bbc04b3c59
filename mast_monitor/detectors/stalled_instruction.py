from collections import deque
from collections.abc import Iterable

from mast_monitor.detectors.base import Detector, Signal, quote
from mast_monitor.detectors.settings import Policy
from mast_monitor.meaning.text import likeness
from mast_monitor.steps import Fact, Run, Step

_WINDOW = 8
# The orchestrator has said that nothing moves, so less likeness is needed than the words alone would call for.
_LENIENCE = 0.7


class StalledInstruction(Detector):
    """An orchestrator gives much the same instruction a third time, after it judged twice that no progress was made.

    The replies may all differ, as the pages of a fruitless search do. It needs a framework whose orchestrator records
    that judgement, as Magentic-One's ledger does.

    **Stays silent for:** like instructions that make progress, such as scrolling or working through a list; a new
    approach after a setback.
    """

    name = "stalled-instruction"
    mode = "1.3"
    remedy = "Have the orchestrator change the source, the tool or the worker once an instruction has failed twice."

    def __init__(self, run: Run, settings: Policy) -> None:
        super().__init__(run, settings)
        self._orchestrator: str | None = None
        self._instructions: deque[Step] = deque(maxlen=_WINDOW)
        self._stalls: deque[int] = deque(maxlen=_WINDOW)

    def observe(self, step: Step) -> Iterable[Signal]:
        if step.kind == "protocol":
            if step.has(Fact.LEADS):
                self._orchestrator = step.agent
            if step.has(Fact.NO_PROGRESS):
                self._stalls.append(step.index)
            return ()
        if step.agent != self._orchestrator or step.kind != "speech":
            return ()
        needed = self.settings.repeat_similarity * _LENIENCE
        alike = [each for each in self._instructions if likeness(step.legible, each.legible) >= needed]
        self._instructions.append(step)
        repeats = self.settings.repeat_limit - 1
        if len(alike) < repeats or sum(stall > alike[0].index for stall in self._stalls) < repeats:
            return ()
        alike.append(step)
        summary = f"{step.agent} kept giving much the same instruction, though it judged that no progress was made."
        steps = [each.index for each in alike]
        return [
            Signal(
                "", step.agent, steps[0], summary, [quote(each) for each in alike], repeats=steps, pattern=step.agent
            )
        ]
