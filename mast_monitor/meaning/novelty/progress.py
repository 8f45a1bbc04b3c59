"""The one definition of progress, and the bounded tables in which a run remembers."""

from dataclasses import dataclass, field, replace
from typing import TypeVar

from mast_monitor.steps import Action, Novelty

Key = TypeVar("Key")
Value = TypeVar("Value")

_REMEMBERED = 512
KEPT_REPEATS = 24
NEVER = -(10**9)  # the steps of earlier turns are numbered below zero


@dataclass(slots=True)
class Progress:
    """The latest step of each kind that gives a reason to do something again."""

    change: int = NEVER  # a new action changed something, or what happened can't be seen
    effect: int = NEVER  # a new action worked, and may have changed something
    news: int = NEVER  # a result brought something new
    attempt: int = NEVER  # a new action worked, even if it found nothing
    answer: int = NEVER  # any action worked
    person: int = NEVER  # a person spoke
    message: int = NEVER  # an agent said something new
    pause: int = NEVER
    hands_over: bool = False  # whether any agent has
    _branch: int = 0
    _set_aside: dict[int, tuple[int, int, int]] = field(default_factory=dict)

    def enter(self, branch: int) -> None:
        """A change matters to every line of work. What a sub-agent tries, says or is told matters only to itself."""
        if branch != self._branch:
            own = self.attempt, self.message, self.person
            remember(self._set_aside, self._branch, own)
            self._branch, (self.attempt, self.message, self.person) = branch, self._set_aside.get(branch, own)


def remember(table: dict[Key, Value], key: Key, value: Value) -> None:
    """Past the limit, what has not come up for longest is forgotten."""
    table.pop(key, None)
    table[key] = value
    if len(table) > _REMEMBERED:
        del table[next(iter(table))]


def again(before: Novelty, first: Action, action: Action, weight: float, is_verbatim: bool) -> Novelty:
    return replace(
        before,
        times=before.times + 1,
        waste=before.waste + weight,
        repeats=(*(before.repeats or (first,)), action)[-KEPT_REPEATS:],
        streak=(),
        is_new=False,
        is_verbatim=before.is_verbatim and is_verbatim,
    )
