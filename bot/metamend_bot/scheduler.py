"""The clock. It ticks in memory on every replica, and a row picks the one that queues each chore."""

import asyncio
import logging
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from metamend_core.context import Context, Runner
from metamend_core.jobs import Job

TICK_SECONDS = 20

log = logging.getLogger(__name__)


def queue_due_chores(cx: Context, chores: Mapping[str, timedelta]) -> None:
    """A chore is an outbox job, queued once per interval. Intervals missed in downtime are not replayed."""
    for topic, every in chores.items():
        slot = int(cx.now.timestamp() // every.total_seconds())
        if cx.db.memos.claim(f"chore/{topic}/{slot}", cx.now + 2 * every):
            cx.db.outbox.put([Job(topic=topic, key="all", lane=topic)], cx.now)


class Scheduler:
    def __init__(self, runner: Runner, chores: Mapping[str, timedelta]) -> None:
        self._runner = runner
        self._chores = chores
        self._clock = AsyncIOScheduler(timezone=UTC)

    async def tick(self) -> None:
        try:
            await self._runner.write(queue_due_chores, self._chores)
        except asyncio.CancelledError:
            # APScheduler cancels a tick when it stops, and would then log that as a crash.
            return
        except Exception as error:
            log.warning("Chores cannot be queued: %s", type(error).__name__)

    def start(self) -> None:
        self._clock.add_job(
            self.tick,
            "interval",
            seconds=TICK_SECONDS,
            next_run_time=datetime.now(UTC),
            coalesce=True,
            misfire_grace_time=None,
        )
        self._clock.start()

    def stop(self) -> None:
        self._clock.shutdown(wait=False)
