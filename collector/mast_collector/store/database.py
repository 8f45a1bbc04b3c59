"""Opens the store, brings its format up to date, and hands out transactions."""

import logging
import secrets
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy.dialects import postgresql, sqlite

from mast_collector.settings import StoreSettings
from mast_collector.store import leases
from mast_collector.store.salvage import salvage
from mast_monitor.common.errors import UserError

log = logging.getLogger(__name__)

FILE_NAME = "mast.db"
LOCK_WAIT_SECONDS = 2
_TURN_WAIT_SECONDS = 5
_READER_WAIT_MS = 50
_PAGES_AT_ONCE = 2000
_RELEASABLE_PAGES = sa.text("SELECT freelist_count * auto_vacuum FROM pragma_freelist_count, pragma_auto_vacuum")
_MIGRATION_LOCK = 0x6D617374_01

P = ParamSpec("P")
T = TypeVar("T")


class Database:
    def __init__(self, settings: StoreSettings, *, create: bool = True, holder: str | None = None) -> None:
        """With the `holder` of a claim on PostgreSQL, writing fails once that claim is lost."""
        self.is_damaged = False
        self.repairs = 0
        self.holds_deleted_text = False
        self._holder = holder
        self.client_name = f"mast-{secrets.token_hex(6)}"
        self._write_lock = threading.Lock()
        self._upserts: dict[sa.Table, sa.Executable] = {}
        try:
            url = settings.database_url
            self.engine = _postgresql(url.get_secret_value(), self.client_name) if url else _sqlite(settings, create)
            self.is_sqlite = self.engine.dialect.name == "sqlite"
            sa.event.listen(self.engine, "handle_error", self._note_damage)
            self.despite_damage(self._migrate)
        except (OSError, sa.exc.DBAPIError) as error:
            raise UserError(f"can't open the store: {getattr(error, 'orig', error)}") from error

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with self.engine.connect() as connection:
            yield connection

    def ask(self, query: Callable[Concatenate[sa.Connection, P], T], *arguments: P.args, **named: P.kwargs) -> T:
        with self.read() as connection:
            return query(connection, *arguments, **named)

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction that is on disk when the block ends. One at a time, so spans commit in `seq` order."""
        with self._turn_to_write(), self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{LOCK_WAIT_SECONDS}s'")
                if self._holder and not leases.pin(connection, leases.SOLE_COLLECTOR, self._holder):
                    raise sa.exc.TimeoutError("another collector has taken this database over")
            yield connection

    @contextmanager
    def _turn_to_write(self) -> Iterator[None]:
        if not self._write_lock.acquire(timeout=_TURN_WAIT_SECONDS):
            raise sa.exc.TimeoutError("other writers are taking too long")
        try:
            yield
        finally:
            self._write_lock.release()

    def release_space(self) -> bool:
        """Shrinks SQLite's files after a deletion, and empties the log, which still holds the deleted text.

        Returns False, and leaves `holds_deleted_text` set, if a reader or a full disk is in the way.
        """
        self.holds_deleted_text, pages = self.is_sqlite, _PAGES_AT_ONCE // 4
        while self.holds_deleted_text and pages:
            with self._turn_to_write(), self.read() as connection:
                if not connection.scalar(_RELEASABLE_PAGES):
                    self.holds_deleted_text = not _empty_log(connection)
                    break
                # As a script, since `execute` would stop after one page.
                driver: Any = connection.connection.driver_connection
                try:
                    if pages < _PAGES_AT_ONCE:  # a step needs room in the log, and gives some back when that is emptied
                        _empty_log(connection)
                    driver.executescript(f"PRAGMA incremental_vacuum({pages})")
                    pages = min(pages + pages // 4 + 1, _PAGES_AT_ONCE)
                except (sqlite3.DatabaseError, sa.exc.OperationalError) as error:
                    code = getattr(getattr(error, "orig", error), "sqlite_errorcode", 0)
                    pages = pages // 4 if code == sqlite3.SQLITE_FULL else 0
            time.sleep(0.01)  # lets the other writers in
        return not self.holds_deleted_text

    def repair(self) -> None:
        """Replaces a damaged SQLite store with all of it that can be read."""
        log.error("The store is damaged. Copying all of it that can be read; spans are refused meanwhile")
        with self._turn_to_write():
            salvage(Path(self.engine.url.database or ""))
            self.is_damaged, self.holds_deleted_text = False, True
            self.repairs += 1
        log.warning("The store is repaired")

    def despite_damage(self, start: Callable[[], T]) -> T:
        """For the steps of a start, which must not fail for good on a damaged page."""
        try:
            return start()
        except sa.exc.DatabaseError:
            if not self.is_damaged:
                raise
        try:
            self.repair()
        except (OSError, sqlite3.Error) as error:
            raise UserError(f"the store is damaged, and its repair failed: {error}") from error
        return start()

    def _note_damage(self, context: sa.engine.ExceptionContext) -> None:
        if getattr(context.original_exception, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_CORRUPT:
            self.is_damaged = True

    def insert(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        """An INSERT that offers `on_conflict_do_nothing` and `on_conflict_do_update`."""
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)

    def upsert(self, table: sa.Table) -> sa.Executable:
        if table not in self._upserts:  # building one takes longer than running it
            insert = self.insert(table)
            changed = {column.name: insert.excluded[column.name] for column in table.c if not column.primary_key}
            self._upserts[table] = insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=changed)
        return self._upserts[table]

    def close(self) -> None:
        self.engine.dispose()

    def _migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", "mast_collector.store:migrations")
        scripts = ScriptDirectory.from_config(config)
        with self.read() as connection:
            stored = MigrationContext.configure(connection).get_current_revision()
            if stored and stored not in {script.revision for script in scripts.walk_revisions()}:
                raise UserError(f"the store has format {stored}, from a newer mast-monitor; upgrade to open it")
            if self.is_sqlite:
                if not stored:
                    connection.exec_driver_sql("PRAGMA auto_vacuum=INCREMENTAL")
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        if stored != scripts.get_current_head():
            with self.write() as connection:
                if not self.is_sqlite:  # replicas that start together take turns
                    connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
                    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
                config.attributes["connection"] = connection
                command.upgrade(config, "head")


def _empty_log(connection: sa.Connection) -> bool:
    """Every writer waits while this does, so it waits only briefly for readers."""
    connection.exec_driver_sql(f"PRAGMA busy_timeout={_READER_WAIT_MS}")
    try:
        return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout={LOCK_WAIT_SECONDS * 1000}")


def _postgresql(given: str, client_name: str) -> sa.Engine:
    if not given.startswith(("postgresql", "postgres:")):
        raise UserError("database_url must start with postgresql://; for SQLite, leave it out and set --data-dir")
    try:
        return sa.create_engine(
            sa.make_url(given).set(drivername="postgresql+psycopg"),
            connect_args={
                "application_name": client_name,
                "connect_timeout": 5,
                "tcp_user_timeout": 30_000,
                "prepare_threshold": None,  # behind a pooler, the next transaction may get another session
            },
            pool_pre_ping=True,
            hide_parameters=True,
        )
    except ImportError as error:
        raise UserError("PostgreSQL needs the `postgres` extra: pip install '.[postgres]'") from error
    except (ValueError, sa.exc.ArgumentError):
        raise UserError("database_url is not of the form postgresql://user:password@host:port/name") from None


def existing_file(settings: StoreSettings) -> Path:
    if not (path := settings.data_dir / FILE_NAME).exists():
        raise UserError(f"there is no store in {settings.data_dir}; name the collector's folder with --data-dir")
    return path


def _keep_private(store: Path) -> None:
    """SQLite gives its other files the mode of the main one."""
    if not store.exists():  # opening and closing a file would drop this process's locks on it
        store.touch(mode=0o600)
    for path in store.parent.glob(f"{FILE_NAME}*"):
        with suppress(PermissionError, FileNotFoundError):  # another user's, or a log that has just been closed
            path.chmod(path.stat().st_mode & 0o700)


def _sqlite(settings: StoreSettings, create: bool) -> sa.Engine:
    path = settings.data_dir / FILE_NAME if create else existing_file(settings)
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    _keep_private(path)
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path)),
        connect_args={"timeout": LOCK_WAIT_SECONDS, "isolation_level": None},  # `write` begins its own transactions
        pool_use_lifo=True,  # the connection that wrote last still has the pages
        hide_parameters=True,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        connection.execute("PRAGMA synchronous=FULL")
        connection.execute("PRAGMA secure_delete=FAST")
        connection.execute("PRAGMA temp_store=MEMORY")  # or an insert of many rows keeps its undo log in a file
        connection.execute("PRAGMA wal_autocheckpoint=4000")
        connection.execute(f"PRAGMA journal_size_limit={32 * 2**20}")

    return engine
