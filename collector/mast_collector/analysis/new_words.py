"""The words of a run's steps that the index does not have yet."""

from collections.abc import Callable

from mast_collector.store.word_index.terms import packed_digests, text_of
from mast_monitor.steps import Step

_CHARACTERS_A_UNIT = 4000
_CHARACTERS_AT_ONCE = 400_000


def common_length(old: list[Step], new: list[Step]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((place for place, (one, other) in pairs if one is not other and one != other), min(len(old), len(new)))


class NewWords:
    __slots__ = ("_position", "_seen", "_steps")

    def __init__(self, indexed: list[Step] | None = None) -> None:
        self._steps = indexed or []  # the analysis's own list, which a rebuild replaces
        self._position = len(self._steps)
        self._seen: set[int] = set()  # the hashes of texts

    @property
    def is_behind(self) -> bool:
        return self._position < len(self._steps)

    def take(self, steps: list[Step], has_time: Callable[[int], bool] = lambda _: True) -> bytes:
        if steps is not self._steps:
            self._steps, self._position = steps, common_length(self._steps[: self._position], steps)
        digests = self._next_digests(steps)
        while self.is_behind and has_time(_CHARACTERS_AT_ONCE // _CHARACTERS_A_UNIT):
            digests += self._next_digests(steps)
        return digests

    def _next_digests(self, steps: list[Step]) -> bytes:
        texts, room = [], _CHARACTERS_AT_ONCE
        while self._position < len(steps) and room > 0:
            text = text_of(steps[self._position])
            self._position += 1
            if (key := hash(text)) not in self._seen:
                self._seen.add(key)
                texts.append(text)
                room -= len(text)
        return packed_digests(texts) if texts else b""
