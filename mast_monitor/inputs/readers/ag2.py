"""AG2 classic's chat history: a `ChatResult`, its `chat_history`, or a group chat's `messages`."""

import re
from collections.abc import Iterator
from typing import Any

from mast_monitor.inputs.readers.source import Recording, Source
from mast_monitor.inputs.readers.transcript import messages_of
from mast_monitor.steps import Message, Run, Transcript

SIGNATURE = re.compile(r'"chat_history"\s*:\s*\[')

_OWN_WORDS = re.compile(r"\Aexitcode: -?\d+ \(execution|TERMINATE\W{0,3}\Z")


def recognises(document: Any) -> bool:
    """A bare list has OpenAI's shape, so it is AG2's only if something in it says so."""
    if isinstance(document, dict):
        return "chat_history" in document and "messages" not in document
    return isinstance(document, list) and any(isinstance(item, dict) and _is_marked(item) for item in document)


def convert(document: Any, source: Source, line: int) -> Iterator[Recording]:
    chat = document if isinstance(document, dict) else {"messages": document}
    messages = messages_of(chat.get("chat_history", chat.get("messages")))
    turns = [message for message in messages if message.role in ("user", "assistant")]
    _name_callers(turns)
    # AG2 gives roles from one agent's point of view. Whoever spoke first set the task.
    for turn in turns:
        turn.role = "user" if turn is turns[0] and not turn.calls else "assistant"
    run_id = str(chat.get("id") or chat.get("chat_id") or source.run_id())
    yield Transcript(Run(run_id, task=turns[0].text if turns else None, framework="ag2"), messages)


def _name_callers(turns: list[Message]) -> None:
    """AG2 saves no name with a tool call. Where two agents talk, the one who did not speak last has made it."""
    names = {turn.name for turn in turns if turn.name}
    other = None
    for turn in turns if len(names) == 2 else ():
        if turn.name:
            [other] = names - {turn.name}
        else:
            turn.name = other


def _is_marked(item: dict[str, Any]) -> bool:
    text = item.get("content")
    return "tool_responses" in item or (
        "name" in item and "role" in item and isinstance(text, str) and bool(_OWN_WORDS.search(text))
    )
