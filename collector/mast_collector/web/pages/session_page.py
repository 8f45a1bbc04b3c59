"""A session's whole conversation, some turns at a time."""

from typing import Any

import sqlalchemy as sa
from fastapi import Request, Response

from mast_collector.store.alert_state import Muted
from mast_collector.triage.sessions import turns_of
from mast_collector.web.pages.conversation import Conversation
from mast_collector.web.pages.rendering import render
from mast_collector.web.pages.step_cache import StepCache

_TURNS = 20
_LAST_STEPS = 20  # of a turn, beside its first


def session_page(
    request: Request, connection: sa.Connection, cache: StepCache, session_id: str, service: str, turn: int
) -> Response:
    """The page that holds `turn`, which counts from 1."""
    first = max(turn - 1, 0) // _TURNS * _TURNS
    runs, total = turns_of(connection, session_id, service, first, _TURNS)
    if not runs:
        return render("missing.html", request, 404, what="session")
    turns = []
    for run in runs:
        steps = cache.of(connection, run)
        said = [step.index for step in steps if step.role != "system"]
        shown, conversation = said[:1] + said[1:][-_LAST_STEPS:], Conversation(steps, run.findings)
        turns.append((run, [conversation.shown(index) for index in shown], len(said) - len(shown)))
    about: dict[str, Any] = {"session_id": session_id, "service": service, "first": first, "total": total}
    return render("session.html", request, turns=turns, muted=Muted(connection), **about)
