"""A later version of a file removes only what it means to."""

import json
import random

import pytest

from metamend_core.errors import Refusal
from metamend_core.imports import shrinkage
from metamend_storage.files.importer import Report, import_paths
from tests.support.company import ANN, BOB
from tests.support.databases import on_both_databases

WHOLE = [
    ["asset", "column", "type", "description", "tags", "owners", "domain", "tier"],
    ["shop.orders", "", "", "Orders.", "finance", ANN.handle, "sales", "1"],
    ["shop.orders", "email", "text", "Where to write.", "PII", "", "", ""],
]


@pytest.fixture
async def company(found):
    return await found(documents=[])


@pytest.fixture
def load(company, tmp_path):
    async def load(*rows, name="c.csv", **options):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text("".join((r if isinstance(r, str) else ",".join(r)) + "\n" for r in rows))
        return await import_paths(company.runner, [path], **options)

    return load


def owned(count, blank=0):
    return ["asset,owners", *(f"shop.t{n},{ANN.handle if n >= blank else ''}" for n in range(count))]


@on_both_databases
async def test_an_absent_header_says_nothing_about_its_field(company, load):
    await load(*WHOLE)
    whole, chance = await company.document("orders"), random.Random(1)
    for _ in range(8):
        places = [0, 1, *chance.sample(range(2, 8), chance.randrange(6))]
        report = await load(*([row[place] for place in places] for row in WHOLE))
        assert (report.changed, report.removed, len(report.notes)) == (0, {}, 1)
        assert await company.document("orders") == whole
    await load("asset,description", "shop.orders,New.")
    assert await company.document("orders") == whole | {"description": "New."}


async def test_an_empty_cell_removes_what_outlasted_an_absent_header(load):
    await load(*WHOLE)
    await load("asset", "shop.orders")
    report = await load("asset,owners,tier", "shop.orders,,")
    assert report.removed == {"owners": 1, "tier": 1}


async def test_an_asset_that_returns_in_a_narrower_file_keeps_its_values(company, load):
    await load(*WHOLE)
    whole = await company.document("orders")
    await load("asset", "shop.other")
    await load("asset", "shop.other", "shop.orders")
    assert await company.document("orders") == whole


async def test_blanking_many_values_is_held_back(company, load):
    await load(*owned(200))
    with pytest.raises(Refusal, match="21 of the 200 values of `owners`"):
        await load(*owned(200, blank=21))
    assert "owners" in await company.document("t0")
    assert (await load(*owned(200, blank=20))).removed == {"owners": 20}
    assert (await load(*owned(200, blank=200), allow_shrink=True)).removed == {"owners": 180}


async def test_a_new_owner_for_everything_is_counted_and_not_held_back(load):
    await load(*owned(50))
    report = await load(*(row.replace(ANN.handle, BOB.handle) for row in owned(50)))
    assert report.removed == {"owners": 50}


async def test_a_file_that_was_cut_by_a_sixth_is_held_back(load):
    await load(*owned(120))
    with pytest.raises(Refusal, match="20 of the 120 assets"):
        await load(*owned(100))


@pytest.mark.parametrize(
    ("lost", "had", "believed"),
    [(10_000, 60_000, False), (1_001, 900_000, False), (1_000, 60_000, True), (10, 10, True)],
)
def test_a_large_loss_is_doubted_whatever_its_share(lost, had, believed):
    assert (had >= shrinkage.plausible_from("assets", lost)) is believed


@pytest.mark.parametrize("name", ["release2/c.csv", "c (1).csv", "c-2027-01-04.csv", "latest.csv"])
async def test_a_file_that_looks_like_an_earlier_one_is_not_merged_on_a_guess(company, load, tmp_path, name):
    await load("asset,owners", f"shop.orders,{ANN.handle};{BOB.handle}")
    later = "asset,owners", f"shop.orders,{BOB.handle}"
    for origin in (None, "catalog"):
        with pytest.raises(Refusal, match=r"looks like a version of .*c\.csv.*--as .*--separate"):
            await load(*later, name=name, origin=origin)
    await load(*later, name=name, origin=str(tmp_path / "release2" / ".." / "c.csv"))
    assert [*(await company.document("orders"))["owners"]] == [BOB.handle]


async def test_a_lookalike_that_was_called_separate_stays_so(company, load):
    await load("asset,tags", "shop.orders,a")
    await load("asset,tags", "shop.orders,b", name="other/c.csv", separate=True)
    await load("asset,tags", "shop.orders,c", name="other/c.csv")
    assert [*(await company.document("orders"))["tags"]] == ["a", "c"]


async def test_files_about_other_fields_or_other_assets_are_no_lookalikes(load):
    await load(*WHOLE)
    assert await load("asset,owners", f"shop.orders,{BOB.handle}", name="owners.csv") == Report(changed=1)
    assert await load("asset", "lake.events", name="lake/c.csv") == Report(added=1)


