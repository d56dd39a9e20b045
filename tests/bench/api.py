"""How long API reads and patches take: python -m tests.bench.api [--seed N] [--size N] [--requests N]

One client calls the API over loopback, on SQLite, with `size` assets and ten tasks for each, of which
one in ten still waits. Client and server share a process, so the times include the client's work.
"""

import argparse
import asyncio
import random
import tempfile
import time
from urllib.parse import quote

from metamend_bot.wiring import utc_now
from metamend_core.changes import Change, Edit
from metamend_core.context import Runner
from metamend_core.policy import Policy
from metamend_core.tasks import ChangeRequest, Route, Status
from metamend_storage.database import open_database
from tests.bench import rig
from tests.bench.names import names
from tests.bot.api.caller import op, served
from tests.company import Company, table

BATCH = 1_000
TASKS_EACH = 10


def history(cx, assets):
    def task(asset, number):
        waits = number == 0
        return ChangeRequest(
            asset_id=asset.id,
            asset=asset.name,
            status=Status.OPEN if waits else Status.APPLIED,
            route=Route(dict.fromkeys(asset.document["owners"], "an owner")) if waits else Route(),
            created_at=cx.now,
            updated_at=cx.now,
            proposer=rig.handle(0),
            change=Change((Edit(("description",), None, f"Version {number}."),)),
        )

    cx.db.tasks.save([task(asset, number) for asset in assets for number in range(TASKS_EACH)])


async def measure(company, seed, size, requests):
    chance, catalog = random.Random(seed), list(names(size, seed))
    columns = [f"column_{number}" for number in range(12)]
    for start in range(0, size, BATCH):
        documents = [
            table(
                name, owners=[rig.handle(1 + n % 500)], columns=columns, domain="rare" if n == 0 else "common"
            )
            for n, name in enumerate(catalog[start : start + BATCH])
        ]
        await company.write(history, await company.add(*documents))

    def name():
        return chance.choice(catalog)

    def patch(caller):
        text = f"Number {chance.random()}."
        return caller.patch(op("add", "/columns/column_3/description", text), on=name(), key=text)

    def search(caller):
        return caller.get("/search", q=name().rpartition(".")[2])

    def tasks(caller):
        return caller.get("/tasks", after=chance.randrange(size * TASKS_EACH))

    rare = {"domain": "rare"}
    calls = [
        ("read an asset", {}, lambda caller: caller.get(f"/assets/{quote(name(), safe='')}")),
        ("list 50 assets", {}, lambda caller: caller.get("/assets", after=chance.randrange(size))),
        ("search", {}, search),
        ("search, in a domain of 0.1%", rare, search),
        ("read a task", {}, lambda caller: caller.get(f"/tasks/{chance.randint(1, size * TASKS_EACH)}")),
        ("list 50 tasks", {}, tasks),
        ("list tasks, in a domain of 0.1%", rare, tasks),
        ("patch, for review", {}, patch),
        ("patch, applied", {"may_update": True}, patch),
    ]
    rows = [("request", "p50 ms", "p95 ms", "p99 ms", "CPU ms")]
    async with served(company) as api:
        for number, (label, rights, call) in enumerate(calls):
            caller, waits = await api.token(f"bench{number}", **rights), []
            await call(caller)
            cpu = time.process_time()
            for _ in range(requests):
                began = time.perf_counter()
                answer = await call(caller)
                waits.append(time.perf_counter() - began)
                assert answer.status < 300, answer.body
            cpu = 1000 * (time.process_time() - cpu) / requests
            rows.append(
                (label, *(f"{rig.percentile(waits, rank):.1f}" for rank in (50, 95, 99)), f"{cpu:.1f}")
            )
    rig.print_table(*rows)


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--requests", type=int, default=300)
    with tempfile.TemporaryDirectory() as folder:
        database = open_database(f"sqlite:///{folder}/metamend.db")
        policy = Policy.model_validate({"domains": {"rare": {}, "common": {}}})
        try:
            await measure(Company(Runner(database, policy, {}, utc_now)), **vars(parser.parse_args()))
        finally:
            database.close()


if __name__ == "__main__":
    asyncio.run(main())
