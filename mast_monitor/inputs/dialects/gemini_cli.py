"""Gemini CLI. Each of its model calls is a trace of its own, which `Span.run_id` joins by the prompt's id."""

import re
from dataclasses import replace

from mast_monitor.inputs.dialects import genai
from mast_monitor.inputs.dialects.attributes import string
from mast_monitor.inputs.dialects.content import messages_in
from mast_monitor.inputs.dialects.observation import Kind, Observation, observation_of
from mast_monitor.inputs.spans import GEMINI_CLI, Span
from mast_monitor.steps import Message

NAME = AGENT = GEMINI_CLI

_CONTEXT = re.compile(r"\A<session_context>.*?</session_context>\s*", re.DOTALL)


def read(span: Span) -> Observation:
    if span.about or span.name != "llm_call":  # the next call's history has the tools' results
        return observation_of(span, Kind.OTHER, NAME)
    attributes = span.attributes
    observation = observation_of(span, Kind.MODEL, NAME)
    observation.agent, observation.tokens = AGENT, genai.tokens(attributes)
    history, observation.history_is_cut = messages_in(attributes.get("gen_ai.input.messages"), "user")
    observation.inputs = tuple(
        replace(m, text=_CONTEXT.sub("", m.text or "")) if m.role == "user" else m for m in history
    )
    chunks, _ = messages_in(attributes.get("gen_ai.output.messages"), "assistant")
    # A reply gives a call's id with the tool's name before it, and a history without.
    calls = tuple(
        replace(call, id=call.id and call.id.removeprefix(f"{call.name}__")) for chunk in chunks for call in chunk.calls
    )
    if chunks:
        observation.outputs = (Message("assistant", "".join(chunk.text or "" for chunk in chunks), calls=calls),)
    # Calls that are offered no tools choose a model, write a summary or look for loops.
    observation.is_aside = bool(chunks) and string(attributes, "gen_ai.tool.definitions") in (None, "[]")
    is_last = bool(chunks) and not calls and not observation.is_aside
    observation.parent_id, observation.end_reason = (None, "answer") if is_last else ("", None)
    return observation
