"""Frameworks with fixed rounds or a fixed chain of command."""

from mast_monitor.meaning.conventions.autogen import AutoGen
from mast_monitor.meaning.conventions.common import Conventions
from mast_monitor.steps import Fact, Step


class MetaGPT(Conventions):
    """Roles act in turn for a set number of rounds. No stop word ends the run."""

    users_are_agents = True

    def mark_speech(self, step: Step, text: str) -> None:
        step.facts |= Fact.SCHEDULED


class ChatDev(MetaGPT):
    """Phases and their review rounds are fixed, and `<INFO>` closes one phase, not the run."""

    def mark_speech(self, step: Step, text: str) -> None:
        super().mark_speech(step, text)
        if text.lstrip().startswith("<INFO>") or "<INFO> Finished" in text[-40:]:
            step.kind = "protocol"

    def mark_result(self, step: Step) -> None:
        step.facts |= Fact.SCHEDULED


class CrewAI(Conventions):
    forces_an_answer = True


class HyperAgent(AutoGen):
    """A planner delegates to interns, whose "Final Answer" only hands back to it."""

    def is_final(self, step: Step, text: str) -> bool:
        return "planner" in step.agent.lower() and super().is_final(step, text)


class AppWorld(Conventions):
    """Each step runs code, and a call to the supervisor inside that code ends the task."""

    def mark_call(self, step: Step) -> None:
        if any("supervisor.complete_task(" in (call.arguments or "") for call in step.calls):
            step.facts |= Fact.FINAL_ANSWER

    def mark_result(self, step: Step) -> None:
        if step.legible.startswith("Execution failed"):
            step.facts |= Fact.FAILED
        elif step.answers and "supervisor.complete_task(" in (step.answers.arguments or ""):
            step.facts |= Fact.FINAL_ANSWER
