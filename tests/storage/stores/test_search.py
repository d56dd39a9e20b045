import asyncio
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from metamend_core.catalog.search import Query, phrase
from metamend_core.model.assets import Asset, AssetName, name_key
from metamend_storage.db.database import open_database
from metamend_storage.stores.search_blocks import SPAN, Block
from metamend_storage.stores.search_index import Index
from tests.bench.names import read_tables
from tests.bench.search import queries
from tests.support.databases import on_both_databases

CATALOG = [
    "shop.sales.orders",
    "shop.sales.order_items",
    "shop.sales.customers",
    "shop.sales.daily_refunds",
    "shop.web.PageViewEvents",
    "shop.web.sessions_2026",
    "магазин.продажи.Заказы",
    "売上.顧客注文履歴",
    "भंडार.बिक्री",
    "boutique.Données_Générales",
]


def block_of(names):
    block = Block()
    block.add([AssetName(number, name, "table") for number, name in enumerate(names)])
    return block


def search(names, text, limit=5, where=None):
    return [asset.name for asset in Index({0: block_of(names)}).find(Query(text), limit, where)]


async def add(database, *names, kind="table"):
    return await database.write(
        lambda db: db.assets.add([Asset(document={"name": name, "kind": kind}) for name in names])
    )


async def find(database, text, limit=5, where=None):
    return [asset.name for asset in await database.read(lambda db: db.search.find(text, limit, where))]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ITEMS order", "shop.sales.order_items"),
        ("fund aily", "shop.sales.daily_refunds"),
        ("`shop.sales.customers`", "shop.sales.customers"),
        ("events page", "shop.web.PageViewEvents"),
        ("page_view_events", "shop.web.PageViewEvents"),
        ("geview", "shop.web.PageViewEvents"),
        ("SalesOrderIt", "shop.sales.order_items"),
        ("2026", "shop.web.sessions_2026"),
        ("ЗАКАЗ", "магазин.продажи.Заказы"),
        ("注文", "売上.顧客注文履歴"),
        ("बिक्री", "भंडार.बिक्री"),
        ("generales donnees", "boutique.Données_Générales"),
        ("custoemrs", "shop.sales.customers"),
        ("kustomers", "shop.sales.customers"),
        ("cutsomres", "shop.sales.customers"),
        ("cutso", "shop.sales.customers"),
        ("stmers", "shop.sales.customers"),
        ("orderxitems", "shop.sales.order_items"),
        ("fundaily", "shop.sales.daily_refunds"),
        ("tomerqsal", "shop.sales.customers"),
        ("shop.sales.ordrs", "shop.sales.orders"),
        ("закзы", "магазин.продажи.Заказы"),
    ],
)
def test_what_people_type_finds_the_asset(text, expected):
    assert search(CATALOG, text)[:1] == [expected]


@pytest.mark.parametrize("text", ["invoices", "orders invoices", "2027", "%", "_", ".*", "\0", "\udc80" * 5])
def test_what_matches_nothing_finds_nothing(text):
    assert search(CATALOG, text) == []


def test_a_typo_is_supposed_only_when_nothing_matches_as_typed():
    names = ["a.trades", "b.traces", "c.daily_traces"]
    assert search(names, "trades") == ["a.trades"]
    assert search(names, "daily trades") == ["c.daily_traces"]


def test_exact_then_leading_then_words_then_fragments():
    ranked = ["orders", "a_very_long.path.orders", "b.orders_by_day_and_region", "c.my_orders", "d.reorders"]
    assert search(sorted(ranked), "Orders") == ranked


def test_exact_and_leading_matches_are_not_crowded_out_by_shorter_names():
    best = ["z.eth_ethereum", "z.eth_ethereum_by_day_and_by_region"]
    assert search([*(f"s{n}.a_ethereum" for n in range(500)), *best], "eth_ethereum", 2) == best


def test_blank_text_gives_the_shortest_names():
    assert search(CATALOG[:6], " ", 2) == ["shop.sales.orders", "shop.sales.customers"]


def test_the_filter_comes_before_the_limit_and_before_supposing_a_typo():
    names = [*(f"hidden.orders_{n}" for n in range(500)), "shown.archive_of_orders", "shown.odrers"]

    def shown(asset):
        return asset.name.startswith("shown")

    assert search(names, "orders", 1, shown) == ["shown.archive_of_orders"]
    assert search(names, "", 5, shown) == ["shown.odrers", "shown.archive_of_orders"]
    assert search([*names[:-2], names[-1]], "orders", 1, shown) == ["shown.odrers"]


catalogs = st.lists(
    st.text("abAB1_.é注", min_size=1, max_size=12).filter(phrase), min_size=1, max_size=20, unique_by=name_key
)


