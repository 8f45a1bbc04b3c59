"""Works out what each step of a run means, once, before the detectors see it."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from mast_monitor.meaning import outcomes
from mast_monitor.meaning.actions import action_of, written_action
from mast_monitor.meaning.actions.written import CODE, answered_in, looks_like_output, written_in
from mast_monitor.meaning.conventions import conventions_of
from mast_monitor.meaning.grounding import Grounds
from mast_monitor.meaning.novelty import Memory
from mast_monitor.meaning.said import said
from mast_monitor.meaning.speech import Act
from mast_monitor.meaning.text import BRIEF
from mast_monitor.steps import Action, Fact, Run, Step

_FACTS = {"finish": Fact.FINAL_ANSWER, "hand over": Fact.HANDOFF}
_REQUESTS = 512
_ADDRESSES = Act.ASKS | Act.INSTRUCTS | Act.CLOSES | Act.OBJECTS | Act.CONSENTS


class Reading:
    def __init__(self, run: Run, stop_words: Sequence[str], similarity: float, is_partial: bool) -> None:
        self._framework, self._stop_words = run.framework, stop_words
        self.conventions = conventions_of(run.framework, stop_words)
        self.grounds = Grounds(run, is_partial)
        self._memory = Memory(similarity)
        self._requests: deque[Step] = deque(maxlen=_REQUESTS)  # the latest steps with actions
        self._previous: Step | None = None
        self._runner: str | None = None  # who has answered a written command with its output

    def add(self, step: Step) -> None:
        if step.has(Fact.NEW_TURN):
            self.conventions = conventions_of(self._framework, self._stop_words)
            self._memory.begin_turn(step.index)
            self.grounds.begin_turn()
        self.conventions.mark(step)
        before, self._previous = self._previous, step
        if before and step.kind == "person":
            self._read_again(before, step)
        if step.kind in ("person", "speech") and self._is_output(step):
            step.kind, step.asked_at, self._runner = "result", step.index - 1, step.agent
            step.facts &= ~(Fact.REQUEST | Fact.FINAL_ANSWER)
            if step.agent == "user":
                step.agent = self._requests[-1].agent
        if step.kind == "result":
            self._read_result(step)
        elif step.kind in ("call", "speech"):
            self._read_actions(step)
        step.novelty = self._memory.add(step)
        self.grounds.add(step)

    def _read_again(self, message: Step, reply: Step) -> None:
        """The detectors have seen the message as it was, so the action goes on a copy."""
        if (
            message.kind == "speech"
            and not message.actions
            and (written := answered_in(message.legible, reply.legible))
        ):
            self._requests.append(replace(message, actions=(written_action(message, written),)))

    def _is_output(self, step: Step) -> bool:
        request = self._requests[-1] if self._requests else None
        if request is None or request.index != step.index - 1 or request.calls or request.agent == step.agent:
            return False
        if step.text is None or step.has(Fact.SCHEDULED):
            return False
        if step.kind == "speech":
            return outcomes.TRACEBACK in step.legible[:100] or (step.agent == self._runner and "```" not in step.text)
        ends_on_it = request.legible.rstrip().endswith(("```", ">"))
        is_terminal = ends_on_it and (step.agent == self._runner or step.legible.rstrip().endswith(("$", "#")))
        return is_terminal or looks_like_output(step.legible) or (ends_on_it and _is_bare_output(request, step))

    def _read_actions(self, step: Step) -> None:
        if step.calls:
            step.actions = tuple([action_of(step, call) for call in step.calls])
        elif written := written_in(step.legible):
            step.actions = (written_action(step, written),)
            if written.tool != CODE and "Observation:" not in written.request:
                step.facts |= Fact.WRITTEN_CALL
        if step.actions:
            self._requests.append(step)
            for action in step.actions:
                if action.verb in _FACTS and not step.has(Fact.WRITTEN_CALL):
                    step.facts |= _FACTS[action.verb]

    def _read_result(self, result: Step) -> None:
        result.actions = (self._action_behind(result),)
        result.outcome = outcomes.outcome_of(result)
        if result.outcome in ("failed", "busy"):
            result.facts |= Fact.FAILED
        elif result.verb in _FACTS and not result.failed:
            result.facts |= _FACTS[result.verb]

    def _action_behind(self, result: Step) -> Action:
        request = next((step for step in reversed(self._requests) if step.index == result.asked_at), None)
        if request is not None:
            place = next((place for place, call in enumerate(request.calls) if call is result.answers), 0)
            return request.actions[place]
        if result.answers:
            return action_of(result, result.answers)
        # An agent that is itself a tool, such as a web surfer, posts results with no call before them.
        return Action(
            CODE, "read", result.legible[:BRIEF], result.index, result.agent, result.span_id, result.text or ""
        )


def _is_bare_output(command: Step, reply: Step) -> bool:
    return command.verb != "run" and "\n" in reply.legible.strip() and not said(reply).likely(_ADDRESSES)
