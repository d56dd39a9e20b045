import asyncio

import pytest

from metamend_core import jobs
from metamend_core.errors import Ambiguous, Refusal
from metamend_core.jobs import TryLater, Undeliverable
from metamend_core.model.people import Domain, Team
from metamend_core.ports.source import Label, Record, ScanPage, TransientError, Unavailable
from metamend_core.sync import restore_overwritten, run, sync
from metamend_core.sync.run import SyncReport
from metamend_core.sync.state import AlreadySyncing, state_of, sync_lease
from tests.support.company import ANN, BOB, CAT, CATALOG, SAM, table
from tests.support.connected import ORDERS
from tests.support.databases import on_both_databases

DOWN = Unavailable("catalog cannot be reached.")


async def names(shop):
    assets = await shop.read(lambda cx: cx.db.assets.after(0, 1_000))
    return {asset.ref: asset.name for asset in assets}


def answers(source, *pages):
    async def scan(since):
        for page in pages:
            yield page

    source.scan = scan


@on_both_databases
async def test_a_sync_adds_changes_and_retires_with_progress(connect):
    shop = await connect(*(table(f"t{number}") for number in range(250)))
    seen = []
    report = await shop.sync(progress=lambda *step: seen.append(step))
    assert (report.added, seen) == (250, [(100, 250), (200, 250), (250, 250)])
    task = await shop.propose(BOB, "t2", "tier", "1")
    shop.source.edit("t0", description="New.")
    shop.source.drop("t1")
    shop.source.drop("t2")
    assert await shop.sync(full=True) == SyncReport("catalog", full=True, read=248, changed=1, gone=2)
    assert (await shop.task(task.id)).status == "withdrawn"
    shop.source.documents["ref:t1"] = table("t1")
    await shop.sync()
    assert len(await names(shop)) == 249


async def test_a_cursor_is_used_until_a_full_scan_is_due(shop, clock):
    await shop.sync()
    await shop.sync(full=True)
    clock.advance(hours=23)
    await shop.sync()
    clock.advance(hours=1)
    await shop.sync()
    assert shop.source.scans == [None, "1", None, "3", None]
    assert (await shop.read(state_of, "catalog")).good_at == clock()


async def test_a_sync_that_fails_midway_marks_nothing_as_gone_and_keeps_its_cursor(shop, clock):
    async def scan(since):
        yield ScanPage(gone=(f"ref:{ORDERS}",), records=(Record("new", table("new")),), cursor="late")
        raise DOWN

    before = await shop.read(state_of, "catalog")
    clock.advance(minutes=1)
    shop.source.scan = scan
    with pytest.raises(Unavailable):
        await shop.sync(full=True)
    after = await shop.read(state_of, "catalog")
    assert (after.cursor, after.good_at, after.error) == (before.cursor, before.good_at, str(DOWN))
    assert len(await names(shop)) == len(CATALOG)  # A new asset waits for a scan that ends.


async def test_a_sync_that_fails_midway_keeps_the_changes_that_it_has_read(shop):
    async def scan(since):
        yield ScanPage(records=(Record(f"ref:{ORDERS}", CATALOG[0] | {"description": "New."}),))
        raise DOWN

    shop.source.scan = scan
    with pytest.raises(Unavailable):
        await shop.sync(full=True)
    [orders] = await shop.read(lambda cx: cx.db.assets.named([ORDERS]))
    assert orders.document["description"] == "New."


@pytest.fixture
def batches(monkeypatch):
    """The number of records in each transaction that stores some."""
    sizes, store = [], run.store_scan

    def counting(cx, source, records, *more):
        sizes.append(len(records))
        return store(cx, source, records, *more)

    monkeypatch.setattr(run, "store_scan", counting)
    return sizes


@pytest.mark.parametrize(("tables", "columns", "expected"), [(250, 10, [200, 50]), (50, 990, [20, 20, 10])])
async def test_a_long_or_wide_page_is_stored_in_several_transactions(
    connect, batches, tables, columns, expected
):
    held = {f"c{number}": {} for number in range(columns)}
    shop = await connect(*(table(f"t{number}") | {"columns": held} for number in range(tables)))
    shop.source.page_size = tables
    await shop.sync()
    assert batches == expected


async def test_wide_tables_are_split_in_a_later_sync_too(shop, batches):
    held = {f"c{number}": {} for number in range(990)}
    shop.source.documents |= {f"new:{n}": table(f"t{n}") | {"columns": held} for n in range(30)}
    await shop.sync()
    assert batches == [20, 10]


async def test_an_incremental_scan_can_name_what_is_gone(shop):
    answers(shop.source, ScanPage(gone=(f"ref:{ORDERS}", "never seen")))
    assert (await shop.sync()).gone == 1


