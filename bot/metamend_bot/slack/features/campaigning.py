"""`campaign`: listing campaigns, starting one after a preview, and steering it."""

import asyncio
import contextlib
import functools
import uuid
from datetime import date, timedelta
from typing import Any

import msgspec
from msgspec import Struct

from metamend_bot.slack import blocks as b
from metamend_bot.slack import replies, typed
from metamend_bot.slack.blocks import Form, Message
from metamend_bot.slack.calls import Call, Misuse
from metamend_bot.slack.replies import Spot
from metamend_bot.slack.routes import Bot, Routes, Verb
from metamend_bot.slack.views import campaign as views
from metamend_bot.slack.views.campaign import CampaignAction
from metamend_bot.slack.visit import Visit
from metamend_bot.slack.web import SlackRefused
from metamend_bot.worker import Closing
from metamend_core.campaigns import Plan, Scope, State, require_steward, steered_domains, steers_all
from metamend_core.context import Context
from metamend_core.jobs import Job, Priority
from metamend_core.people import Person
from metamend_core.ports.outbox import Claim
from metamend_core.refusals import Refusal
from metamend_core.usecases import campaigning, nudging
from metamend_core.usecases.preview import preview

PREVIEW = "campaign_preview"
NUDGE_NOW = "campaign_nudge"
SECONDS_TO_COUNT = 1.0
"""A preview that takes longer is finished by a job, as Slack waits for three seconds alone."""
_PLAN_KEPT = timedelta(days=1)
_LISTS, _STARTS = ("", "list"), ("start", "new")
_STATES = {"pause": State.PAUSED, "resume": State.RUNNING, "close": State.CLOSED}


class _Counting(Struct, frozen=True):
    spot: Spot
    key: str
    plan: Plan


def register(routes: Routes) -> None:
    usage = "campaign [start | pause 3 | resume 3 | close 3]"
    routes.verbs["campaign"] = Verb(
        _typed,
        usage,
        "chase what the catalog is missing",
        "Organise",
        writes=True,
        only_looks=(*_LISTS, *_STARTS),
    )
    routes.actions |= {
        CampaignAction.NEW: _new_clicked,
        CampaignAction.SHOW: _show_clicked,
        CampaignAction.NUDGE: _nudge_clicked,
        CampaignAction.PAUSE: functools.partial(_steer_clicked, state=State.PAUSED),
        CampaignAction.RESUME: functools.partial(_steer_clicked, state=State.RUNNING),
        CampaignAction.CLOSE: functools.partial(_steer_clicked, state=State.CLOSED),
    }
    routes.submissions |= {CampaignAction.PREVIEW: _form_filled, CampaignAction.START: _confirmed}
    routes.jobs |= {PREVIEW: _finish_preview, NUDGE_NOW: _nudge_now}


def _typed(cx: Context, call: Call) -> Message | Form:
    word, rest = typed.take_word(call.rest)
    word = typed.name(word).casefold()
    if word in _LISTS:
        return _list(cx, call.actor)
    if word in _STARTS:
        return _start_form(cx, call.actor)
    number, more = typed.take_number(rest)
    if word not in _STATES or number is None or more:
        raise Misuse("I did not understand that, so nothing was done.")
    campaign = campaigning.steer(cx, call.actor, number, _STATES[word])
    return Message(f"Campaign {number} ({campaign.name}) is {campaign.state}.")


def _list(cx: Context, actor: Person) -> Message:
    unclosed = cx.db.campaigns.unclosed()
    standings = [campaigning.standing(cx, each) for each in unclosed[::-1][: views.MOST_LISTED]]
    may_start = steers_all(cx.org, actor.handle) or bool(steered_domains(cx.org, actor.handle))
    today = cx.org.today(actor.handle, cx.now)
    return views.campaign_list(standings, len(unclosed), cx.org, actor.handle, today, may_start=may_start)


def _start_form(cx: Context, actor: Person) -> Form:
    require_steward(cx.org, actor.handle)
    domains = None if steers_all(cx.org, actor.handle) else steered_domains(cx.org, actor.handle)
    return views.start_form(cx.org, domains)


async def _new_clicked(visit: Visit) -> None:
    await visit.open(await visit.read(_start_form))


