"""A renamed column, table or schema keeps its restriction, and is offered what was approved on it."""

from datetime import timedelta

import pytest

from metamend_bot.slack.views.suggestions import form
from metamend_core.catalog import likeness
from metamend_core.errors import Refusal
from metamend_core.model.assets import Asset
from metamend_core.model.tasks import suggestion_reason
from metamend_core.reviews import review
from metamend_core.suggestions.bulk_review import suggestion_page
from metamend_core.sync.local_fields import with_local_values
from metamend_storage.files.importer import import_paths
from tests.support.company import ANN, BOB, KIM, SAM, table
from tests.support.connected import Connected
from tests.support.databases import on_both_databases
from tests.support.memory_source import MemorySource

HR = {"hr": {"restricted": True, "members": [ANN.handle], "stewards": [KIM.handle]}}


@pytest.fixture
async def company(found):
    return await found(documents=[], domains=HR)


@pytest.fixture
def load(company, tmp_path):
    async def load(tables, domain="", **options):
        rows = (
            f"{name},{column},{column and 'text'},{ANN.handle},{domain}\n"
            for name, columns in tables.items()
            for column in columns.split(" ")
        )
        (path := tmp_path / "c.csv").write_text("asset,column,type,owners,domain\n" + "".join(rows))
        return await import_paths(company.runner, [path], **options)

    return load


async def offers(company, name):
    asset = await company.asset(name)
    tasks = await company.read(lambda cx: cx.db.tasks.live_on([asset.id]))
    return [task for task in tasks if suggestion_reason(task)]


async def hidden(company, name):
    document = await company.document(name)
    return not await company.read(lambda cx: cx.org.sees(BOB.handle, document))


async def test_a_renamed_column_is_offered_its_values_as_one_suggestion(company, load):
    await load({"shop.orders": "id mail total"})
    await company.propose(ANN, "orders.mail", "tags", "PII")
    await company.propose(ANN, "orders.mail", "description", "Where to write.")
    await load({"shop.orders": "id email total"})
    [offer] = await offers(company, "orders")
    assert "mail to email" in offer.suggestion.reason
    assert ([*offer.route.assignees], offer.bundled) == ([ANN.handle], True)
    assert (await company.document("orders"))["columns"]["email"] == {"type": "text"}

    await load({"shop.orders": "id address total"})
    [offer] = await offers(company, "orders")
    await company.write(review.approve, ANN, offer.id)
    column = (await company.document("orders"))["columns"]["address"]
    assert (column["description"], [*column["tags"]]) == ("Where to write.", ["PII"])


@pytest.mark.parametrize(
    ("before", "after", "renamed"),
    [
        ("id mail n", "new id email n", {"mail": "email"}),
        ("id mail fax", "id email", {"mail": "email"}),
        ("userId a b", "a b user_id", {"userId": "user_id"}),
        ("id mail n", "id n email", {}),
        ("id mail", "id age:int", {}),
        ("id mail", "id MAIL", {}),
    ],
)
def test_which_columns_look_renamed(before, after, renamed):
    def document(columns):
        parts = (column.partition(":") for column in columns.split())
        return table("t", columns={name: {"type": kind or "text"} for name, _, kind in parts})

    assert likeness.renamed_columns(document(before), document(after)) == renamed


@pytest.mark.parametrize(
    ("domain", "within"), [("hr.payroll", True), ("HR / Pay", True), ("hr > a.b", True), ("hrx.pay", False)]
)
async def test_a_subdomain_that_nobody_declared_is_part_of_its_restricted_parent(
    company, load, domain, within
):
    await load({"shop.pay": "id"}, domain)
    assert await hidden(company, "pay") == within
    seen = await company.read(lambda cx: (cx.restrict_to(BOB.handle), cx.db.assets.count())[1])
    assert seen == (not within)


async def approve_on(company, name):
    for field, value in (("description", "Pay."), ("tier", "1"), ("domain", "hr")):
        task = await company.propose(ANN, name, field, value)
        if task.waiting:
            await company.write(review.approve, SAM, task.id)
    assert await hidden(company, name)


