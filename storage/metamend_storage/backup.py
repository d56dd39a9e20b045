"""A backup of either database is a SQLite file, and restores into either. So it is also the way to move."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Connection, Engine, func, insert, select
from sqlalchemy.exc import DBAPIError

from metamend_core.refusals import Refusal
from metamend_storage.database import SqlDatabase, open_database
from metamend_storage.engine import DatabaseProblem, in_one_line
from metamend_storage.prepared import execute
from metamend_storage.sql import metadata

_ROWS_AT_ONCE = 2_000


def back_up(engine: Engine, path: Path) -> None:
    """One consistent moment, taken while others write. The file appears whole or not at all."""
    if path.exists():
        raise Refusal(f"{path} exists already. Choose another name, so that no backup is lost.")
    if not path.parent.is_dir():
        raise Refusal(f"There is no folder {path.parent} to save the backup in.")
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".metamend-") as folder:
        partial = Path(folder, "backup.db")
        try:
            with closing(open_database(f"sqlite:///{partial}")) as new, _transaction(new.engine) as target:
                count = _copy(engine, target)
        except (DatabaseProblem, DBAPIError) as error:
            raise Refusal(f"{path} was not saved: {in_one_line(error)}.") from None
        if not count:
            raise Refusal("The database is empty. Check METAMEND_DATABASE_URL, and the current folder.")
        partial.rename(path)


def restore(path: Path, engine: Engine) -> None:
    # A copy is opened, since an older backup has to be migrated and must stay as it is.
    # That comes before the transaction, which PostgreSQL would end for being idle.
    with tempfile.TemporaryDirectory() as folder:
        try:
            backup = _open_whole(Path(shutil.copyfile(path, Path(folder, "backup.db"))))
        except (DatabaseProblem, sqlite3.DatabaseError) as problem:
            raise Refusal(f"{path} is not a backup that can be read: {problem}.") from None
        with closing(backup), _transaction(engine) as target:
            if any(target.execute(select(table).limit(1)).first() for table in metadata.sorted_tables):
                raise Refusal(
                    "The database is not empty. Point METAMEND_DATABASE_URL at a new one, and restore there."
                )
            if not _copy(backup.engine, target):
                raise Refusal(f"{path} holds nothing of Metamend's. Check that it is the backup.")


def _open_whole(file: Path) -> SqlDatabase:
    with closing(sqlite3.connect(file)) as connection:
        [[page_size]] = connection.execute("PRAGMA page_size")
        [[verdict]] = connection.execute("PRAGMA integrity_check(1)")
    # SQLite reads the missing end of a page as zeros, and its own check need not notice.
    if verdict != "ok" or file.stat().st_size % page_size:
        raise DatabaseProblem("it is cut short or damaged. Copy it again, or take another")
    return open_database(f"sqlite:///{file}")


@contextmanager
def _transaction(engine: Engine) -> Iterator[Connection]:
    """It sees the database as of one moment."""
    with engine.connect() as connection:
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN")
        else:
            connection.execution_options(isolation_level="REPEATABLE READ").begin()
        yield connection
        connection.commit()


def _copy(engine: Engine, target: Connection) -> int:
    count = 0
    with _transaction(engine) as source:
        for table in metadata.sorted_tables:
            add = insert(table)
            for rows in source.execution_options(yield_per=_ROWS_AT_ONCE).execute(select(table)).partitions():
                execute(target, add, [row._asdict() for row in rows])
                count += len(rows)
            if target.dialect.name == "postgresql" and (serial := table.autoincrement_column) is not None:
                sequence = func.pg_get_serial_sequence(table.name, serial.name)
                target.execute(select(func.setval(sequence, func.coalesce(func.max(serial), 0) + 1, False)))
    return count
