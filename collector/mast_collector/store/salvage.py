"""Rebuilds a SQLite store from the rows that can still be read."""

import logging
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

log = logging.getLogger(__name__)

_ROWS_AT_ONCE = 100
_LAST_ROWID = 2**62
_SCHEMA = "SELECT type, name, sql FROM sqlite_schema WHERE sql NOT NULL AND name NOT LIKE 'sqlite%' ORDER BY type DESC"


def salvage(path: Path) -> None:
    """The copy goes back in one transaction of SQLite's own, so other connections and a crash see all or none of it."""
    with (
        tempfile.TemporaryDirectory(dir=path.parent, prefix=".mast-repair-") as folder,
        closing(sqlite3.connect(path, timeout=60)) as damaged,
        closing(sqlite3.connect(Path(folder, path.name))) as sound,
    ):
        sound.executescript("PRAGMA auto_vacuum=INCREMENTAL; PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF")
        schema = damaged.execute(_SCHEMA).fetchall()
        for _, _, statement in schema:
            sound.execute(statement)
        for table in (name for kind, name, _ in schema if kind == "table"):
            marks = ", ".join("?" for _ in sound.execute(f"PRAGMA table_info({table})"))
            sound.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({marks})", _readable_rows(damaged, table))
        _keep_numbering(damaged, sound)
        sound.commit()
        sound.backup(damaged)


def _readable_rows(store: sqlite3.Connection, table: str) -> Iterator[tuple[Any, ...]]:
    """Row by row around a damaged page. The steps grow, or a damaged last page would be searched for ever."""
    query = f"SELECT rowid, * FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT ?"
    position = failures = 0
    wanted = _ROWS_AT_ONCE
    while position < _LAST_ROWID:
        try:
            rows = store.execute(query, (position, wanted)).fetchall()
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF != sqlite3.SQLITE_CORRUPT:
                raise
            if wanted == 1:
                if not failures:
                    log.error("Rows of the table %s are lost, from row %d on its damaged page", table, position + 1)
                failures += 1
                position += 1 + failures // 100
                failures += failures // 100
            wanted = 1
            continue
        if not rows:
            return
        yield from (row[1:] for row in rows)
        position, failures, wanted = rows[-1][0], 0, min(2 * wanted, _ROWS_AT_ONCE)


def _keep_numbering(damaged: sqlite3.Connection, sound: sqlite3.Connection) -> None:
    """The number of a lost or deleted span must not be given out again: the analysis may be past it."""
    given_out = sound.execute("SELECT 'spans', position FROM cursors WHERE name = 'analysed'").fetchall()
    given_out += sound.execute("SELECT name, seq FROM sqlite_sequence").fetchall()
    with suppress(sqlite3.DatabaseError):
        given_out += damaged.execute("SELECT name, seq FROM sqlite_sequence").fetchall()
    sound.execute("DELETE FROM sqlite_sequence")
    sound.executemany("INSERT INTO sqlite_sequence VALUES (?, ?)", dict(sorted(given_out)).items())
