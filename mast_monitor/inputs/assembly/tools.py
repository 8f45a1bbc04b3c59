"""A requested call, the span of the tool that ran, and the result in the next history are one call."""

from dataclasses import replace

from mast_monitor.common.forgetting import Index, Log
from mast_monitor.inputs.assembly.branches import ModelCall
from mast_monitor.inputs.assembly.ledger import Entry, Ledger
from mast_monitor.inputs.assembly.recent_calls import RecentCall, overlapping
from mast_monitor.inputs.assembly.tree import Tree
from mast_monitor.inputs.dialects.observation import Observation
from mast_monitor.steps import Message, ToolCall


class Tools:
    def __init__(self, ledger: Ledger, tree: Tree) -> None:
        self._ledger = ledger
        self._tree = tree
        self._calls: Log[RecentCall] = Log()
        self._without_content: Index[object, dict[str | None, Entry]] = Index()  # results, by request and call id

    def add_span(self, observation: Observation, call: ToolCall, last_model: RecentCall | None) -> None:
        ledger, [result] = self._ledger, observation.outputs
        for other in overlapping(self._calls, observation):
            if other.entry and _is_same_call(other, observation, call):
                self._fill(other.entry, result)
                self._fill_arguments(call)
                return
        answered = ledger.answer(call.id, call.name, call.arguments)
        # Whatever spares the wait for an ancestor's name spares a rebuild when that arrives.
        is_sibling = last_model is not None and last_model.observation.parent_id == observation.parent_id
        agent = observation.agent or (last_model.context.agent if last_model and is_sibling else None)
        context = self._tree.context(observation, agent, needs_agent=answered is None)
        if context.is_aside:
            return
        reply = last_model.entry if last_model and last_model.context.agent == context.agent else None
        branch = reply.message.branch if reply else observation.branch
        requested, request = answered or self._write_request(call, observation, context.agent, branch)
        if requested.arguments is None and call.arguments is not None:
            whole = replace(requested, arguments=call.arguments)
            ledger.amend(request, calls=tuple(whole if each is requested else each for each in request.message.calls))
        ledger.count(observation.tokens, observation.usage)
        entry = self._write_result(result, observation, requested, request)
        if result.text is None:
            self._await_content(request, requested, entry)
        self._calls.append(RecentCall(observation, context, entry, was_requested=answered is not None))

    def add_result(self, result: Message, observation: Observation, request: Entry | None) -> None:
        """A result that a history shows. It is new if no span of the tool has told it."""
        waiting = self._without_content.get(_key(request)) if request else None
        if waiting and result.call_id not in self._ledger.open_calls:
            self._fill(waiting.pop(result.call_id if result.call_id in waiting else next(iter(waiting))), result)
        elif answered := self._ledger.answer(result.call_id, result.tool, request=request):
            self._write_result(result, observation, *answered)

    def close_unrecorded(self, model_call: ModelCall) -> None:
        """An agent goes on, and no span or history shows what became of its calls: their results were not captured."""
        open_calls = self._ledger.open_calls
        _, request = next(reversed(open_calls.values()), (None, None))
        if request is None or self._calls or not model_call.follows(request):
            return
        if model_call.anchor is request and any(message.calls for message in model_call.observation.inputs):
            return  # the history does hold calls, so one without a result has not been run
        for call in request.message.calls:
            if open_calls.pop(call.id or "", None):
                entry = self._write_result(Message("tool", None), model_call.observation, call, request)
                self._await_content(request, call, entry)

    def ran_during(self, call: ToolCall, model: Observation) -> bool:
        """A streamed call's tool can finish, and so become a step, before the span of the reply that asked for it."""
        for tool in overlapping(self._calls, model):
            ran = tool.observation.call
            if ran is None or tool.was_requested or ran.name != call.name:
                continue
            if ran.id == call.id if ran.id and call.id else tool.observation.end_ns > model.start_ns:
                return True
        return False

    def _await_content(self, request: Entry, call: ToolCall, result: Entry) -> None:
        waiting = self._without_content[_key(request)] = self._without_content.get(_key(request)) or {}
        waiting[call.id] = result

    def _write_request(
        self, call: ToolCall, observation: Observation, agent: str | None, branch: int
    ) -> tuple[ToolCall, Entry]:
        """No reply asked for the call, unless it was the one without content just before."""
        ledger = self._ledger
        if ledger.blank and ledger.blank.message.name in (None, agent):
            ledger.drop_blank()
        message = Message("assistant", "", calls=(call,), opaque=observation.outputs[0].opaque)
        request = ledger.write_reply(message, observation, agent, branch)
        return ledger.open_calls.pop(request.message.calls[0].id or "")

    def _write_result(self, result: Message, observation: Observation, call: ToolCall, request: Entry) -> Entry:
        entry = self._ledger.write(result, observation, result.name, request.message.branch)
        entry.message.call_id, entry.message.tool = call.id, call.name
        return entry

    def _fill_arguments(self, call: ToolCall) -> None:
        request = self._ledger.request_of(Message("tool", None, call_id=call.id))
        calls = request.message.calls if request else ()
        if request and call.arguments and any(each.id == call.id and each.arguments is None for each in calls):
            filled = (replace(each, arguments=call.arguments) if each.id == call.id else each for each in calls)
            self._ledger.amend(request, calls=tuple(filled))

    def _fill(self, entry: Entry, result: Message) -> None:
        if entry.message.text is None and result.text is not None:
            self._ledger.amend(entry, text=result.text, failed=entry.message.failed or result.failed)


def _key(request: Entry) -> object:
    """A reply that is no step has the position of the one before it, but no span."""
    return request.position, request.message.span_id


def _is_same_call(earlier: RecentCall, observation: Observation, call: ToolCall) -> bool:
    other = earlier.observation.call
    if other is None or other.name != call.name:
        return False
    if earlier.context.tool == observation.span_id or observation.parent_id == earlier.observation.span_id:
        return True
    if (earlier.observation.scope, earlier.observation.service) == (observation.scope, observation.service):
        return False
    if other.id and call.id:
        return other.id == call.id
    return earlier.observation.scope != observation.scope and observation.start_ns <= earlier.observation.start_ns
