"""The rights that a token, or a login made with one, gives."""

import hmac
import secrets
import time
from enum import Flag, auto

from mast_collector.settings.access import AccessSettings

SESSION_COOKIE = "mast_session"
SESSION_SECONDS = 14 * 24 * 3600


class Right(Flag):
    NONE = 0
    INGEST = auto()
    READ = auto()
    CHANGE = auto()
    ALL = INGEST | READ | CHANGE


_GIVEN_BY = {Right.INGEST: "MAST_INGEST_TOKEN", Right.READ: "MAST_READ_TOKEN", Right.CHANGE: "MAST_ADMIN_TOKEN"}


def needs(right: Right) -> str:
    return f"this needs {_GIVEN_BY[right]} or MAST_TOKEN, sent as `Authorization: Bearer <token>`"


class Tokens:
    def __init__(self, settings: AccessSettings) -> None:
        given = (
            (settings.token, Right.ALL),
            (settings.ingest_token, Right.INGEST),
            (settings.read_token, Right.READ),
            (settings.admin_token, Right.READ | Right.CHANGE),
        )
        self._tokens = [(token.get_secret_value(), rights) for token, rights in given if token]
        self.are_set = bool(self._tokens)
        self.given = _together([rights for _, rights in self._tokens])

    def rights_of(self, offered: str) -> Right:
        return _together([rights for token, rights in self._tokens if _equal(token, offered.strip())])

    def of_header(self, authorization: str) -> Right:
        if not self.are_set:
            return Right.ALL
        scheme, _, offered = authorization.partition(" ")
        return self.rights_of(offered) if scheme.lower() == "bearer" else Right.NONE

    def of_session(self, cookie: str) -> Right:
        terms = cookie.partition(".")[0]
        rights = _together([rights for token, rights in self._tokens if _equal(_session(token, terms), cookie)])
        return rights & ~Right.INGEST if rights and int(terms.partition("-")[0]) > time.time() else Right.NONE


def new_session(token: str) -> str:
    """Its end, and a random part so that signing out ends no one else's."""
    return _session(token.strip(), f"{int(time.time()) + SESSION_SECONDS}-{secrets.token_hex(8)}")


def _session(token: str, terms: str) -> str:
    """Signed with the token itself: any replica can check it, and changing the token ends it."""
    return f"{terms}.{hmac.new(token.encode(), f'session until {terms}'.encode(), 'sha256').hexdigest()}"


def _equal(secret: str, offered: str) -> bool:
    return hmac.compare_digest(secret.encode(), offered.encode(errors="replace"))


def _together(some: list[Right]) -> Right:
    together = Right.NONE
    for rights in some:
        together |= rights
    return together
