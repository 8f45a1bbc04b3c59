"""Finds what is new in a model request, whose history repeats all that came before, and reports only that."""

import re
import threading
from collections.abc import Hashable
from typing import Generic, NamedTuple, TypeVar

from mast_tracer.branches import Branch, current_branch
from mast_tracer.content import to_json
from mast_tracer.recorder import ToolRequest
from mast_tracer.runs import EndReason, Run

_MAX_ENTRIES = 2000
_MAX_UNNAMED_AGENTS = 16
_MAX_TOOLS = 200
_DISTINCTIVE_CHARS = 24  # a shorter reply turns up in other text by chance
_PROMPT_OPENING_CHARS = 40
_DIGITS = re.compile(r"\d+")

_Key = TypeVar("_Key", bound=Hashable)
_Value = TypeVar("_Value")


class BoundedDict(dict[_Key, _Value], Generic[_Key, _Value]):
    """A dict that forgets its oldest entries."""

    def __setitem__(self, key: _Key, value: _Value) -> None:
        self.pop(key, None)
        super().__setitem__(key, value)
        if len(self) > _MAX_ENTRIES:
            self.pop(next(iter(self)), None)


class ChatMessage(NamedTuple):
    role: str  # system, user, assistant or tool
    text: str
    requests: tuple[ToolRequest, ...] = ()
    call_id: str | None = None
    name: str | None = None
    failed: bool = False  # of a tool's result
    finish_reason: object = None  # of a reply

    @property
    def key(self) -> int:
        return hash((self.text.strip(), *(request.id or request.name for request in self.requests)))


class Offer(NamedTuple):
    """The tools of a request."""

    tools: int = 0
    is_forced: bool = False  # the model had to call one, and had no choice of which


def _last_reply(messages: list[ChatMessage]) -> int:
    return next((index for index in reversed(range(len(messages))) if messages[index].role == "assistant"), -1)


def _history_key(messages: list[ChatMessage]) -> Hashable:
    """A conversation's name: its opening, and its last two messages."""
    opening = next((message.key for message in messages if message.role != "system"), 0)
    return opening, *(message.key for message in messages[-2:])


def continuation_key(messages: list[ChatMessage]) -> Hashable:
    """Names the conversation that a request continues, as it stood after the latest reply in it."""
    index = _last_reply(messages)
    return _history_key(messages[: index + 1]) if index >= 0 else None


def note_earlier_turns(run: Run, messages: list[ChatMessage]) -> None:
    """If a run starts on a history with replies, says which tools succeeded in it."""
    if run.has_worked or _last_reply(messages) < 0:
        return
    names = {request.id: request.name for message in messages for request in message.requests}
    results = (message for message in messages if message.role == "tool" and not message.failed)
    tools = sorted({name for result in results if (name := names.get(result.call_id) or result.name)})
    listed = to_json(tools[:_MAX_TOOLS])
    run.mark_resumed({"mast.run.earlier_calls_shown": bool(names), "mast.run.earlier_tools": listed})


