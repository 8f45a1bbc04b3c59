"""A run from its start to its end, and which run, agent and framework the calling code is in."""

import asyncio
import os
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from itertools import islice
from typing import Any, Literal, TypeVar

from mast_tracer import tracer
from mast_tracer.branches import CopiesAtWork
from mast_tracer.content import message_text, to_json
from mast_tracer.findings import Finding, RunStopped, RunStoppedError
from mast_tracer.nudge import NUDGER, Nudge
from mast_tracer.recorder import Identity, Recorder, new_identity

EndReason = Literal["answer", "limit", "error", "cancelled", "paused"]
_State = TypeVar("_State")
# How the frameworks say that a limit was reached.
_LIMIT_ERRORS = (
    "GraphRecursionError",
    "MaxTurnsExceeded",
    "NoMoneyException",
    "UsageLimitExceeded",
    "LlmCallsLimitExceededError",
)
_LIMIT_SUBTYPE = "error_max_"  # of the Claude Agent SDK's one error class
# The Agents SDK's guardrails end a run on purpose, by exceptions whose names end so.
_REFUSAL_SUFFIX = "GuardrailTripwireTriggered"


class Run(Recorder):
    def __init__(
        self,
        task: object = None,
        *,
        framework: str | None = None,
        session: object = None,
        service: str | None = None,
        version: str | None = None,
        resumed: bool = False,
        user_id: object = None,
        tags: object = (),
        continues: Identity | None = None,
    ) -> None:
        active, outer = tracer.active, current_run.get()
        assert active is not None
        identity = continues or new_identity(active.config, service, version, outer.identity if outer else None)
        super().__init__(active, identity, framework, session)
        self.end_reason: EndReason | None = None
        self.implied_reason: Callable[[], EndReason | None] = lambda: None  # asked if nothing else gives one
        self.ended = False
        self.stopped_by: Finding | None = None
        self.was_stopped = False  # the stop took effect, as opposed to arriving after the last turn
        self.nudge = Nudge()
        self.reported_findings: set[str] = set()
        self.before_end: set[Callable[[], None]] = set()  # each finishes a span that is still open
        self.copies = CopiesAtWork()
        self._opening: dict[str, Any] = {"mast.run.resumed": True} if resumed else {}
        self._prompted: set[str] = set()
        self._states: dict[type, Any] = {}

        self.name_task(task)
        self._name_audience(user_id, tags)
        open_runs[self.id] = self
        active.has_seen_run = True
        if continues is None:
            self._send_start()

    def _send_start(self) -> None:
        self._send("start", "start", dict(self._opening))

    def state(self, kind: type[_State]) -> _State:
        """What a hook remembers of this run, in a class of its own."""
        state: _State = self._states.get(kind) or self._states.setdefault(kind, kind())
        return state

    def name_task(self, task: object) -> None:
        """The first task given holds."""
        if task and "mast.run.task" not in self._opening:
            self._opening["mast.run.task"] = self._tracer.privacy.text(message_text(task), self._opening)

    def _name_audience(self, user_id: object, tags: object) -> None:
        hidden = self._tracer.privacy.text
        if user_id is not None:
            self._opening["user.id"] = hidden(str(user_id), self._opening)
        if tags:
            listed = tags if isinstance(tags, Iterable) and not isinstance(tags, str) else [tags]
            self._opening["mast.run.tags"] = to_json([hidden(str(tag), self._opening) for tag in islice(listed, 100)])

    def mark_resumed(self, about_them: Mapping[str, object] | None = None) -> None:
        """Replies in a history that this run did not write: what it seems to skip may have been done in those."""
        if not self.has_worked and "mast.run.resumed" not in self._opening:
            self._opening |= {"mast.run.resumed": True, **(about_them or {})}
            self._send_start()  # again, since the root comes too late to prevent a live alarm

    def carry_on(self, task: object) -> None:
        """This run resumes a paused one, whose task it is given."""
        before = len(self._opening)
        self.name_task(task)
        if not self.has_worked:
            self._opening["mast.run.resumed"] = True
        if len(self._opening) > before:
            self._send_start()

    def assignment(self, content: object, to: object = None) -> None:
        """What an agent is asked to do: by the agent whose turn it is, else by the user."""
        if content:
            sender = current_agent.get()
            self.message(sender or "user", content, to=to, role="assistant" if sender else "user")

    def role_prompt(self, agent: str, prompt: object) -> None:
        """Sent once for each agent."""
        if prompt and agent not in self._prompted:
            self._prompted.add(agent)
            self.message(agent, prompt, role="system")

    def stop(self, finding: Finding) -> None:
        self.stopped_by = self.stopped_by or finding

    def take_nudge(self, agent: str | None) -> str | None:
        """The guard's advice for this model call, if there is any. Whoever passes it on also reports it."""
        with self._lock:
            return self.nudge.take(agent, self.model_calls)

    def report_nudge(self, agent: str | None, advice: str) -> None:
        self.message(NUDGER, advice, to=agent, role="system")

    def checkpoint(self, *, insist: bool = True) -> None:
        """Raises at the start of a turn if the guard has stopped the run.

        If the run swallows that and takes another turn, `insist` raises what `except Exception` can't catch.
        """
        if self.stopped_by is not None:
            again, self.was_stopped = self.was_stopped, True
            raise RunStopped(self.stopped_by) if again and insist else RunStoppedError(self.stopped_by)

    def end(self, error: BaseException | None = None) -> None:
        with self._lock:
            if self.ended:
                return
            self.ended = True
        open_runs.pop(self.id, None)
        if self.identity.owner_pid != os.getpid():  # a forked child leaves the end to its parent
            return
        for finish in self.before_end.copy():
            finish()
        self._states.clear()
        if self._tracer.config.on_finding is not None:
            ended_runs.append(self)
        if self.end_reason == "paused" and isinstance(error, GeneratorExit):  # the program left a stream at the pause
            error = None
        reason = "cancelled" if self.was_stopped else reason_for(error) or self.end_reason or self.implied_reason()
        attributes = {"gen_ai.operation.name": "invoke_workflow", **self._opening}
        if reason:
            attributes["mast.run.end_reason"] = reason
        status = self._status(error or True, attributes) if reason == "error" else None
        self._send("run", "invoke_workflow", attributes, self._started_ns, status)