@pytest.mark.parametrize(("known", "left"), [(3, 0), (40, 15)])
async def test_a_scan_that_lacks_most_assets_is_believed_only_when_told(connect, known, left):
    shop = await connect(*(table(f"t{number}") for number in range(known)))
    shop.source.teams = (Team("data"),)
    await shop.sync()
    shop.source.documents, shop.source.teams = dict(list(shop.source.documents.items())[:left]), ()
    report = await shop.sync(full=True)
    assert (report.gone, "--prune" in report.warning) == (0, True)
    assert await shop.read(lambda cx: cx.org.team("team:data"))
    assert (await shop.sync(prune=True)).gone == known - left


async def test_an_asset_with_tasks_that_a_scan_skipped_keeps_them(shop):
    task = await shop.propose(BOB, ORDERS, "tier", "1")
    answers(
        shop.source,
        ScanPage(records=tuple(Record(f"ref:{d['name']}", d) for d in CATALOG[1:]), complete=True),
    )
    assert ((await shop.sync()).gone, (await shop.task(task.id)).status) == (0, "open")


@on_both_databases
async def test_a_scan_does_not_undo_what_a_webhook_has_brought_since(shop, clock):
    async def scan(since):
        listed = tuple(Record(ref, document) for ref, document in shop.source.documents.items())
        clock.advance(seconds=1)
        shop.source.edit(ORDERS, description="Newer.")
        await shop.refresh(ORDERS)
        yield ScanPage(records=listed, complete=True)

    shop.source.scan = scan
    assert (await shop.sync(full=True)).changed == 0
    assert (await shop.document(ORDERS))["description"] == "Newer."


async def test_an_asset_that_a_webhook_brings_during_a_scan_stays(shop):
    async def create():
        shop.source.documents["ref:new"] = table("new")
        await shop.refresh("new")

    shop.source.once("page", create)
    await shop.sync(full=True)
    assert "ref:new" in await names(shop)


@pytest.mark.parametrize("moment", ["page", "has_read"])
async def test_a_read_from_before_our_write_neither_undoes_it_nor_looks_like_an_overwrite(shop, moment):
    shop.source.once(moment, shop.applied)
    await (shop.sync() if moment == "page" else shop.refresh())
    assert (await shop.document(ORDERS))["description"] == "New."
    assert await shop.read(restore_overwritten.overwrites_of, ANN.handle) == []


async def test_a_page_from_before_a_deletion_does_not_bring_the_asset_back(shop):
    async def delete():
        shop.source.drop(ORDERS)
        await shop.refresh()

    shop.source.once("page", delete)
    await shop.sync()
    assert ORDERS not in (await names(shop)).values()


async def test_an_asset_that_cannot_be_read_fails_no_sync_and_is_read_later(shop):
    await shop.applied()
    shop.source.edit(ORDERS, description=None, upstream={"raw.orders": {}})
    shop.source.fail("read", TransientError("It answered 500."))
    await shop.sync()
    document = await shop.document(ORDERS)
    assert (document["description"], list(document["upstream"])) == ("New.", ["raw.orders"])
    assert await shop.take_jobs(sync.REFRESH) == [f'["catalog","ref:{ORDERS}"]']


async def test_a_sync_that_sees_news_wakes_the_changes_that_wait(shop):
    shop.source.deferred = True
    await shop.applied()
    second = await shop.applied(value="Second.")
    await shop.take_jobs(jobs.APPLY)
    shop.source.deliver()
    await shop.sync()
    assert await shop.take_jobs(jobs.APPLY) == [str(second.asset_id)]


async def test_a_read_without_lineage_keeps_it_and_an_empty_one_clears_it(shop):
    for upstream, expected in ((None, {ORDERS: {}}), ({}, None)):
        shop.source.edit("shop.sales.refunds", upstream=upstream)
        await shop.sync()
        assert (await shop.document("refunds")).get("upstream") == expected


async def test_a_renamed_asset_keeps_its_tasks(shop):
    task = await shop.propose(BOB, ORDERS, "tier", "1")
    shop.source.edit(ORDERS, name="shop.sales.purchases")
    await shop.sync()
    task = await shop.task(task.id)
    assert (task.status, task.asset) == ("open", "shop.sales.purchases")


@on_both_databases
async def test_a_taken_name_gets_a_longer_one_and_keeps_it(connect):
    shop = await connect(table("db.a"), table("db.b"), table("db.B"), table("DB.b"), built_in=[table("db.a")])
    await shop.sync()
    assert await names(shop) == {
        None: "db.a",
        "ref:db.a": "catalog.db.a",
        "ref:db.b": "db.b",
        "ref:db.B": "catalog.db.B",
        "ref:DB.b": "catalog-2.DB.b",
    }
    assert (await shop.sync(full=True)).changed == 0
    assert (await shop.applied(name="catalog.db.B", by=SAM)).status == "applied"
    assert [name for name in ("db.b", "db.B", "DB.b") if "description" in shop.source[name]] == ["db.B"]
    with pytest.raises(Ambiguous):
        await shop.asset("a")