@pytest.mark.parametrize(
    ("name", "columns"),
    [("shop.fct_orders", "id a b c"), ("mart.orders", "id a b c"), ("shop.fct_orders", "id a b d")],
)
async def test_a_renamed_table_stays_restricted_and_is_offered_its_values(company, load, name, columns):
    await load({"shop.orders": "id a b c"})
    await approve_on(company, "shop.orders")
    report = await load({name: columns})
    assert report.renamed == {"shop.orders": name}
    assert await hidden(company, name)
    await load({"last.orders" if name == "mart.orders" else "shop.last": columns})
    [offer] = await offers(company, "orders" if name == "mart.orders" else "last")
    shown = str(form(await company.read(suggestion_page, ANN)).blocks)
    assert [words in shown for words in (name, "Pay.", "Tier1", "Describe None")] == [True, True, True, False]
    await company.write(review.approve, ANN, offer.id)
    document = await company.document(offer.asset)
    assert (document["description"], document["tier"], document["domain"]) == ("Pay.", "Tier1", "hr")


async def test_where_several_tables_fit_all_are_restricted_and_none_gets_values(company, load):
    await load({"shop.a": "id n", "shop.b": "id n"})
    await approve_on(company, "shop.a")
    report = await load({"shop.c": "id n", "shop.d": "id n", "shop.e": "other columns"})
    assert [await hidden(company, f"shop.{name}") for name in "cde"] == [True, True, False]
    assert (report.renamed, await offers(company, "shop.c")) == ({}, [])


async def test_the_guard_says_that_a_schema_looks_renamed(company, load):
    await load({f"old.t{n}": "id n" for n in range(50)})
    await approve_on(company, "old.t7")
    renamed = {f"new.t{n}": "id n" for n in range(50)}
    with pytest.raises(Refusal, match=r"looks like a rename: 50 .* old\.t\d+ is under new\.t"):
        await load(renamed)
    await load(renamed, allow_shrink=True)
    assert [n for n in range(50) if await hidden(company, f"new.t{n}")] == [7]
    assert [n for n in range(50) if await offers(company, f"new.t{n}")] == [7]


async def test_a_column_is_followed_while_another_file_lists_its_old_name(company, load, tmp_path):
    await load({"shop.orders": "id mail"})
    (tmp_path / "texts.csv").write_text("asset,column,description\nshop.orders,mail,Where to write.\n")
    await import_paths(company.runner, [tmp_path / "texts.csv"], separate=True)
    await company.propose(ANN, "orders.mail", "tags", "PII")
    await load({"shop.orders": "id email"})
    [offer] = await offers(company, "orders")
    assert [edit.pointer for edit in offer.change.edits] == ["/columns/email/tags/PII"]


def later(company, **time):
    now = company.runner.clock() + timedelta(**time)
    company.runner.clock = lambda: now


OTHER = {"shop.other": "x y"}


@on_both_databases
@pytest.mark.parametrize(("days", "followed"), [(29, True), (31, False)])
async def test_a_new_name_may_come_after_the_old_one_went(company, load, days, followed):
    await load(OTHER | {"shop.pay": "id name"})
    await approve_on(company, "shop.pay")
    await load(OTHER)
    later(company, days=days)
    await load(OTHER | {"shop.wages": "id name"})
    assert (await hidden(company, "wages"), len(await offers(company, "wages"))) == (followed, followed)


@on_both_databases
@pytest.mark.parametrize(("columns", "at_once"), [("id salary", True), ("id name", False)])
async def test_a_new_name_may_come_before_the_old_one_goes(company, load, columns, at_once):
    await load({"shop.pay": columns})
    await approve_on(company, "shop.pay")
    later(company, minutes=1)
    report = await load({"shop.pay": columns, "shop.wages": columns})
    assert (await hidden(company, "wages"), await offers(company, "wages")) == (at_once, [])
    assert report.restricted_like == ({"shop.wages": "shop.pay"} if at_once else {})
    assert (await load({"shop.wages": columns})).renamed == {"shop.pay": "shop.wages"}
    assert (await hidden(company, "wages"), len(await offers(company, "wages"))) == (True, 1)


