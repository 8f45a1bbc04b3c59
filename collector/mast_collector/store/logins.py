"""Logins that were ended before their time."""

import hashlib
import time

import sqlalchemy as sa

from mast_collector.store.database import Database
from mast_collector.store.tables.core import ended_logins


def end_login(database: Database, cookie: str, longest_seconds: int) -> None:
    now_ns = time.time_ns()
    row = {"digest": _digest(cookie), "until_ns": now_ns + longest_seconds * 10**9}
    with database.write() as connection:
        connection.execute(ended_logins.delete().where(ended_logins.c.until_ns < now_ns))
        connection.execute(database.upsert(ended_logins), row)


def has_ended(connection: sa.Connection, cookie: str) -> bool:
    return bool(connection.scalar(sa.exists().where(ended_logins.c.digest == _digest(cookie)).select()))


def _digest(cookie: str) -> bytes:
    return hashlib.sha256(cookie.encode()).digest()
