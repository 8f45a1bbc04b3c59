"""How programmers name tools. The same words open a tool's description, and name functions and subcommands."""

import re
from functools import lru_cache

from mast_monitor.meaning.text import split
from mast_monitor.steps import Verb

_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_WORDS: dict[Verb, str] = {
    "read": """get search query read list ls lookup look fetch find retrieve check view show browse visit describe
        inspect calculate compute count grep glob open load download extract snapshot screenshot scrape crawl track
        analyze analyse summarize cat""",
    "change": """add append apply archive assign book cancel charge close commit create delete deploy disable edit
        enable exchange insert install invite issue make merge modify move patch pay place post publish push put refund
        remove rename replace reserve reset restart return save schedule send set store transfer update upload write""",
    "check": "test tests pytest checks lint verify validate build compile ci typecheck",
    "wait": "wait sleep poll pause delay heartbeat",
    "steer": "click press key scroll next previous back forward type hover select drag swipe tap navigate down up",
    "note": "think thought thinking reflect todo todos todowrite plan scratchpad hypothesis",
}
_VERBS = {word: verb for verb, words in _WORDS.items() for word in words.split()}
_READS_IF_ALONE = frozenset({"details", "info", "status", "state", "progress", "history", "weather"})
_WATCHES = frozenset({"status", "state", "progress", "health", "ready", "job", "output"})
_ONLY_SEEMS_TO_READ = re.compile(r"check (?:in|out)\b|open (?:ticket|issue|case|claim|account|pull|pr)\b")
_ENDS = frozenset({"final", "finish", "terminate", "done", "respond", "submit", "complete", "completion", "answer"})
_ENDS_WITH = _ENDS | {"attempt", "task", "result", "end", "tool", "mark", "output", "response"}
_HANDS_OVER = re.compile(
    r"(?:transfer|hand ?off|handover|delegate|escalate|forward)(?: back| work)?(?: to\b|$)"
    r"|(?:spawn|launch|call) \w*agent|(?:task|agent)$|ask (?:user|followup)|.*\bhuman\b"
)


@lru_cache(maxsize=1024)
def parts(name: str) -> tuple[str, ...]:
    return tuple(part.lower() for part in _PART.findall(name[:200]))


@lru_cache(maxsize=1024)
def verb_of_name(name: str) -> Verb | None:
    """By the first word that tells, so that `get_refund` reads and `update_status` changes."""
    words = parts(name.rpartition("__")[2])
    phrase = " ".join(words)
    if _HANDS_OVER.match(phrase):
        return "hand over"
    if _ENDS_WITH.issuperset(words) and not _ENDS.isdisjoint(words):
        return "finish"
    if _ONLY_SEEMS_TO_READ.match(phrase):
        return "change"
    verbs = [_VERBS[word] for word in words if word in _VERBS]
    if "note" in verbs and words[-1] != "plan":
        return "note"
    return verbs[0] if verbs else None if _READS_IF_ALONE.isdisjoint(words) else "read"


def verb_of_description(description: str) -> Verb | None:
    opening = parts(description[:60])[:4]
    return next((verb for word in opening if (verb := _VERBS.get(word) or _VERBS.get(word.removesuffix("s")))), None)


def names_the_tool(sentence: str, tool: str) -> bool:
    """Whether each word of the tool's name starts a word of the sentence, as "cancelled" does for `cancel`."""
    starts = {word[:3] for word in split(sentence)}
    return starts.issuperset(word[:3] for word in parts(tool))


def watches(name: str) -> bool:
    """Whether the tool reports on something that changes by itself."""
    return not _WATCHES.isdisjoint(parts(name))
