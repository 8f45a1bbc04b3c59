"""HyperAgent's console. It is AG2's, with each of the planner's interns in a nested chat of its own."""

import re
from collections.abc import Iterator
from dataclasses import replace

from mast_monitor.inputs.readers import ag2_console
from mast_monitor.inputs.readers.source import Found, Source
from mast_monitor.steps import Message, Transcript

SIGNATURE = re.compile(r"^(?:\w+ \(to hyperagent\)|Inner-\w+-Assistant \(to \w+ Manager\)): *$", re.MULTILINE)

_INNER_VOICE = re.compile(r"Inner-(\w+)-Assistant")


def read(source: Source) -> Iterator[Found]:
    for line, transcript in ag2_console.read(source, "hyperagent"):
        assert isinstance(transcript, Transcript)
        yield line, replace(transcript, messages=list(_turns(transcript.messages)))


def _turns(messages: list[Message]) -> Iterator[Message]:
    for message in messages:
        name = message.name or ""
        if inner := _INNER_VOICE.fullmatch(name):
            yield replace(message, name=inner[1], to=None)
        elif message.to == f"{name} Manager":
            continue  # an intern opens its nested chat with the planner's words
        else:
            yield replace(message, to="Planner" if name in ("Navigator", "Editor", "Executor") else None)
