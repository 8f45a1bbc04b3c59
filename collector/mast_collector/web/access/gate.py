"""The middleware that every HTTP request passes."""

import asyncio
from collections.abc import Callable
from urllib.parse import quote

import sqlalchemy as sa
from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mast_collector.ingest.refusals import RefusalError, store_unavailable
from mast_collector.store.database import Database
from mast_collector.store.logins import has_ended
from mast_collector.web.access.sites import SAFE_METHODS, Sites
from mast_collector.web.access.tokens import SESSION_COOKIE, Right, Tokens, needs
from mast_collector.web.replies import refusal_reply

_PROBES = ("/healthz", "/readyz")
# Without the first, another site could embed a reply that it may not read.
_HEADERS = ((b"cross-origin-resource-policy", b"same-origin"), (b"x-content-type-options", b"nosniff"))


class Gate:
    def __init__(
        self, app: ASGIApp, database: Database, tokens: Tokens, sites: Sites, count: Callable[[str], None]
    ) -> None:
        self._app = app
        self._database = database
        self._tokens = tokens
        self._sites = sites
        self._count = count

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in _PROBES:
            await self._app(scope, receive, send)
            return

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *(one for one in _HEADERS if one not in message["headers"])]
            await send(message)

        request = Request(scope)
        try:
            self._check_site(request)
            answer = await self._check_rights(request) or self._app
        except RefusalError as refusal:
            self._count(refusal.reason)
            answer = refusal_reply(request, refusal)
        await answer(scope, receive, send_guarded)

    def _check_site(self, request: Request) -> None:
        headers = request.headers
        if self._sites.is_cross_site(request.method, headers):
            raise RefusalError(403, "cross-site", "the request came from another site; behind a proxy, set public_url")
        # A rebound name gets no cookie and knows no token. A browser's POST always has an Origin, an exporter's never.
        could_be_rebound = not self._tokens.are_set and (request.method in SAFE_METHODS or "origin" in headers)
        if could_be_rebound and not self._sites.is_own_name(headers.get("host", "")):
            raise RefusalError(403, "unknown host", "unknown host name; add it to MAST_ALLOWED_HOSTS, or set a token")

    async def _rights_of_login(self, cookie: str) -> Right:
        rights = self._tokens.of_session(cookie)
        try:
            is_over = not rights or await asyncio.to_thread(lambda: self._database.ask(has_ended, cookie))
        except sa.exc.SQLAlchemyError as error:
            raise store_unavailable(error) from error
        return Right.NONE if is_over else rights

    async def _check_rights(self, request: Request) -> Response | None:
        """Returns the way to the login page, for a person who has not been there yet."""
        rights = self._tokens.of_header(request.headers.get("authorization", ""))
        if Right.READ not in rights and (cookie := request.cookies.get(SESSION_COOKIE)):
            rights |= (session := await self._rights_of_login(cookie))
            request.state.signed_in = bool(session)
        needed = _needed(request.method, request.scope["path"])
        if needed in rights:
            return None
        if rights:
            raise RefusalError(403, "forbidden", needs(needed))
        if request.method == "GET" and "text/html" in request.headers.get("accept", ""):
            target = b"?".join(filter(None, (request.scope["raw_path"], request.scope["query_string"])))
            return RedirectResponse(f"/login?next={quote(target, safe='')}", 303)
        raise RefusalError(401, "unauthenticated", needs(needed))


def _needed(method: str, path: str) -> Right:
    if path in ("/login", "/logout") or (method in SAFE_METHODS and path.startswith("/static/")):
        return Right.NONE
    if method in SAFE_METHODS:
        return Right.READ
    return Right.INGEST if path.startswith("/v1/") else Right.CHANGE
