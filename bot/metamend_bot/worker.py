"""The outbox worker. It leases jobs, runs them outside any transaction, and records how each went."""

import asyncio
import contextlib
import logging
import random
import uuid
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from datetime import datetime, timedelta

from sqlalchemy.exc import OperationalError

from metamend_core.context import Context, Runner
from metamend_core.jobs import Priority, TryLater, Undeliverable
from metamend_core.ports.outbox import Claim

Closing = Callable[[Context], object]
"""What a job has to store. It commits together with the job's removal."""
Handler = Callable[[Claim], Awaitable[Closing | None]]

LEASE = timedelta(seconds=15)
POLL_SECONDS = 1.0
LONGEST_BACKOFF = 300
MOST_CRASHES = 8
_BATCH = 50
# How many lanes may be busy before a priority has to wait. So there is always room for a reply.
_ROOM = {Priority.REPLY: 64, Priority.NORMAL: 32, Priority.BULK: 4}

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, runner: Runner, handlers: Mapping[str, Handler]) -> None:
        self._runner = runner
        self._handlers = handlers
        self._name = uuid.uuid4().hex
        self._woken = asyncio.Event()
        # A digest and a reply to the same person are in different lanes, so that the reply never waits.
        self._lanes: dict[tuple[int, str], deque[Claim]] = {}
        self._running: set[asyncio.Task[None]] = set()
        self._stopping = False
        self._loops: list[asyncio.Task[None]] = []

    def wake(self) -> None:
        self._woken.set()

    def start(self) -> None:
        self._loops = [asyncio.create_task(self._keep_claiming()), asyncio.create_task(self._keep_leases())]

    async def stop(self, patience: float = 10) -> None:
        """Jobs under way may finish. One that takes too long keeps its lease, and is taken up after it."""
        self._stopping = True
        self.wake()
        claiming, renewing = self._loops
        await claiming
        if self._running:
            await asyncio.wait(self._running, timeout=patience)
        for task in (renewing, *self._running):
            task.cancel()
        await asyncio.gather(renewing, *self._running, return_exceptions=True)

    async def _keep_claiming(self) -> None:
        while not self._stopping:
            self._woken.clear()
            wait = POLL_SECONDS
            try:
                claims, due = await self._runner.write(self._claim, list(self._lanes))
                for claim in claims:
                    self._enqueue(claim)
                if claims:
                    continue
                if due:
                    wait = min(wait, (due - self._runner.clock()).total_seconds())
            except Exception as error:
                log.warning("The outbox cannot be read: %s", _brief(error))
                await asyncio.sleep(POLL_SECONDS)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await self._woken.wait()

    def _claim(self, cx: Context, busy: list[tuple[int, str]]) -> tuple[list[Claim], datetime | None]:
        claims: list[Claim] = []
        for priority, room in _ROOM.items():
            lanes = [lane for rank, lane in busy if rank == priority]
            if len(lanes) < room:
                limit = room - len(lanes) if priority is Priority.BULK else _BATCH
                claims += cx.db.outbox.claim(self._name, cx.now, cx.now + LEASE, limit, priority, lanes)
        return claims, None if claims else cx.db.outbox.next_due(cx.now)

    def _enqueue(self, claim: Claim) -> None:
        lane = (claim.priority, claim.lane)
        if lane not in self._lanes:
            self._lanes[lane] = deque()
            task = asyncio.create_task(self._work_off(lane))
            self._running.add(task)
            task.add_done_callback(self._running.discard)
        self._lanes[lane].append(claim)

    async def _work_off(self, lane: tuple[int, str]) -> None:
        claims = self._lanes[lane]
        try:
            while claims and not self._stopping:
                if pause := await self._run(claims[0]):
                    await self._runner.write(self._release, list(claims), pause)
                    claims.clear()
                else:
                    claims.popleft()
            if claims:
                await self._runner.write(self._release, list(claims), 0)
        except Exception as error:
            log.warning(
                "A job's result cannot be stored, so it runs again after its lease: %s", _brief(error)
            )
        finally:
            del self._lanes[lane]
            self.wake()

    async def _run(self, claim: Claim) -> float | None:
        """Returns the seconds for which the whole lane has to pause, if it has to."""
        backoff = min(LONGEST_BACKOFF, 0.25 * 2 ** min(claim.attempt, 20)) * random.uniform(0.75, 1)
        wait: float | None
        try:
            if claim.topic not in self._handlers:
                raise Undeliverable(f"this version has no job called {claim.topic}")
            await self._runner.write(self._finish, claim, await self._handlers[claim.topic](claim))
            return None
        except TryLater as busy:
            wait, problem = backoff if busy.seconds is None else busy.seconds, str(busy)
            log.info("Job %s %s waits %.0f s: %s", claim.topic, claim.key, wait, problem)
            if busy.throttled:
                return max(wait, 0.05)
            if busy.seconds is not None:
                await self._runner.write(self._repeat, claim, wait)
                return None
        except OperationalError as error:
            wait, problem = backoff, _brief(error)
            log.warning("Job %s %s waits for the database: %s", claim.topic, claim.key, problem)
        except Undeliverable as error:
            wait, problem = None, str(error)
            log.error("Job %s %s is parked: %s", claim.topic, claim.key, problem)
        except Exception as error:
            wait, problem = backoff if claim.attempt < MOST_CRASHES else None, _brief(error)
            log.exception("Job %s %s failed%s", claim.topic, claim.key, "" if wait else ", and is parked")
        await self._runner.write(self._postpone, claim, wait, problem)
        return None

    def _finish(self, cx: Context, claim: Claim, closing: Closing | None) -> None:
        if closing:
            closing(cx)
        cx.db.outbox.finish(self._name, claim, cx.now)

    def _postpone(self, cx: Context, claim: Claim, seconds: float | None, problem: str) -> None:
        until = None if seconds is None else cx.now + timedelta(seconds=seconds)
        cx.db.outbox.postpone(self._name, claim, until, problem, cx.now)

    def _repeat(self, cx: Context, claim: Claim, seconds: float) -> None:
        cx.db.outbox.repeat(self._name, claim, cx.now + timedelta(seconds=seconds), cx.now)

    def _release(self, cx: Context, claims: list[Claim], seconds: float) -> None:
        cx.db.outbox.release(self._name, claims, cx.now + timedelta(seconds=seconds))

    async def _keep_leases(self) -> None:
        while True:
            await asyncio.sleep(LEASE.total_seconds() / 4)
            if held := [claim.id for claims in self._lanes.values() for claim in claims]:
                try:
                    await self._runner.write(self._renew, held)
                except Exception as error:
                    log.warning("Leases cannot be renewed: %s", _brief(error))

    def _renew(self, cx: Context, held: list[int]) -> None:
        cx.db.outbox.renew(self._name, held, cx.now + LEASE)


def _brief(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).partition(chr(10))[0][:300]}"
