"""dbt itself is the judge of what a project says, before our edits and after them."""

import os
import subprocess
from pathlib import Path

import pytest

from metamend_core.documents import path_to, value_at
from metamend_core.policy import Policy
from metamend_storage.catalogs.dbt import connect
from metamend_storage.files import dbt
from metamend_storage.files.values import Values
from tests.conftest import ROOT
from tests.storage.catalogs.dbt.sample import CUSTOMERS, ORDERS, scanned, shop, write

DBT = ROOT / ".oracles/dbt/bin/dbt"
TEXTS = [
    "{{ env_var('PLANTED') }} and {{ first_name }}",
    "a stray {% and {# and {% raw %} and a last {",
    'Größe 数量 🙂: "a" isn\'t # b\n\n  - c: [d]\n---\n\\n C:\\temp',
    "{{ doc('order_id') }}\nsecond line ",
    "tab\there\u2028and\u00a0there }} %}",
    "null",
    "0123",
    "*star &amp !bang @at `tick` %per",
]
WRITABLE = [
    ORDERS,
    CUSTOMERS,
    "model.shop.payouts",
    "model.shop.stg_orders",
    "source.shop.raw.events",
    "seed.shop.countries",
    "snapshot.shop.history",
    "exposure.shop.weekly",
]


def parsed_by_dbt(root: Path):
    env = {"PATH": os.environ["PATH"], "DO_NOT_TRACK": "1", "PLANTED": "leaked", "HOME": str(root)}
    command = [DBT, "parse", "--no-partial-parse", "--no-send-anonymous-usage-stats", "--no-version-check"]
    done = subprocess.run(command, cwd=root, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return {entry.node["unique_id"]: entry.document for entry in dbt.read(root, Values(Policy().fields))}


async def test_dbt_reads_back_exactly_what_we_wrote(tmp_path):
    if not DBT.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs .ci/oracles/dbt.sh")
    root = shop(tmp_path)
    before = parsed_by_dbt(root)
    source = connect("shop", {"project": "shop", "write": "files"}, tmp_path)
    assert await scanned(source) == before

    wishes = [(ref, "description", text.strip(), None) for ref, text in zip(WRITABLE, TEXTS, strict=True)]
    for ref in [*WRITABLE, "source.shop.raw.clicks", "model.shop.prices.v2"]:
        wishes += [(ref, "tags", "no", None), (ref, "tags", "12", None), (ref, "tags", "a: b, #c", None)]
        wishes += [(ref, "tier", "Tier2", None), (ref, "owners", "o'neil@example.com", None)]
        wishes += [(ref, "owners", "team:Mergers & Acquisitions", None)]
    for ref, column in [(ORDERS, "id"), (ORDERS, "email"), (ORDERS, "total"), (WRITABLE[4], "id")]:
        wishes += [(ref, "description", TEXTS[0], column), (ref, "tags", "PII", column)]
    wishes += [
        ("source.shop.raw.clicks", "description", TEXTS[0], None),
        ("model.shop.prices.v1", "description", "The old prices.", None),
        ("model.shop.prices.v2", "description", "In euros.", "amount"),
        ("model.shop.revenue", "tags", "money", None),
    ]
    for ref, field, value, column in wishes:
        await write(source, ref, field, value, column=column)
    await write(source, ORDERS, "tags", "core", remove=True)
    await write(source, ORDERS, "tags", "contact", column="email", remove=True)
    await write(source, "model.shop.stg_orders", "owners", "platform@example.com", remove=True)
    await write(source, "source.shop.raw.clicks", "owners", "ops@example.com", remove=True)
    await write(source, "model.shop.ledger", "description", "The books.")
    ours = await scanned(source)

    after = parsed_by_dbt(root)
    assert ours == after == await scanned(source)
    for ref, field, value, column in wishes:
        held = value_at(after[ref], path_to(field, column))
        assert value in held if isinstance(held, dict) else held == value
    assert "kim@example.com" in after["model.shop.payouts"]["owners"]
    assert after["model.shop.shipments"] == before["model.shop.shipments"]
