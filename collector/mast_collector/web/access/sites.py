"""Keeps other web sites from using a visitor's browser to reach the collector."""

import ipaddress
import socket
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from mast_collector.settings.access import AccessSettings

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
# Nobody can register a name under these in the public DNS.
_PRIVATE_NAMES = ("*.localhost", "*.local", "*.internal", "*.svc", "*.home.arpa")


class Sites:
    def __init__(self, settings: AccessSettings, host: str) -> None:
        self._public = _authority(settings.public_url or "")
        named = (self._public, host, socket.gethostname(), *settings.allowed_hosts.split(","))
        self._names = [*_PRIVATE_NAMES, *filter(None, map(_host_name, named))]

    def is_own_name(self, host: str) -> bool:
        """False for a name that another site could point at this machine (DNS rebinding)."""
        name = _host_name(host)
        return "." not in name or _is_address(name) or any(fnmatchcase(name.rstrip("."), own) for own in self._names)

    def is_cross_site(self, method: str, headers: Headers) -> bool:
        """Following a link from another site is fine. Programs send neither header, and pass."""
        if site := headers.get("sec-fetch-site"):
            is_link = method in SAFE_METHODS and headers.get("sec-fetch-dest") == "document"
            return site not in ("same-origin", "none") and not is_link
        # Browsers send the header above to HTTPS and loopback addresses only.
        if (origin := headers.get("origin")) is None:
            return False
        own = (headers.get("host", "").lower(), headers.get("x-forwarded-host", "").lower(), self._public)
        return _authority(origin) not in filter(None, own)


def _authority(url: str) -> str:
    try:
        return urlsplit(url).netloc.lower()
    except ValueError:
        return ""


def _host_name(authority: str) -> str:
    authority = authority.strip().lower().rpartition("://")[2].rstrip("/")
    return authority[1:].partition("]")[0] if authority.startswith("[") else authority.partition(":")[0]


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
