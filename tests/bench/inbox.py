"""How long an inbox takes to read and draw, with a tenth of all tasks waiting for one person."""

import argparse
import asyncio
import statistics
import tempfile
import time
from datetime import UTC, datetime

from metamend_bot.slack.views import inbox as views
from metamend_core.changes import Change, Edit
from metamend_core.context import Runner
from metamend_core.policy import Policy
from metamend_core.ports.inbox import Browse, Scope
from metamend_core.tasks import ChangeRequest, OpenTask, Route, Status
from metamend_core.usecases import roster
from metamend_core.usecases.inbox import look_at_inbox
from metamend_storage.database import open_database
from tests.company import BOB, DEV, EVE, PEOPLE, POLICY, Company, table

ASSETS = 1_000
BATCH = 20_000


def fill(cx, first, last):
    """Straight into the store, since proposing a million changes takes far longer."""
    cx.db.tasks.save(
        [
            ChangeRequest(
                asset_id=n // 10 % ASSETS + 1,
                asset=f"shop.t{n // 10 % ASSETS}",
                status=Status.REJECTED if n % 10 else Status.OPEN,
                created_at=cx.now,
                updated_at=cx.now,
                proposer=BOB.handle if n % 5 == 0 else f"p{n % 997}@example.com",
                route=Route({} if n % 10 else {DEV.handle: "an owner"}),
                change=Change((Edit(("description",), None, f"Wording {n}"),)),
            )
            for n in range(first, last)
        ]
    )


async def measure(url, size):
    database = open_database(url)
    company = Company(Runner(database, Policy.model_validate(POLICY), {}, lambda: datetime.now(UTC)))
    await company.write(roster.learn_people, PEOPLE)
    await company.add(*(table(f"shop.t{n}", owners=["team:sales"]) for n in range(ASSETS)))
    for first in range(1, size + 1, BATCH):
        await company.write(fill, first, min(first + BATCH, size + 1))
    await company.write(lambda cx: cx.db.connection.exec_driver_sql("ANALYZE") if "postgres" in url else None)
    pages = {
        "waiting, first page": (DEV, Browse()),
        "waiting, last page": (DEV, Browse(page=size)),
        "waiting, one kind": (DEV, Browse(kind=OpenTask.kind)),
        "waiting, one asset": (DEV, Browse(asset_id=5)),
        "team, first page": (EVE, Browse(Scope.TEAM)),
        "team, last page": (EVE, Browse(Scope.TEAM, page=size)),
        "proposed, first page": (BOB, Browse(Scope.PROPOSED)),
        "proposed, still open": (BOB, Browse(Scope.PROPOSED, live=True)),
        "proposed, one asset": (BOB, Browse(Scope.PROPOSED, asset_id=5)),
    }
    print(f"{'Page':24}{'tasks':>10}{'wall ms':>10}{'CPU ms':>10}")
    for name, (person, browse) in pages.items():
        walls, cpus = [], []
        for _ in range(7):
            wall, cpu = time.perf_counter(), time.process_time()
            view = await company.read(look_at_inbox, person, browse)
            views.home(view)
            walls.append(1000 * (time.perf_counter() - wall))
            cpus.append(1000 * (time.process_time() - cpu))
        print(f"{name:24}{view.total:10,}{statistics.median(walls):10.1f}{statistics.median(cpus):10.1f}")
    database.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1_000_000, help="tasks in all")
    parser.add_argument("--url", help="an empty database; by default a temporary SQLite file")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(arguments.url or f"sqlite:///{folder}/bench.db", arguments.size))
