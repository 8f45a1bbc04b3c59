"""The fold that turns a run's observations, in the order in which they ended, into one message for each event."""

from dataclasses import replace

from mast_monitor.common.forgetting import Index, Log
from mast_monitor.inputs.assembly.branches import Branches, ModelCall
from mast_monitor.inputs.assembly.history import Histories
from mast_monitor.inputs.assembly.ledger import Entry, Ledger
from mast_monitor.inputs.assembly.recent_calls import RecentCall, overlapping
from mast_monitor.inputs.assembly.tools import Tools
from mast_monitor.inputs.assembly.tree import Tree
from mast_monitor.inputs.dialects import mast
from mast_monitor.inputs.dialects.observation import Kind, Observation
from mast_monitor.steps import Message

_LONGEST_VERDICT = 200


class Assembler:
    """`stating_dialects` gives, for each service whose messages are stated outright, the dialect that states them."""

    def __init__(self, tree: Tree, stating_dialects: dict[str, str]) -> None:
        self.ledger = Ledger()
        self._branches = Branches(self.ledger)
        self._tools = Tools(self.ledger, tree)
        self.histories = Histories(self.ledger, self._branches, self._tools)
        self._tree = tree
        self._stating_dialects = stating_dialects
        self._models: Log[RecentCall] = Log()
        self._event_ids: Index[str, bool] = Index()
        self._replied_from_ns = -1  # the latest start of a model call with content
        self._counted_from_ns = -1  # and of one with tokens

    def add(self, observation: Observation) -> None:
        stating_dialect = self._stating_dialects.get(observation.service)
        if observation.kind is Kind.MESSAGES:
            if stating_dialect in (None, observation.dialect):
                self._add_stated(observation)
        elif stating_dialect and observation.dialect != mast.NAME:
            # Other spans tell the same again. AutoGen's messages leave some model calls' tokens out.
            if observation.kind is Kind.MODEL and stating_dialect != mast.NAME:
                self._add_model(observation, tokens_only=True)
        elif observation.kind is Kind.MODEL:
            self._add_model(observation, tokens_only=observation.dialect == mast.NAME)
        elif observation.call:
            self._tools.add_span(observation, observation.call, self._models[-1] if self._models else None)
        else:
            self._add_agent(observation)

    def _add_stated(self, observation: Observation) -> None:
        ledger = self.ledger
        for index, message in enumerate(observation.outputs):
            if observation.event_ids:
                if observation.event_ids[index] in self._event_ids:
                    continue
                self._event_ids[observation.event_ids[index]] = True
            ledger.count(observation.tokens or (0 if self._models else message.tokens), observation.usage)
            if message.role == "tool":
                ledger.open_calls.pop(message.call_id or "", None)
            elif message.role == "user" and self.histories.task is None:
                self.histories.task = message.text
            ledger.open(ledger.write(message, observation, message.name, observation.branch))

    def _add_model(self, observation: Observation, tokens_only: bool) -> None:
        ledger = self.ledger
        reply = None if observation.error is not None else _reply(observation.outputs)
        context = self._tree.context(
            observation, observation.agent or (reply.name if reply else None), needs_agent=not tokens_only
        )
        twins = [other for other in overlapping(self._models, observation) if _is_same_call(other, observation, reply)]
        tokens = 0 if any(twin.observation.tokens for twin in twins) else observation.tokens
        usage = observation.usage if tokens == observation.tokens else None
        if tokens:
            self._counted_from_ns = max(self._counted_from_ns, observation.start_ns)
        call = RecentCall(observation, context, has_reply=reply is not None)
        self._models.append(call)
        replied = next((twin for twin in twins if twin.has_reply), None)
        if replied or tokens_only or context.is_aside:
            ledger.count(tokens, usage)
            if replied and replied.entry and context.agent and not replied.entry.message.name:
                ledger.amend(replied.entry, name=context.agent)
            return
        if any(twin.entry is ledger.blank for twin in twins):
            ledger.drop_blank()
        position = ledger.position
        model_call = self.histories.read(observation, context.agent)
        if reply:
            self._tools.close_unrecorded(model_call)
        ledger.count(tokens, usage)
        if reply := reply or (self._empty_reply(observation.outputs) if observation.finish_reason == "stop" else None):
            self._replied_from_ns = max(self._replied_from_ns, observation.start_ns)
            if position < ledger.position or not self._is_repeated_verdict(reply, model_call):
                call.entry = self._write_reply(reply, model_call)
        elif observation.error is None:
            ledger.write_blank(observation, context.agent, model_call.branch)
            call.entry = ledger.blank

    def _empty_reply(self, outputs: tuple[Message, ...]) -> Message | None:
        """Only a run whose content is captured can tell an empty reply from one that was left out."""
        is_empty = len(outputs) == 1 and outputs[0].role != "tool" and outputs[0].text == ""
        return outputs[0] if is_empty and self.ledger.has_text else None

    def _write_reply(self, reply: Message, model_call: ModelCall) -> Entry | None:
        observation = model_call.observation
        if reply.calls:
            pending = tuple(call for call in reply.calls if not self._tools.ran_during(call, observation))
            if not pending:
                return None
            if len(pending) < len(reply.calls):
                reply = replace(reply, calls=pending)
        entry = self.ledger.write_reply(reply, observation, model_call.speaker[0], model_call.branch)
        if not _closes_with_words(observation.outputs):
            entry.message.finish_reason = entry.message.finish_reason or observation.finish_reason
        self._branches.note_reply(model_call, entry)
        if reply.calls:
            for result in observation.outputs:  # of tools that the model's provider ran
                if result.role == "tool":
                    self._tools.add_result(result, observation, entry)
            if _closes_with_words(observation.outputs):
                closing = self.ledger.write_reply(
                    observation.outputs[-1], observation, model_call.speaker[0], model_call.branch
                )
                closing.message.finish_reason = closing.message.finish_reason or observation.finish_reason
                self._branches.note_reply(model_call, closing)
        return entry

    def _is_repeated_verdict(self, reply: Message, model_call: ModelCall) -> bool:
        """A router's or guardrail's answer: a word or a small object, the same for other input, never sent back."""
        if reply.calls or not reply.text or len(reply.text) > _LONGEST_VERDICT:
            return False
        is_verdict = reply.text.lstrip().startswith("{") or len(reply.text.split()) == 1
        earlier = self.ledger.said(reply.text) if is_verdict else None
        if earlier is None or earlier.speaker != model_call.speaker or earlier.is_continued:
            return False
        asked = self._tree.spans.get(earlier.message.span_id or "")
        return asked is not None and asked.inputs != model_call.observation.inputs

    def _add_agent(self, observation: Observation) -> None:
        """An agent's span speaks only for what no model span within it has shown."""
        ledger = self.ledger
        if observation.tokens and self._counted_from_ns < observation.start_ns:
            self._counted_from_ns = observation.start_ns
            ledger.count(observation.tokens, observation.usage)
        if observation.kind is Kind.WORKFLOW or self._replied_from_ns >= observation.start_ns:
            self.histories.open_with(observation)
            return
        context = self._tree.context(observation, observation.agent, needs_agent=True)
        if context.is_aside:
            return
        last = observation.outputs[-1:]  # an agent's output may list all that it did
        reply = _reply(last) or self._empty_reply(last)
        if reply and ledger.blank and (ledger.blank.message.time_ns or 0) >= observation.start_ns:
            ledger.drop_blank()
        model_call = self.histories.read(observation, context.agent)
        if reply:
            known = ledger.find(reply)
            if not known or (known.message.time_ns or 0) <= observation.start_ns:
                self._write_reply(reply, model_call)
        elif last and last[0].role == "tool":
            self._tools.add_result(last[0], observation, None)


