"""Where findings are sent, and how often."""

import re
from typing import Annotated, Literal
from urllib.parse import unquote

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr

from mast_monitor.common.settings import Settings
from mast_monitor.common.urls import SecretUrl

_HEADER = re.compile(r"\s*([\w-]+)\s*=\s*([ -~]*?)\s*", re.ASCII)


def parse_headers(given: SecretStr | None) -> dict[str, str]:
    """The format of `OTEL_EXPORTER_OTLP_HEADERS`."""
    headers = {}
    for pair in filter(str.strip, given.get_secret_value().split(",") if given else ()):
        if not (match := _HEADER.fullmatch(unquote(pair))):
            raise ValueError("write headers as name=value,name=value")
        headers[match[1]] = match[2]
    return headers


def _checked_headers(given: SecretStr) -> SecretStr:
    parse_headers(given)
    return given


SecretHeaders = Annotated[SecretStr, AfterValidator(_checked_headers)]
WebhookFormat = Annotated[Literal["json", "slack"], BeforeValidator(lambda given: str(given).strip().lower())]


class NotifySettings(Settings):
    webhook_url: SecretUrl | None = Field(None, description="Where to post alarms.")
    webhook_format: WebhookFormat | None = Field(
        None, description="`json` or `slack`. Without it, `slack` for Slack's own URLs and `json` for others."
    )
    webhook_headers: SecretHeaders | None = Field(None, description="Headers for the webhook: name=value,name=value.")
    webhook_wait_seconds: float = Field(5, ge=0, le=3600, description="How long an alarm waits for others like it.")
    webhook_interval_seconds: float = Field(
        60, ge=0, le=43_200, description="The least time between two calls about one service and mode."
    )
    webhook_calls_per_minute: float = Field(20, ge=0.01, description="The most calls in all, evenly spaced.")
    evaluations_url: SecretUrl | None = Field(
        None, description="An OTLP/HTTP endpoint that takes logs, to send findings to as evaluation events."
    )
    evaluations_headers: SecretHeaders | None = Field(
        None, description="Headers for that endpoint: name=value,name=value."
    )
