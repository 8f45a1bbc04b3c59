"""The tracer's settings: the arguments of `init()`, else environment variables, else defaults."""

import inspect
import os
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from opentelemetry.sdk.trace import SpanProcessor

from mast_tracer.findings import Finding
from mast_tracer.losses import losses

DEFAULT_ENDPOINT = "http://127.0.0.1:4318"
_MODE = re.compile(r"1\.[1-5]|2\.[1-6]|3\.[1-3]")


@dataclass(frozen=True)
class Config:
    endpoint: str
    public_url: str | None
    token: str | None = field(repr=False)
    service: str
    version: str | None
    resource: dict[str, str]
    fingerprint: bool
    fingerprint_key: str | None = field(repr=False)
    redact: Callable[[str], str] | None
    stop_on: frozenset[str]
    nudge_on: frozenset[str]
    on_finding: Callable[[Finding], object] | None
    span_processor: SpanProcessor | None

    @property
    def guarded(self) -> bool:
        return bool(self.stop_on or self.nudge_on) or self.on_finding is not None


def read_config(options: dict[str, Any]) -> Config:
    """Raises ValueError, naming the setting, where a value makes no sense."""

    def setting(name: str, *variables: str) -> Any:
        if name in options:
            return options[name]
        return next((value for variable in variables if (value := os.environ.get(variable, "").strip())), None)

    for name in ("redact", "on_finding"):
        if name in options and not callable(options[name]):
            raise ValueError(f"{name} must be a function, not {type(options[name]).__name__}")
        if inspect.iscoroutinefunction(options.get(name)):
            raise ValueError(f"{name} must be a plain function: nothing would await an async one")
    resource = _resource_attributes()
    return Config(
        endpoint=_endpoint(str(setting("endpoint", "MAST_ENDPOINT") or DEFAULT_ENDPOINT)),
        public_url=os.environ.get("MAST_PUBLIC_URL", "").strip().rstrip("/") or None,
        token=_token(setting("token", "MAST_INGEST_TOKEN", "MAST_TOKEN")),
        service=str(setting("service", "OTEL_SERVICE_NAME") or resource.get("service.name") or _program_name()),
        version=str(options["version"]) if "version" in options else resource.get("service.version"),
        resource=resource,
        fingerprint=_wants_fingerprints(setting("content", "MAST_CONTENT") or "full"),
        fingerprint_key=os.environ.get("MAST_FINGERPRINT_KEY") or None,
        redact=options.get("redact"),
        stop_on=_modes(setting("stop_on", "MAST_STOP_ON") or (), "stop_on (MAST_STOP_ON)"),
        nudge_on=_modes(setting("nudge_on", "MAST_NUDGE_ON") or (), "nudge_on (MAST_NUDGE_ON)"),
        on_finding=options.get("on_finding"),
        span_processor=options.get("span_processor"),
    )


def _endpoint(value: str) -> str:
    address = value if "://" in value else f"http://{value}"
    try:
        parts = urlsplit(address)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and " " not in address
    except ValueError:
        valid = False
    if not valid:
        raise ValueError(f"endpoint (MAST_ENDPOINT) must look like {DEFAULT_ENDPOINT}, not {value!r}")
    return address.rstrip("/").removesuffix("/v1/traces")


def _token(value: Any) -> str | None:
    if value and not (isinstance(value, str) and value.strip().isprintable()):
        raise ValueError("token (MAST_INGEST_TOKEN, MAST_TOKEN) must be one line of printable text")
    return value.strip() if value else None


def _wants_fingerprints(value: object) -> bool:
    choice = str(value).lower()
    if choice not in ("full", "fingerprint"):
        # Whoever misspells this setting wanted less than the default, so nothing readable may leave.
        losses.warn_once("content", f"content (MAST_CONTENT) is full or fingerprint, not {value!r}: using fingerprint")
    return choice != "full"


def _modes(value: object, setting: str) -> frozenset[str]:
    items = (
        value if isinstance(value, Iterable) and not isinstance(value, str) else str(value).replace(",", " ").split()
    )
    modes = frozenset(map(str, items))
    for mode in modes:
        if not _MODE.fullmatch(mode):
            raise ValueError(f"{setting} takes MAST modes such as 1.3, not {mode!r}")
    return modes


def _resource_attributes() -> dict[str, str]:
    pairs = (pair.partition("=") for pair in os.environ.get("OTEL_RESOURCE_ATTRIBUTES", "").split(","))
    return {key.strip(): unquote(value.strip()) for key, equals, value in pairs if equals}


def _program_name() -> str:
    script = Path(sys.argv[0] if getattr(sys, "argv", None) else "")
    if script.name == "-m":  # at start-up, before Python has found the module
        return sys.orig_argv[-len(sys.argv)]
    name = script.parent.name if script.stem == "__main__" else script.stem
    return name if name and not name.startswith("-") else "python"
