"""What the look-ups for a request came to, held against the answer that it got."""

from functools import cached_property

from mast_monitor.meaning.actions import final_answer
from mast_monitor.meaning.doubts import comes_to_nothing, is_an_error_code
from mast_monitor.meaning.grounding import Grounds
from mast_monitor.meaning.outcomes import informs
from mast_monitor.meaning.said import words_of
from mast_monitor.meaning.text import read
from mast_monitor.steps import Fact, Step

_SHORTEST_FACT = 7  # characters of an answer; a shorter one may be a count


class Sources:
    def __init__(self, grounds: Grounds, answer: Step) -> None:
        self._grounds, self._answer = grounds, answer
        self.useful = [each for each in grounds.results if not comes_to_nothing(each)]
        useful = {each.index for each in self.useful}
        self._sought = [each for each in grounds.results if each.verb not in ("change", "wait")]
        self.failed = [
            each for each in self._sought if each.index not in useful and (each.outcome != "worked" or informs(each))
        ]
        self.failed_last = [each for each in self.failed if each.index > max(useful, default=-1)]

    @property
    def are_all_known(self) -> bool:
        """Neither an earlier request nor a result that is out of sight can have told the answer."""
        results, evidence = self._grounds.results, self._grounds.evidence
        is_whole = not self._grounds.is_partial and len(results) != results.maxlen
        return is_whole and (evidence is None or evidence.index >= results[0].index)

    @property
    def have_an_error(self) -> bool:
        """Else each only found nothing, and that may be the answer."""
        return any(each.failed or is_an_error_code(each.legible) for each in self.failed)

    @property
    def last_read_failed(self) -> bool:
        last = next((each for each in reversed(self._sought) if each.verb == "read"), None)
        return any(each is last for each in self.failed)

    @cached_property
    def lack_a_figure(self) -> bool:
        asked = " ".join(each.actions[0].request or "" for each in self.failed)
        lacking = self._grounds.lacks(words_of(self._answer), shortest=3 if self.useful else 2)
        return any(figure not in asked for figure in lacking)

    @cached_property
    def lack_the_final_answer(self) -> bool:
        return self._answer.has(Fact.FINAL_ANSWER) and not self._grounds.supports(self._answer)

    @property
    def lack_a_fact(self) -> bool:
        """The final answer names something that nothing has read, and no code can have worked out."""
        answer = final_answer(self._answer)
        is_specific = len(answer) >= _SHORTEST_FACT and bool(self._own_names(answer))
        return is_specific and all(each.verb == "read" for each in self._sought) and self.lack_the_final_answer

    @property
    def failure_is_the_answer(self) -> bool:
        error = self.failed[-1]
        asked = f"{self._grounds.request_text} {error.actions[0].request}"
        shared = read(final_answer(self._answer)).stems & read(error.legible).stems - read(asked).stems
        return any(len(stem) > 4 for stem in shared)

    @property
    def are_drawn_on(self) -> bool:
        """The message has a name or a figure that it can only have from a result."""
        names = {name for name in self._own_names(words_of(self._answer)) if len(name) > 2}
        return any(names & (read(each.legible).words | read(each.legible).figures) for each in self.useful)

    def _own_names(self, text: str) -> frozenset[str]:
        return (read(text).names | read(text).figures) - read(self._grounds.request_text).words