class History:
    """What a run has already reported."""

    def __init__(self) -> None:
        self.program_reports = False  # the program reports its messages itself
        self._lock = threading.RLock()
        self._reported_inputs: BoundedDict[int, None] = BoundedDict()
        self._speaker_of: BoundedDict[int, str] = BoundedDict()
        self._pending: BoundedDict[str, tuple[str, ToolRequest]] = BoundedDict()
        self._continuations: BoundedDict[Hashable, None] = BoundedDict()
        self._branch_of: BoundedDict[Hashable, Branch] = BoundedDict()
        self._agent_by_prompt: dict[int, str] = {}
        self._prompt_opening: dict[str, str] = {}
        self._latest_input: BoundedDict[str, str] = BoundedDict()
        self._latest_reply = ""
        self._latest_calls: tuple[ToolRequest, ...] = ()
        self._latest_offer = Offer()
        self._tools_run: BoundedDict[str, None] = BoundedDict()

    @property
    def open_calls(self) -> list[ToolRequest]:
        """Of the latest reply. The program has moved on from earlier ones."""
        return [request for request in self._latest_calls if (request.id or request.name) in self._pending]

    def ending(self, *, is_idle: bool) -> EndReason | None:
        """What open calls say of a run that nobody ended. A tool that the program never runs is the form of an answer.

        But a run that is only idle may be waiting for the first call of a slow tool, if it has several.
        """
        if not (calls := self.open_calls):
            return None
        is_form = not any(request.name in self._tools_run for request in calls)
        may_be_slow = is_idle and self._latest_offer.tools > 1 and not self._latest_offer.is_forced
        return "answer" if is_form and not may_be_slow else "cancelled"

    def _forced_ending(self) -> EndReason | None:
        """Even in a run that the program ends itself, a call that it forced and never ran is no dropped call."""
        return "answer" if self._latest_offer.is_forced and self.ending(is_idle=False) == "answer" else None

    def claim(self, key: Hashable) -> bool:
        """Each reply is continued once, so that twin conversations keep a run each."""
        return self._continuations.pop(key, False) is None

    def branch_continued(self, key: Hashable) -> Branch | None:
        """The branch of the reply that a request continues. Further requests that continue it are copies."""
        return self._branch_of.pop(key, None)

    def is_continued_by(self, messages: list[ChatMessage]) -> bool:
        """Whether the request passes the latest reply on, to the same agent or another, or answers its tool call."""
        reply = self._latest_reply
        if any(message.call_id in self._pending for message in messages[-1:]):
            return True
        if len(reply) >= _DISTINCTIVE_CHARS:
            return any(reply in message.text for message in messages[-3:])
        return bool(reply) and any(message.text.strip() == reply for message in messages[-1:])

    def name_agent(self, messages: list[ChatMessage]) -> str:
        """Agents that the program does not name are told apart by their role prompts."""
        prompt = _DIGITS.sub("", next((message.text for message in messages if message.role == "system"), ""))
        with self._lock:
            if name := self._agent_by_prompt.get(hash(prompt)):
                return name
            index = _last_reply(messages)
            earlier = self._speaker_of.get(messages[index].key) if index >= 0 else None
            if earlier and self._prompt_opening.get(earlier) == prompt[:_PROMPT_OPENING_CHARS]:
                return earlier  # the same agent, whose prompt carries changing state
            count = len(self._agent_by_prompt)
            name = f"assistant-{count + 1}" if 0 < count < _MAX_UNNAMED_AGENTS else "assistant"
            if count < _MAX_UNNAMED_AGENTS:
                self._agent_by_prompt[hash(prompt)] = name
                self._prompt_opening[name] = prompt[:_PROMPT_OPENING_CHARS]
            return name

    def report_request(self, run: Run, agent: str, messages: list[ChatMessage]) -> None:
        run.role_prompt(agent, next((message.text for message in messages if message.role == "system"), None))
        if self.program_reports:
            return
        first_new = _last_reply(messages) + 1
        with self._lock:
            for index, message in enumerate(messages[first_new:], first_new):
                if message.role == "tool":
                    self._report_result(run, message)
                # Said before, it is history, unless it is the one thing said since the agent's reply.
                is_new = message.key not in self._reported_inputs or 0 < first_new == index == len(messages) - 1
                if message.role == "user" and message.text and is_new:
                    self._report_input(run, agent, message)

    def _report_result(self, run: Run, message: ChatMessage) -> None:
        if pending := self._pending.pop(message.call_id or message.name or "", None):
            self._tools_run[pending[1].name] = None
            run.tool(*pending, message.text, error=message.failed)

    def _report_input(self, run: Run, agent: str, message: ChatMessage) -> None:
        self._reported_inputs[message.key] = None
        text = message.text
        earlier, self._latest_input[agent] = self._latest_input.get(agent, ""), text
        if len(earlier) >= _DISTINCTIVE_CHARS and len(text) > len(earlier) and text.startswith(earlier):
            text = text[len(earlier) :]  # a prompt that grows, such as a scratchpad
        if any(hash((said.strip(),)) in self._speaker_of for said in (text, text.partition(": ")[2] or text)):
            return  # an agent's reply, handed on bare or as "name: reply"
        if len(self._latest_reply) >= _DISTINCTIVE_CHARS:
            text = text.strip().removeprefix(self._latest_reply)
        run.name_task(text)
        run.message(message.name or "user", text, to=agent, role="user")

    def report_reply(
        self,
        run: Run,
        agent: str,
        messages: list[ChatMessage],
        reply: ChatMessage,
        response_id: str | None,
        offer: Offer,
    ) -> None:
        with self._lock:
            self._speaker_of[reply.key] = agent
            self._latest_reply, self._latest_calls, self._latest_offer = reply.text.strip(), reply.requests, offer
            for key in filter(None, (_history_key([*messages, reply]), response_id)):
                self._continuations[key] = None
                self._branch_of[key] = current_branch.get()
            if self.program_reports:
                return
            run.implied_reason = self._forced_ending
            for request in reply.requests:
                self._pending[request.id or request.name] = agent, request
        run.message(agent, reply.text, requests=reply.requests, finish_reason=reply.finish_reason)

    def take_over(self, text: str) -> bool:
        """The program reports a message itself, and is left to from now on. False if it was just reported for it."""
        reported = not self.program_reports and bool(self._latest_reply) and text.strip() == self._latest_reply
        self.program_reports = True
        return not reported

    def take_request(self, tool: str) -> str | None:
        """The id of the model's open request for a tool whose call the program reports itself."""
        with self._lock:
            self._tools_run[tool] = None
            key = next((key for key, (_, request) in self._pending.items() if request.name == tool), None)
            return None if key is None else self._pending.pop(key)[1].id
