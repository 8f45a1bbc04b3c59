"""The options by which commands pick runs."""

import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from mast_monitor.common.errors import UserError
from mast_monitor.common.times import nanoseconds

_STORE = "Stored runs"
_TIME = "a date, an RFC 3339 time, or an age such as 30m, 12h or 7d"

DataDir = Annotated[
    Path | None, typer.Option(help="The folder of the store.", show_default="mast-data", rich_help_panel=_STORE)
]
Runs = Annotated[list[str] | None, typer.Option("--run", help="A run's id; may be repeated.", rich_help_panel=_STORE)]
Service = Annotated[str | None, typer.Option(help="The service's name.", rich_help_panel=_STORE)]
Since = Annotated[str | None, typer.Option(help=f"The earliest start: {_TIME}.", rich_help_panel=_STORE)]
Until = Annotated[str | None, typer.Option(help="Runs that started before this time.", rich_help_panel=_STORE)]
Format = Annotated[str | None, typer.Option("--format", help="The files' format.", show_default="told by content")]
Suspects = Annotated[
    bool, typer.Option("--suspects", help="Have the judge decide the detectors' suspicions, and read no whole run.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_AGE = re.compile(r"(\d{1,4}) ?([smhdw])", re.IGNORECASE)
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


@dataclass(frozen=True, slots=True)
class Selection:
    """Which stored runs. With no `data_dir`, the settings name the store."""

    data_dir: Path | None = None
    runs: list[str] | None = None
    service: str | None = None
    since: str | None = None
    until: str | None = None
    version: str | None = None


def moment_ns(text: str | None) -> int | None:
    if not text:
        return None
    if age := _AGE.fullmatch(text.strip()):
        return time.time_ns() - int(age[1]) * _SECONDS[age[2].lower()] * 10**9
    try:
        return nanoseconds(text.strip().upper())
    except ValueError:
        raise UserError(f"{text!r} is no time: give {_TIME} (2026-03-31, 2026-03-31T14:00:00Z)") from None
