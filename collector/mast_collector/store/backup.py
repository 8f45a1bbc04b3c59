"""A consistent copy of a SQLite store, whether or not a collector is serving it."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from mast_collector.settings import StoreSettings
from mast_collector.store.database import FILE_NAME, existing_file
from mast_monitor.common.errors import UserError


def back_up(settings: StoreSettings, destination: Path) -> Path:
    """`destination` is a folder that can be served, whatever its name. The store's format is left as it is."""
    if settings.database_url:
        raise UserError("this store is in PostgreSQL; back it up with pg_dump, which also works while serving")
    source = existing_file(settings)
    target = destination.parent / FILE_NAME if destination.name == FILE_NAME else destination / FILE_NAME
    if target.exists():
        raise UserError(f"{target} exists already")
    try:
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Under another name until it is whole, so that a broken-off copy can't pass for a backup.
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".mast-backup-") as folder:
            copy = Path(folder, FILE_NAME)
            copy.touch(mode=0o600)
            with closing(sqlite3.connect(source)) as store:
                store.execute("VACUUM INTO ?", [str(copy)])
            with closing(sqlite3.connect(copy)) as store:  # format 1 holds the pseudonyms' key
                store.executescript("PRAGMA secure_delete=ON; DELETE FROM secrets")
            with copy.open("rb+") as written:
                os.fsync(written.fileno())
            return copy.rename(target)
    except (OSError, sqlite3.Error) as error:
        raise UserError(f"can't back up to {target}: {error}") from error
