"""Codex's session files, `~/.codex/sessions/**/rollout-*.jsonl`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from mast_monitor.inputs.chat_formats import parse_message
from mast_monitor.inputs.dialects.attributes import count, fields, string
from mast_monitor.inputs.dialects.codex import AGENT, tidy
from mast_monitor.inputs.readers.records import JsonLog, logged_time
from mast_monitor.inputs.readers.source import Found, Source
from mast_monitor.steps import EndReason, Message

_TYPE = r'"type"\s*:\s*"(?:session_meta|response_item)"'
SIGNATURE = re.compile(rf'{_TYPE}\s*,\s*"payload"|{_TYPE}\s*\}}|\}}\s*,\s*{_TYPE}')  # as written, or with sorted keys

# What Codex itself sends in the user's role.
_NOTICE = re.compile(r"\s*(?:<[a-z]+(?:_[a-z]+)+[ >]|# AGENTS\.md instructions)")
_ENDINGS: dict[str | None, EndReason] = {"task_complete": "answer", "turn_aborted": "cancelled", "error": "error"}


def read(source: Source) -> Iterator[Found]:
    return _Session("codex").read(source)


@dataclass(slots=True)
class _Session(JsonLog):
    tokens: int = 0  # of the session so far

    def take(self, document: dict[str, Any]) -> None:
        payload = fields(document.get("payload"))
        if document.get("type") == "response_item":
            for message in parse_message(payload):
                message.time_ns = logged_time(string(document, "timestamp"))
                self._add(message)
        elif document.get("type") == "event_msg":
            if self.end_reason != "error":  # a failed turn is also reported as complete
                self.end_reason = _ENDINGS.get(string(payload, "type"), self.end_reason)
            total = count(fields(fields(payload.get("info")).get("total_token_usage")), "total_tokens")
            if total > self.tokens and self.messages:
                self.messages[-1].tokens += total - self.tokens
                self.tokens = total

    def _add(self, message: Message) -> None:
        if message.role == "user" and _NOTICE.match(message.text or ""):
            message.role = "system"
        elif message.role == "user":
            self.task = self.task or message.text
        elif message.role == "tool":
            tidy(message)
        if message.role != "system":
            self.end_reason = None
        if message.role == "assistant":
            message.name = AGENT
            if message.calls and self.messages and self.messages[-1].role == "assistant":  # one reply, item by item
                self.messages[-1].calls += message.calls
                return
        self.messages.append(message)
