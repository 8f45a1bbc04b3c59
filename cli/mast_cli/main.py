"""`mast-monitor`: gathers the commands, and gives every option its `MAST_` variable and its TOML key."""

import importlib
import os
import pkgutil
import sys
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError
from pydantic_settings import SettingsError

from mast_cli import commands
from mast_cli.known_settings import unknown_keys
from mast_cli.terminal import note
from mast_monitor.common.errors import UserError
from mast_monitor.common.settings import CONFIG_VARIABLE, config_file


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(version("mast-monitor"))
        raise typer.Exit


def _start(
    context: typer.Context,
    config: Annotated[Path | None, typer.Option(envvar=CONFIG_VARIABLE, help="A TOML file of settings.")] = None,
    _version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Name the failures of LLM agent runs, live or from files."""
    if config:
        os.environ[CONFIG_VARIABLE] = str(config)
    if not (keys := config_file()):
        return
    every_option = list(options(context.command))
    for problem in unknown_keys(keys, dict(every_option)):
        note(f"{os.environ[CONFIG_VARIABLE]}: {problem}")
    for key, option in every_option:
        if key in keys:
            is_lone_item = option.multiple and not isinstance(keys[key], list)
            option.default, option.required = [keys[key]] if is_lone_item else keys[key], False


def options(group: Any) -> Iterator[tuple[str, Any]]:
    """Every option of every command under `group`, with the key that sets it."""
    for command in getattr(group, "commands", {}).values():
        yield from options(command)
        for parameter in command.params:
            if parameter.param_type_name == "option":
                yield parameter.opts[0].lstrip("-").replace("-", "_"), parameter


def build() -> Any:
    app = typer.Typer(callback=_start, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}").register(app)
    root = typer.main.get_command(app)
    for key, option in options(root):
        option.envvar = f"MAST_{key.upper()}"
    return root


def main() -> None:
    # Our matrices are small. NumPy's threads would only spin, and on a busy machine take many times the work's CPU.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        build()()
    except ValidationError as error:
        for problem in error.errors():
            note(f"setting {'.'.join(map(str, problem['loc']))}".strip() + f": {problem['msg']}")
        sys.exit(2)
    except (UserError, SettingsError) as error:
        note(str(error))
        sys.exit(2)