@pytest.mark.parametrize(
    ("old", "name", "columns", "restricted"),
    [
        ("id salary bonus", "shop.wages", "id salary bonus grade", True),
        ("id salary bonus grade", "shop.wages", "id salary bonus band", True),
        ("id salary bonus", "mart.pay", "id salary bonus a b c", True),
        ("id name status created_at", "mart.wages", "id name status created_at", True),
        ("id salary bonus", "shop.wages", "id salary bonus a b c", False),
        ("user_id groupId", "shop.members", "user_id groupId", False),
        ("id name _loaded_at salary", "shop.parts", "id name _loaded_at weight", False),
        ("id region salary", "mart.pay", "id region vendor", False),
    ],
)
async def test_a_new_table_is_restricted_if_it_resembles_a_restricted_one_by_more_than_common_columns(
    company, load, old, name, columns, restricted
):
    await load({"shop.pay": old}, "hr")
    await load({"shop.pay": old, name: columns})
    assert await hidden(company, name) == restricted


@pytest.mark.parametrize("order", ["together", "old first", "new first"])
@pytest.mark.parametrize(
    ("old", "name", "columns", "restricted"),
    [
        ("id salary bonus", "shop.wages", "key salary a b c d", True),
        ("id name", "shop.wages", "id name grade", True),
        ("id salary bonus", "mart.pay", "salary a b c d e", True),
        ("id salary bonus grade", "mart.wages", "id salary bonus grade band", True),
        ("", "shop.wages", "", True),
        ("id salary", "shop.wages", "", True),
        ("", "shop.wages", "id salary", True),
        ("id salary", "shop.parts", "id weight", False),
        ("", "mart.parts", "", False),
    ],
)
async def test_when_a_restricted_table_goes_whatever_may_be_it_is_restricted(
    company, load, order, old, name, columns, restricted
):
    await load(OTHER | {"shop.pay": old})
    await approve_on(company, "shop.pay")
    later(company, minutes=1)
    if order != "together":
        await load(OTHER | ({"shop.pay": old, name: columns} if order == "new first" else {}))
        later(company, hours=2)
    await load(OTHER | {name: columns}, allow_shrink=True)
    assert await hidden(company, name) == restricted
    asset = await company.asset(name)
    asked = await company.read(lambda cx: cx.db.tasks.live_on([asset.id]))
    assert any("renamed or copied" in task.change.notes[0] for task in asked) == restricted


@pytest.mark.parametrize("new_first", [True, False])
async def test_one_shared_column_restricts_nothing_after_a_day(company, load, new_first):
    pay, parts = {"shop.pay": "id region salary"}, {"shop.parts": "id region weight"}
    await load(OTHER | pay)
    await approve_on(company, "shop.pay")
    later(company, minutes=1)
    await load(OTHER | (pay | parts if new_first else {}))
    later(company, hours=25)
    await load(OTHER | parts)
    assert not await hidden(company, "parts")


async def test_a_table_whose_new_name_is_clear_restricts_no_other(company, load):
    await load({"shop.pay": "id region salary"})
    await approve_on(company, "shop.pay")
    await load({"shop.wages": "id region salary", "shop.parts": "id region weight"})
    assert [await hidden(company, name) for name in ("wages", "parts")] == [True, False]


async def test_several_copies_that_came_earlier_are_restricted_when_the_old_name_goes(company, load):
    copies = {"shop.a": "id name", "shop.b": "id name"}
    await load({"shop.pay": "id name"})
    await approve_on(company, "shop.pay")
    later(company, minutes=1)
    await load({"shop.pay": "id name"} | copies)
    later(company, days=3)
    await load(copies)
    assert [await hidden(company, name) for name in copies] == [True, True]


