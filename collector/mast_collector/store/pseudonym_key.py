"""The pseudonyms' key. It is kept apart from the store, since with both one could test guesses of a card number."""

import os
import secrets
import tempfile
from pathlib import Path

import sqlalchemy as sa

from mast_collector.store.database import Database
from mast_collector.store.tables import core
from mast_monitor.common.errors import UserError

FILE_NAME = "redaction.key"
_STORED = sa.select(core.secrets.c.value).where(core.secrets.c.name == "redaction")


def key_in_use(database: Database, folder: Path) -> bytes:
    """The one in the folder, else the one that format 1 stored, else a new one."""
    if (path := folder / FILE_NAME).exists():
        return path.read_bytes()
    with database.read() as connection:
        return connection.scalar(_STORED) or secrets.token_hex(32).encode()


def key_in_folder(database: Database, folder: Path) -> bytes:
    try:
        key = key_in_use(database, folder)
        if not (folder / FILE_NAME).exists():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as written:  # only its owner can read it
                written.write(key)
                written.flush()
                os.fsync(written.fileno())
            Path(written.name).replace(folder / FILE_NAME)
    except OSError as error:
        advice = "pick another --data-dir, or set MAST_REDACTION_KEY"
        raise UserError(f"can't keep the pseudonyms' key in {folder} ({error.strerror}); {advice}") from error
    forget_stored_key(database)
    return key


def forget_stored_key(database: Database) -> None:
    with database.read() as connection:
        if connection.scalar(_STORED) is None:
            return
    with database.write() as connection:
        connection.execute(core.secrets.delete())
    database.release_space()
