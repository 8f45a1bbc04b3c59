"""The messages of a run so far, indexed so that one which turns up again is recognised."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from mast_monitor.common.forgetting import Index, Log
from mast_monitor.inputs.dialects.observation import Kind, Observation
from mast_monitor.inputs.recognition import framework_shown_by
from mast_monitor.steps import Message, ToolCall, Usage

_MOST_PARALLEL_CALLS = 64

Speaker = tuple[str | None, str | None]  # an agent's name and role prompt: many have only one of the two


@dataclass(slots=True, eq=False)
class Entry:
    message: Message
    position: int  # among the appended messages, from 1
    speaker: Speaker | None = None
    is_continued: bool = False  # a later model call had it as its last reply


class Ledger:
    def __init__(self) -> None:
        self.messages: Log[Message] = Log()
        self.position = 0
        self.unchanged = 0  # how many messages are as their reader last saw them; the reader sets it
        self.copied_at = 0  # the position at the last snapshot, so nothing later is forgotten
        self.tokens = 0
        self.usage: Log[Usage] = Log()
        self.framework: str | None = None  # the first that a message shows
        self.open_calls: dict[str, tuple[ToolCall, Entry]] = {}
        self.blank: Entry | None = None  # the last message, if it is a reply that a later span may yet supply
        self._unassigned_tokens = 0
        self._assigned_usage = 0
        self._by_text: Index[str, Entry] = Index()
        self._by_call: Index[str | tuple[str, str], Entry] = Index()

    @property
    def settled(self) -> int:
        """The number of messages without those at the end whose content the next span often brings."""
        messages, end = self.messages, len(self.messages)
        floor = max(0, end - _MOST_PARALLEL_CALLS)
        while end > floor and messages[end - 1].text is None and not messages[end - 1].failed:
            end -= 1
        return end

    @property
    def has_text(self) -> bool:
        return bool(self._by_text)

    def count(self, tokens: int, usage: Usage | None) -> None:
        """The tokens go to the next reply."""
        self.tokens += tokens
        self._unassigned_tokens += tokens
        if usage:
            self.usage.append(usage)

    def write(self, said: Message, observation: Observation, name: str | None, branch: int) -> Entry:
        message = _stamped(said, observation, name, branch)
        if said.role == "assistant" or (observation.tokens and observation.kind in (Kind.MESSAGES, Kind.TOOL)):
            message.tokens, self._unassigned_tokens = self._unassigned_tokens, 0
            message.usage, self._assigned_usage = tuple(self.usage[self._assigned_usage :]), len(self.usage)
        self.framework = self.framework or framework_shown_by(message, self.messages[-1] if self.messages else None)
        self.messages.append(message)
        self.position += 1
        self.blank = None
        entry = Entry(message, self.position)
        if message.text and message.role != "system":
            self._by_text[message.text.strip()] = entry
        return entry

    def write_first(self, said: Message, observation: Observation, name: str | None) -> None:
        """For the opening of a run, which only a span that ends after some of its steps reveals."""
        message = _stamped(said, observation, name, 0)
        message.time_ns = observation.start_ns
        self.messages.insert(0, message)
        self.unchanged = 0
        if (text := (message.text or "").strip()) not in self._by_text:
            self._by_text[text] = Entry(message, 0)

    def write_reply(self, said: Message, observation: Observation, name: str | None, branch: int) -> Entry:
        """Its calls are open from now on, and get an id if they have none."""
        entry = self.write(said, observation, name, branch)
        if said.calls:
            offered = observation.tool_descriptions or {}
            entry.message.calls = tuple(
                ToolCall(
                    call.name,
                    call.arguments,
                    call.id or _made_up_id(entry, index),
                    call.description or offered.get(call.name, ""),
                )
                for index, call in enumerate(said.calls)
            )
            self.open(entry)
        return entry

    def write_blank(self, observation: Observation, name: str | None, branch: int) -> None:
        self.blank = self.write(Message("assistant", None), observation, name, branch)

    def drop_blank(self) -> None:
        """The next reply takes its place and its tokens."""
        if self.blank:
            dropped = self.messages.pop()
            self._unassigned_tokens += dropped.tokens
            self._assigned_usage -= len(dropped.usage)
            self.position -= 1
            self.unchanged = min(self.unchanged, len(self.messages))
            self.blank = None

    def amend(self, entry: Entry, **changes: Any) -> None:
        index = len(self.messages) - 1 - (self.position - entry.position)
        self.messages[index] = entry.message = replace(entry.message, **changes)
        self.unchanged = min(self.unchanged, index)

    def open(self, request: Entry) -> None:
        for index, call in enumerate(request.message.calls):
            key = call.id or _made_up_id(request, index)
            self.open_calls.pop(key, None)  # a reused id moves to the end
            self.open_calls[key] = (call, request)
            self._by_call[key] = self._by_call[_signature(call)] = request

    def request_of(self, result: Message) -> Entry | None:
        return self._by_call.get(result.call_id or "")

    def said(self, text: str | None) -> Entry | None:
        return self._by_text.get(text.strip()) if text else None

    def has_said(self, text: str) -> bool:
        return bool(text) and text.strip() in self._by_text

    def was_last_said_by(self, text: str, position: int) -> bool:
        if position >= self.copied_at and self._by_text.has_lost(text.strip()):
            return True
        return (known := self.said(text)) is not None and known.position <= position

    def find(self, reply: Message, history: tuple[Message, ...] = ()) -> Entry | None:
        """The latest step that a reply stands for. Some instrumentations give one call two different ids."""
        if not reply.calls:
            return self.said(reply.text)
        call = reply.calls[-1]
        if by_id := self._by_call.get(call.id or ""):
            return by_id
        alike = self._by_call.get(_signature(call))
        # Where the history holds that step under its own id too, this is the same call made again.
        ids = {each.id for each in alike.message.calls} if alike and call.id else ()
        is_another = ids and any(each.id in ids for earlier in reversed(history) for each in earlier.calls)
        return None if is_another else alike

    def alias(self, reply: Message, branch: int) -> None:
        """Notes a reply that is no step, such as one of an earlier turn, so that histories are read from there on."""
        entry = Entry(Message("assistant", None, branch=branch), self.position)
        if reply.calls:
            call = reply.calls[-1]
            self._by_call[call.id or _signature(call)] = entry
        elif reply.text:
            self._by_text[reply.text.strip()] = entry

    def answer(
        self, call_id: str | None, tool: str | None, arguments: str | None = None, request: Entry | None = None
    ) -> tuple[ToolCall, Entry] | None:
        """Closes and returns the call that a result belongs to: by id, else by name, arguments and order."""
        if call_id in self.open_calls:
            return self.open_calls.pop(call_id)
        if not self.open_calls or (call_id is not None and call_id in self._by_call):
            return None
        candidates = [
            key
            for key, (call, entry) in islice(reversed(self.open_calls.items()), _MOST_PARALLEL_CALLS)
            if tool in (None, call.name) and request in (None, entry)
        ]
        if not candidates:
            return None
        given = _compact(arguments)

        def fit(key: str) -> tuple[bool, int]:
            call, entry = self.open_calls[key]
            return bool(given) and given in _compact(call.arguments), entry.position

        return self.open_calls.pop(max(reversed(candidates), key=fit))


def _stamped(said: Message, observation: Observation, name: str | None, branch: int) -> Message:
    message = said.copy()
    message.name, message.branch, message.tokens = name, branch, 0
    message.span_id, message.time_ns = observation.span_id, observation.end_ns
    return message


def _made_up_id(request: Entry, index: int) -> str:
    return f"mast-call-{request.position}-{index}"


def _compact(arguments: str | None) -> str:
    return "".join(arguments.split()) if arguments else ""


def _signature(call: ToolCall) -> tuple[str, str]:
    """Calls whose arguments were not captured can't be told apart by them."""
    return call.name, call.id or "" if call.arguments is None else _compact(call.arguments)
