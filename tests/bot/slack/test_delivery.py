"""Cards arrive once and end up right, whatever Slack does."""

import math

import pytest

from tests.databases import on_both_databases
from tests.office import until


async def drained(office):
    async def empty():
        return not (await office.read(lambda cx: cx.db.outbox.backlog())).waiting

    await until(empty)


@on_both_databases
@pytest.mark.parametrize(
    ("how", "taken"), [("drop", True), (500, True), (500, False), ("internal_error", True)]
)
async def test_a_post_with_an_unclear_result_is_not_repeated(office, how, taken):
    office.slack.fail("chat.postMessage", how, taken=taken, times=2)
    asked = await office.bob.say("#data", "@Metamend tag orders sales")
    await drained(office)
    await office.ann.command("/meta approve 1")
    await drained(office)
    assert ["Applied" in card.text for card in (*office.ann.inbox, *asked.replies)] == [True, True]


async def test_retry_after_is_honoured_and_holds_up_nobody_else(office):
    office.slack.fail("chat.postMessage", 429, seconds=600, when=lambda call: call["channel"] == "UANN")
    await office.bob.command("/meta tag orders one")
    await office.settled()
    await office.bob.command("/meta tag orders two")
    await office.bob.command("/meta tag customers three")
    await office.dev.sees("three")
    await office.settled()
    assert len(office.slack.calls_to("chat.postMessage")) == 2
    assert (await office.read(lambda cx: cx.db.outbox.backlog())).waiting == 2


async def test_a_slow_destination_holds_up_no_other(office):
    office.slack.fail("chat.postMessage", "slow", seconds=2, when=lambda call: call["channel"] == "UANN")
    await office.bob.command("/meta tag orders one")
    await office.bob.command("/meta tag customers two")
    await office.dev.sees("two")
    assert not office.ann.inbox


async def test_a_card_that_was_settled_before_it_went_out_is_not_sent(office):
    office.slack.fail("chat.postMessage", 429, seconds=1)
    await office.bob.command("/meta tag orders oops")
    await office.settled()
    await office.bob.command("/meta withdraw 1")
    await drained(office)
    assert not office.ann.inbox


async def test_a_deleted_card_is_posted_anew(office):
    await office.bob.command("/meta tag orders sales")
    card = await office.ann.sees("Add tag sales")
    office.slack.delete(card)
    await office.ann.command("/meta approve 1")
    assert (await office.ann.sees("Applied.", "Add tag sales", where="dm")).ts != card.ts


async def test_the_queue_outlasts_a_revoked_token(open_office, clock):
    office = await open_office(clock=clock)
    office.slack.fail("chat.postMessage", "token_revoked", times=math.inf)
    await office.bob.command("/meta tag orders sales")
    for _ in range(12):
        await office.tick(minutes=2)
    office.slack.recover()
    await office.tick(minutes=2)
    await office.ann.sees("Add tag sales")


@pytest.mark.parametrize(
    ("channel", "why"), [("#nowhere", "does not exist"), ("#partner", "another company")]
)
async def test_a_team_channel_that_cannot_be_used_is_parked_and_the_owner_is_still_asked(
    open_office, channel, why
):
    office = await open_office(
        faults=True, teams={"sales": {"owners": ["dev@example.com"], "channel": channel}}
    )
    await office.bob.command("/meta tag customers crm")
    await office.dev.sees("crm", where="dm")
    await office.settled()
    [parked] = await office.read(lambda cx: cx.db.outbox.parked(10))
    assert why in parked.error
    assert not office.cat.messages
