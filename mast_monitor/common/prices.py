"""A model's price, as a team states it."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

_Rate = Annotated[float, Field(ge=0, le=10**6)]


class Price(BaseModel):
    """US dollars for a million tokens. Cached tokens with no price of their own cost the same as other input."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", alias_generator=lambda key: key.replace("_", "-"), populate_by_name=True
    )

    input: _Rate
    output: _Rate
    cache_read: _Rate | None = None
    cache_write: _Rate | None = None
