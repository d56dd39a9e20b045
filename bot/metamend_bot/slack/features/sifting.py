"""`suggestions`: switching them on after a preview, and accepting or declining many at once."""

from datetime import timedelta
from typing import Any

import msgspec

from metamend_bot.slack import desks, replies, typed
from metamend_bot.slack.actions import task_and_revision
from metamend_bot.slack.blocks import Message
from metamend_bot.slack.calls import Call, Misuse
from metamend_bot.slack.replies import Spot
from metamend_bot.slack.routes import Bot, Routes, Verb
from metamend_bot.slack.views import suggestions as views
from metamend_bot.slack.views.suggestions import Answer, SuggestionAction
from metamend_bot.slack.visit import Visit
from metamend_bot.worker import Closing
from metamend_core.campaigns import may_steer
from metamend_core.context import Context
from metamend_core.jobs import Job, Priority
from metamend_core.people import Person
from metamend_core.ports.outbox import Claim
from metamend_core.suggestions import Kind, Switch
from metamend_core.usecases import nudging, sifting, suggested, switching
from metamend_core.usecases.inbox import Result

PREVIEW = "suggestions_preview"
CHECK = "suggestions_check"


def register(routes: Routes) -> None:
    usage = "suggestions [on | off] [owners | classifications | descriptions] [domain]"
    routes.verbs["suggestions"] = Verb(
        _typed, usage, "what Metamend suggests by itself", "Organise", writes=True
    )
    routes.actions |= {
        SuggestionAction.OPEN: _opened,
        SuggestionAction.PREVIEW: _preview_clicked,
        SuggestionAction.ON: _on_clicked,
        SuggestionAction.OFF: _off_clicked,
    }
    routes.submissions[SuggestionAction.DECIDE] = _decided
    routes.jobs |= {
        PREVIEW: _send_preview,
        suggested.LOOK: _look,
        switching.SWEEP: _sweep,
        CHECK: lambda bot, _: bot.runner.write(switching.sweep_if_due),
    }
    routes.chores[CHECK] = timedelta(minutes=1)


def _typed(cx: Context, call: Call) -> Message:
    word, rest = typed.take_word(call.rest)
    word = typed.name(word).casefold()
    if word in ("", "list"):
        return _overview(cx, call.actor)
    kind, domain = typed.take_word(rest)
    if word not in ("on", "off", "preview") or not kind:
        raise Misuse("I did not understand that, so nothing was done.")
    kind, domain = call.meant("suggestions", typed.name(kind)), call.meant("domain", call.text(cx, domain))
    switch = switching.make_switch(cx, call.actor, kind, domain)
    if word == "off":
        switching.switch_off(cx, call.actor, switch)
        return Message(views.switched(switch, on=False))
    _ask_for_preview(cx, switch, Spot(call.actor.id))
    return Message(
        "I am counting. The preview comes as a direct message, with the button that switches it on."
    )


def _overview(cx: Context, actor: Person) -> Message:
    on = switching.shown_switches(cx, actor)
    offered = (Switch(kind, domain) for kind in Kind for domain in switching.own_places(cx, actor))
    theirs = [each for each in dict.fromkeys((*offered, *on)) if may_steer(cx.org, actor.handle, each.scope)]
    return views.overview(sifting.page(cx, actor).total, on, theirs)


def _clicked(cx: Context, actor: Person, visit: Visit) -> Switch:
    kind, _, domain = visit.value.partition(":")
    switch = Switch(Kind(kind), domain)
    switching.require_steward(cx, actor, switch)
    return switch


def _ask_for_preview(cx: Context, switch: Switch, spot: Spot) -> None:
    key = f"{spot.user_id}/{switch.kind}/{switch.domain}"
    job = Job(
        topic=PREVIEW, key=key, lane=f"{PREVIEW}/{key}", priority=Priority.NORMAL, payload=(switch, spot)
    )
    cx.db.outbox.put([job], cx.now)


async def _preview_clicked(visit: Visit) -> None:
    await visit.write(lambda cx, actor: _ask_for_preview(cx, _clicked(cx, actor, visit), visit.spot))


async def _send_preview(bot: Bot, claim: Claim) -> Closing:
    switch, spot = msgspec.json.decode(claim.payload, type=tuple[Switch, Spot])
    viewer = await bot.runner.read(lambda cx: cx.org.roster.people[spot.user_id])
    found = await switching.preview(bot.runner, viewer, switch)
    return lambda cx: replies.reply(cx, spot, views.preview_message(found, cx.org))


async def _on_clicked(visit: Visit) -> None:
    def run(cx: Context, actor: Person) -> None:
        switching.switch_on(cx, actor, switch := _clicked(cx, actor, visit))
        replies.reply(cx, visit.spot, Message(views.switched(switch, on=True)), replaces=True)

    await visit.write(run)


async def _off_clicked(visit: Visit) -> None:
    def run(cx: Context, actor: Person) -> None:
        switching.switch_off(cx, actor, switch := _clicked(cx, actor, visit))
        replies.reply(cx, visit.spot, Message(views.switched(switch, on=False)), replaces=True)

    await visit.write(run)


async def _look(bot: Bot, claim: Claim) -> None:
    await switching.look_at(bot.runner, msgspec.json.decode(claim.payload, type=list[int]))


async def _sweep(bot: Bot, claim: Claim) -> Closing:
    await switching.sweep(bot.runner)
    return desks.catch_up


async def _opened(visit: Visit) -> None:
    await visit.open(views.form(await visit.read(sifting.page)))


async def _decided(visit: Visit) -> dict[str, Any]:
    inputs = visit.inputs()
    rows = [block for block in visit.view["blocks"] if block.get("block_id", "").startswith(views.TICK)]
    shown = {task_and_revision(row["element"]["options"][0]["value"]): row["block_id"] for row in rows}
    ticked = [each for each, name in shown.items() if inputs.get(name)]
    rest = [each for each in shown if each not in ticked]
    answer = Answer(inputs["answer"])
    accepted, declined = {
        Answer.ACCEPT: (ticked, []),
        Answer.SORT: (ticked, rest),
        Answer.DECLINE: ([], ticked),
    }[answer]

    def run(cx: Context, actor: Person) -> list[Result]:
        results = sifting.sift(cx, actor, accepted, declined)
        nudging.redraw_latest(cx, actor.handle)
        desks.catch_up(cx, [actor.handle])
        return results

    results = await visit.write(run)
    return visit.next_form(views.form(await visit.read(sifting.page, visit.state(int)), results))
