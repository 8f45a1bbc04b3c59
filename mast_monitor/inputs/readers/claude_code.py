"""Claude Code's session files, in `~/.claude/projects/`, and what it prints with `--output-format stream-json`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec

from mast_monitor.inputs.chat_formats import parse_message
from mast_monitor.inputs.dialects.attributes import count, fields, string
from mast_monitor.inputs.dialects.claude_code import AGENT
from mast_monitor.inputs.readers.records import JsonLog, logged_time
from mast_monitor.inputs.readers.source import Found, Source
from mast_monitor.steps import Message

SIGNATURE = re.compile(r'"(?:parentUuid|parent_tool_use_id)"\s*:')

_NOTICES = ("<command-", "<local-command-", "<system-reminder>", "<task-notification>", "<bash-")
_INTERRUPTED = "[Request interrupted by user"
_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")


class _Entry(msgspec.Struct):
    type: str
    message: dict[str, Any]
    uuid: str | None = None
    timestamp: str | None = None
    isSidechain: bool = False
    agentId: str | None = None
    parent_tool_use_id: str | None = None
    isMeta: bool = False
    isCompactSummary: bool = False
    isApiErrorMessage: bool = False


def read(source: Source) -> Iterator[Found]:
    return _Session("claude-code").read(source)


@dataclass(slots=True)
class _Session(JsonLog):
    known: set[str] = field(default_factory=set)  # a resumed session repeats entries
    branches: dict[str, int] = field(default_factory=dict)
    reply_id: str | None = None

    def take(self, document: dict[str, Any]) -> None:
        if document.get("type") == "result":
            kind = str(document.get("subtype"))
            self.end_reason = "limit" if "_max_" in kind else "error" if document.get("is_error") else "answer"
        if document.get("type") not in ("user", "assistant"):
            return
        entry = msgspec.convert(document, _Entry)
        if entry.uuid in self.known:
            return
        self.known.update(filter(None, [entry.uuid]))
        self.end_reason = "error" if entry.isApiErrorMessage else None
        for message in () if entry.isApiErrorMessage else parse_message(entry.message):
            if sub_agent := entry.parent_tool_use_id or (entry.isSidechain and (entry.agentId or "sub-agent")):
                message.branch = self.branches.setdefault(sub_agent, len(self.branches) + 1)
            message.time_ns = logged_time(entry.timestamp)
            if message.role == "assistant":
                self._add_reply(message, entry.message)
            else:
                self._add_input(message, entry)

    def _add_reply(self, block: Message, raw: dict[str, Any]) -> None:
        """Each block of a reply has an entry of its own, and all of them repeat its usage."""
        reply_id, last = string(raw, "id"), self.messages[-1] if self.messages else None
        if reply_id and reply_id == self.reply_id and last and last.role == "assistant":
            last.text = "\n".join(filter(None, (last.text, block.text)))
            last.calls += block.calls
            last.finish_reason = block.finish_reason or last.finish_reason
            return
        block.name = "sub-agent" if block.branch else AGENT
        if reply_id is None or reply_id != self.reply_id:
            block.tokens = sum(count(fields(raw.get("usage")), key) for key in _TOKENS)
        self.reply_id = reply_id
        self.messages.append(block)

    def _add_input(self, message: Message, entry: _Entry) -> None:
        if message.role == "user":
            text = (message.text or "").lstrip()
            if text.startswith(_INTERRUPTED):
                message.role, self.end_reason = "system", "cancelled"
            elif entry.isMeta or entry.isCompactSummary or text.startswith(_NOTICES):
                message.role = "system"
            elif self.task is None:
                self.task = message.text
        self.messages.append(message)
