"""The login page: it trades a token for a cookie."""

import re
from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from mast_collector.store.database import Database
from mast_collector.store.logins import end_login
from mast_collector.web.access.tokens import SESSION_COOKIE, SESSION_SECONDS, Right, Tokens, new_session
from mast_collector.web.pages.rendering import render

_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")  # browsers read //host and /\host as another site


def login_routes(database: Database, tokens: Tokens, public_url: str | None, count: Callable[[str], None]) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.get("/login")
    def login_page(target: Annotated[str, Query(alias="next")] = "/") -> Response:
        return render("login.html", problem=None) if tokens.are_set else _redirect(target)

    @router.post("/login")
    def log_in(
        request: Request, token: Annotated[str, Form()] = "", target: Annotated[str, Query(alias="next")] = "/"
    ) -> Response:
        rights = tokens.rights_of(token)
        if Right.READ not in rights:
            count("unauthenticated")
            problem = "That token may only send spans." if rights else "That is not one of this collector's tokens."
            return render("login.html", status=401, problem=problem)
        reply = _redirect(target)
        is_https = request.headers.get("origin", public_url or request.url.scheme).startswith("https")
        # Lax, not Strict: a link in an alert comes from another site, and must carry the cookie.
        reply.set_cookie(
            SESSION_COOKIE, new_session(token), SESSION_SECONDS, secure=is_https, httponly=True, samesite="lax"
        )
        return reply

    @router.post("/logout")
    def log_out(request: Request) -> Response:
        if tokens.of_session(cookie := request.cookies.get(SESSION_COOKIE, "")):
            end_login(database, cookie, SESSION_SECONDS)
        reply = _redirect("/login")
        reply.delete_cookie(SESSION_COOKIE)
        return reply

    return router


def _redirect(target: str) -> Response:
    return RedirectResponse(target if _OWN_PATH.fullmatch(target) else "/", 303)