async def test_a_manifest_without_its_catalog_keeps_the_warehouse_columns(company, load, tmp_path):
    def artifact(kind, node):
        return json.dumps({"metadata": {"dbt_schema_version": f"/{kind}/v12.json"}, "nodes": {"m": node}})

    def manifest(text):
        columns = {"email": {"description": text}}
        return artifact("manifest", {"resource_type": "model", "name": "orders", "columns": columns})

    real = {"id": {"type": "int", "index": 1, "comment": "The key."}, "email": {"type": "text", "index": 2}}
    (catalog := tmp_path / "catalog.json").write_text(artifact("catalog", {"columns": real}))
    await load(manifest("Old."), name="manifest.json")
    catalog.unlink()
    report = await load(manifest("New."), name="manifest.json")
    assert (report.removed, "catalog.json" in report.notes[0]) == ({}, True)
    assert [*(await company.document("orders"))["columns"].items()] == [
        ("id", {"type": "int", "description": "The key."}),
        ("email", {"type": "text", "description": "New."}),
    ]
    catalog.write_text(artifact("catalog", {"columns": {"email": real["email"]}}))
    assert (await load(manifest("New."), name="manifest.json")).removed == {"columns": 1}


async def test_the_report_names_the_file_that_still_gives_a_dropped_owner(load, tmp_path):
    await load(*owned(2))
    await load(*owned(1), name="export.csv")
    report = await load(*owned(2, blank=2))
    assert (report.removed, report.still_given) == ({"owners": 1}, {"shop.t0": str(tmp_path / "export.csv")})


async def test_an_absent_aspect_says_nothing_about_its_field(company, load):
    def proposals(**aspects):
        urn = "urn:li:dataset:(urn:li:dataPlatform:postgres,shop.orders,PROD)"
        entries = ({"entityUrn": urn, "aspectName": n, "aspect": {"json": a}} for n, a in aspects.items())
        return json.dumps([*entries])

    owners = [{"owner": f"urn:li:corpuser:{ANN.handle}", "type": "TECHNICAL_OWNER"}]
    await load(proposals(ownership={"owners": owners}), name="out.json")
    report = await load(proposals(datasetProperties={"description": "New."}), name="out.json")
    assert (report.removed, "`owners`" in report.notes[0]) == ({}, True)
    assert (await load(proposals(ownership={"owners": []}), name="out.json")).removed == {"owners": 1}
    assert (await company.document("orders"))["description"] == "New."


async def test_a_large_lookalike_is_known_by_a_single_dropped_owner(load):
    rows = owned(600)
    await load(*rows)
    rows[2] = rows[2].replace(ANN.handle, BOB.handle)
    with pytest.raises(Refusal, match="looks like a version"):
        await load(*rows, name="latest.csv")


async def test_a_later_export_is_not_merged_because_a_wildcard_names_both(company, load, tmp_path):
    await load(*owned(2), name="c-2027-01-03.csv")
    (tmp_path / "c-2027-01-04.csv").write_text("\n".join([*owned(2, blank=1), ""]))
    with pytest.raises(Refusal, match="looks like a version"):
        await import_paths(company.runner, [tmp_path / f"c-2027-01-0{day}.csv" for day in "34"])


@pytest.mark.parametrize("cell", ["#REF!", "#NAME?", "#VALUE!", "#N/A"])
async def test_a_failed_formula_replaces_no_text(company, load, cell):
    await load("asset,description", "shop.orders,Orders.")
    await load("asset,description", f"shop.orders,{cell}")
    assert (await company.document("orders"))["description"] == "Orders."


@pytest.mark.parametrize("cell", ["#REF!", "ann.example.com", "TBD"])
async def test_an_unreadable_owner_leaves_the_real_one(company, load, cell):
    await load("asset,owners", f"shop.orders,{ANN.handle}")
    for _ in range(2):
        report = await load("asset,owners", f"shop.orders,{cell}")
        assert ANN.handle in (await company.document("orders"))["owners"]
        assert "shop.orders keeps an earlier value" in report.notes[0]
    await load("asset,owners", f"shop.orders,{BOB.handle}")
    assert [*(await company.document("orders"))["owners"]] == [BOB.handle]


async def test_an_unreadable_tier_leaves_the_real_one(company, load):
    def manifest(tier):
        node = {"resource_type": "model", "schema": "shop", "name": "orders", "meta": {"tier": tier}}
        version = {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json"}
        return json.dumps({"metadata": version, "nodes": {"model.shop.orders": node}})

    await load(manifest("1"), name="manifest.json")
    await load(manifest("gold"), name="manifest.json")
    assert (await company.document("orders"))["tier"] == "Tier1"


@pytest.mark.parametrize("cell", ["#N/A", "#REF!", "n/a", "-"])
async def test_a_placeholder_leaves_the_earlier_value_and_an_empty_cell_removes_it(company, load, cell):
    header = "asset,column,tier,tags,upstream"
    await load(header, "shop.orders,,2,core,raw.orders", "shop.orders,mail,,PII,", "shop.orders,id,,key,")
    expected = await company.document("orders")
    expected["columns"]["id"] = {}
    for _ in range(2):
        rows = (f"shop.orders,,{cell},{cell},{cell}", f"shop.orders,mail,{cell},{cell},", "shop.orders,id,,,")
        report = await load(header, *rows)
        assert await company.document("orders") == expected
        assert "shop.orders keeps an earlier value" in report.notes[0]
