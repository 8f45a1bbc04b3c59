"""The judge's settings."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from mast_monitor.common.errors import UserError
from mast_monitor.common.settings import Settings
from mast_monitor.common.urls import SecretUrl
from mast_monitor.findings import Severity
from mast_monitor.judge.checks import Check, named

SMALLEST_WINDOW = 4000


class JudgeSettings(Settings):
    judge_url: SecretUrl | None = Field(None, description="The model API's base URL. The judge is off without it.")
    judge_model: str | None = Field(None, description="The model that judges.")
    judge_api_key: SecretStr | None = Field(None, description="The key of the model API, if it needs one.")
    judge_api: Literal["openai", "anthropic"] | None = Field(None, description="The API's kind; by default, by URL.")
    judge_window: int = Field(128_000, ge=SMALLEST_WINDOW, description="The model's context window, in tokens.")
    judge_output_tokens: int = Field(8000, gt=0, description="The longest reply; at most a quarter of the window.")
    judge_max_parts: int = Field(20, gt=0, description="A run that needs more requests than this gets no verdict.")
    judge_timeout_seconds: float = Field(180, gt=0, description="How long one request to the model may take.")
    judge_concurrency: int = Field(4, gt=0, le=64, description="How many requests to the model run at once.")
    judge_severity: Severity = Field("warning", description="The severity of the judge's findings.")
    judge_taxonomy: Path | None = Field(None, description="A learned taxonomy.json, or a folder of them.")
    judge_checks: tuple[Check, ...] = Field((), description="A team's own checks, in plain words.")
    judge_opinion_share: float = Field(
        0.5, ge=0, le=1, description="The share of the budget that second opinions may take; 0 turns them off."
    )
    judge_rate: float = Field(0.05, gt=0, le=1, description="The chance that a run is judged, budget allowing.")
    judge_flagged_rate: float = Field(0.5, gt=0, le=1, description="The chance for a flagged or risky run.")
    judge_risk: float = Field(0.5, ge=0, description="The risk from which a run counts as risky.")
    judge_open_steps: int = Field(100, ge=0, description="An open run may be judged from this length; 0 for never.")
    judge_daily_tokens: int = Field(5_000_000, gt=0, description="The collector's limit on judge tokens a UTC day.")
    judge_daily_cost: float | None = Field(None, gt=0, description="The limit on money a day; it needs the prices.")
    judge_input_price: float = Field(0, ge=0, description="The price of a million input tokens.")
    judge_output_price: float = Field(0, ge=0, description="The price of a million output tokens.")

    @field_validator("judge_api_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        text = key.get_secret_value().strip() if key else ""
        if not (text.isascii() and text.isprintable()):
            raise ValueError("a key is one line of ASCII")
        return SecretStr(text) if text else None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.judge_url and not self.judge_model:
            raise UserError("MAST_JUDGE_URL is set, so MAST_JUDGE_MODEL must name a model")
        if self.judge_daily_cost and not (self.judge_input_price or self.judge_output_price):
            raise UserError("MAST_JUDGE_DAILY_COST needs MAST_JUDGE_INPUT_PRICE and MAST_JUDGE_OUTPUT_PRICE")
        if twice := [one for one in self.judge_checks if named(one.name, self.judge_checks) is not one]:
            raise UserError(f"two of judge_checks have the name {twice[0].name}")
        return self

    def checks_for(self, service: str | None) -> list[Check]:
        return [check for check in self.judge_checks if check.covers(service)]

    def cost(self, input_tokens: float, output_tokens: float) -> float:
        return (input_tokens * self.judge_input_price + output_tokens * self.judge_output_price) / 1e6

    def output_tokens(self, window: int) -> int:
        return min(self.judge_output_tokens, window // 4)
