"""Matches each tool result to the call that asked for it."""

from collections import deque

from mast_monitor.steps import Message, Step, ToolCall

_MAX_OPEN = 512


class OpenCalls:
    def __init__(self) -> None:
        self._open: deque[tuple[Step, ToolCall]] = deque(maxlen=_MAX_OPEN)

    def add(self, step: Step) -> None:
        self._open.extend((step, call) for call in step.calls)

    def answer(self, result: Message) -> tuple[Step, ToolCall] | None:
        """By id if there is one, else by the tool's name, else the call that is next in turn."""
        if result.call_id and len(self._open) == 1 and self._open[0][1].id == result.call_id:
            return self._open.pop()
        tool = result.tool or result.name
        candidates = [each for each in self._open if result.call_id and each[1].id == result.call_id]
        if not candidates:
            candidates = [each for each in self._open if not (result.call_id and each[1].id)]
            candidates = [each for each in candidates if not result.tool or each[1].name == result.tool]
        if len(candidates) > 1:
            candidates = [each for each in candidates if each[0].branch == result.branch] or candidates
            candidates = [each for each in candidates if each[1].name == tool] or candidates
            # Where ids are missing or reused, the latest message asked, and its calls are answered in order.
            candidates = [each for each in candidates if each[0] is candidates[-1][0]]
        if not candidates:
            return None
        step, call = candidates[0]
        del self._open[next(i for i, each in enumerate(self._open) if each[0] is step and each[1] is call)]
        return step, call
