"""What is new in the history that a model call sends.

A history is read backwards to the last reply that is already a step. Whatever stands before that was sent before,
however it has been trimmed, summarised or reworded since.
"""

from collections.abc import Sequence

from mast_monitor.common.forgetting import Index
from mast_monitor.inputs.assembly.branches import Branches, ModelCall
from mast_monitor.inputs.assembly.ledger import Entry, Ledger
from mast_monitor.inputs.assembly.tools import Tools
from mast_monitor.inputs.dialects.observation import Observation
from mast_monitor.steps import Message, Past

_RECENT_STEPS = 8  # how far back a prompt is searched for steps that it quotes
_SHORTEST_QUOTE = 12


class Histories:
    def __init__(self, ledger: Ledger, branches: Branches, tools: Tools) -> None:
        self.task: str | None = None
        self.past: Past | None = None  # None unless the first history has earlier turns or examples
        self._ledger = ledger
        self._branches = branches
        self._tools = tools
        self._prompted: Index[str, bool] = Index()

    def read(self, observation: Observation, agent: str | None) -> ModelCall:
        """Writes the steps that only the history shows."""
        history = observation.inputs
        prompt = history[0].text if history and history[0].role == "system" else None
        model_call = ModelCall(observation, (agent, prompt))
        if not history or (observation.history_is_cut and self._ledger.position):
            return model_call
        is_late = self._is_late_opening(observation)
        start = 0 if is_late else self._find_anchor(model_call)
        self._branches.place(
            model_call, model_call.anchor is None and self._is_own_prompt(history[-1].text or "", model_call)
        )
        if model_call.anchor is None:
            start = self._start_of_turn(model_call)
        if is_late:
            self.open_with(observation)
        if prompt and (agent or prompt) not in self._prompted:
            self._prompted[agent or prompt] = True
            if is_late:
                self._ledger.write_first(history[0], observation, agent)
            else:
                self._ledger.write(history[0], observation, agent, model_call.branch)
        if not is_late:
            self._write_new(model_call, start)
        return model_call

    def open_with(self, observation: Observation) -> None:
        """Takes the task from a span that ended after steps which it led to."""
        if self._is_late_opening(observation) and not observation.history_is_cut:
            request = next((said for said in reversed(observation.inputs) if said.role == "user" and said.text), None)
            if request:
                self.task = request.text
                self._ledger.write_first(request, observation, request.name)

    def _is_late_opening(self, observation: Observation) -> bool:
        messages = self._ledger.messages
        return self.task is None and bool(messages) and observation.start_ns < (messages[0].time_ns or 0)

    def _find_anchor(self, model_call: ModelCall) -> int:
        """A reply is known by its content or, where a framework has reworded it, by its place."""
        history = model_call.observation.inputs
        by_place, place = self._branches.reply_continued_by(model_call) or (None, None)
        for index in range(len(history) - 1, -1, -1):
            if history[index].role != "assistant":
                continue
            if entry := by_place if index == place else self._ledger.find(history[index], history):
                model_call.anchor, entry.is_continued = entry, True
                return index + 1
        # Where the provider keeps the conversation, a call sends only the results for the last reply.
        requests = [self._ledger.request_of(message) for message in history]
        model_call.anchor = next(filter(None, reversed(requests)), None)
        return requests.index(model_call.anchor) if model_call.anchor else 0

    def _start_of_turn(self, model_call: ModelCall) -> int:
        """Replies ahead of the newest request are from earlier turns of the conversation, or are examples."""
        history, has_request = model_call.observation.inputs, False
        for index in range(len(history) - 1, -1, -1):
            message = history[index]
            if has_request and message.role == "assistant":
                if self.past is None and self.task is None:
                    self.past = _past(history[: index + 1])
                self._ledger.alias(message, model_call.branch)
                return index + 1
            has_request = has_request or message.role == "user"
        return 0

    def _write_new(self, model_call: ModelCall, start: int) -> None:
        history, request = model_call.observation.inputs, model_call.anchor
        is_opening = self.task is None
        for index in range(start, len(history)):
            message = history[index]
            if message.role == "tool" and request:
                self._tools.add_result(message, model_call.observation, request)
            elif message.role == "assistant":
                request = self._write_missed_reply(message, model_call)
            elif message.role == "user" and message.text:
                if is_opening:
                    self.task = message.text
                    new = None if self._ledger.has_said(message.text) else message
                else:
                    new = self._new_part(
                        message, model_call, follows_result=index > 0 and history[index - 1].role == "tool"
                    )
                if new:
                    self._ledger.write(new, model_call.observation, new.name or model_call.caller, model_call.branch)

    def _write_missed_reply(self, reply: Message, model_call: ModelCall) -> Entry | None:
        """Its own span was lost or had no content. Plain text may as well be a known reply in other words."""
        ledger = self._ledger
        if not any(call.id for call in reply.calls) and not (ledger.blank and (reply.text or reply.calls)):
            ledger.alias(reply, model_call.branch)
            return None
        ledger.drop_blank()
        entry = ledger.write_reply(
            reply, model_call.observation, reply.name or model_call.speaker[0], model_call.branch
        )
        entry.speaker = model_call.speaker
        return entry

    def _new_part(self, message: Message, model_call: ModelCall, follows_result: bool) -> Message | None:
        """A message in the user's role may also be another agent's step passed on, or a framework's standing prompt."""
        text = message.text or ""
        if model_call.is_restart:
            return message
        if self._ledger.has_said(text):
            anchor = None if follows_result else model_call.anchor
            return message if anchor and self._ledger.was_last_said_by(text, anchor.position) else None
        quote = self._quote_in(text, model_call)
        if quote is None:
            # A second agent's prompt is often the task in a template.
            return None if model_call.anchor is None and not model_call.caller and _holds(text, self.task) else message
        quoted = self._ledger.said(quote)
        if model_call.anchor is None and quoted and quoted.speaker == model_call.speaker:
            # A scratchpad: the agent's own last reply, then what came of it.
            outcome = text.rpartition(quote)[2].strip()
            return Message("user", outcome) if outcome else None
        return None

    def _is_own_prompt(self, text: str, model_call: ModelCall) -> bool:
        return not self._ledger.has_said(text) and self._quote_in(text, model_call) is None

    def _quote_in(self, text: str, model_call: ModelCall) -> str | None:
        """The latest step since the turn's last reply that stands whole in this text."""
        since = (
            min(self._ledger.position - model_call.anchor.position, _RECENT_STEPS)
            if model_call.anchor
            else _RECENT_STEPS
        )
        for step in reversed(self._ledger.messages[-since:] if since > 0 else ()):
            if step.role != "system" and step.text and _holds(text, step.text):
                return step.text.strip()
        return None


def _past(history: Sequence[Message]) -> Past:
    names = {call.id: call.name for message in history for call in message.calls}
    results = (message for message in history if message.role == "tool" and not message.failed)
    tools = {name: None for result in results if (name := result.tool or names.get(result.call_id))}
    return Past(tuple(tools), is_certain=bool(names))


def _holds(text: str, step_text: str | None) -> bool:
    quote = (step_text or "").strip()
    return quote in text if len(quote) >= _SHORTEST_QUOTE else bool(quote) and text.rstrip().endswith(f": {quote}")
