"""What holds for a run as a whole. Each fact is a minimum or a maximum over its spans, so their order can't matter."""

import re
from typing import Generic, TypeVar

from mast_monitor.inputs.dialects import autogen, mast
from mast_monitor.inputs.dialects.observation import Kind, Observation
from mast_monitor.inputs.spans import NO_SPAN, Span
from mast_monitor.steps import EndReason, Past, tags_of

_LIMIT = re.compile(
    r"max(imum)?[ _]?(turns|steps|iterations|rounds)|(recursion|iteration|usage|call)[ _]?limit|GraphRecursion",
    re.IGNORECASE,
)
_CANCELLED = re.compile(r"Cancell?ed|KeyboardInterrupt|GeneratorExit|AbortError|TripwireTriggered")
_HOLDERS = (Kind.AGENT, Kind.WORKFLOW)
_NEVER_ROOTS = (Kind.TOOL, Kind.MESSAGES)

T = TypeVar("T")


class _Earliest(Generic[T]):
    """The value from the span that began first, which as a rule is the outermost."""

    __slots__ = ("_span_id", "start_ns", "value")

    def __init__(self) -> None:
        self.value: T | None = None
        self.start_ns = 0
        self._span_id = ""

    def offer(self, value: T, observation: Observation) -> None:
        if self.value is None or (observation.start_ns, observation.span_id) < (self.start_ns, self._span_id):
            self.value, self.start_ns, self._span_id = value, observation.start_ns, observation.span_id


