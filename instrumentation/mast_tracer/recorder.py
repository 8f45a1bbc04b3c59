"""Writes a run's messages, tool calls and model calls as spans. The attributes are listed in docs/tracer.md."""

import os
import random
import threading
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

from opentelemetry import trace

from mast_tracer.branches import current_branch
from mast_tracer.config import Config
from mast_tracer.content import as_text, message_text, to_json
from mast_tracer.losses import after_fork
from mast_tracer.otlp import ResourceAttributes, Span
from mast_tracer.tracer import Tracer

_MAX_NAME_CHARS = 256
_MAX_DESCRIPTION_CHARS = 500

# Not the global generator: programs seed that one, and would see their sequence shift.
_ids = random.Random()
after_fork(_ids.seed)


class ToolRequest(NamedTuple):
    id: str | None
    name: str
    arguments: object
    description: str = ""


def _name(value: object) -> str:
    return str(value)[:_MAX_NAME_CHARS]


class Identity(NamedTuple):
    """What another process needs to add to a run."""

    id: str
    trace_id: int
    span_id: int
    parent_id: int | None
    resource: ResourceAttributes
    owner_pid: int


def new_identity(config: Config, service: str | None, version: str | None, outer: Identity | None) -> Identity:
    resource = {**config.resource, "service.name": _name(service or config.service)}
    if version := version or config.version:
        resource["service.version"] = _name(version)
    own_id = _ids.getrandbits(128) or 1
    parent = trace.get_current_span().get_span_context()
    # A span of the program's is a parent. The root of a run around this one is not.
    joins_trace = parent.is_valid and not (outer is not None and parent.span_id == outer.span_id)
    trace_id, parent_id = (parent.trace_id, parent.span_id) if joins_trace else (own_id, None)
    return Identity(f"{own_id:032x}", trace_id, _span_id(), parent_id, tuple(resource.items()), os.getpid())


def _span_id() -> int:
    return _ids.getrandbits(64) or 1


class Recorder:
    def __init__(self, tracer: Tracer, identity: Identity, framework: str | None, session: object) -> None:
        self.identity, self.id = identity, identity.id
        self.framework, self.session = framework, session
        self.model_calls = 0
        self.has_worked = False  # an agent has said or done something
        self._started_ns = self.latest_ns = time.time_ns()
        self._tracer = tracer
        self._lock = threading.RLock()

    def renew_lock(self) -> None:
        """After a fork, in which another thread may have held it."""
        self._lock = threading.RLock()

    def message(
        self,
        sender: object,
        content: object,
        *,
        to: object = None,
        role: str = "assistant",
        requests: Iterable[ToolRequest] = (),
        finish_reason: object = None,
    ) -> None:
        privacy = self._tracer.privacy
        sender = _name(sender)
        self.has_worked |= role == "assistant"
        attributes: dict[str, Any] = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": sender}
        if to:
            attributes["mast.message.to"] = _name(to)
        calls = [
            {"type": "tool_call", "id": id_, "name": _name(name), "arguments": privacy.data(arguments, attributes)}
            | (
                {"description": privacy.text(about[:_MAX_DESCRIPTION_CHARS], {})}
                if about and not privacy.fingerprint
                else {}
            )
            for id_, name, arguments, about in requests
        ]
        text = privacy.text(message_text(content), attributes)
        finish = {"finish_reason": _name(finish_reason)} if finish_reason else {}
        parts = [{"type": "text", "content": text}, *calls] if text or not calls else calls
        attributes["gen_ai.output.messages"] = to_json([{"role": role, "parts": parts} | finish])
        self._send("message", f"invoke_agent {sender}", attributes)

    def tool(
        self,
        agent: object,
        request: ToolRequest,
        result: object,
        *,
        error: BaseException | str | bool | None = None,
        started_ns: int | None = None,
    ) -> None:
        privacy = self._tracer.privacy
        name = _name(request.name)
        self.has_worked = True
        attributes: dict[str, Any] = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
        if agent:
            attributes["gen_ai.agent.name"] = _name(agent)
        if request.id:
            attributes["gen_ai.tool.call.id"] = _name(request.id)
        if result is None and error and error is not True:
            result = _describe(error)
        attributes["gen_ai.tool.call.arguments"] = privacy.data(request.arguments, attributes)
        attributes["gen_ai.tool.call.result"] = privacy.data(result, attributes)
        self._send("tool", f"execute_tool {name}", attributes, started_ns, self._status(error, attributes))

    def model_call(
        self,
        agent: object,
        model: object,
        input_tokens: int | None,
        output_tokens: int | None,
        cached_tokens: int | None = None,
        *,
        error: BaseException | str | None = None,
        started_ns: int | None = None,
    ) -> None:
        self.model_calls += 1
        known = {
            "gen_ai.operation.name": "chat",
            "gen_ai.agent.name": _name(agent) if agent else None,
            "gen_ai.request.model": _name(model) if model else None,
            "gen_ai.usage.input_tokens": input_tokens if isinstance(input_tokens, int) else None,
            "gen_ai.usage.output_tokens": output_tokens if isinstance(output_tokens, int) else None,
            "gen_ai.usage.cache_read.input_tokens": (cached_tokens or None) if isinstance(cached_tokens, int) else None,
        }
        attributes = {key: value for key, value in known.items() if value is not None}
        name = f"chat {_name(model)}" if model else "chat"
        self._send("model", name, attributes, started_ns, self._status(error, attributes))

    def _status(self, error: BaseException | str | bool | None, attributes: dict[str, Any]) -> str | None:
        if error is None or error is False or error == "":
            return None
        if isinstance(error, BaseException):
            attributes["error.type"] = type(error).__name__
        return "" if error is True else self._tracer.privacy.text(_describe(error), attributes)

    def _send(
        self, kind: str, name: str, attributes: dict[str, Any], started_ns: int | None = None, error: str | None = None
    ) -> None:
        attributes["mast.run.id"] = self.id
        attributes["mast.span.kind"] = kind
        if self.framework:
            attributes["mast.framework"] = self.framework
        if self.session:
            attributes["gen_ai.conversation.id"] = _name(self.session)
        if kind in ("message", "tool") and (branch := current_branch.get().number):
            attributes["mast.branch"] = branch
        if self._tracer.privacy.fingerprint:
            attributes["mast.content"] = "fingerprint"
        root = self.identity
        ids = (root.span_id, root.parent_id) if kind == "run" else (_span_id(), root.span_id)
        with self._lock:
            # Steps are ordered by end time, so it must rise even where the clock is coarse or set back.
            now = self.latest_ns = max(time.time_ns(), self.latest_ns + 1000)
        start = min(started_ns or now, now)
        self._tracer.send(Span(root.resource, root.trace_id, *ids, name, start, now, attributes, error))


def _describe(error: object) -> str:
    return f"{type(error).__name__}: {error}" if isinstance(error, BaseException) else as_text(error)
