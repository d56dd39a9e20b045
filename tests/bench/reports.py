"""What a report, its chart and the audit export cost, with ten columns and ten tasks to an asset."""

import argparse
import asyncio
import itertools
import random
import tempfile
from collections import Counter
from datetime import timedelta
from pathlib import Path

from metamend_bot.reports.chart import draw
from metamend_core.audit import Selection
from metamend_core.campaigns import Campaign, Hold, schema_of
from metamend_core.changes import Change, Edit
from metamend_core.context import Runner
from metamend_core.events import Event, Happened
from metamend_core.needs import Need
from metamend_core.policy import Policy
from metamend_core.tasks import ChangeRequest, OpenTask, Status
from metamend_core.usecases import auditing, reporting, roster
from metamend_storage.database import open_database
from tests.bench.campaign import LEADS, POLICY, timed, untiered
from tests.bench.names import names
from tests.company import BOB, SAM, Clock

NEEDS = (Need("tier"), Need("description"))
REVIEWS = 8
DOMAINS = 40


def fill(cx, batch, campaigns, chance):
    """Straight into the stores, since living through a million tasks takes far longer."""

    def times():
        made = cx.now - timedelta(days=chance.uniform(20, 80))
        return {"created_at": made, "updated_at": made + timedelta(hours=chance.expovariate(1 / 30))}

    assets = cx.db.assets.add(batch)
    reviews = cx.db.tasks.save(
        [
            ChangeRequest(
                asset_id=asset.id,
                asset=asset.name,
                status=Status.REJECTED if chance.random() < 0.9 else Status.OPEN,
                proposer=BOB.handle,
                change=Change((Edit(("description",), None, f"Wording {number}"),)),
                **times(),
            )
            for asset in assets
            for number in range(REVIEWS)
        ]
    )
    cx.db.events.append(
        [
            Event(
                at=t.updated_at, what=Happened.REJECTED, asset_id=t.asset_id, task_id=t.id, actor=SAM.handle
            )
            for t in reviews
            if not t.live
        ]
    )
    for campaign in campaigns:
        tasks = cx.db.tasks.save(
            [
                OpenTask(
                    asset_id=asset.id,
                    asset=asset.name,
                    status=chance.choice((Status.OPEN, Status.RESOLVED)),
                    need=campaign.need,
                    campaign_id=campaign.id,
                    created_at=campaign.started_at,
                    updated_at=cx.now - timedelta(days=chance.triangular(0, 20, 16)),
                )
                for asset in assets
            ]
        )
        cx.db.campaigns.hold([Hold(campaign.id, t.asset_id, t.id, "") for t in tasks], campaign.started_at)


def start_campaigns(cx):
    dates = {"started_at": cx.now - timedelta(days=20), "due": cx.now.date() + timedelta(days=10)}
    return [cx.db.campaigns.save(Campaign(name=f"Missing {n.field}s", need=n, **dates)) for n in NEEDS]


async def export(runner):
    async for _ in auditing.trail(runner, Selection()):
        pass


async def measure(url, size, seed, chart):
    schemas = Counter(schema_of(name) for name in names(size, seed)).most_common(DOMAINS)
    domains = {schema: {"assets": [f"{schema}.*"]} for schema, _ in schemas}
    database = open_database(url)
    runner = Runner(database, Policy.model_validate(POLICY | {"domains": domains}), {}, Clock())
    if not await runner.read(lambda cx: cx.db.assets.count()):
        await runner.write(roster.learn_people, [SAM, BOB, *LEADS])
        campaigns = await runner.write(start_campaigns)
        assets, chance = untiered(size, seed), random.Random(seed)
        while batch := list(itertools.islice(assets, 2_000)):
            await runner.write(fill, batch, campaigns, chance)
    if "postgres" in url:
        with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")
    report = await runner.read(reporting.report)
    steps = {
        "report": lambda: runner.read(reporting.report),
        "report, half the domains hidden": lambda: runner.read(reporting.report, without=[*domains][::2]),
        "chart": lambda: asyncio.to_thread(lambda: chart.write_bytes(draw(report))),
        "audit, every entry read": lambda: export(runner),
    }
    print(f"{report.overall.assets:,} assets, {report.decisions.count:,} decisions")
    print(f"{'Step':34}{'wall s':>8}{'CPU s':>8}")
    for name, step in steps.items():
        wall, cpu = await timed(step())
        print(f"{name:34}{wall:8.2f}{cpu:8.2f}", flush=True)
    database.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100_000, help="assets")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--url", help="a database, filled if empty; by default a temporary SQLite file")
    parser.add_argument("--chart", type=Path, help="where to keep the chart")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        url, chart = arguments.url or f"sqlite:///{folder}/bench.db", arguments.chart or Path(folder, "c.png")
        asyncio.run(measure(url, arguments.size, arguments.seed, chart))
