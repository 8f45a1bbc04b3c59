"""Addresses of the pages, for people who are sent there from outside."""

from dataclasses import dataclass

from mast_collector.links import link, problem_link, run_link, segment
from mast_collector.settings import CollectorSettings
from mast_collector.store.outbox import Notice
from mast_collector.triage.problem_ids import ProblemKey

_LOCAL_HOSTS = ("0.0.0.0", "::")


@dataclass(frozen=True, slots=True)
class Links:
    base: str

    @classmethod
    def of(cls, settings: CollectorSettings) -> "Links":
        host = "localhost" if settings.host in _LOCAL_HOSTS else settings.host
        address = f"[{host}]:{settings.port}" if ":" in host else f"{host}:{settings.port}"
        scheme = "https" if settings.tls_cert else "http"
        return cls((settings.public_url or f"{scheme}://{address}").rstrip("/"))

    def finding(self, notice: Notice) -> str:
        return f"{self.base}{run_link(notice.run_id)}#finding-{segment(notice.finding.id)}"

    def problem(self, notice: Notice) -> str:
        return self.base + problem_link(ProblemKey(notice.service or "", notice.finding.signature).id)

    def runs_like(self, notice: Notice) -> str:
        return self.base + link("/runs", service=notice.service, mode=notice.finding.mode)
