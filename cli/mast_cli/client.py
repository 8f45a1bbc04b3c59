"""Requests to a collector."""

from typing import Literal

import httpx

from mast_cli.settings import ClientSettings
from mast_cli.terminal import plain
from mast_monitor.common.errors import UserError

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class UnreachableError(UserError):
    pass


class CollectorClient:
    def __init__(self, url: str, right: Literal["read", "ingest"] = "read") -> None:
        settings = ClientSettings()
        token = (settings.read_token if right == "read" else settings.ingest_token) or settings.token
        try:
            base = httpx.URL((url if "://" in url else f"http://{url}").rstrip("/").removesuffix("/v1/traces"))
            if not base.host or base.scheme not in ("http", "https"):
                raise httpx.InvalidURL(url)
            headers = {"Authorization": f"Bearer {token.get_secret_value().strip()}"} if token else {}
            self._http = httpx.Client(base_url=base, headers=headers, timeout=60, trust_env=base.host not in _LOOPBACK)
        except (httpx.InvalidURL, UnicodeError) as error:
            raise UserError("a collector needs a URL such as http://127.0.0.1:4318, and a token in ASCII") from error
        self._right = right
        self.url = str(base.copy_with(userinfo=b""))

    def get(self, path: str) -> bytes | None:
        """None where there is no such thing."""
        reply = self.request("GET", path)
        return None if reply.status_code == 404 else self.successful(reply).content

    def request(self, method: str, path: str, json: bytes | None = None) -> httpx.Response:
        headers = {"Content-Type": "application/json"} if json else {}
        try:
            reply = self._http.request(method, path, content=json, headers=headers)
        except (httpx.HTTPError, UnicodeError) as error:
            cause = "the token is no valid header" if isinstance(error, httpx.LocalProtocolError) else error
            raise UnreachableError(f"can't reach {self.url} ({cause}); is `mast-monitor serve` running?") from error
        if reply.status_code in (401, 403):
            raise UserError(f"{self.url} refused the token; set MAST_{self._right.upper()}_TOKEN or MAST_TOKEN")
        return reply

    def successful(self, reply: httpx.Response) -> httpx.Response:
        if not reply.is_success:
            raise UnreachableError(f"{self.url} answered {reply.status_code}: {plain(reply.text, 200)}")
        return reply

    def close(self) -> None:
        self._http.close()