@given(catalogs, st.data())
def test_a_whole_name_comes_first_and_any_stretch_of_it_matches(names, data):
    name = data.draw(st.sampled_from(names))
    assert search(names, name.swapcase())[0] == name
    if phrase(stretch := name[data.draw(st.integers(0, 11)) :][: data.draw(st.integers(1, 12))]):
        assert name in search(names, stretch, len(names))


@given(catalogs, st.integers(0, 20))
def test_removing_leaves_no_trace(names, kept):
    block = block_of(names)
    block.remove(range(kept, 25))
    assert block == block_of(names[:kept])


@given(st.text())
def test_any_text_gives_distinct_names_within_the_limit(text):
    found = search(CATALOG, text, 3)
    assert len(set(found)) == len(found) <= 3


async def test_real_names_are_found(database, shared):
    catalog = list(read_tables(shared / "spellbook" / "catalog.csv"))
    await add(database, *catalog)
    hits = [name in await find(database, text) for _, text, name, clear in queries(catalog, 30, 7) if clear]
    assert sum(hits) >= 0.95 * len(hits) > 200


@on_both_databases
async def test_changes_by_another_process_show_at_once(database, database_url):
    other = open_database(database_url)
    try:
        assert await find(other, "orders") == []
        [orders] = await add(database, "shop.orders")
        assert await find(other, "orders") == ["shop.orders"]
        renamed = replace(orders, document={"name": "shop.purchases"})
        gone = replace(renamed, gone=True)
        for version, expected in [((orders, renamed), 1), ((renamed, gone), 0), ((gone, renamed), 1)]:
            await database.write(lambda db, version=version: db.assets.save([version]))
            assert await find(other, "orders") == []
            assert await find(other, "shop") == ["shop.purchases"] * expected
    finally:
        other.close()


@on_both_databases
async def test_a_write_that_is_rolled_back_is_forgotten(database):
    def fail(db):
        db.assets.add([Asset(document={"name": "shop.orders"})])
        raise ValueError(db.search.find("shop", 5)[0].name)

    with pytest.raises(ValueError, match="orders"):
        await database.write(fail)
    await add(database, "shop.refunds")
    assert await find(database, "shop") == ["shop.refunds"]


@on_both_databases
async def test_a_savepoint_undoes_its_own_names_alone(database):
    def write(db):
        db.assets.add([Asset(document={"name": "shop.before"})])
        with suppress(ValueError), db.attempt():
            db.assets.add([Asset(document={"name": "shop.undone"})])
            raise ValueError
        [first] = db.assets.named(["shop.before"])
        db.assets.save([(first, second := replace(first, document={"name": "shop.renamed"}))])
        db.assets.save([(second, replace(first, document={"name": "shop.again"}))])

    await database.write(write)
    assert await find(database, "shop") == ["shop.again"]


@on_both_databases
async def test_writers_side_by_side_lose_nothing(database):
    batches = [[f"s{batch}.t{n}" for n in range(SPAN // 5)] for batch in range(6)]
    await asyncio.gather(*(add(database, *batch) for batch in batches))
    assert sorted(await find(database, "t", 2 * SPAN)) == sorted(name for batch in batches for name in batch)


@on_both_databases
async def test_one_kind_can_be_asked_for(database):
    await add(database, "shop.revenue")
    await add(database, "Finance.Net Revenue", kind="term")
    assert await find(database, "revenue", 1, lambda asset: asset.kind == "term") == ["Finance.Net Revenue"]


async def test_an_asset_that_arrives_gone_is_not_found(database):
    await database.write(lambda db: db.assets.add([Asset(document={"name": "shop.orders"}, gone=True)]))
    assert await find(database, "orders") == []


async def test_a_title_finds_its_asset_after_the_names_and_leaves_with_it(database):
    titled = Asset(document={"name": "superset.10", "kind": "dashboard", "title": "Sales by week"})
    [board] = await database.write(lambda db: db.assets.add([titled]))
    await add(database, "shop.sales")
    assert await find(database, "week sales") == await find(database, "superset.10") == ["superset.10"]
    assert await find(database, "sales") == ["shop.sales", "superset.10"]
    await database.write(lambda db: db.assets.save([(board, replace(board, gone=True))]))
    assert await find(database, "week") == []


@pytest.mark.parametrize("text", ["20250103", "events 20250103"])
def test_a_number_is_not_taken_for_one_that_differs_by_a_digit(text):
    assert search(["shop.events_20240103"], text) == []


def test_typos_are_tried_when_asked_for_whatever_the_merits():
    index = Index({0: block_of(CATALOG)})
    assert index.matches(Query("custmers"), 5, None, None, {0: 0.5}, typos=True)
    assert not index.matches(Query("custmers"), 5, None, None, {}, typos=False)
