"""The inbox, on Home and in a modal, and preferences."""

import re
from datetime import date

import pytest

from metamend_core.campaigns.manage import make_plan, start_campaign
from metamend_core.campaigns.model import CampaignScope
from metamend_core.model.days import coming_day
from metamend_core.model.events import EventType
from metamend_core.model.tasks import OpenTask, Status
from metamend_core.ports.inbox import InboxFilter, InboxScope
from metamend_core.proposals import propose
from metamend_core.proposals.draft import RequestedEdit
from metamend_core.reviews import review
from metamend_core.reviews.inbox import approve_each, inbox_view
from tests.support.campaigns import start
from tests.support.company import ANN, BOB, CAT, DEV, EVE, SAM
from tests.support.databases import on_both_databases


async def pile_up(office, count, name="orders"):
    asset = await office.asset(name)
    await office.write(
        lambda cx: [
            propose.propose(cx, BOB, asset.id, [RequestedEdit("tags", f"t{n}")], bundled=True)
            for n in range(count)
        ]
    )


def numbers(view):
    return [int(number) for number in re.findall(r"^#(\d+)  ·", view.text, re.MULTILINE)]


@on_both_databases
async def test_home_counts_what_is_downstream_of_each_task(office):
    await pile_up(office, 2)
    home = await office.ann.open_home("Waiting for me (2)")
    assert home.text.count("1 asset downstream") == 2


async def test_approving_from_home_settles_every_card(office):
    await office.bob.command("/meta tag app.events clicks")
    cards = [await owner.sees("Add tag clicks") for owner in (office.ann, office.dev)]
    others = await office.dev.open_home("Add tag clicks")
    home = await office.ann.open_home("Waiting for me (1)")
    await office.ann.click(home, "Approve")
    for card in cards:
        await card.shows("Saved in Metamend. Approved by Ann.")
    await home.shows("Nothing waits for you.")
    await others.shows("Nothing waits for you.")


@pytest.mark.parametrize("count", [0, 1, 500])
async def test_home_fits_and_every_task_can_be_reached(office, count):
    await pile_up(office, count)
    home = await office.ann.open_home()
    seen = numbers(home)
    while "Next" in home.buttons:
        await office.ann.click(home, "Next")
        await home.shows(f"{len(seen) + 1} to ")
        seen += numbers(home)
    assert seen == list(range(1, count + 1))


async def test_page_and_filters_survive_decisions_and_restarts(office):
    ann = office.ann
    await pile_up(office, 21)
    await pile_up(office, 2, "app.events")
    await office.cat.command("/meta request orders tier")
    home = await ann.open_home("1 to 10 of 24 tasks")
    await ann.choose(home, "Show", "Changes to review")
    await ann.choose(await home.shows("of 23 tasks"), "Any asset", "shop.sales.orders")
    await ann.choose(await home.shows("of 21 tasks"), "Page 1 of 3", "Page 3")
    await home.shows("21 to 21 of 21")
    await office.restart()
    await ann.open_home("21 to 21 of 21")
    await ann.click(home, "Reject")
    await ann.submit({"Reason": "No"})
    await home.shows("11 to 20 of 20")
    await ann.click(home, "Clear filters")
    await home.shows("1 to 10 of 23")


async def test_a_selection_is_approved_item_by_item(office):
    ann = office.ann
    for name, words in (("orders", "A"), ("orders", "B"), ("orders.id", "C"), ("orders.email", "D")):
        await office.propose(BOB, name, "description", words)
    await pile_up(office, 2)
    home = await ann.open_home("6 tasks")
    await ann.click(home, "Approve selected")
    await ann.form("Nothing is selected")
    for number in range(1, 6):
        await ann.choose(home, "checkboxes", ["Select"], near=f"#{number}  ·")
    shown = home.snapshot()
    await office.write(review.revise, BOB, 3, [RequestedEdit("description", "Slipped in", "id")])
    await office.write(review.reject, SAM, 4, "No")
    await ann.click(shown, "Approve selected")
    await ann.form(
        "2 of 5 approved",
        "#1 is saved in Metamend.",
        "#3 is not decided yet",
        "#4 was already rejected by Sam",
        "#5 is saved in Metamend.",
    )
    statuses = [task.status for task in await office.tasks()]
    assert statuses == ["applied", "conflicted", "open", "rejected", "applied", "open"]
    for number in (1, 5):
        assert [e.actor for e in await office.events(number) if e.what is EventType.APPROVED] == [ANN.handle]
    await home.shows("Slipped in")
    assert not any(home.value(ann.id, each) for each in home.controls if each.kind == "checkboxes")
    await ann.click(home, "Approve all 2 on this page")
    await ann.form("2 of 2 approved")
    assert (await office.task(2)).status is Status.CONFLICTED


