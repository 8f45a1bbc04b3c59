"""A setting that holds a URL. It is secret, since a URL may carry a key."""

from typing import Annotated

import httpx
from pydantic import AfterValidator, SecretStr


def _checked_url(given: SecretStr) -> SecretStr:
    try:
        url = httpx.URL(given.get_secret_value().strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise ValueError("give a whole URL that starts with http:// or https://")
    return SecretStr(str(url))


SecretUrl = Annotated[SecretStr, AfterValidator(_checked_url)]
