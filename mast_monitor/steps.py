"""What a run consists of, whichever framework, span dialect or file it came from."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from enum import Flag, auto
from operator import attrgetter
from typing import Annotated, Literal

from msgspec import Meta, Struct

MAX_TAGS = 32
_LONGEST_LABEL = 200
_Count = Annotated[int, Meta(ge=0, le=10**9)]

Role = Literal["system", "user", "assistant", "tool"]
EndReason = Literal["answer", "limit", "error", "cancelled", "paused"]
# person: a human's turn. speech: an agent's message. call: an agent's message with tool calls. result: what a tool or
# a code executor returned. protocol: prompts, ledgers and notices, which are no part of the work.
Kind = Literal["person", "speech", "call", "result", "protocol"]
# run: its effect is not known. check: tests, builds or validates. steer: a click, key or scroll. note: thinks aloud.
Verb = Literal["read", "change", "run", "check", "wait", "steer", "note", "hand over", "finish", "say"]
# empty: nothing was found. pending: a job is not done yet. busy: a fault that may pass, such as a rate limit.
Outcome = Literal["worked", "empty", "pending", "busy", "failed"]


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str
    arguments: str | None = None  # None: not captured
    id: str | None = None
    description: str = field(default="", compare=False)  # of the tool, as the model was offered it


class Usage(Struct, frozen=True, omit_defaults=True, gc=False):
    """The tokens of one model call."""

    model: str
    provider: str = ""
    input: _Count = 0
    output: _Count = 0
    cache_read: _Count = 0
    cache_write: _Count = 0
    time_ns: Annotated[int, Meta(ge=0)] = 0

    @property
    def tokens(self) -> int:
        return self.input + self.output


@dataclass(slots=True)
class _Content:
    """What a step takes over from its message unchanged."""

    role: Role
    text: str | None  # None: not captured, which is not the same as empty
    name: str | None = None  # the speaking agent; for a tool result, the agent that ran the tool, if known
    to: str | None = None
    calls: tuple[ToolCall, ...] = ()
    truncated: bool = False  # the text was cut on its way here
    opaque: bool = False  # text and arguments are fingerprints: only equality means anything
    finish_reason: str | None = None  # why the model stopped: "length" at its output limit
    span_id: str | None = None
    time_ns: int | None = None
    tokens: int = 0
    branch: int = 0  # numbers the independent lines of work, such as parallel workers; 0 is the main one


@dataclass(slots=True)
class Message(_Content):
    """One turn as a reader or a dialect found it. The engine makes exactly one step of each."""

    call_id: str | None = None  # tool results only
    tool: str | None = None  # tool results only
    failed: bool = False  # the source itself says so, as a span's status does
    usage: tuple[Usage, ...] = ()  # of the calls behind `tokens` whose model is known

    def copy(self) -> "Message":
        """Five times as fast as `dataclasses.replace`."""
        return Message(*_fields_of(self))


class Fact(Flag):
    """What a framework's conventions say about a step. Detectors read these, never the conventions."""

    NONE = 0
    FAILED = auto()
    NO_OUTPUT = auto()  # code ran and printed nothing
    FINAL_ANSWER = auto()  # an agent signals that the run's work is done
    CUT_OFF = auto()  # a limit on turns or time stopped the work
    CRASHED = auto()  # the framework itself died, whatever it printed afterwards
    REQUEST = auto()  # the opening, or a turn by a person's proxy: it sets the work and is no part of it
    AWAITS_REPLY = auto()  # by the framework's protocol, another turn must follow
    SCHEDULED = auto()  # a turn of a fixed pipeline, which comes whether or not there is anything to do
    LEADS = auto()  # an orchestrator's plan or ledger
    NO_PROGRESS = auto()  # an orchestrator judges that the last turn brought the task no further
    REPLAN = auto()  # an orchestrator drops its plan and the team's history for a new start
    HANDOFF = auto()  # a call that passes the conversation on
    ALL_TOOL_USE_SHOWN = auto()  # by the framework, so what the run does not show did not happen
    WRITTEN_CALL = auto()  # the model wrote a tool call as plain text
    SELF_OBSERVED = auto()  # the model wrote out a tool's result in place of calling the tool
    MARKED_FAILED = auto()  # FAILED by the source's own word, as when a tool raised, and not by a reading of its text
    NEW_TURN = auto()  # the first step of a session's next turn