@on_both_databases
async def test_a_table_that_was_dropped_and_made_again_gets_its_name(shop):
    shop.source.documents["again"] = shop.source.documents.pop(f"ref:{ORDERS}")
    report = await shop.sync()
    assert ((await shop.asset(ORDERS)).ref, report.added, report.gone) == ("again", 1, 1)


@on_both_databases
async def test_two_assets_can_swap_names(connect):
    shop = await connect(table("a"), table("b"))
    await shop.sync()
    shop.source.edit("a", name="b")
    shop.source.edit("b", name="a")
    await shop.sync()
    await shop.sync()
    assert await names(shop) == {"ref:a": "b", "ref:b": "a"}


@on_both_databases
async def test_odd_records_do_not_stop_a_sync(connect):
    shop = await connect()
    records = Record("1", table("x" * 5_000)), Record("2", table("a\0b")), Record("2", table("a\0b"))
    answers(shop.source, ScanPage(records=records, complete=True))
    await shop.sync()
    assert await names(shop) == {"1": "x" * 500, "2": "ab"}


async def test_labels_teams_and_domains_come_from_the_source(connect):
    shop = await connect(table("a", owners=["team:data"]), table("b", domain="ops", terms={"Net": {}}))
    source = shop.source
    source.closed_fields = frozenset({"tags"})
    source.labels = Label("tags", "Quality.Gold"), Label("tags", "Old", barred="it is deprecated")
    source.teams, source.domains = (
        (Team("data", owners=(CAT.handle,)),),
        (Domain("ops", None, (ANN.handle,)),),
    )
    await shop.sync()
    assert list((await shop.propose(BOB, "a", "tags", "gold")).route.assignees) == [CAT.handle]
    assert list((await shop.propose(BOB, "b", "tier", "1")).route.assignees) == [ANN.handle]
    with pytest.raises(Ambiguous) as unknown:
        await shop.propose(BOB, "b", "tags", "Quality.Gld")
    assert unknown.value.choices == ("Quality.Gold",)
    with pytest.raises(Refusal, match="deprecated"):
        await shop.propose(BOB, "b", "tags", "old")
    source.labels = ()
    await shop.sync()
    known = await shop.read(lambda cx: [cx.db.labels.of("catalog", field) for field in ("tags", "terms")])
    assert known == [[], [Label("terms", "Net")]]


@on_both_databases
async def test_one_sync_of_a_source_runs_at_a_time(shop):
    async def second():
        with pytest.raises(AlreadySyncing):
            await shop.sync()

    shop.source.once("page", second)
    await shop.sync()
    assert not shop.source.hooks


@on_both_databases
async def test_of_many_replicas_one_takes_over_from_a_dead_one_and_syncs_when_due(shop, clock):
    dead = sync_lease(shop.runner, "catalog")
    clock.advance(minutes=59)
    assert await sync.sync_due(shop.runner) == []
    await dead.__aenter__()
    clock.advance(minutes=1)
    assert await sync.sync_due(shop.runner) == []
    clock.advance(minutes=2)
    reports = await asyncio.gather(*(sync.sync_due(shop.runner) for _ in range(6)))
    assert sum(map(len, reports)) == 1
    await dead.__aexit__(None, None, None)


async def test_a_scheduled_sync_that_failed_is_tried_again_soon(connect, clock):
    shop = await connect(sync_every="120")
    shop.source.fail("page", DOWN, times=1)
    done = []
    for minutes in (0, 9, 1, 119, 1):
        clock.advance(minutes=minutes)
        done.append(len(await sync.sync_due(shop.runner)))
    assert (done, len(shop.source.scans)) == ([0, 0, 1, 0, 1], 3)


async def test_a_billed_warehouse_is_woken_once_a_day_and_seldom_after_a_failure(connect, clock):
    shop = await connect(type="Snowflake")
    shop.source.fail("page", DOWN, times=1)
    scans = []
    for hours in (0, 3, 1, 23, 1):
        clock.advance(hours=hours)
        await sync.sync_due(shop.runner)
        scans.append(len(shop.source.scans))
    assert scans == [1, 1, 2, 2, 3]


async def test_a_source_can_be_left_off_the_schedule(connect):
    shop = await connect(sync_every="0")
    assert (await sync.sync_due(shop.runner), shop.source.scans) == ([], [])


async def test_a_refresh_closes_a_task_whose_value_was_set_in_the_catalog(shop):
    task = await shop.propose(BOB, ORDERS, "tier", "1")
    shop.source.edit(ORDERS, tier="Tier1")
    shop.source.fail("read", DOWN, times=1)
    with pytest.raises(TryLater):
        await shop.refresh()
    await shop.refresh()
    await shop.refresh("unknown")
    assert (await shop.task(task.id)).status == "resolved"
    with pytest.raises(Undeliverable, match="Use catalog"):
        await sync.refresh(shop.runner, "other", "ref")
