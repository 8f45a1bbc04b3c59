"""`mast-monitor backup`."""

from pathlib import Path
from typing import Annotated

import typer


def backup(
    destination: Annotated[Path, typer.Argument(help="A folder, which `serve --data-dir` can then use.")],
    data_dir: Annotated[Path | None, typer.Option(help="The folder of the store.", show_default="mast-data")] = None,
) -> None:
    """Copy the store, also while a collector is serving it."""
    from mast_collector.settings import StoreSettings
    from mast_collector.store.backup import back_up

    copy = back_up(StoreSettings(data_dir=data_dir) if data_dir else StoreSettings(), destination)
    typer.echo(f"Wrote {copy} ({copy.stat().st_size / 1e6:,.1f} MB).")


def register(app: typer.Typer) -> None:
    app.command()(backup)
