"""The inbox, on Home and in a modal. Both show the same page, and one job draws both."""

import hashlib
from contextlib import suppress
from datetime import timedelta
from typing import Any

import msgspec
from msgspec.structs import replace

from metamend_bot.slack import desks, replies
from metamend_bot.slack.actions import Action, task_and_revision
from metamend_bot.slack.blocks import Form, Message
from metamend_bot.slack.calls import Call
from metamend_bot.slack.replies import Spot
from metamend_bot.slack.routes import Bot, Listener, Routes, Verb
from metamend_bot.slack.views import inbox
from metamend_bot.slack.views.inbox import Control, Only
from metamend_bot.slack.views.menus import Menu
from metamend_bot.slack.visit import Visit, wire
from metamend_bot.slack.web import SlackRefused
from metamend_bot.worker import Closing
from metamend_core.context import Context
from metamend_core.people import Person
from metamend_core.ports.inbox import Browse, Desk, Scope
from metamend_core.ports.outbox import Claim
from metamend_core.refusals import Refusal
from metamend_core.usecases.inbox import InboxView, Result, approve_each, look_at_inbox

CATCH_UP = "homes"


def register(routes: Routes) -> None:
    routes.verbs["tasks"] = Verb(_tasks, "tasks", "what waits for you")
    routes.events["app_home_opened"] = _home_opened
    routes.jobs |= {replies.HOME: _draw, CATCH_UP: _catch_up}
    routes.chores[CATCH_UP] = timedelta(minutes=1)
    turns = (Control.SCOPE, Control.ONLY, Control.CLEAR, Control.PAGE, Menu.FILTER)
    turned: dict[str, Listener] = dict.fromkeys(turns, _turned)
    routes.actions |= turned | {
        Action.INBOX: _window_asked_for,
        Control.TICK: _ticked,
        Control.APPROVE_TICKED: _approve_ticked,
        Control.APPROVE_SHOWN: _approve_shown,
    }


def _tasks(cx: Context, call: Call) -> Message:
    proposed = look_at_inbox(cx, call.actor, Browse(Scope.PROPOSED, live=True))
    return inbox.listing(look_at_inbox(cx, call.actor, Browse()), proposed)


def _desk(cx: Context, user_id: str) -> Desk:
    return cx.db.inbox.desk(user_id) or Desk(user_id=user_id, seen_at=cx.now)


def _visit(cx: Context, user_id: str, /, **changed: Any) -> None:
    desk = _desk(cx, user_id)
    cx.db.inbox.save(replace(desk, seen_at=cx.now, visits=desk.visits + 1, **changed))
    replies.redraw_home(cx, user_id)


async def _home_opened(bot: Bot, body: dict[str, Any]) -> None:
    event = body["event"]
    if event.get("tab") != "home":
        return
    try:
        await Visit(bot, Spot(event["user"]), {}).write(lambda cx, actor: _visit(cx, actor.id))
    except Refusal:
        await bot.runner.write(_visit, event["user"])


async def _window_asked_for(visit: Visit) -> None:
    # What is decided in it is answered there, and not under the message that led to it.
    visit.spot = Spot(visit.spot.user_id, home=True)
    window = await visit.open(inbox.window(await visit.read(look_at_inbox, Browse())))
    await visit.write(lambda cx, actor: _visit(cx, actor.id, browse=Browse(), window=window))


def _after(browse: Browse, control: str, value: str | None) -> Browse:
    match control:
        case Control.PAGE:
            return replace(browse, page=int(value or 0))
        case Control.SCOPE:
            return Browse(Scope(value or Scope.WAITING))
        case Control.ONLY:
            kind = value if value in (Only.CHANGES, Only.QUESTIONS, Only.SUGGESTIONS) else None
            return replace(browse, kind=kind or "", live=value == Only.LIVE, page=0)
        case Menu.FILTER:
            return replace(browse, asset_id=int(value) if value else None, page=0)
    return Browse(browse.scope)


async def _turned(visit: Visit) -> None:
    control = visit.action["action_id"].partition("#")[0]
    window = {"window": visit.view["id"]} if visit.in_form else {}

    def turn(cx: Context, actor: Person) -> None:
        _visit(cx, actor.id, browse=_after(_desk(cx, actor.id).browse, control, visit.value), **window)

    await visit.write(turn)


async def _ticked(visit: Visit) -> None:
    """Slack keeps the ticks, and sends them all with the next click."""


async def _approve_ticked(visit: Visit) -> None:
    shown = {block.get("block_id") for block in visit.view["blocks"]}
    rows = (held for name, held in visit.inputs().items() if name.startswith(inbox.ROW) and name in shown)
    if not (ticked := [value for held in rows for value in held or ()]):
        raise Refusal("Nothing is selected. Tick “Select” at each change that you want to approve.")
    await _approve(visit, ticked)


async def _approve_shown(visit: Visit) -> None:
    await _approve(visit, visit.value.split(","))


async def _approve(visit: Visit, values: list[str]) -> None:
    def approve(cx: Context, actor: Person) -> list[Result]:
        results = approve_each(cx, actor, [*map(task_and_revision, values)])
        for result in results:
            desks.catch_up_with(cx, result.view.task, actor.handle)
        _visit(cx, actor.id)
        return results

    await visit.open(inbox.results(await visit.write(approve)))


async def _catch_up(bot: Bot, claim: Claim) -> Closing:
    """For what no click caused: an import, a sync, a campaign, or a write that has landed."""
    return desks.catch_up


async def _draw(bot: Bot, claim: Claim) -> Closing | None:
    user_id, memo = claim.key, f"home/{claim.key}"

    def look(cx: Context) -> tuple[Desk, InboxView | None, str | None]:
        desk, person = _desk(cx, user_id), cx.org.roster.people.get(user_id)
        view = look_at_inbox(cx, person, desk.browse) if person and person.active else None
        return desk, view, cx.db.memos.get(memo, str)

    desk, view, before = await bot.runner.read(look)
    blocks = inbox.home(view) if view else inbox.closed_home()
    drawn = hashlib.blake2b(msgspec.json.encode([blocks, desk.visits]), digest_size=12).hexdigest()
    if drawn == before and claim.attempt == 1:
        return None
    closed = desk.window
    if desk.window:
        form = inbox.window(view) if view else Form("Inbox", blocks)
        with suppress(SlackRefused):
            await bot.web.call("views.update", view_id=desk.window, view=wire(form, Spot(user_id, home=True)))
            closed = ""
    await bot.web.call("views.publish", user_id=user_id, view={"type": "home", "blocks": blocks})

    def remember(cx: Context) -> None:
        cx.db.memos.put(memo, cx.now + timedelta(days=1), drawn)
        if closed and (now := _desk(cx, user_id)).window == closed:
            cx.db.inbox.save(replace(now, window=""))

    return remember
