"""Every model call sends its history again. Each message of it is kept once, and as a rule parsed once."""

from collections.abc import Sequence
from operator import attrgetter

from mast_monitor.common.forgetting import Forgotten, Gone
from mast_monitor.inputs.dialects.content import messages_in
from mast_monitor.inputs.dialects.observation import Observation
from mast_monitor.steps import Message

_HISTORIES_KEPT = 4

content_of = attrgetter("role", "text", "name", "to", "calls", "call_id", "tool", "failed")


class GoneHistory(Gone):
    """What a snapshot keeps of a call's history. As a rule that tells it from another."""

    def __init__(self, history: Sequence[Message]) -> None:
        self._length, self._last_text = len(history), history[-1].text

    def __bool__(self) -> bool:  # type: ignore[override]
        return True

    def __len__(self) -> int:
        return self._length

    def __eq__(self, other: object) -> bool:  # type: ignore[override]
        if isinstance(other, tuple) and (len(other) != self._length or other[-1].text != self._last_text):
            return False
        raise Forgotten


class SentMessages:
    def __init__(self) -> None:
        self._kept: dict[tuple[object, ...], Message] = {}
        self._recent: list[tuple[str, tuple[Message, ...]]] = []  # JSON without its closing bracket, and its messages

    def complete(self, observation: Observation) -> None:
        """Leaves the whole history in `inputs`."""
        if observation.inputs:
            observation.inputs = self._shared(observation.inputs)
        if text := observation.unparsed_history:
            observation.unparsed_history = None
            history, observation.history_is_cut = self._parse(text)
            observation.inputs += history

    def _parse(self, text: str) -> tuple[tuple[Message, ...], bool]:
        for index, (opening, known) in enumerate(self._recent):
            if text.startswith(opening) and text.startswith((",{", ", {"), len(opening)):
                added, is_cut = messages_in("[" + text[len(opening) + 1 :].lstrip(), "user")
                if not is_cut and text.endswith("}]"):
                    self._recent[index] = text[:-1], known + self._shared(added)
                    return self._recent[index][1], False
        messages, is_cut = messages_in(text, "user")
        history = self._shared(messages[:-1] if is_cut else messages)
        if not is_cut and text.endswith("}]"):
            others = [recent for recent in self._recent if not _is_shortened(recent[1], history)]
            self._recent = [(text[:-1], history), *others[: _HISTORIES_KEPT - 1]]
        return history, is_cut

    def _shared(self, messages: tuple[Message, ...] | list[Message]) -> tuple[Message, ...]:
        return tuple(map(self._kept.setdefault, map(content_of, messages), messages))


def _is_shortened(earlier: tuple[Message, ...], history: tuple[Message, ...]) -> bool:
    """`history` goes on from `earlier` without some of its middle, so that one will not come again."""
    return bool(earlier and history) and earlier[0] is history[0] and any(each is earlier[-1] for each in history)
