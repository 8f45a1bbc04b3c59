"""What a span learns from its ancestors, which mostly arrive after it."""

from typing import NamedTuple

from mast_monitor.common.forgetting import Index
from mast_monitor.inputs.dialects.observation import Kind, Observation

_MAX_DEPTH = 64  # also ends a walk around a cycle of parents


class Context(NamedTuple):
    agent: str | None
    is_aside: bool
    model: str | None  # the nearest model span above, which is another record of the same call
    tool: str | None  # the nearest tool span above, if it is nearer than that


# The span to start from, and whether the agent's name is wanted.
_Question = tuple[str | None, bool]


class Tree:
    """Remembers the answers that a missing ancestor could still change, to tell when one does."""

    def __init__(self) -> None:
        self.spans: Index[str, Observation] = Index()
        # Each answer with the earliest end of a span that was given it.
        self._provisional: dict[str, dict[_Question, tuple[Context, int]]] = {}

    def add(self, observation: Observation) -> int | None:
        """If answers have turned out wrong, the earliest end of a span that was given one."""
        self.spans[observation.span_id] = observation
        if not (answers := self._provisional.pop(observation.span_id, None)):
            return None
        wrong = [end_ns for question, (given, end_ns) in answers.items() if self._answer(question, end_ns) != given]
        return min(wrong, default=None)

    def context(self, observation: Observation, agent: str | None, needs_agent: bool) -> Context:
        """`agent` is the name that the span gives itself, which wins."""
        above = self._answer((observation.parent_id, needs_agent and agent is None), observation.end_ns)
        return Context(agent or above.agent, observation.is_aside or above.is_aside, above.model, above.tool)

    def _answer(self, question: _Question, end_ns: int) -> Context:
        span_id, wants_agent = question
        agent, is_aside, model, tool = None, False, None, None
        for _ in range(_MAX_DEPTH):
            if not span_id:
                break
            if (ancestor := self.spans.get(span_id)) is None:
                answers = self._provisional.setdefault(span_id, {})
                given = answers.get(question)
                if given is None or end_ns < given[1]:
                    given = answers[question] = Context(agent, is_aside, model, tool), end_ns
                return given[0]
            if wants_agent and agent is None:
                agent = ancestor.agent
            is_aside = is_aside or ancestor.is_aside
            if model is None and ancestor.kind is Kind.MODEL:
                model = span_id
            elif model is None and tool is None and ancestor.kind is Kind.TOOL:
                tool = span_id
            span_id = ancestor.parent_id
        return Context(agent, is_aside, model, tool)
