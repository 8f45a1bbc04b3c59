"""`python -m dashboards`."""

import os
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError
from pydantic_settings import SettingsError

from dashboards.files import generated_files
from dashboards.settings import DashboardSettings
from mast_monitor.common.errors import UserError
from mast_monitor.common.settings import CONFIG_VARIABLE, config_file


def generate(
    out: Annotated[Path, typer.Option(help="The folder to write to.", show_default="dashboards")] = Path(
        __file__
    ).parent,
    config: Annotated[Path | None, typer.Option(envvar=CONFIG_VARIABLE, help="A TOML file of settings.")] = None,
) -> None:
    """Write the Prometheus rules and the Grafana files. docs/alerts.md lists the settings."""
    if config:
        os.environ[CONFIG_VARIABLE] = str(config)
    try:
        for key in config_file().keys() - DashboardSettings.model_fields.keys():
            if key.startswith("alert_"):  # the file may hold the collector's keys too
                raise UserError(f"{key} is no setting; docs/alerts.md lists them")
        for name, text in generated_files(DashboardSettings()).items():
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (out / name).write_text(text, encoding="utf-8", newline="\n")
            typer.echo(out / name)
    except ValidationError as error:
        for problem in error.errors():
            typer.echo(" ".join(["Bad setting", *map(str, problem["loc"])]) + f": {problem['msg']}", err=True)
        raise typer.Exit(2) from None
    except (UserError, SettingsError, OSError) as error:
        typer.echo(error, err=True)
        raise typer.Exit(2) from None


if __name__ == "__main__":
    typer.run(generate)
