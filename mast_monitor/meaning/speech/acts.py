"""What a sentence can do. training/speech/sentences/README.md defines each act."""

from dataclasses import dataclass
from enum import Flag, auto


class Act(Flag):
    NONE = 0
    CHANGED = auto()
    LOOKED = auto()
    PASSED = auto()
    APPROVES = auto()
    PROMISES = auto()
    ASKS = auto()
    INSTRUCTS = auto()
    CONSENTS = auto()
    OBJECTS = auto()
    FAILS = auto()
    QUITS = auto()
    REFUSES = auto()
    GUESSES = auto()
    DISMISSES = auto()
    CLOSES = auto()
    OPENS = auto()
    RESTARTS = auto()
    WAITS = auto()
    REPEATS = auto()


@dataclass(frozen=True, slots=True)
class Sentence:
    text: str
    """Verbatim from the message, so that it can be quoted."""
    likely: Act
    """Misses few acts: enough for a suspicion."""
    sure: Act
    """Those of `likely` that are rarely wrong: enough for an alarm."""
