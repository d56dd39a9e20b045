"""Bringing the schema up to date at start, one process at a time."""

from pathlib import Path

from filelock import FileLock
from sqlalchemy import Connection, Engine, func, inspect, select, text
from sqlalchemy.exc import DBAPIError

from metamend_storage.db.engine import DatabaseProblem, NoDatabase, in_one_line

HEAD = "0012"
"""The newest revision. Knowing it spares each command the time that Alembic takes to load."""
SCRIPTS = Path(__file__).parent.with_name("migrations")
_ADVISORY_LOCK = 0x6D6574616D656E64  # "metamend"


def migrate(engine: Engine, *, create: bool = True) -> None:
    file = Path(engine.url.database or "")
    if not create and engine.dialect.name == "sqlite" and not file.exists():
        raise NoDatabase(f"There is no database at {file.absolute()}")
    try:
        with engine.connect() as connection:
            if (revision := _revision(connection)) == HEAD:
                return
            if revision is None and not create:
                raise NoDatabase(f"The database {engine.url.database} has no Metamend tables")
            connection.rollback()
            if engine.dialect.name == "sqlite":
                # Switching to WAL does not wait for other writers, so SQLite's own lock is not enough.
                with FileLock(f"{engine.url.database}-migration"):
                    if not file.stat().st_size:
                        file.chmod(0o600)
                    # For a new file. A default page holds three documents, so an import writes very many.
                    connection.exec_driver_sql("PRAGMA page_size=8192")
                    connection.exec_driver_sql("PRAGMA journal_mode=WAL")
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                    _upgrade(connection)
            else:
                # A migration may take long, and the other replicas wait for it.
                for limit in ("lock_timeout", "idle_in_transaction_session_timeout"):
                    connection.exec_driver_sql(f"SET LOCAL {limit} = 0")
                connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
                _upgrade(connection)
    except DBAPIError as error:
        raise DatabaseProblem(in_one_line(error)) from error


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.execute(text("SELECT version_num FROM alembic_version")).scalar()


def _upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(SCRIPTS).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    if (found := _revision(connection)) not in {None, *known}:
        raise DatabaseProblem(
            f"its schema ({found}) is from a newer Metamend, or another program. Upgrade Metamend"
        )
    command.upgrade(config, "head")
    connection.commit()
