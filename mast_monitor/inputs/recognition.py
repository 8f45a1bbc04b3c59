"""The framework of a run that names none, by words that the framework itself writes into the conversation."""

import re
from collections.abc import Sequence

from mast_monitor.steps import Message

PEOPLE = frozenset({"user", "human", "customer"})
EXECUTED = re.compile(
    r"\s*(?:exitcode: (-?\d+) \(execution \w+\)\s*(?:Code output:)?"
    r"|The script ran, then exited with (?:an error \()?(?:Unix|POSIX) exit code: (-?\d+))"
)
PLAN = "We are working to address the following user request"


def is_plan(text: str) -> bool:
    """Magentic-One's plan, which its logs put under a short heading."""
    return f"\n{PLAN}" in f"\n{text[:100].lstrip()}"


def framework_of(messages: Sequence[Message]) -> str | None:
    """The first that a message shows."""
    shown = map(framework_shown_by, messages, [None, *messages])
    return next((framework for framework in shown if framework), None)


def framework_shown_by(message: Message, previous: Message | None) -> str | None:
    """Only an agent's own turn counts: a person or a tool may quote anything."""
    is_agent = message.role == "user" and message.name and message.name.lower() not in PEOPLE
    if not message.text or not (message.role == "assistant" or is_agent):
        return None
    if is_plan(message.text):
        # A worker's prompt holds the plan too, but there the orchestrator's own turns have no name.
        return "magentic-one" if message.role == "assistant" and message.name else None
    if (executed := EXECUTED.match(message.text)) and previous and "```" in (previous.text or ""):
        return "ag2" if executed[1] else "autogen"
    return None
