"""The collector's own settings."""

from pathlib import Path
from typing import Annotated

from pydantic import ByteSize, Field, SecretStr

from mast_collector.settings.access import AccessSettings
from mast_collector.settings.fleet import FleetSettings
from mast_monitor.common.errors import UserError
from mast_monitor.common.settings import Settings
from mast_monitor.inputs.redaction import RedactionSettings

Size = Annotated[ByteSize, Field(gt=0)]  # 1000000, or 1MB
Days = Annotated[float, Field(gt=0, le=36_500)]


class StoreSettings(Settings):
    data_dir: Path = Field(Path("mast-data"), description="The folder of the SQLite store.")
    database_url: SecretStr | None = Field(None, description="A PostgreSQL URL, to use in place of SQLite.")


class CollectorSettings(StoreSettings, AccessSettings, RedactionSettings, FleetSettings):
    host: str = Field("127.0.0.1", description="The address to listen on.")
    port: int = Field(4318, ge=0, le=65535, description="The port for OTLP/HTTP, the API and the pages.")
    grpc_port: int = Field(4317, ge=0, le=65535, description="The port for OTLP/gRPC; 0 turns it off.")
    grace_seconds: float = Field(2, ge=0, le=10**8, description="The wait after a run's root and its last span.")
    idle_seconds: float = Field(900, gt=0, le=10**8, description="The silence after which a rootless run is abandoned.")

    retention_days: Days = Field(14, description="How long a closed run is kept after its last span.")
    flagged_retention_days: Days = Field(90, description="The same for a run with an alarm; never the shorter one.")
    other_retention_days: Days = Field(0.05, description="The same for a trace with no agent, model or tool span.")
    max_store_bytes: Size = Field(ByteSize(10 * 2**30), description="Past this, the oldest runs go, flagged ones last.")
    retention_check_seconds: float = Field(30, gt=0, description="How often retention is applied.")

    max_body_bytes: Size = Field(ByteSize(32 * 2**20), description="The largest request, also after unzipping.")
    max_zip_ratio: int = Field(500, gt=0, description="How many times its size a large body may unzip to.")
    max_attribute_bytes: Size = Field(ByteSize(16 * 2**20), description="The largest attribute of a span.")
    max_run_spans: int = Field(100_000, gt=0, description="The most spans in one run.")
    max_open_runs: int = Field(250_000, gt=0, description="The most runs that are open at once.")
    max_backlog_spans: int = Field(20_000, gt=0, description="Past this many unanalysed spans, senders must wait.")
    max_connections: int = Field(5000, gt=0, description="The most connections, for HTTP and gRPC each.")
    slow_client_seconds: float = Field(30, gt=0, description="How long headers, a body or a reply's reading may take.")
    max_analysis_seconds: float = Field(5, gt=0, description="The CPU time after which one run's analysis has hung.")
    max_cached_bytes: Size = Field(ByteSize(512 * 2**20), description="The memory for open runs, by an estimate.")
    analysis_processes: int | None = Field(
        None,
        gt=0,
        le=64,
        description="The most processes that run detectors. By default one for each core but one, up to 4.",
    )
    max_label_values: int = Field(200, gt=0, description="The most values of one metric label; the rest are `other`.")

    @property
    def needs_key(self) -> bool:
        """Whether the collector must come by the pseudonyms' key itself."""
        return self.redact and not self.redaction_key

    def model_post_init(self, context: object, /) -> None:
        if self.nats_url and not self.database_url:
            raise UserError("MAST_NATS_URL needs MAST_DATABASE_URL too: a fleet's replicas share one PostgreSQL")
        if self.role != "all" and not self.nats_url:
            raise UserError(f"--role {self.role} is for a fleet, and needs MAST_NATS_URL")