@pytest.mark.parametrize("page_size", [1, 100])
async def test_a_first_sync_restricts_what_resembles_an_asset_that_was_there_before(found, page_size):
    source = MemorySource(
        table("mart.sales", columns=["id", "weight", "size"], domain="hr"),
        table("mart.wages", columns=["id", "salary", "bonus"]),
        table("mart.parts", columns=["id", "weight", "size"]),
    )
    source.page_size = page_size
    pay = table("shop.pay", columns=["id", "salary", "bonus"], domain="hr")
    company = await found(documents=[pay], adapters={"catalog": source}, sources={"catalog": {}}, domains=HR)
    report = await Connected(company.runner, source).sync()
    assert (report.added, report.restricted_like) == (3, {"mart.wages": "shop.pay"})
    assert [await hidden(company, name) for name in ("wages", "parts")] == [True, False]


@pytest.fixture
def export(company, tmp_path):
    async def export(**ids):
        rows = (f"{number},shop,{name},{ANN.handle}\n" for name, number in ids.items())
        (path := tmp_path / "t.csv").write_text(
            "TABLE_ID,TABLE_SCHEMA,TABLE_NAME,TABLE_OWNER\n" + "".join(rows)
        )
        return await import_paths(company.runner, [path])

    return export


async def test_a_file_s_table_id_says_which_table_was_renamed(company, export):
    await export(pay=1, parts=2)
    report = await export(pay=11, parts=12)
    assert (report.unchanged, report.notes) == (2, [])
    await approve_on(company, "shop.pay")
    report = await export(items=12, wages=11)
    assert report.renamed == {"shop.pay": "shop.wages", "shop.parts": "shop.items"}
    assert [await hidden(company, name) for name in ("wages", "items")] == [True, False]
    [offer] = await offers(company, "wages")
    assert "the same id" in offer.suggestion.reason


async def test_row_numbers_are_not_taken_for_ids(export):
    await export(bills=1, parts=2, pay=3)
    assert (await export(accounts=1, bills=2, cars=3)).renamed == {}


async def test_a_table_that_stood_beside_the_old_one_is_not_its_new_name(company, load):
    await load({"shop.pay": "id a b c", "shop.bills": "id a b c"})
    await approve_on(company, "shop.pay")
    await load({"shop.bills": "id a b c"})
    assert (await hidden(company, "bills"), await offers(company, "bills")) == (False, [])


async def test_a_copy_that_the_stewards_let_out_stays_out(company, load):
    await load({"shop.pay": "id a b c"})
    await approve_on(company, "shop.pay")
    later(company, minutes=1)
    await load({"shop.pay": "id a b c", "shop.bills": "id a b c"})
    bills = await company.asset("bills")
    [release] = await company.read(lambda cx: cx.db.tasks.live_on([bills.id]))
    await company.write(review.approve, KIM, release.id)
    await company.write(review.approve, SAM, release.id)
    await load({"shop.bills": "id a b c"})
    assert not await hidden(company, "bills")


@pytest.mark.parametrize("name", ["shop.wages", "shop.pay_20260101"])
@pytest.mark.parametrize("new_first", [True, False])
async def test_webhooks_may_bring_a_rename_in_either_order(found, name, new_first):
    shop = await synced(found, table("shop.pay", owners=[ANN], columns="abcd", domain="hr"))
    await shop.work(await shop.propose(ANN, "shop.pay", "description", "Pay."))
    later(shop, minutes=1)
    shop.source.documents = MemorySource(table(name, owners=[ANN], columns="abcd")).documents
    if not new_first:
        await shop.refresh("shop.pay")
    await shop.refresh(name)
    assert await hidden(shop, name)
    await shop.refresh("shop.pay")
    [offer] = await offers(shop, name)
    assert [edit.new for edit in offer.change.edits] == ["Pay."]


async def synced(found, *documents):
    source = MemorySource(*documents)
    company = await found(documents=[], adapters={"catalog": source}, sources={"catalog": {}}, domains=HR)
    shop = Connected(company.runner, source)
    await shop.sync()
    return shop