async def _show_clicked(visit: Visit) -> None:
    def look(cx: Context, actor: Person) -> Form:
        campaign = campaigning.find_campaign(cx, int(visit.value))
        dismissed = cx.db.campaigns.dismissed(campaign.id, views.DISMISSED_LISTED)
        today = cx.org.today(actor.handle, cx.now)
        return views.campaign_details(campaigning.standing(cx, campaign), dismissed, cx.org, today)

    await visit.open(await visit.read(look))


async def _steer_clicked(visit: Visit, state: State) -> None:
    await visit.write(campaigning.steer, int(visit.value), state)
    shown = await visit.read(_list)
    await visit.write(lambda cx, _: replies.reply(cx, visit.spot, shown, replaces=True))


def _several(held: str | list[str] | None) -> tuple[str, ...]:
    items = held.replace(";", ",").split(",") if isinstance(held, str) else held or ()
    return tuple(item for item in items if item.strip())


async def _form_filled(visit: Visit) -> dict[str, Any]:
    held, key = visit.inputs(), uuid.uuid4().hex
    scope = Scope(
        _several(held["patterns"]),
        held.get("domain") or "",
        held.get("source") or "",
        _several(held["kinds"]),
        _several(held.get("team")),
    )
    due = date.fromisoformat(held["due"]) if held["due"] else None

    def keep(cx: Context, actor: Person) -> Plan:
        plan = campaigning.make_plan(cx, held["field"], scope, due, held["name"] or "")
        require_steward(cx.org, actor.handle, plan.scope)
        cx.db.memos.put(f"plan/{key}", cx.now + _PLAN_KEPT, plan)
        return plan

    counting = _Counting(visit.spot, key, await visit.write(keep))
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(SECONDS_TO_COUNT):
            return visit.next_form(await _preview(visit.bot, counting), push=True)
    # Slack does not say which id a pushed form gets, so this one is replaced.
    job = Job(
        topic=PREVIEW,
        key=visit.view["id"],
        lane=f"{PREVIEW}/{key}",
        priority=Priority.REPLY,
        payload=counting,
    )
    await visit.write(lambda cx, _: cx.db.outbox.put([job], cx.now))
    return visit.next_form(views.counting(counting.plan))


async def _preview(bot: Bot, counting: _Counting) -> Form:
    viewer = await bot.runner.read(lambda cx: cx.org.roster.people[counting.spot.user_id].handle)
    found = await preview(bot.runner.seen_by(viewer), counting.plan)
    return await bot.runner.read(
        lambda cx: views.preview_form(found, cx.org, cx.org.today("", cx.now), counting.key)
    )


async def _finish_preview(bot: Bot, claim: Claim) -> None:
    counting = msgspec.json.decode(claim.payload, type=_Counting)
    form = msgspec.structs.replace(await _preview(bot, counting), close="Cancel")
    try:
        await Visit(bot, counting.spot, {"view": {"id": claim.key}}).redraw(form)
    except SlackRefused as refusal:
        # The steward has closed the form meanwhile.
        if refusal.error != "not_found":
            raise


async def _confirmed(visit: Visit) -> dict[str, Any]:
    def run(cx: Context, actor: Person) -> None:
        plan = cx.db.memos.get(f"plan/{visit.state(str)}", Plan)
        if plan is None:
            raise Refusal("This preview is more than a day old. Start again, to see the numbers of today.")
        campaign, new = campaigning.start(cx, actor, plan)
        replies.reply(cx, visit.spot, views.started(campaign, nudging.first_word(cx, campaign), new=new))

    await visit.write(run)
    return {"response_action": "clear"}


async def _nudge_clicked(visit: Visit) -> None:
    def run(cx: Context, actor: Person) -> None:
        campaign = campaigning.find_campaign(cx, int(visit.value))
        require_steward(cx.org, actor.handle, campaign.scope)
        if campaign.state is not State.RUNNING:
            raise Refusal(f"Campaign {campaign.id} is {campaign.state}, so no digest has its tasks.")
        key = f"{campaign.id}/{actor.id}"
        cx.db.outbox.put(
            [Job(topic=NUDGE_NOW, key=key, lane=NUDGE_NOW, payload=(campaign.id, visit.spot))], cx.now
        )

    await visit.write(run)


async def _nudge_now(bot: Bot, claim: Claim) -> Closing:
    campaign_id, spot = msgspec.json.decode(claim.payload, type=tuple[int, Spot])
    count = len(await nudging.nudge(bot.runner, campaign_id))
    words = f"{b.counted(count, 'digest')} on the way. Whoever has had this period's gets no second one."
    return lambda cx: replies.reply(cx, spot, Message(words))
