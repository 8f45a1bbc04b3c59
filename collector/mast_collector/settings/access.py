"""The settings that close a collector."""

from pathlib import Path

from pydantic import Field, SecretStr, field_validator

from mast_monitor.common.settings import Settings


class AccessSettings(Settings):
    token: SecretStr | None = Field(None, description="A token that may send, read and change.")
    ingest_token: SecretStr | None = Field(None, description="A token that may only send spans.")
    read_token: SecretStr | None = Field(None, description="A token that may read the pages, the API and the metrics.")
    admin_token: SecretStr | None = Field(None, description="A token that may read, mark, mute and delete.")
    allow_anonymous: bool = Field(False, description="Listen beyond loopback although no token is set.")
    allowed_hosts: str = Field("", description="With no token: more host names to answer to, separated by commas.")
    public_url: str | None = Field(None, description="Where people reach the pages, for links in alerts.")
    tls_cert: Path | None = Field(None, description="A PEM certificate chain. It turns on TLS for HTTP and gRPC.")
    tls_key: Path | None = Field(None, description="The certificate's private key, unless that file holds it too.")

    @field_validator("token", "ingest_token", "read_token", "admin_token")
    @classmethod
    def _fit_for_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        if token is None:
            return None
        text = token.get_secret_value().strip()  # a secret that came from a file often ends in a newline
        if not (text and text.isascii() and text.isprintable()):
            raise ValueError("a token must be printable ASCII, and not blank")
        return SecretStr(text)

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _joined(cls, hosts: object) -> object:
        return ",".join(map(str, hosts)) if isinstance(hosts, list) else hosts
