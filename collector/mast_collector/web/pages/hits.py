"""Where in a run the words of a search are."""

import re
from collections.abc import Callable, Sequence

from mast_collector.store.word_index.terms import has_terms, terms_of, text_of
from mast_collector.triage.search import search_words, spellings_of
from mast_monitor.findings import RunResult
from mast_monitor.steps import Step

_SHOWN_OF_TASK = 160


def words_to_show(run: RunResult, q: str) -> str:
    """Those that the run's row in the list does not explain."""
    in_sight = " ".join([(run.task or "")[:_SHOWN_OF_TASK], run.run_id, run.session_id or ""]).casefold()
    return " ".join(word for word in search_words(q) if word.casefold() not in in_sight)


class Hits:
    def __init__(self, q: str, redacted: Callable[[str], str]) -> None:
        self.q = q
        self._words = [{one: terms_of(one) for one in spellings_of(word, redacted)} for word in search_words(q)]

    def best_step(self, steps: Sequence[Step]) -> int | None:
        """The first of those that have the most of the words."""
        best, most = None, 0
        for step in steps:
            if most == len(self._words):
                break
            if (count := len(self._found(text_of(step)))) > most:
                best, most = step.index, count
        return best

    def quotes(self, step: Step) -> list[str]:
        """The words as the step spells them."""
        text = text_of(step)
        matches = (re.search(re.escape(word), text, re.IGNORECASE) for word in self._found(text))
        return [match[0] for match in matches if match]

    def _found(self, text: str) -> list[str]:
        each = (next((one for one, terms in word.items() if has_terms(text, terms)), None) for word in self._words)
        return list(filter(None, each))
