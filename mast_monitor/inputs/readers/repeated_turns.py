"""An app that logs each turn of a chat often logs the conversation so far with it."""

from dataclasses import replace

from mast_monitor.steps import Transcript


class RepeatedTurns:
    def __init__(self) -> None:
        self._last: dict[tuple[str | None, str], tuple[int, int]] = {}  # how much was said, and its hash

    def drop_from(self, turn: Transcript) -> None:
        """Only what was said is compared, since a history may leave the calls out."""
        if not turn.run.session_id:
            return
        places = [at for at, each in enumerate(turn.messages) if each.role in ("user", "assistant") and not each.calls]
        said = tuple((turn.messages[at].role, turn.messages[at].text) for at in places)
        count, before = self._last.get(key := (turn.run.service, turn.run.session_id), (0, 0))
        self._last[key] = len(said), hash(said)
        if 1 < count < len(said) and hash(said[:count]) == before:
            end = places[count - 1]
            turn.messages = [each for at, each in enumerate(turn.messages) if at > end or each.role == "system"]
            turn.run = replace(turn.run, resumed=True)