@pytest.mark.parametrize("count", [1, 30])
async def test_a_source_without_ids_keeps_a_renamed_table_restricted_at_every_moment(found, count):
    def tables(schema, **first):
        return [
            table(f"{schema}.t{n}", owners=[ANN], columns="ab", **({} if n else first)) for n in range(count)
        ]

    shop = await synced(found, *tables("old", domain="hr"))
    await shop.work(await shop.propose(ANN, "old.t0", "description", "Pay."))
    shop.source.documents, shop.source.page_size = MemorySource(*tables("new")).documents, 1

    async def nothing_shows():
        assert not await shop.read(lambda cx: cx.db.assets.named(["new.t0"]))

    shop.source.hooks["page"] = nothing_shows
    report = await shop.sync(full=True)
    assert ("looks like a rename: 30" in report.warning) == (count == 30)
    shop.source.hooks.clear()
    await shop.sync(prune=True)
    assert await hidden(shop, "new.t0")
    [offer] = await offers(shop, "new.t0")
    assert [edit.new for edit in offer.change.edits] == ["Pay."]


async def test_a_sync_follows_a_column_that_is_renamed_as_another_is_dropped(found):
    columns = {"id": {}, "mail": {"tags": {"PII": {"state": "confirmed"}}}, "n": {}, "fax": {}}
    shop = await synced(found, table("shop.orders", owners=[ANN], columns=columns))
    shop.source.edit("shop.orders", columns={"id": {}, "email": {}, "n": {}})
    await shop.sync()
    [offer] = await offers(shop, "orders")
    assert [edit.pointer for edit in offer.change.edits] == ["/columns/email/tags/PII"]


def test_a_column_that_keeps_its_id_keeps_our_values_without_asking():
    pii = {"tags": {"PII": {"state": "confirmed"}}}
    hints = {likeness.COLUMN_IDS: {"a": "1", "b": "2"}, "kept by us": [["columns", "a", "tags", "PII"]]}
    known = Asset(document=table("t", columns={"a": pii, "b": {}}), hints=hints)
    swapped = Asset(document=table("t", columns="ba"), hints={likeness.COLUMN_IDS: {"b": "1", "a": "2"}})
    assert with_local_values(known, swapped).document["columns"] == {"b": pii, "a": {}}


PAY = {"shop.pay": "id name salary bonus"}
WAGES = {"shop.wages": "id name salary grade band site"}


@pytest.mark.parametrize(
    "editions",
    [
        pytest.param([PAY | {"stage.wages": ""}, WAGES], id="an open table of its name goes too"),
        pytest.param([PAY | {"old.wages": "id name salary"}, PAY, WAGES], id="or went earlier"),
        pytest.param([PAY | {"shop.wages": "id k"}, PAY, WAGES], id="its name was used before"),
        pytest.param([PAY, WAGES | {"shop.pay_old": PAY["shop.pay"]}], id="a backup is kept"),
        pytest.param([PAY, PAY | WAGES, WAGES | {"shop.pay_old": PAY["shop.pay"]}], id="and it came first"),
    ],
)
async def test_no_other_match_leaves_a_restricted_table_s_successor_open(company, tmp_path, editions):
    for tables in editions:
        rows = (
            f"{name},{column},{'hr' if name in PAY else ''}\n"
            for name, columns in tables.items()
            for column in columns.split(" ")
        )
        (path := tmp_path / "c.csv").write_text("asset,column,domain\n" + "".join(rows))
        await import_paths(company.runner, [path])
        later(company, hours=2)
    assert await hidden(company, "shop.wages")


@pytest.mark.parametrize("order", [1, -1])
async def test_a_restricted_table_s_namesake_in_the_same_batch_is_restricted(found, order):
    source = MemorySource(*[table("shop.pay", domain="hr"), table("shop.PAY")][::order])
    company = await found(documents=[], adapters={"catalog": source}, sources={"catalog": {}}, domains=HR)
    await Connected(company.runner, source).sync()
    assets = await company.read(lambda cx: cx.db.assets.after(0, 10))
    assert [asset.document.get("domain") for asset in assets] == ["hr", "hr"]