class Outline:
    def __init__(self) -> None:
        self.origin = _Earliest[tuple[str, str | None]]()  # service and version
        self.session = _Earliest[str]()
        self.user = _Earliest[str]()
        self.tags: tuple[str, ...] = ()
        self.framework = _Earliest[str]()
        self.task = _Earliest[str]()
        self.model = _Earliest[Observation]()
        self.tool = _Earliest[Observation]()
        self.has_replies = False  # stated outright or on an agent's span
        self.dialects: set[str] = set()
        self.stating_dialects: dict[str, str] = {}
        self.is_run = False
        self.lacks_spans = False  # it is pieced together from log records
        self.is_marked = False  # our tracer opened the run, and says itself what the task is and when it ends
        self.is_resumed = False
        self.past = _Earliest[Past]()
        self.start_ns = 0
        self.end_ns = 0
        self._root: Observation | None = None
        self._end_mark: Observation | None = None
        self._last_failure: Observation | None = None  # of an agent or a graph's node
        self._last_work: Observation | None = None
        self._failed_call: Observation | None = None  # the last, of a model
        self._holder: Observation | None = None  # the last agent or workflow to end
        self._awaited: set[str] = set()  # the parents, in the same process, that have not come
        self._called_remotely = False

    def add(self, span: Span, observation: Observation, has_parent: bool) -> None:
        """`has_parent`: that span has been added."""
        if observation.start_ns and (observation.start_ns < self.start_ns or not self.start_ns):
            self.start_ns = observation.start_ns
        self.end_ns = max(self.end_ns, span.end_ns)
        self._add_parentage(span, observation, has_parent)
        if observation.session:
            self.session.offer(observation.session, observation)
        if observation.user_id:
            self.user.offer(observation.user_id, observation)
        if observation.tags and observation.tags != self.tags:
            self.tags = tags_of(self.tags + observation.tags)
        if observation.framework:
            self.framework.offer(observation.framework, observation)
        if observation.parent_id is None and observation.kind not in _NEVER_ROOTS:
            self._root = _later(self._root, observation)
        if observation.kind is not Kind.OTHER:
            self._add_agent_work(span, observation)
        if observation.error is not None and (
            observation.kind in _HOLDERS or (observation.kind is Kind.OTHER and observation.agent)
        ):
            self._last_failure = _later(self._last_failure, observation)
        elif observation.error is not None and observation.kind is Kind.MODEL:
            self._failed_call = _later(self._failed_call, observation)
        elif observation.kind <= Kind.TOOL or observation.outputs or observation.end_reason:
            self._last_work = _later(self._last_work, observation)

    def _add_parentage(self, span: Span, observation: Observation, has_parent: bool) -> None:
        self._awaited.discard(span.span_id)
        if span.parent_is_remote:
            self._called_remotely = True
        elif observation.parent_id and not has_parent and not span.about:
            self._awaited.add(observation.parent_id)
        if observation.kind in _HOLDERS:
            self._holder = _later(self._holder, observation)

    def _add_agent_work(self, span: Span, observation: Observation) -> None:
        self.is_run = True
        self.lacks_spans = self.lacks_spans or span.about == NO_SPAN
        self.dialects.add(observation.dialect)
        self.origin.offer((observation.service, span.version), observation)
        if observation.kind in (Kind.START, Kind.END):
            self.is_marked = True
            self.is_resumed = self.is_resumed or observation.is_resumed
            if observation.past:
                self.past.offer(observation.past, observation)
            if observation.task:
                self.task.offer(observation.task, observation)
            if observation.kind is Kind.END:
                self._end_mark = _later(self._end_mark, observation)
        elif observation.kind is Kind.TOOL:
            self.tool.offer(observation, observation)
        elif observation.kind is Kind.MESSAGES:
            self.has_replies = True
            if observation.dialect != mast.NAME or observation.outputs[0].role == "assistant":
                self.stating_dialects[observation.service] = max(
                    observation.dialect, self.stating_dialects.get(observation.service, "")
                )
        elif observation.kind is Kind.MODEL:
            self.model.offer(observation, observation)
        elif observation.outputs:
            self.has_replies = True

    @property
    def has_foreign_spans(self) -> bool:
        return self.dialects != {mast.NAME}

    @property
    def has_ended(self) -> bool:
        if self.is_marked:
            return self._end_mark is not None
        return not self._works_on(self._root) if self._root else self._remote_crash is not None

    def _works_on(self, root: Observation) -> bool:
        """A handler may answer at once, and leave the agent to work in the background."""
        work = self._last_work
        if root.kind is not Kind.OTHER or work is None or self.end_reason == "error":
            return False
        is_later = work.end_ns > root.end_ns and (self._holder is None or self._holder.end_ns < work.end_ns)
        return bool(self._awaited) and is_later if _is_reply(work) else bool(self._awaited) or is_later

    @property
    def _remote_crash(self) -> Observation | None:
        """The caller's spans may never come, so an agent that died holding all the work has ended the run."""
        failure = self._last_failure
        holds_all = failure is not None and failure.start_ns <= self.origin.start_ns and self.end_reason is not None
        return failure if holds_all and self._called_remotely else None

    @property
    def is_fragment(self) -> bool:
        """The trace is one model call or one delivery, so its end says nothing of how the agent's work ended."""
        root = self._root
        return (
            root is not None
            and not self.is_marked
            and ((root.kind is Kind.MODEL and root.end_reason != "answer") or root.dialect == autogen.NAME)
        )

    @property
    def shows_its_ending(self) -> bool:
        """Tool spans alone don't: the agent may well have answered after the last of them."""
        shows_replies = self.is_marked or self.has_replies or self.model.value is not None
        return not self.is_fragment and (shows_replies or self.end_reason is not None)

    @property
    def crash(self) -> Observation | None:
        """The span whose exception ended the run."""
        if self.end_reason != "error":
            return None
        suspects = (self._end_mark, self._last_failure, self._root, self._unanswered_call)
        return next((each for each in suspects if each and each.error), None)

    @property
    def _unanswered_call(self) -> Observation | None:
        """A model call that failed while a reply was due, and that nothing followed. The program may have caught it."""
        call, work = self._failed_call, self._last_work
        is_last = call and not call.is_aside and (work is None or (work.end_ns <= call.end_ns and not _is_reply(work)))
        return call if is_last else None

    @property
    def end_reason(self) -> EndReason | None:
        """A failure ended the run if no work followed it, even where the program caught it."""
        if self._end_mark:
            return self._end_mark.end_reason or _failure(self._end_mark) or _failure(self._unanswered_call)
        failure, work = self._last_failure, self._last_work
        if failure and (work is None or failure.end_ns >= work.end_ns):
            return _failure(failure)
        # One agent's last word is the run's answer only if that agent's span holds the whole run.
        is_one_turn = work and work.end_reason == "answer" and work.start_ns > self.origin.start_ns
        return (
            _failure(self._root)
            or _failure(self._unanswered_call)
            or (work.end_reason if work and not is_one_turn else None)
        )


def _is_reply(work: Observation) -> bool:
    return work.kind is not Kind.TOOL and any(each.role == "assistant" and not each.calls for each in work.outputs[-1:])


def _failure(observation: Observation | None) -> EndReason | None:
    if observation is None or observation.error is None:
        return None
    summary = observation.error[:1000]
    if "GraphInterrupt" in summary:
        return "paused"
    return "cancelled" if _CANCELLED.search(summary) else "limit" if _LIMIT.search(summary) else "error"


def _later(one: Observation | None, other: Observation) -> Observation:
    if one is None or other.end_ns > one.end_ns:
        return other
    return max(one, other, key=lambda observation: (observation.end_ns, -observation.start_ns, observation.span_id))
