"""Replays the turns of each session in their order, wherever they stand in the input."""

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator

from mast_monitor.common.times import nanoseconds
from mast_monitor.engine.analysis import Engine
from mast_monitor.engine.replay import IN_MEMORY_BYTES, Replayed, analyse
from mast_monitor.engine.turns import TURNS_REMEMBERED, Earlier, grow
from mast_monitor.inputs.readers.source import Recording


def analyse_all(runs: Iterable[tuple[str, Recording]], engine: Engine) -> Iterator[Replayed | None]:
    """Runs without a session come as they are read. Turns wait on disk; those without times keep their order."""
    sessions: defaultdict[tuple[str | None, str], list[tuple[int, str, int]]] = defaultdict(list)
    with tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES) as waiting:
        for origin, run in runs:
            alone = analyse(run, engine, origin)
            if alone is None or not (session_id := (result := alone.result).session_id):
                yield alone
                continue
            when = (nanoseconds(result.started), result.run_id) if result.started else (0, "")
            sessions[result.service, session_id].append((*when, waiting.tell()))
            pickle.dump((origin, run), waiting)

        def read(offset: int) -> tuple[str, Recording]:
            waiting.seek(offset)
            kept: tuple[str, Recording] = pickle.load(waiting)
            return kept

        for places in sessions.values():
            yield from _session((read(offset) for _, _, offset in sorted(places)), engine)


def _session(turns: Iterable[tuple[str, Recording]], engine: Engine) -> list[Replayed]:
    done: list[Replayed] = []
    earlier: Earlier = ()
    for origin, run in turns:
        if (turn := analyse(run, engine, origin, earlier=earlier)) and turn.summary:
            earlier = (*earlier, turn.summary)[-TURNS_REMEMBERED:]
            done.append(turn)
    later_turns = {each.finding_id: each.later_turns for turn in done for each in turn.result.continues}
    for turn in done:
        grow(turn.result, later_turns)
    return done