def reason_for(error: BaseException | None) -> EndReason | None:
    """What an exception that leaves a run says of its end."""
    if error is None or (isinstance(error, SystemExit) and not error.code):
        return None
    if isinstance(error, KeyboardInterrupt | asyncio.CancelledError | GeneratorExit | RunStopped):
        return "cancelled"
    if type(error).__name__.endswith(_REFUSAL_SUFFIX):
        return "cancelled"
    is_limit = type(error).__name__ in _LIMIT_ERRORS or str(getattr(error, "subtype", "")).startswith(_LIMIT_SUBTYPE)
    return "limit" if is_limit else "error"


open_runs: dict[str, Run] = {}
ended_runs: deque[Run] = deque(maxlen=1000)  # for `on_finding`: some findings, such as an early stop, follow the end

current_run: ContextVar[Run | None] = ContextVar("mast_tracer.run", default=None)
current_agent: ContextVar[str | None] = ContextVar("mast_tracer.agent", default=None)
# The framework whose hook reports the conversation here. Under one, the openai hook reports only tokens.
current_framework: ContextVar[str | None] = ContextVar("mast_tracer.framework", default=None)
# Inside a model call that a hook already counts.
in_model_call: ContextVar[bool] = ContextVar("mast_tracer.in_model_call", default=False)


def open_run() -> Run | None:
    """The run that this thread or task is in. One that outlives its run is in none."""
    run = current_run.get()
    return None if run is None or run.ended else run


def framework_run() -> Run | None:
    """The open run, if a framework's hook reports its conversation here."""
    return open_run() if current_framework.get() else None
