"""Conventions that many frameworks share, and that hold for a run whose framework is unknown."""

import re
from collections.abc import Sequence

from mast_monitor.inputs.recognition import PEOPLE
from mast_monitor.meaning.actions.names import parts
from mast_monitor.meaning.outcomes import TRACEBACK, is_raw_error
from mast_monitor.steps import EndReason, Fact, Step

_PROXIES = PEOPLE | {"admin"}
_NOTICE_LENGTH = 300
_LIMIT_NOTICE = re.compile(
    r"\W*(?:agent stopped due to|exit due to|sorry, need more steps|recursion limit of \d+ reached"
    r"|terminated: reached max"
    r"|(?:reached (?:the )?)?max(?:imum)?[ _](?:number of )?(?:rounds|turns|iterations|steps|messages|time)\b.{0,20}"
    r"(?:reached|exceeded))",
    re.IGNORECASE,
)
_RUNNABLE = re.compile(r"```(?:python|py|sh|bash|shell)[ \t]*\r?\n")
_STOP_WORD = re.compile(r"\W*TERMINATE\W*$")
_SELF_OBSERVED = re.compile(r"^Action:.*\n(?:.*\n){0,12}?Observation:[ \t]*\S", re.MULTILINE)


class Conventions:
    """Sets the kind and the facts of each step of one run, in order."""

    # In a team, the `user` role only says that a message came from another agent.
    users_are_agents = False
    # At its limit the framework makes the model answer anyway, so that answer does not show that the work was done.
    forces_an_answer = False

    def __init__(self, stop_words: Sequence[str] = ()) -> None:
        self._stop_words = stop_words
        self._has_opened = False
        self._asked = ""  # a person's latest turn
        self._code: Step | None = None  # the latest message with code to run

    def mark(self, step: Step) -> None:
        if step.role == "tool":
            step.kind = "result"
            self.mark_result(step)
        elif step.calls:
            step.kind = "call"
            self.mark_call(step)
        elif step.role == "system":
            step.kind = "protocol"
            if _LIMIT_NOTICE.match(step.legible[:_NOTICE_LENGTH]):
                step.facts |= Fact.CUT_OFF
        elif step.role == "user" and (not self.users_are_agents or step.agent.lower() in PEOPLE):
            step.kind, self._asked = "person", step.legible
        elif (text := step.legible) and not step.failed:
            if self.users_are_agents and (not self._has_opened or not _PROXIES.isdisjoint(parts(step.agent))):
                step.facts |= Fact.REQUEST
            self.mark_speech(step, text)
        self._has_opened = self._has_opened or step.role != "system"

    def mark_end(self, last: Step, reason: EndReason | None) -> None:
        if reason == "limit" and self.forces_an_answer:
            last.facts |= Fact.CUT_OFF

    def mark_call(self, step: Step) -> None:
        """For what only one framework's calls mean."""

    def mark_result(self, step: Step) -> None:
        """For what only one framework's results mean."""

    def mark_speech(self, step: Step, text: str) -> None:
        if "```" in text and _RUNNABLE.search(text):
            self._code = step
        if len(text) < _NOTICE_LENGTH and _LIMIT_NOTICE.match(text):
            step.kind = "protocol"
            step.facts |= Fact.CUT_OFF
        elif self._has_opened and is_raw_error(text) and (len(text) < _NOTICE_LENGTH or text.startswith(TRACEBACK)):
            if text.partition(":")[0] not in self._asked:  # else it explains the error that a person asked about
                step.facts |= Fact.FAILED
        elif self._has_opened and self.is_final(step, text):
            step.facts |= Fact.FINAL_ANSWER
            # Frameworks add real observations to a model's text, but never to the text that holds its answer.
            if "Observation:" in text and _SELF_OBSERVED.search(text[-4000:]):
                step.facts |= Fact.SELF_OBSERVED

    def is_final(self, step: Step, text: str) -> bool:
        if "TERMINATE" in text and _STOP_WORD.search(text[-30:]):
            return True
        return "Final Answer:" in text or "FINAL ANSWER:" in text or any(word in text for word in self._stop_words)
