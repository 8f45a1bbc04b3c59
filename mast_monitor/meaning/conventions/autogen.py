"""AG2, AutoGen and Magentic-One, which share a lineage."""

import re
from collections.abc import Sequence

from mast_monitor.inputs.recognition import EXECUTED, is_plan
from mast_monitor.meaning.conventions.common import Conventions
from mast_monitor.meaning.outcomes import TRACEBACK, reports_failure
from mast_monitor.meaning.text import SCAN_LIMIT, read
from mast_monitor.steps import Fact, Step

_NOTHING_TO_EXECUTE = ("There is no code from the last", "No code block detected", "No code blocks found")
_OWN_STOP_WORD = re.compile(r"(?:^|[.!:] )\W*[A-Z]{2,}(?:[_ ][A-Z]+)*\W*$")
_NO_PROGRESS = re.compile(r'"is_progress_being_made":\s*\{.{0,2000}?"answer":\s*(true|false)', re.DOTALL)
_SATISFIED = re.compile(r'"is_request_satisfied":\s*\{.{0,2000}?"answer":\s*(true|false)', re.DOTALL)
_OUT_OF_ROUNDS = re.compile(r"Max (?:rounds|time) (?:\(\w+\) )?reached|Replan counter exceeded")
_NOTICES = ("Next speaker", "Stalled....", "Request satisfied", "No agent selected")


class AutoGen(Conventions):
    """Agents post code in a message, and an executor answers in a message of its own."""

    users_are_agents = True

    def __init__(self, stop_words: Sequence[str] = ()) -> None:
        super().__init__(stop_words)
        self._worked: Step | None = None  # the code of the latest execution, if that gave a result
        self._has_executor = False

    def mark_speech(self, step: Step, text: str) -> None:
        if executed := EXECUTED.match(text):
            step.kind, step.asked_at = "result", self._code.index if self._code else None
            step.facts |= Fact.AWAITS_REPLY
            if (executed[1] or executed[2]) != "0" or reports_failure(text[executed.end() :]):
                step.facts |= Fact.FAILED
            elif not text[executed.end() :].strip():
                step.facts |= Fact.NO_OUTPUT
            self._worked = None if step.has(Fact.FAILED | Fact.NO_OUTPUT) else self._code
            self._has_executor = True
        elif text.startswith(_NOTHING_TO_EXECUTE):
            step.kind = "protocol"
            step.facts |= Fact.AWAITS_REPLY
            self._has_executor = True
        else:
            super().mark_speech(step, text)
            if self._code is step and self._has_executor and not step.has(Fact.FINAL_ANSWER):
                is_restated = self._worked is not None and read(self._worked.legible).code == read(text).code
                step.facts |= Fact.NONE if is_restated else Fact.AWAITS_REPLY

    def is_final(self, step: Step, text: str) -> bool:
        # \boxed{} is how the maths agents that ship with the framework are told to end.
        return super().is_final(step, text) or "\\boxed{" in text


class AG2(AutoGen):
    """A chat ends on a stop word or at a limit. With an executor in it, it has no other way to end."""

    def mark_speech(self, step: Step, text: str) -> None:
        if text.startswith("Address: ") and "Viewport position: " in text[:1000]:  # the web surfer's raw page
            step.facts |= Fact.AWAITS_REPLY
            step.kind = "result"
        else:
            step.facts |= Fact.ALL_TOOL_USE_SHOWN
            super().mark_speech(step, text)

    def is_final(self, step: Step, text: str) -> bool:
        return super().is_final(step, text) or (len(text) < 40 and bool(_OWN_STOP_WORD.match(text)))


class MagenticOne(AutoGen):
    """An orchestrator plans, keeps a ledger of each turn, instructs one worker at a time, and gives the answer."""

    forces_an_answer = True

    def __init__(self, stop_words: Sequence[str] = ()) -> None:
        super().__init__(stop_words)
        self._orchestrator: str | None = None

    def mark_speech(self, step: Step, text: str) -> None:
        if is_plan(text):
            step.kind = "protocol"
            step.facts |= Fact.LEADS | (Fact.REPLAN if self._orchestrator else Fact.AWAITS_REPLY)
            self._orchestrator = step.agent
        elif '"is_request_satisfied"' in text[:100]:
            step.kind = "protocol"
            step.facts |= Fact.LEADS
            if (progress := _NO_PROGRESS.search(text, 0, SCAN_LIMIT)) and progress[1] == "false":
                step.facts |= Fact.NO_PROGRESS
            if satisfied := _SATISFIED.search(text, 0, SCAN_LIMIT):
                step.facts |= Fact.FINAL_ANSWER if satisfied[1] == "true" else Fact.AWAITS_REPLY
        elif _OUT_OF_ROUNDS.match(text):
            step.kind = "protocol"
            step.facts |= Fact.CUT_OFF
        elif text.startswith(_NOTICES):
            step.kind = "protocol"
        else:
            super().mark_speech(step, text)
            if step.agent != self._orchestrator and self._orchestrator:
                step.facts &= ~Fact.FINAL_ANSWER  # a worker's stop word only hands back to the orchestrator
                step.facts |= Fact.AWAITS_REPLY
        if f"Error processing publish message\n{TRACEBACK}" in text:
            step.facts |= Fact.CRASHED
