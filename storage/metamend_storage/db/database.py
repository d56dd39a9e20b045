"""Running transactions on worker threads, in the way that suits each database."""

import asyncio
import queue
import random
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from typing import Any, NamedTuple, TypeVar

from filelock import FileLock
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from metamend_core.ports.database import Transaction
from metamend_storage.db.engine import POSTGRES_CONNECTIONS, SECONDS_TO_WAIT, connect
from metamend_storage.db.migrate import migrate
from metamend_storage.db.sql import LostRace, RosterCache
from metamend_storage.db.transaction import SqlTransaction

T = TypeVar("T")
Work = Callable[[Transaction], T]

_READERS = 4
_TRIES = 8
_MAX_GROUP = 0.02
"""Seconds after which no more writes join a commit, which bounds what each waits for the others."""
_MAX_COURTESY = 0.25
"""Seconds for which a process lets another go ahead. SQLite tries its lock every 0.1 or sooner."""
# A deadlock, a serialisation failure, and a unique key that another transaction took meanwhile.
_RACES = frozenset({"40P01", "40001", "23505"})


def open_database(url: str, *, create: bool = True, patience: float = SECONDS_TO_WAIT) -> "SqlDatabase":
    """Connect, and bring the schema up to date. Raises `DatabaseProblem`."""
    engine = connect(url, patience)
    try:
        migrate(engine, create=create)
    except BaseException:
        engine.dispose()
        raise
    return Sqlite(engine) if engine.dialect.name == "sqlite" else Postgres(engine)


class SqlDatabase(ABC):
    batches_at_once = 1

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.on_queued: Callable[[], None] = lambda: None
        """Called on the event loop after a commit that left work in the outbox."""
        self._rosters = RosterCache()
        self._readers = ThreadPoolExecutor(_READERS, thread_name_prefix="read")

    async def read(self, work: Work[T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._readers, self._read, work)

    @abstractmethod
    async def write(self, work: Work[T]) -> T: ...

    def close(self) -> None:
        """Waits for the transactions that are under way."""
        self._readers.shutdown()
        self.engine.dispose()

    @abstractmethod
    def _read(self, work: Work[T]) -> T: ...


class Postgres(SqlDatabase):
    """Runs transactions concurrently, ordered by row locks and constraints."""

    # While the server works on one batch, Python works on the other.
    batches_at_once = 2

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._writers = ThreadPoolExecutor(POSTGRES_CONNECTIONS - _READERS, thread_name_prefix="write")

    async def write(self, work: Work[T]) -> T:
        result, queued = await asyncio.get_running_loop().run_in_executor(self._writers, self._transact, work)
        if queued:
            self.on_queued()
        return result

    def close(self) -> None:
        self._writers.shutdown()
        super().close()

    def _read(self, work: Work[T]) -> T:
        return self._transact(work)[0]

    def _transact(self, work: Work[T], attempt: int = 1) -> tuple[T, bool]:
        committing = False
        try:
            with self.engine.begin() as connection:
                transaction = SqlTransaction(connection, self._rosters)
                result = transaction.run(work)
                committing = True
            return result, transaction.queued
        except (LostRace, DBAPIError) as error:
            # If the connection broke during the commit, it may have committed, so that is not retried.
            again = isinstance(error, LostRace) or (
                getattr(error.orig, "sqlstate", None) in _RACES
                or (error.connection_invalidated and not committing)
            )
            if not again or attempt == _TRIES:
                raise
        time.sleep(random.uniform(0, 0.005 * attempt))
        return self._transact(work, attempt + 1)


class _Write(NamedTuple):
    work: Work[Any]
    answer: asyncio.Future[Any]


class _Written(NamedTuple):
    answer: asyncio.Future[Any]
    result: Any
    error: Exception | None


class Sqlite(SqlDatabase):
    """Runs all writes on one thread. Waiting transactions share a commit, and so one flush to disk."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._writes: queue.SimpleQueue[_Write | None] = queue.SimpleQueue()
        self._next_in_line = FileLock(f"{engine.url.database}-turn")
        self._writer = threading.Thread(
            target=self._keep_writing, args=[engine.connect()], name="write", daemon=True
        )
        self._writer.start()

    async def write(self, work: Work[T]) -> T:
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[T] = loop.create_future()
        # Queue it after this event loop iteration's other requests, or the two threads contend for the GIL.
        loop.call_soon(self._writes.put, _Write(work, answer))
        return await answer

    def close(self) -> None:
        self._writes.put(None)
        self._writer.join()
        super().close()

    def _read(self, work: Work[T]) -> T:
        with self.engine.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            return work(SqlTransaction(connection, self._rosters))

    def _keep_writing(self, connection: Connection) -> None:
        with connection:
            while first := self._writes.get():
                group = [first]
                try:
                    written, queued = self._commit(connection, group)
                except Exception as error:
                    # A failed commit can leave its transaction open, and a rollback can fail in turn.
                    # Closing cannot, and the next write connects anew.
                    connection.invalidate()
                    connection.rollback()
                    written, queued = [_Written(write.answer, None, error) for write in group], False
                loop = first.answer.get_loop()
                if not loop.is_closed():
                    loop.call_soon_threadsafe(self._answer, written, queued)

    def _begin(self, connection: Connection) -> None:
        """Begin a write transaction, taking turns with other processes.

        SQLite does not queue writers, so a process that writes batch after batch would starve the others. A
        writer that waits for SQLite's lock holds a second lock, which the previous writer needs before it can
        write again. That lock is only for fairness, so a write goes ahead without it if, say, its holder is
        frozen.
        """
        with suppress(OSError):
            self._next_in_line.acquire(_MAX_COURTESY, poll_interval=0.002)
        try:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        finally:
            self._next_in_line.release()

    def _commit(
        self, connection: Connection, group: list[_Write], *, savepoints: bool = False
    ) -> tuple[list[_Written], bool]:
        """Run the group's writes and any that arrive in time, and commit them together.

        A savepoint copies each changed page to a file, and nearly every refusal comes before any change.
        So the group runs without them, and starts again with them if a write fails part-way.
        """
        self._begin(connection)
        transaction = SqlTransaction(connection, self._rosters)
        driver: Any = connection.connection.driver_connection
        closes = time.monotonic() + _MAX_GROUP
        written: list[_Written] = []
        for write in group:
            changes = driver.total_changes
            try:
                with transaction.attempt() if savepoints else nullcontext():
                    written.append(_Written(write.answer, transaction.run(write.work), None))
            except Exception as error:
                # A full disk makes SQLite roll back the whole transaction, and with it the writes before.
                if not driver.in_transaction:
                    raise
                if len(group) == 1:
                    connection.rollback()
                    return [_Written(write.answer, None, error)], False
                if not savepoints and driver.total_changes != changes:
                    connection.rollback()
                    return self._commit(connection, group, savepoints=True)
                written.append(_Written(write.answer, None, error))
            if time.monotonic() < closes and not self._writes.empty():
                if following := self._writes.get():
                    group.append(following)
                else:
                    self._writes.put(None)
        connection.commit()
        return written, transaction.queued

    def _answer(self, written: list[_Written], queued: bool) -> None:
        for answer, result, error in written:
            if answer.cancelled():
                continue
            if error:
                answer.set_exception(error)
            else:
                answer.set_result(result)
        if queued:
            self.on_queued()
