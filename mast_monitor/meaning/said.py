"""Speech act: what a step's words do. Worked out when a detector first asks, since most steps raise no question."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from mast_monitor.meaning.actions import values_of
from mast_monitor.meaning.speech import Act, Sentence, sentences
from mast_monitor.meaning.text import SCAN_LIMIT
from mast_monitor.steps import Step


@dataclass(frozen=True, slots=True)
class Said:
    sentences: tuple[Sentence, ...]

    def sure(self, acts: Act) -> str | None:
        """The first sentence that plainly performs one of the acts."""
        return next(self.each_sure(acts), None)

    def each_sure(self, acts: Act) -> Iterator[str]:
        return (each.text for each in self.sentences if each.sure._value_ & acts._value_)

    def likely(self, acts: Act) -> str | None:
        return self.sure(acts) or next(
            (each.text for each in self.sentences if each.likely._value_ & acts._value_), None
        )

    def last(self, count: int) -> "Said":
        return Said(self.sentences[-count:])

    def only(self, acts: Act) -> bool:
        return all(each.likely._value_ & acts._value_ for each in self.sentences)


_remembered = lru_cache(maxsize=64)(sentences)


def said_in(text: str) -> Said:
    return Said(_remembered(text) if len(text) <= 2 * SCAN_LIMIT else sentences(text))


def words_of(step: Step) -> str:
    """A step's text, and what it hands to a tool that ends the run."""
    if step.opaque or not step.calls:
        return step.legible
    answers = [values_of(each.request) for each in step.actions if each.verb == "finish" and each.request]
    return "\n".join([step.legible, *answers]) if answers else step.legible


def said(step: Step) -> Said:
    return said_in(words_of(step))