@on_both_databases
async def test_the_inbox_and_bulk_approval_go_by_rights(company):
    await company.propose(BOB, "customers", "tier", "1")
    await company.propose(BOB, "orders", "tier", "1")
    await company.propose(BOB, "app.events", "tier", "1")
    await company.write(propose.request, BOB, (await company.asset("customers")).id, "description")

    async def rows(person, *args, **filters):
        view = await company.read(inbox_view, person, InboxFilter(*args, **filters))
        assert view.total == len(view.rows)
        return {row.view.task.id: row.decidable for row in view.rows}

    assert await rows(EVE) == {}
    assert await rows(EVE, InboxScope.TEAM) == {1: True, 3: False, 4: True}
    assert await rows(DEV, kind=OpenTask.kind, page=7) == {4: True}
    assert await rows(CAT, InboxScope.TEAM) == {}
    results = await company.write(approve_each, EVE, [(1, 0), (2, 0), (4, 0)])
    assert [result.view.task.status for result in results] == ["applied", "open", "open"]
    assert "You cannot approve #2" in results[1].refusal
    assert [*await rows(BOB, InboxScope.PROPOSED)] == [4, 3, 2, 1]
    assert [*await rows(BOB, InboxScope.PROPOSED, live=True, asset_id=results[0].view.task.asset_id)] == [4]


async def test_the_modal_is_the_same_inbox(office):
    ann = office.ann
    await pile_up(office, 12)
    await ann.click((await ann.command("/meta tasks")).message, "Open my inbox")
    inbox = await ann.form("1 to 10 of 12")
    await ann.click(inbox, "Approve", near="#1  ·")
    await ann.click(await inbox.shows("of 11 tasks"), "Next")
    await ann.click(await inbox.shows("11 to 11"), "Reject")
    await ann.submit({"Reason": "No"})
    await inbox.shows("(10)")
    assert ann.modals == [inbox]
    await ann.cancel()
    await ann.open_home("(10)")


async def test_home_catches_up_with_what_no_click_caused_and_then_rests(open_office, clock):
    office = await open_office(clock=clock)
    home = await office.ann.open_home("Nothing waits")
    await start(office, patterns=("shop.sales.orders",))
    await office.tick(minutes=1)
    assert "bulk_open" in [control.ids["action_id"] for control in home.controls]
    drawn = home.updates
    await office.tick(minutes=1)
    await office.tick(hours=1)
    await office.propose(BOB, "orders", "tags", "late")
    await office.tick(minutes=1)
    assert home.updates == drawn


async def test_a_guest_sees_nothing_of_the_catalog(office):
    home = await office.gus.open_home("full members")
    assert home.controls == []


async def test_preferences_by_form_and_by_verb(open_office, clock):
    office = await open_office(clock=clock)
    ann = office.ann
    await office.bob.command("/meta tier orders 1")
    home = await ann.open_home("Tier1")
    await ann.click(home, "Preferences")
    assert [*(await ann.submit({"Away until": "2027-03-03"})).errors] == ["Away until"]
    assert [*(await ann.submit({"Away until": "2027-03-08", "Stand-in": "gus"})).errors] == ["Stand-in"]
    await ann.submit({"Stand-in": "cat"})
    await home.shows("back on Monday, 8 March 2027", "go to Cat")
    await office.cat.sees("the stand-in for Ann")
    assert (await ann.command("/meta back")).text == "Welcome back. Requests reach you at once."
    assert "You were not away." in (await ann.command("/meta back")).text
    await ann.command("/meta away from 2099-07-01 until 2099-07-08")
    assert "Your absence is cancelled." in (await ann.command("/meta back")).text
    assert (
        "Friday, 5 March 2027. Until then your tasks go to Eve"
        in (await ann.command("/meta away until fri @Eve")).text
    )

    await office.tick(days=3)
    assert "in your digest" in (await ann.command("/meta notify digest")).text
    await office.bob.command("/meta tag orders quiet")
    await ann.open_home("Add tag quiet")
    await office.settled()
    assert not [message for message in ann.inbox if "Add tag quiet" in message.text]


def test_days_are_read_as_people_type_them_and_never_guessed():
    today = date(2027, 3, 3)
    days = {"tomorrow": 4, "Wednesday": 10, "mon": 8, "2027-3-19": 19, "19 Mar": 19, "March 19th 2027": 19}
    days |= {"Friday, the 5th of March": 5, "end of March": 31, "20270319": 19}
    days |= {"two weeks": 17, "in 3 days": 6, "the end of the month": 31, "end of this month": 31}
    assert {words: coming_day(words, today) for words in days} == {
        w: date(2027, 3, d) for w, d in days.items()
    }
    assert coming_day("a month", date(2027, 1, 31)) == date(2027, 2, 28)
    assert coming_day("end of year", today) == date(2027, 12, 31)
    assert coming_day("9 days", date.max) is coming_day("9 months", date.max) is None
    assert coming_day("2 jan", today) == date(2028, 1, 2)
    for words in ("3/4", "04.05.2027", "30 feb", "soon", "march", "2027-13-01", "19 mar 27", "mon 5 mar", ""):
        assert coming_day(words, today) is None, words


async def test_home_leads_to_a_campaigns_bulk_answers(office):
    await office.write(start_campaign, SAM, await office.read(make_plan, "tier", CampaignScope()))
    await office.settled()
    await office.ann.click(await office.ann.open_home("A campaign asks you"), "Answer in bulk")
    await office.ann.form("Answer in bulk", "tier")
