"""Detectors for the rules that a team declares in its settings. Without a rule they do not run."""

from collections.abc import Iterable
from typing import ClassVar

from mast_monitor.detectors.base import Content, Detector, Signal, quote, quote_ending
from mast_monitor.detectors.settings import Policy, matches
from mast_monitor.findings import Severity
from mast_monitor.steps import EndReason, Run, Step


class _Rule(Detector):
    spans_branches = True
    needs: ClassVar[tuple[Content, ...]] = ()


class ForbiddenTool(_Rule):
    """An agent calls a tool that `allowed_tools` does not give it.

    **Stays silent for:** an agent that is not listed, unless `*` is; a call whose agent is not known.
    """

    name = "forbidden-tool"
    mode = "1.2"

    @classmethod
    def applies(cls, settings: Policy) -> bool:
        return bool(settings.allowed_tools)

    def observe(self, step: Step) -> Iterable[Signal]:
        if not step.calls:
            return
        rules = {agent.lower(): tools for agent, tools in self.settings.allowed_tools.items()}
        allowed = rules.get(step.agent.lower())
        if allowed is None and (step.agent != step.role or step.span_id is None):
            allowed = rules.get("*")  # but a span's agent may yet be named by its parent
        for call in step.calls:
            if allowed is not None and not matches(call.name, allowed):
                summary = f"{step.agent} called {call.name}, which is not among its allowed tools."
                yield Signal(call.name, step.agent, step.index, summary, [quote(step, call.name)], pattern=call.name)


class SkippedStep(_Rule):
    """A run ends without one of `required_tools` or `required_agents`, or calls a tool before its
    `tool_prerequisites`. A tool counts once it has returned without an error.

    **Stays silent for:** a run that was cancelled, paused or abandoned; a prerequisite that an earlier turn met, or may
    have met if that turn is not known; required tools and agents in a conversation's later turns.
    """

    name = "skipped-step"
    mode = "1.1"
    needs = ("earlier turns",)
    remedy = "Enforce the required step in code: make it a fixed stage, or refuse the call that skips it."

    @classmethod
    def applies(cls, settings: Policy) -> bool:
        return bool(settings.required_tools or settings.required_agents or settings.tool_prerequisites)

    def __init__(self, run: Run, settings: Policy) -> None:
        super().__init__(run, settings)
        self._tools_due = {
            *settings.required_tools,
            *(x for each in settings.tool_prerequisites.values() for x in each),
        }
        for done in run.past.tools if run.past else ():
            self._succeeded(done)
        self._agents_due = set(settings.required_agents)
        self._last: Step | None = None

    def observe(self, step: Step) -> Iterable[Signal]:
        if step.role == "system" or (self.run.resumed and not self.run.past):
            return
        self._last = step
        self._agents_due = {agent for agent in self._agents_due if not matches(step.agent, (agent,))}
        if step.answers and not step.failed:
            self._succeeded(step.answers.name)
        severity: Severity = "info" if self.run.past and not self.run.past.is_certain else "warning"
        for call in step.calls:
            for tool, prerequisites in self.settings.tool_prerequisites.items():
                if matches(call.name, (tool,)) and (due := sorted(self._tools_due.intersection(prerequisites))):
                    summary = f"{step.agent} called {call.name} before {' and '.join(due)} had succeeded."
                    yield Signal(
                        tool, step.agent, step.index, summary, [quote(step, call.name)], severity, pattern=tool
                    )

    def _succeeded(self, name: str) -> None:
        self._tools_due = {tool for tool in self._tools_due if not matches(name, (tool,))}

    def finish(self, reason: EndReason | None) -> Iterable[Signal]:
        due = [f"a successful call of {tool}" for tool in self.settings.required_tools if tool in self._tools_due]
        due += [f"a turn by {agent}" for agent in self.settings.required_agents if agent in self._agents_due]
        if due and (last := self._last) and reason not in ("cancelled", "paused") and not self.run.resumed:
            summary = f"The run ended without {' or '.join(due)}."
            yield Signal("", last.agent, last.index, summary, [quote_ending(last)], pattern=" ".join(due))


class OverBudget(_Rule):
    """A run goes past `budget_steps`, `budget_tool_calls`, `budget_tokens` or `budget_seconds`.

    **Stays silent for:** a run that uses exactly its budget; tokens and times that were not recorded.
    """

    name = "over-budget"
    mode = "1.1"
    remedy = "Stop the run in code when its budget is spent, and find what used it up: often a loop."

    @classmethod
    def applies(cls, settings: Policy) -> bool:
        return bool(_budgets(settings))

    def __init__(self, run: Run, settings: Policy) -> None:
        super().__init__(run, settings)
        self._budgets = _budgets(settings)
        self._used = dict.fromkeys(("steps", "tool calls", "tokens", "seconds"), 0.0)
        self._start_ns: int | None = None

    def observe(self, step: Step) -> Iterable[Signal]:
        self._used["steps"] += 1
        self._used["tool calls"] += len(step.calls)
        self._used["tokens"] += step.tokens
        if step.time_ns:
            self._start_ns = self._start_ns or step.time_ns
            self._used["seconds"] = (step.time_ns - self._start_ns) / 1e9
        for unit in [unit for unit, budget in self._budgets.items() if self._used[unit] > budget]:
            summary = f"The run went over its budget of {self._budgets.pop(unit):,.10g} {unit}."
            yield Signal(unit, step.agent, step.index, summary, [quote(step)], pattern=unit)


def _budgets(settings: Policy) -> dict[str, float]:
    budgets = {
        "steps": settings.budget_steps,
        "tool calls": settings.budget_tool_calls,
        "tokens": settings.budget_tokens,
        "seconds": settings.budget_seconds,
    }
    return {unit: budget for unit, budget in budgets.items() if budget}
