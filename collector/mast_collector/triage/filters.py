"""The query strings that the pages and the API share."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from mast_collector.triage.periods import Period
from mast_collector.triage.problems import State
from mast_monitor.findings import Severity, Status

_ANY_CASE = BeforeValidator(lambda given: given.strip().lower() if isinstance(given, str) else given)
AnyCasePeriod = Annotated[Period, _ANY_CASE]


class Filters(BaseModel, extra="forbid"):
    """A mistyped filter is refused, since ignoring it would answer another question."""

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Nor with the parameters that mail programs add to links."""
        is_blank = {name: value == "" and name in cls.model_fields for name, value in given.items()}
        return {name: value for name, value in given.items() if not is_blank[name] and not name.startswith("utm_")}


class RunSearch(Filters):
    q: str = ""
    service: str = ""
    mode: str = ""
    status: Annotated[Status, _ANY_CASE] | None = None
    flagged: bool | None = None
    severity: Annotated[Severity, _ANY_CASE] | None = None
    version: str = ""
    agent: str = ""
    signature: str = ""
    detector: str = ""
    problem: str = ""
    session: str = ""
    session_id: str = ""
    user_id: str = ""
    tag: Annotated[list[str], Field(max_length=32)] = []
    tags: Annotated[str, Field(max_length=8000)] = ""  # between commas
    period: AnyCasePeriod = "all"
    since: datetime | None = None
    until: datetime | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] | None = None
    cursor: str = ""

    @property
    def all_tags(self) -> list[str]:
        return list(filter(None, map(str.strip, [*self.tag, *self.tags.split(",")[:32]])))


class ProblemSearch(Filters):
    service: str = ""
    state: Annotated[State, _ANY_CASE] | None = None
    period: AnyCasePeriod = "all"
    limit: Annotated[int, Field(ge=1, le=1000)] = 100


class ByPeriod(Filters):
    period: AnyCasePeriod = "all"


class ByService(Filters):
    service: str = ""
