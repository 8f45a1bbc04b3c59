"""The settings of a fleet."""

from contextlib import suppress
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator

from mast_monitor.common.settings import Settings

Role = Literal["all", "receiver", "worker"]


def server_urls(given: SecretStr | None) -> list[str]:
    urls = filter(None, map(str.strip, given.get_secret_value().split(",") if given else ()))
    return [url if "://" in url else f"nats://{url}" for url in urls]


def _is_server(url: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(url)
        return parts.scheme in ("nats", "tls") and bool(parts.hostname) and parts.port != 0
    return False


class FleetSettings(Settings):
    nats_url: SecretStr | None = Field(None, description="NATS servers, separated by commas. It turns the fleet on.")
    role: Role = Field("all", description="Whether this replica receives spans, analyses them, or both.")
    nats_stream: str = Field("mast", pattern=r"^[\w-]+$", description="The stream's name and its subjects' prefix.")
    nats_partitions: int = Field(32, ge=1, le=256, description="The most workers that can be busy. Fixed at creation.")
    nats_replicas: int | None = Field(None, ge=1, le=5, description="Copies of the stream: 3 in a cluster, else 1.")
    nats_max_bytes: int = Field(
        2**30, gt=0, description="Past this much backlog, senders must wait. Fixed at creation."
    )
    lease_seconds: float = Field(10, ge=1, description="How long a replica may be silent until others take over.")

    @field_validator("nats_url")
    @classmethod
    def _names_servers(cls, given: SecretStr | None) -> SecretStr | None:
        if given and not all(map(_is_server, server_urls(given) or [""])):
            raise ValueError("write each server as nats://host:4222 or tls://host:4222, with commas between them")
        return given
