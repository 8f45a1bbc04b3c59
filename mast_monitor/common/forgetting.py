"""Containers that grow with a run. Pickled, they keep their latest items, and know what they have lost.

So work that goes on from a pickle either has the result that it would have had, or raises `Forgotten`.
"""

import hashlib
from collections.abc import Hashable, Iterable, Set
from itertools import islice
from typing import Any, Generic, NoReturn, TypeVar

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")

KEPT = 128


class Forgotten(BaseException):
    """No `Exception`, since it is no fault of the detector or dialect in which it is raised."""


class Gone:
    """Stands for a lost value. Any use of it raises."""

    def _refuse(self, *_: object) -> NoReturn:
        raise Forgotten

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(name) if name.startswith("__") else Forgotten

    __eq__ = __hash__ = __bool__ = __iter__ = __reversed__ = __getitem__ = __add__ = _refuse


GONE: Any = Gone()


class Log(list[T]):
    """Each item keeps its place."""

    pinned: Iterable[int] = ()  # the places of old items that are kept too

    def __reduce__(self) -> tuple[Any, ...]:
        places = (*self.pinned, *range(len(self))[-KEPT:])
        return Log, (), (len(self), {place: self[place] for place in places if self[place] is not GONE})

    def __setstate__(self, state: tuple[int, dict[int, T]]) -> None:
        self[:] = [GONE] * state[0]
        for place, item in state[1].items():
            self[place] = item


class Index(Generic[K, T]):
    """Keeps the keys that were used last, and 8 bytes for each other. A key's `repr` must stand for it."""

    __slots__ = ("_digested", "_digests", "has_forgotten", "items")

    def __init__(self) -> None:
        self.items: dict[K, T] = {}
        self.has_forgotten = False
        self._digests = b""
        self._digested: Set[K] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.items)

    def __setitem__(self, key: K, value: T) -> None:
        self.items.pop(key, None)
        self.items[key] = value

    def __contains__(self, key: K) -> bool:
        return key in self.items or self.has_lost(key)

    def has_lost(self, key: K) -> bool:
        return self.has_forgotten and key not in self.items and _digest(key) in self._digests

    def get(self, key: K) -> T | None:
        if (value := self.items.pop(key, None)) is not None:
            self.items[key] = value
        elif self.has_forgotten and self.has_lost(key):
            raise Forgotten
        return value

    def __getstate__(self) -> tuple[list[tuple[K, T]], bytes, bool]:
        self._digests += b"".join(map(_digest, self.items.keys() - self._digested))
        self._digested = set(self.items)
        kept = list(islice(reversed(self.items.items()), KEPT))
        return kept, self._digests, self.has_forgotten or len(kept) < len(self.items)

    def __setstate__(self, state: tuple[list[tuple[K, T]], bytes, bool]) -> None:
        kept, self._digests, self.has_forgotten = state
        self.items = dict(reversed(kept))
        self._digested = set(self.items)


def _digest(key: Hashable) -> bytes:
    text = key if isinstance(key, str) else repr(key)
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()