@dataclass(slots=True)
class Action:
    """What a step sets out to do: a tool call, a command written in a message, or the message itself."""

    tool: str  # "code" for code in a message, and empty for the message itself
    verb: Verb
    request: str | None  # the arguments, command or text. None: not captured whole
    step: int
    agent: str
    span_id: str | None
    quote: str  # stands in the step, word for word


@dataclass(frozen=True, slots=True)
class Novelty:
    """How a result or a message stands to what the run has had before."""

    times: int = 1  # how often it has come since the last real change
    waste: float = 1.0  # the same, but a repeat that may have had a reason counts for less than one
    repeats: tuple[Action, ...] = ()  # the last of those times, ending with this one
    streak: tuple[Action, ...] = ()  # the actions in a row that brought nothing new, ending with this one
    is_new: bool = True  # the run has not had this content before
    is_verbatim: bool = True  # it repeats word for word
    is_paced: bool = False  # the agent paused before it tried again


NEW = Novelty()


@dataclass(slots=True)
class Step(_Content):
    """A message in its place in the run, with what the engine has worked out about it."""

    index: int = 0
    agent: str = ""  # a tool result belongs to its caller
    kind: Kind = "speech"
    facts: Fact = Fact.NONE
    answers: ToolCall | None = None  # the call whose result this is
    asked_at: int | None = None  # for a result, the step that made the call or posted the code
    actions: tuple[Action, ...] = ()  # its calls, or the command in its text; for a result, the one that it answers
    outcome: Outcome | None = None  # of a result
    novelty: Novelty = NEW

    @classmethod
    def of(cls, message: Message, index: int) -> "Step":
        step = cls(*_content_of(message))
        step.index, step.agent = index, message.name or message.role
        if message.failed:
            step.facts = Fact.FAILED | Fact.MARKED_FAILED
        return step

    def has(self, fact: Fact) -> bool:
        # `fact in self.facts` costs several times as much, and this is asked many times for every step.
        return bool(self.facts._value_ & fact._value_)

    @property
    def failed(self) -> bool:
        return bool(self.facts._value_ & _FAILED)

    @property
    def verb(self) -> Verb:
        return self.actions[0].verb if self.actions else "run" if self.kind == "result" else "say"

    @property
    def tool(self) -> str:
        return self.actions[0].tool if self.actions else ""

    @property
    def legible(self) -> str:
        """The text if its words mean something, else nothing."""
        return "" if self.opaque else self.text or ""


_FAILED = Fact.FAILED.value
_content_of = attrgetter(*(each.name for each in fields(_Content)))
_fields_of = attrgetter(*(each.name for each in fields(Message)))


@dataclass(frozen=True, slots=True)
class Past:
    """What is known of the turns before a resumed run."""

    tools: tuple[str, ...]  # that succeeded in them
    is_certain: bool  # a history of text alone may have left its calls out


@dataclass(frozen=True, slots=True)
class Run:
    """What is known about a run before its first step."""

    id: str
    service: str | None = None
    task: str | None = None  # None: the first message is the task. Empty: the source does not show it.
    framework: str | None = None
    resumed: bool = False  # a later turn of a conversation whose earlier turns are not among the steps
    user_id: str | None = None
    tags: tuple[str, ...] = ()
    session_id: str | None = None
    past: Past | None = None


def user_id_of(given: object) -> str | None:
    return (str(given).strip()[:_LONGEST_LABEL] or None) if type(given) in (str, int) else None


def session_id_of(given: object) -> str | None:
    """A long one is cut and gets a digest, so that it stays apart from others."""
    text = str(given) if type(given) in (str, int) else ""
    if len(text) > _LONGEST_LABEL:
        return text[: _LONGEST_LABEL - 16] + hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()
    return text or None


def tags_of(given: Iterable[object]) -> tuple[str, ...]:
    """The first in the alphabet, so that the order in which they came can't matter."""
    tags = {" ".join(str(tag)[:_LONGEST_LABEL].split()) for tag in given if type(tag) in (str, int)}
    return tuple(sorted(tags - {""})[:MAX_TAGS])


@dataclass(slots=True)
class Transcript:
    """A whole run, read from a file."""

    run: Run
    messages: list[Message]
    end_reason: EndReason | None = None
