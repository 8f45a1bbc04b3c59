"""Sends one request to the model's endpoint, and names what goes wrong."""

import asyncio
import json
import math
import re
from contextlib import suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from mast_monitor.common.errors import UserError
from mast_monitor.judge.apis import Anthropic, OpenAI, Quirks
from mast_monitor.judge.faults import error_message, reason_for, status_inside
from mast_monitor.judge.requests import Fault, Reply, Request, Usage
from mast_monitor.judge.settings import JudgeSettings

_MAX_REPLY_BYTES = 4 * 2**20
_MAX_DETAIL = 300
_LIMIT_KEYS = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}


class Client:
    def __init__(self, settings: JudgeSettings) -> None:
        if not (settings.judge_url and settings.judge_model):
            raise UserError("no judge is configured: set MAST_JUDGE_URL, MAST_JUDGE_MODEL and MAST_JUDGE_API_KEY")
        url = httpx.URL(settings.judge_url.get_secret_value())
        path = url.path.rstrip("/")
        looks_anthropic = url.host == "api.anthropic.com" or path.endswith(Anthropic.path)
        is_anthropic = settings.judge_api == "anthropic" if settings.judge_api else looks_anthropic
        self._api = Anthropic() if is_anthropic else OpenAI()
        self._url = url.copy_with(path=(path.removesuffix(self._api.path) or "/v1") + self._api.path)
        self._model = settings.judge_model
        self._quirks = Quirks() if url.host.endswith((".openai.com", ".azure.com")) else Quirks(limit_key="max_tokens")
        self._timeout = settings.judge_timeout_seconds
        key = settings.judge_api_key.get_secret_value() if settings.judge_api_key else None
        self._secrets = [secret for secret in (key, url.password, *url.params.values()) if secret]
        headers = self._api.headers(key) | {"Content-Type": "application/json"}
        self._http = httpx.AsyncClient(headers=headers, timeout=httpx.Timeout(None, connect=10))

    async def aclose(self) -> None:
        await self._http.aclose()

    async def ask(self, request: Request[Any]) -> Reply:
        """A reply that holds the answer asked for, or a `Fault`."""
        quirks, refused = self._quirks, set[Quirks]()
        while True:
            response, body = await self._post(self._api.body(request, self._model, quirks))
            detail = body.decode(errors="replace")
            status = (response.is_success and status_inside(detail)) or response.status_code
            if httpx.codes.is_success(status):
                if body.lstrip().startswith(b"<"):  # a chat front end, or a proxy's login page
                    raise Fault("denied", "the endpoint answered with a web page; check MAST_JUDGE_URL", Usage())
                if refused:
                    self._quirks = quirks
                reply = self._api.reply(body, request.likely_input_tokens)
                request.answer(reply)
                return reply
            fault = self._fault(status, response.headers, detail)
            refused.add(quirks)
            untried = [other for other in _alternatives(quirks, detail) if other not in refused]
            if fault.reason != "rejected" or not untried:
                raise fault
            quirks = untried[0]

    async def _post(self, payload: dict[str, Any]) -> tuple[httpx.Response, bytes]:
        content = json.dumps(payload, ensure_ascii=False).encode(errors="replace")
        body = bytearray()
        try:
            async with (
                asyncio.timeout(self._timeout),
                self._http.stream("POST", self._url, content=content) as response,
            ):
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > _MAX_REPLY_BYTES:
                        raise Fault("invalid", f"the reply is larger than {_MAX_REPLY_BYTES >> 20} MiB", None)
                return response, bytes(body)
        except TimeoutError:
            raise Fault("timeout", f"no reply within {self._timeout:g} s (MAST_JUDGE_TIMEOUT_SECONDS)", None) from None
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            message = f"can't connect to {self._url.netloc.decode()}: {self._safe(str(error) or 'timed out')}"
            raise Fault("unreachable", message, Usage()) from None
        except httpx.HTTPError as error:
            raise Fault("server_error", f"the reply broke off ({type(error).__name__})", None) from None

    def _fault(self, status: int, headers: httpx.Headers, detail: str) -> Fault:
        reason, said = reason_for(status, detail), error_message(detail)
        # A refused key is often quoted back in part, which no search for the whole would find.
        blames_key = reason == "denied" and (status in (401, 403) or "key" in said.lower())
        shown = "check MAST_JUDGE_API_KEY" if blames_key else self._safe(said)
        message = f"the endpoint answered {status}" + (f": {shown}" if shown else "")
        if status < 400 or status in (404, 405):
            message = f"{message.rstrip('.')}; check MAST_JUDGE_URL and MAST_JUDGE_MODEL"
        return Fault(reason, message, None if reason in ("timeout", "invalid") else Usage(), _retry_after(headers))

    def _safe(self, text: str) -> str:
        for secret in self._secrets:
            text = re.sub(rf"\b{re.escape(secret)}\b" if len(secret) < 8 else re.escape(secret), "[key]", text)
        return "".join(filter(str.isprintable, " ".join(text.split())[:_MAX_DETAIL]))


def _alternatives(quirks: Quirks, complaint: str) -> list[Quirks]:
    """What to try after a refusal. Many servers don't name the parameter at fault, which is mostly the schema."""
    no_schema, other_limit = (
        replace(quirks, takes_schema=False),
        replace(quirks, limit_key=_LIMIT_KEYS[quirks.limit_key]),
    )
    return [other_limit, no_schema] if "max_completion_tokens" in complaint else [no_schema]


def _retry_after(headers: httpx.Headers) -> float | None:
    """Seconds, or a date, which is read by the server's own clock."""
    with suppress(KeyError, ValueError):
        return seconds if 0 <= (seconds := float(headers["Retry-After"])) < math.inf else None
    with suppress(KeyError, ValueError, TypeError):
        until, now = (parsedate_to_datetime(headers[name]) for name in ("Retry-After", "Date"))
        return max(0.0, (until - now).total_seconds())
    return None