def _reply(outputs: tuple[Message, ...]) -> Message | None:
    """One message, though an API may list text and calls apart."""
    opening = outputs[:-1] if _closes_with_words(outputs) else outputs
    parts = [part for part in opening if part.role != "tool" and (part.text or part.calls)]
    if not parts:
        return None
    if len(parts) == 1:
        return parts[0]
    calls = tuple(call for part in parts for call in part.calls)
    text = next((part.text for part in parts if part.text), "")
    return Message(
        "assistant",
        text,
        parts[0].name,
        calls=calls,
        truncated=parts[-1].truncated,
        finish_reason=parts[-1].finish_reason,
    )


def _closes_with_words(outputs: tuple[Message, ...]) -> bool:
    """The reply goes on after the results of tools that the model's provider ran."""
    if len(outputs) < 3 or outputs[-2].role != "tool":
        return False
    return outputs[-1].role == "assistant" and not outputs[-1].calls and any(part.calls for part in outputs)


def _is_same_call(earlier: RecentCall, observation: Observation, reply: Message | None) -> bool:
    """One span holds the other, or two instrumentations saw the same thing at the same time."""
    if earlier.context.model == observation.span_id:
        return earlier.context.tool is None
    if observation.parent_id == earlier.observation.span_id:
        return True
    if earlier.observation.scope == observation.scope or earlier.observation.end_ns == observation.start_ns:
        return False
    other = _reply(earlier.observation.outputs)
    if reply and other:
        return _gist(reply) == _gist(other)
    if observation.tokens and earlier.observation.tokens:
        return observation.tokens == earlier.observation.tokens
    return observation.start_ns <= earlier.observation.start_ns


def _gist(reply: Message) -> object:
    return [call.name for call in reply.calls] or (reply.text or "").strip()
