"""`metamend propose`, `metamend token`, the patch builder, and the examples in their manual."""

import asyncio
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from metamend_bot.cli import main
from metamend_bot.patch import Patch, Refused, write
from metamend_core.model.documents import SUGGESTED
from tests.conftest import ROOT
from tests.support.api_client import ORDERS
from tests.support.company import ANN, BOB, CATALOG, POLICY, SAM, table
from tests.support.databases import on_both_databases
from tests.support.processes import METAMEND, clean_environment


@pytest.fixture
def settings(database_url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("metamend.yml").write_text(yaml.safe_dump(POLICY))
    return {"METAMEND_DATABASE_URL": database_url, "METAMEND_CONFIG": "metamend.yml"}


@pytest.fixture
def metamend(settings):
    return lambda *arguments: asyncio.to_thread(CliRunner(env=settings).invoke, main, arguments)


@pytest.fixture
def propose(metamend):
    """Returns the pointers that were proposed with their values, and the problems."""

    async def run(text, *options, by=BOB):
        Path("edited.csv").write_text(text)
        result = await metamend("propose", "edited.csv", "--as", by.handle, "--json", *options)
        rows = json.loads(result.stdout)
        problems = [problem for row in rows for problem in row["problems"]]
        assert result.exit_code == bool(problems)
        return {o["path"]: o.get("value") for r in rows for v in r["reviews"] for o in v["patch"]}, problems

    return run


async def test_an_untouched_export_proposes_nothing(company, metamend, propose):
    odd = table("odd", tags=["a; b", "e\u0301"], description=" =1\r\ntwo é ", tier="gold", kind="mlModel")
    odd["tags"]["guess"] = SUGGESTED
    await company.add(odd | {"owners": {"urn:li:x": {"roles": ["a", "b"]}, "Gone@X.com": {"roles": []}}})
    await company.propose(BOB, ORDERS, "tags", "pending")
    export = (await metamend("export")).stdout
    for saved in (export, export.replace("two é", "two\xa0e\u0301"), f"[Draft]\n{export}"):
        assert await propose(saved) == ({}, [])


async def test_only_an_empty_cell_clears(company, propose):
    assert await propose(f"asset,column,description,owners\n{ORDERS},id,Key.,\n") == (
        {"/columns/id/description": "Key."},
        [],
    )
    assert await propose(f"asset,tags\n{ORDERS},\n") == ({"/tags/finance": None}, [])


async def test_a_placeholder_proposes_no_removal(company, propose):
    made, [problem] = await propose(f"asset,tier\n{ORDERS},TBD\n")
    assert (made, "“TBD” is not a tier" in problem) == ({}, True)


async def test_what_cannot_be_proposed_is_named_and_the_rest_goes_on(company, propose):
    rows = [f"{ORDERS},anne,,", "nothing,,1,", "shop.web.events,,2,topic"]
    made, problems = await propose("\n".join(["asset,owners,tier,kind", *rows, ""]))
    assert made == {"/tier": "Tier2"}
    assert [problem[:24] for problem in problems] == [
        "“anne” is no person or t",
        "There is no asset “nothi",
        "“/kind” differs, and is ",
    ]


@on_both_databases
async def test_a_stale_export_reverts_nothing(company, metamend, propose):
    await metamend("export", "before.csv")
    before = Path("before.csv").read_text()
    await company.propose(ANN, ORDERS, "description", "Newer.")
    await company.propose(ANN, ORDERS, "tags", "newer")
    await company.propose(ANN, ORDERS, "tags", "finance", remove=True)
    await company.propose(ANN, ORDERS, "owners", ANN.handle, roles=("technical",))
    await company.propose(ANN, f"{ORDERS}.id", "description", "Newer.")
    edited = before.replace(f"{ORDERS},email,,,", f"{ORDERS},email,,,Mine.")
    made, problems = await propose(edited, "--dry-run")
    assert made == {"/columns/email/description": "Mine."}
    assert ["would undo the change" in problem for problem in problems] == [True] * 5
    assert await propose(edited, "--base", "before.csv") == (made, [])
    _, [clash] = await propose(before.replace("One row", "A row"), "--base", "before.csv")
    assert "has also changed since the export" in clash

    await metamend("export", "now.csv")
    back = Path("now.csv").read_text().replace("table,,Newer.", "table,,One row per order.")
    assert await propose(back, "--base", "now.csv") == ({"/description": "One row per order."}, [])


async def test_a_file_never_applies_even_for_an_owner(company, propose):
    await company.propose(BOB, ORDERS, "tier", "1")
    for tier in "12":
        await propose(f"asset,tier\n{ORDERS},{tier}\n", by=ANN)
    await propose(f"asset,tier\n{ORDERS},1\n", by=SAM)
    assert await company.document(ORDERS) == CATALOG[0]
    assert [*(await company.task(2)).route.assignees] == ["kim@example.com"]


async def test_an_owner_hears_of_a_whole_file_once(open_office, metamend):
    names = [f"shop.bulk.t{number}" for number in range(45)]
    office = await open_office(documents=[table(name, owners=[ANN]) for name in names])
    write("changes.json", (Patch(name).set_tier(1) for name in names))
    dry = await metamend("propose", "changes.json", "--as", BOB.handle, "--dry-run")
    assert "45 to open" in dry.stdout
    assert not await office.tasks()
    for person, words in ((BOB, "45 opened, 0 open already"), (SAM, "0 opened, 45 open already")):
        assert words in (await metamend("propose", "changes.json", "--as", person.handle)).stdout
        await office.settled()
    [message] = office.ann.inbox
    assert "45 requests to review" in message.text


async def test_a_bad_file_or_proposer_is_refused_whole(company, metamend):
    for text, address, words in [
        ("[]", "gus@example.com", "not the address of a full member"),
        ('[{"op": "remove", "path": "/tier"}]', BOB.handle, "missing required field `asset`"),
        ('[{"asset": "a", "patch": ' + "[" * 50_000, BOB.handle, "10 levels"),
        ('[{"asset": "a", "patch": [{"op": "add"}]}]', BOB.handle, "the patch for “a” cannot be used"),
        ('{"asset": "a", "patch": [%s]}' % (" " * 2**20), BOB.handle, "1,048,576 bytes"),
        ("asset,notes\nx,y\n", BOB.handle, "nothing to propose"),
    ]:
        Path("file").write_text(text)
        result = await metamend("propose", "file", "--as", address)
        assert (result.exit_code, words in result.stderr) == (1, True), result.output


async def test_tokens_are_listed_without_secrets(company, metamend):
    secret = (await metamend("token", "create", "ci", "--update", "--domain", "SALES")).stdout.strip()
    assert "no domain “sale”" in (await metamend("token", "create", "x", "--domain", "sale")).stderr
    await metamend("token", "revoke", "ci")
    [token] = json.loads(listing := (await metamend("token", "list", "--json")).stdout)
    assert (token["may_update"], token["domain"], bool(token["revoked_at"])) == (True, "sales", True)
    assert secret not in listing


async def test_the_builder_needs_no_read(api, company):
    ci = await api.token(may_update=True)
    patch = (
        Patch(ORDERS).remove_tag("absent").remove_tag("Finance").add_term("a/b").add_owner(BOB.handle, "x")
    )
    outcomes = [(await asyncio.to_thread(patch.send, api.url, ci.secret)).outcome for _ in range(2)]
    assert outcomes == ["applied", "unchanged"]
    document = await company.document(ORDERS)
    assert ("tags" in document, [*document["terms"]], [*document["owners"]]) == (
        False,
        ["a/b"],
        [ANN.handle, BOB.handle],
    )
    await asyncio.to_thread(
        Patch(ORDERS).remove_term("a/b").remove_owner(BOB.handle).send, api.url, ci.secret
    )
    document = await company.document(ORDERS)
    assert ("terms" in document, [*document["owners"]]) == (False, [ANN.handle])
    with pytest.raises(Refused, match="not a tier") as refused:
        await asyncio.to_thread(Patch(ORDERS).set_tier("gold").send, api.url, ci.secret)
    assert "Tier1" in refused.value.choices
    with pytest.raises(ValueError, match="tags, terms"):
        patch.add("owners", BOB.handle, column="id")


def test_the_builder_is_light_to_import():
    script = "import sys, metamend_bot.patch; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"aiohttp", "sqlalchemy", "pydantic", "slack_sdk", "click"} & {*loaded}


async def test_the_examples_in_the_manual_work(api, company, settings):
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / "api.md").read_text(), re.DOTALL)
    script = "\n".join(code if kind == "sh" else f"python - <<'END'\n{code}END" for kind, code in blocks)
    environment = clean_environment(settings | {"METAMEND_URL": api.url, "no_proxy": "127.0.0.1"})
    environment["PATH"] = f"{Path(METAMEND).parent}:{environment['PATH']}"
    ran = await asyncio.to_thread(
        subprocess.run, ["bash", "-ec", script], env=environment, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    assert "“One row per order.” -> “One row per order placed.”" in ran.stdout
    tasks = await company.read(lambda cx: cx.db.tasks.after(0, 10, waiting=True))
    assert [task.proposer for task in tasks] == ["token:nightly"] * 2 + [BOB.handle] * 2
