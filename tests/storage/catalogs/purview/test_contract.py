import pytest

from metamend_bot import contract
from tests.standins.purview import sample
from tests.standins.purview.account import under_both_readings


@under_both_readings
@pytest.mark.parametrize(
    ("asset", "tag"),
    [("sales.orders", "Confidential"), ("visits.csv", "Fresh_Label")],
    ids=["table", "rich file"],
)
async def test_the_contract_holds(dial, asset, tag):
    await contract.verify(dial(), asset, tag=tag, term="Writing.Markdown", witness=dial())


@under_both_readings
async def test_the_contract_holds_on_recorded_replies(shared, server, dial):
    quirks, server.account = server.account.quirks, sample.recorded(shared / "purview")
    server.account.quirks = quirks
    await contract.verify(dial(), "abc_company.csv", term="Days lost due to injury", witness=dial())
