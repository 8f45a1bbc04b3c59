"""Reads the labelled sentences, and makes more of them from frames. sentences/README.md describes both formats."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mast_monitor.meaning.speech import Act

HERE = Path(__file__).parent
_SLOT_DEFINITION = re.compile(r"(\w+) = (.*)")
_SLOT = re.compile(r"<([a-z_]+)(\d?)>")
_CHOICE = re.compile(r"\{([^{}]*)\}")


@dataclass(frozen=True)
class Example:
    text: str
    acts: Act
    language: str


def written(folder: str) -> list[Example]:
    return [example for path in sorted((HERE / folder).glob("*.txt")) for example in _lines(path)]


def from_frames(each: int, chance: random.Random) -> list[Example]:
    made = []
    for path in sorted((HERE / "frames").glob("*.txt")):
        slots: dict[str, list[str]] = {}
        for line in _lines(path):
            if defined := _SLOT_DEFINITION.fullmatch(line.text):
                slots[defined[1]] = defined[2].split(" | ")
            else:
                made += [Example(_fill(line.text, slots, chance), line.acts, line.language) for _ in range(each)]
    return made


def _lines(path: Path) -> Iterator[Example]:
    acts = Act.NONE
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            acts = Act(sum(Act[name].value for name in line.strip("[]").upper().split()))
        elif line:
            yield Example(line, acts, path.name[:2])


def _fill(frame: str, slots: dict[str, list[str]], chance: random.Random) -> str:
    def filler(slot: re.Match[str]) -> str:
        entry = chance.choice(slots[slot[1]])
        return _form(entry, int(slot[2])) if slot[2] else entry

    while _SLOT.search(frame):
        frame = _SLOT.sub(filler, frame)
    while _CHOICE.search(frame):
        frame = _CHOICE.sub(lambda choice: chance.choice(choice[1].split("|")), frame)
    return " ".join(frame.split())


def _form(entry: str, number: int) -> str:
    """`cancel/~led/~ling` has three forms, in which ~ stands for the first and each - takes a letter off it."""
    forms = entry.split("/")
    form = forms[number - 1]
    ending = form.lstrip("-")
    if len(ending) < len(form):
        return forms[0][: len(ending) - len(form)] + ending
    return form.replace("~", forms[0])
