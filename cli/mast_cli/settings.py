"""The settings of the commands that talk to a collector."""

from pydantic import Field, SecretStr

from mast_monitor.common.settings import Settings


class ClientSettings(Settings):
    token: SecretStr | None = Field(None, description="The collector's token.")
    ingest_token: SecretStr | None = Field(None, description="A token that may only send spans.")
    read_token: SecretStr | None = Field(None, description="A token that may only read.")
