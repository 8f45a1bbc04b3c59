"""Where settings come from: arguments, then `MAST_` variables, then the TOML file that `MAST_CONFIG` names."""

import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic_settings import BaseSettings, InitSettingsSource, PydanticBaseSettingsSource, SettingsConfigDict

from mast_monitor.common.errors import UserError

CONFIG_VARIABLE = "MAST_CONFIG"


def config_file() -> dict[str, Any]:
    if not (path := os.environ.get(CONFIG_VARIABLE)):
        return {}
    try:
        table = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UserError(f"{path}: {error}") from error
    return {key.lower().replace("-", "_"): value for key, value in table.items()}


class Settings(BaseSettings):
    """Each part of the product declares its own keys in a subclass, and describes each in its `Field`."""

    model_config = SettingsConfigDict(env_prefix="MAST_", env_ignore_empty=True, extra="ignore", frozen=True)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, env_settings, InitSettingsSource(settings_cls, config_file())
