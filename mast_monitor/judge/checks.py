"""A team's own checks: failures that it describes in plain words, and the judge looks for."""

from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict, Field, field_validator

from mast_monitor.findings import Severity
from mast_monitor.taxonomy import MODES


class Check(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, str_strip_whitespace=True)

    name: str = Field(pattern=r"^[\w.-]+$", max_length=60)  # a count in the pattern would take 6 MB to compile
    rule: str = Field(min_length=1, max_length=1000)
    mode: str = "1.1"
    severity: Severity | None = None  # None: the judge's
    services: tuple[str, ...] = ()  # empty: all
    remedy: str = Field("", max_length=1000)

    @field_validator("mode")
    @classmethod
    def _is_a_mode(cls, mode: str) -> str:
        if mode not in MODES:
            raise ValueError(f"{mode!r} is not one of the 14 modes")
        return mode

    @field_validator("severity", mode="before")
    @classmethod
    def _in_any_case(cls, severity: object) -> object:
        return severity.lower() if isinstance(severity, str) else severity

    def covers(self, service: str | None) -> bool:
        """Transcripts seldom name their service."""
        return not self.services or service is None or service in self.services


def named(name: str, checks: Sequence[Check]) -> Check | None:
    return next((check for check in checks if check.name.casefold() == name.strip().casefold()), None)
