"""A system's own failure codes, in the format of AdaMAST's taxonomy.json."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, field_validator

from mast_monitor.common.errors import UserError
from mast_monitor.taxonomy import MODES

AXES = {"A": "system", "B": "role", "C": "domain"}
_MAX_LISTED = 600


class _Document(BaseModel):
    # The format asks its readers to keep the keys that they don't know.
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)


class Code(_Document):
    id: str = Field(min_length=1, max_length=100)
    name: str = Field(min_length=1, max_length=200)
    description: str = Field("", validation_alias=AliasChoices("description", "definition"))
    category: str = ""
    when_to_use: Any = None
    when_not_to_use: Any = None
    applies_to_role: Any = None
    mast_mode: str | None = None  # ours: AdaMAST ties a code to no mode

    @field_validator("mast_mode")
    @classmethod
    def _is_a_mode(cls, mode: str | None) -> str | None:
        if mode and mode not in MODES:
            raise ValueError(f"{mode!r} is not one of the 14 modes")
        return mode

    def listing(self) -> str:
        notes = {
            "Role": self.applies_to_role,
            "Use when": self.when_to_use,
            "Not when": self.when_not_to_use,
            "Nearest mode": self.mast_mode,
        }
        pieces = [self.description, *(f"{label}: {note}" for label, note in notes.items() if note)]
        return " ".join(f"{self.id} {self.name}: {' | '.join(piece[:_MAX_LISTED] for piece in pieces)}".split())


class Codebook(_Document):
    schema_version: int = Field(1, le=1)
    status: str = "accepted"
    service: str | None = None  # ours: the one service that the codes are for
    codes: list[Code] = Field(min_length=1)
    id_high_water: dict[str, int] = {}  # the highest number that each axis has ever given out

    @field_validator("codes")
    @classmethod
    def _ids_differ(cls, codes: list[Code]) -> list[Code]:
        if twice := [name for name, count in Counter(code.id for code in codes).items() if count > 1]:
            raise ValueError(f"two codes have the id {twice[0]!r}")
        return codes

    def get(self, code_id: str) -> Code | None:
        return next((code for code in self.codes if code.id.casefold() == code_id.strip().casefold()), None)

    def listing(self) -> str:
        return "\n".join(code.listing() for code in self.codes)

    def to_json(self) -> str:
        return self.model_dump_json(indent=2, exclude_none=True) + "\n"


def read_codebook(path: Path) -> Codebook:
    try:
        return Codebook.model_validate(json.loads(path.read_bytes()))
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "the top"
        raise UserError(f"{path}: not a taxonomy: at {where}: {problem['msg']}") from error
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: not JSON: {error}") from error


class Codebooks:
    """The taxonomies that the judge uses: at most one for each service, and one for all the others."""

    def __init__(self, path: Path | None) -> None:
        self._by_service: dict[str | None, Codebook] = {}
        paths = sorted(path.glob("*.json")) if path and path.is_dir() else [path] if path else []
        for one in paths:
            codebook = read_codebook(one)
            if codebook.status.lower() != "accepted":
                raise UserError(f'{one} is marked {codebook.status}: check its codes, then set "status" to "accepted"')
            if self._by_service.setdefault(codebook.service, codebook) is not codebook:
                raise UserError(f"{one}: another taxonomy is for {codebook.service or 'all services'} too")

    def of(self, service: str | None) -> Codebook | None:
        if service is None and len(self._by_service) == 1:  # transcripts seldom name their service
            return next(iter(self._by_service.values()))
        return self._by_service.get(service) or self._by_service.get(None)
